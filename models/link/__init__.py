"""The model "link"."""
