"""Fitting weights."""
