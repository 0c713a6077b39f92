"""Fitting the structure estimate and the family of known levels to all the reference sets."""
