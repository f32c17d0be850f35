"""The model "pedestrian"."""
