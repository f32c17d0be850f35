"""The compiled loops of sums."""
