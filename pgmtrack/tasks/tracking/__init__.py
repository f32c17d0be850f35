"""`track`: follow individuals through a video."""
