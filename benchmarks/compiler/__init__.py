"""Declared terms beside loops written by hand."""
