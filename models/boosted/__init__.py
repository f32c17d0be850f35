"""The model "boosted"."""
