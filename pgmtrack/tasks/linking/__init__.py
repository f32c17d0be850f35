"""`link`: who is who, among the boxes or poses of a video."""
