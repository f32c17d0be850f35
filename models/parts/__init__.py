"""The model "parts"."""
