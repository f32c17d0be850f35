"""Marginals and log Z, beside other ways to get them."""
