"""The model "deep"."""
