"""Models as torch layers. They need the extra: `pip install "pgmtrack[torch]"`."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError('pgmtrack.torch needs torch. Install it: pip install "pgmtrack[torch]"', name="torch")

from pgmtrack.torch.layer import Layer

__all__ = ["Layer"]
