"""The model "refine"."""
