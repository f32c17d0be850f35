"""The model "moving_parts"."""
