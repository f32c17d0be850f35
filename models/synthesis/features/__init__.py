"""Renderings of a labelled subject in other poses, and their nearest neighbours in a video."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
