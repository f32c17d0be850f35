"""The ground plane: how tall a person should be, given where the feet are."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
