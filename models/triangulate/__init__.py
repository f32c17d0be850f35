"""The model "triangulate"."""
