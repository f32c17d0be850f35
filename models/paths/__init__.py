"""The model "paths"."""
