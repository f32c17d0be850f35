"""Continuous variables: quadratic scores by sparse Cholesky factorisation, and robust terms by reweighting."""
