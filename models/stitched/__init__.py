"""The model "stitched"."""
