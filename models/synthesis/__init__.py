"""The model "synthesis"."""
