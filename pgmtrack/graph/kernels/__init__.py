"""The compiled loops of the kinds of factor."""
