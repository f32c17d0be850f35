"""Users' arrays, of whichever library, as NumPy's."""

from typing import Any

import numpy as np


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or hasattr(type(value), "__array__")


def as_array(value: Any) -> np.ndarray:
    """Without a copy where that is possible."""
    return value if type(value) is np.ndarray else np.asarray(from_torch(value))


def from_torch(value: Any) -> Any:
    """A tensor as an array, without its gradient and its device; anything else as it is. NumPy has no bfloat16."""
    if not hasattr(type(value), "detach"):
        return value
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)
