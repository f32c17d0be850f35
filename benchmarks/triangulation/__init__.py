"""Several cameras: `triangulate` beside aniposelib."""
