"""Rewrites of a graph into one that is easier to solve."""
