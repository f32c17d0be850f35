"""Checks for solvers, marginals, kinds of factor and models. They need `pip install "pgmtrack[testing]"`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
