"""Checks for solvers, marginals, kinds of factor and models. They need `pip install "pgmtrack[testing]"`."""

from importlib.util import find_spec

import lazy_loader

if find_spec("hypothesis") is None:
    raise ModuleNotFoundError(
        'pgmtrack.testing needs hypothesis. Install it: pip install "pgmtrack[testing]"', name="hypothesis"
    )

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
