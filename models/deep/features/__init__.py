"""What the model "deep" reads: a network's maps of crops around the subject, and templates on them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
