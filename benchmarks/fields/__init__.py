"""Fields, cuts and constraints beside their peers."""
