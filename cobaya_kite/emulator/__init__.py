"""A trained model in NumPy: domain, background, decoder and encoder."""
