"""The model "online"."""
