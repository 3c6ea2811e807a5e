"""From data to a checked posterior: encoding, proposing, sampling and verifying."""
