"""Solvers that branch."""
