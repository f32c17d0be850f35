"""What a detector sees of one subject in every frame, for trackers that have no labels to start from."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
