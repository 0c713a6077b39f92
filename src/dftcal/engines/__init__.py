"""Running calculations. Each engine yields the same record as a reader."""
