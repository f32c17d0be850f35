"""Features of a pose estimator's output: candidates for each joint, and what the file itself says is usual."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
