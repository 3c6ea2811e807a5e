"""Recipe, CAMB runs, auto-encoder fit, accuracy, model folder."""
