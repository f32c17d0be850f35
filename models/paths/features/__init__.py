"""Hypotheses of whole paths through a joint's candidates, and the video segments that guide them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
