from .choice import use_device as use_device
