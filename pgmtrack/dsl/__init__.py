"""What users write: variables, terms and models. Nothing here holds data."""

import lazy_loader

import pgmtrack.dsl.functions  # noqa: F401  np.where and the like must work before any `pg.` function is used

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
