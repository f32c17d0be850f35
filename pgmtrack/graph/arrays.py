"""Users' arrays, of whichever library, as NumPy's."""

from typing import Any

import numpy as np


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or hasattr(type(value), "__array__")


def as_array(value: Any) -> np.ndarray:
    """Without a copy where that is possible. A tensor leaves its gradient and device behind. NumPy has no bfloat16."""
    if type(value) is np.ndarray or not hasattr(type(value), "detach"):
        return np.asarray(value)
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)
