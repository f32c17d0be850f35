"""The compiled loops of the flows."""
