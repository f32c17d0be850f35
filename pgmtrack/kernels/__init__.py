"""Compiled loops over bare arrays."""
