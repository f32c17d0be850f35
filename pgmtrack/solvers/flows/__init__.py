"""Solvers that are flows: matchings, cuts, and the moves that cuts make."""
