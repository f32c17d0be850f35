"""Large factors on a torch device. Torch is imported only once a device has been asked for."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
