"""Cosmological parameters from band powers: the encoder for measured spectra, and its polish."""
