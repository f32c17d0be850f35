"""How every kernel is compiled: cached on disk, free of the GIL, and with NumPy's rules for division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for LLVM to vectorise a running maximum. "ninf" stays out, because -inf marks a forbidden state.
_VECTORISABLE = {"nnan", "nsz", "reassoc", "contract"}

# Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Until then it returns them to the
# system, and every solve pays a third of its time in page faults. The block is never touched, so it costs no memory.
np.empty(2**25 - 2**16, np.uint8)


def jit(function: Function) -> Function:
    """Compile with strict floating point, under which a NaN can be detected."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def fast_jit(function: Function) -> Function:
    """Compile a hot loop whose values are never NaN."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=_VECTORISABLE))
