"""The model "stretchable"."""
