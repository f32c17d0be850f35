"""The compiled loops of the searches."""
