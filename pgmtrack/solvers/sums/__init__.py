"""Probabilities: the partition function, marginals and samples."""
