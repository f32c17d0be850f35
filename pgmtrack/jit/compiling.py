"""How every kernel is compiled: cached on disk, free of the GIL, and with NumPy's rules for division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from pgmtrack.jit.cache import redirect_numba, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for LLVM to vectorise a running maximum. "ninf" stays out, because -inf marks a forbidden state.
_VECTORISABLE = {"nnan", "nsz", "reassoc", "contract"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python never calls such a function

# Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Until then it returns them to the
# system, and every solve pays a third of its time in page faults. The block is never touched, so it costs no memory.
np.empty(2**25 - 2**16, np.uint8)

redirect_numba()


class _CheckedFiles(IndexDataCacheFile):
    """numba numbers a kernel's files, so two processes that compile it at once, for other types or processors, can
    take the same number and leave one's code under the other's key. Here each file says what it holds.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[2] if entry and entry[:2] == (self._source_stamp, key) else None


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles
        self._cache_file._source_stamp = source_digest(function)  # numba's own looks at the function's file alone

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without first importing all that numba can compile, SciPy included, which is a third of a command's start."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def jit(function: Function, fastmath: set[str] | bool = False, **options: Any) -> Function:
    """Compile, by default with strict floating point, under which a NaN can be detected."""
    kernel: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath, **options)
    kernel._cache = _Cache(function)  # what `cache=True` does, with our class
    return cast(Function, kernel)


def fast_jit(function: Function) -> Function:
    """Compile a hot loop whose values are never NaN."""
    return jit(function, _VECTORISABLE)


def inner_jit(function: Function) -> Function:
    """`fast_jit` for a step that other kernels take millions of times, on many arrays.

    It counts no references, which would take longer than the step, and so it can't make an array.
    """
    return jit(function, _VECTORISABLE - {"reassoc"}, _nrt=False, forceinline=True, **_NO_WRAPPERS)
