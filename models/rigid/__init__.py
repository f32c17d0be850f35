"""The model "rigid"."""
