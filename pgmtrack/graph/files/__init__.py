"""Graph files: UAI and BIF."""
