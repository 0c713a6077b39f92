"""Linear-Gaussian models with heavy tails. This package knows arrays, and no chemistry."""
