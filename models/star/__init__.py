"""The model "star"."""
