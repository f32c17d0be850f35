"""Solvers beside their peers."""
