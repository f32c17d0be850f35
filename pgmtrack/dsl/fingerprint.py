"""What a compiled kernel depends on, as text, so that editing a plugin can't leave a stale one in the cache.

numba freezes into a kernel the functions that it calls and the globals that it reads, so those count too.
"""

from collections.abc import Iterator
from hashlib import blake2b
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"builtins", "math", "numba", "numpy"}  # numba's own cache follows these


def fingerprint(function: Any) -> str:
    return "\n".join(_parts(function, (), set()))


def _parts(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[str]:
    """`names` are those that the code at hand uses: of a module, only they matter."""
    value = getattr(value, "py_func", value)
    if isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES:
            for name in names:
                if name in vars(value):
                    yield from _parts(vars(value)[name], tuple(other for other in names if other != name), seen)
    elif isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if id(value) not in seen and value.__module__.partition(".")[0] not in _LIBRARIES:
            seen.add(id(value))
            yield from _function_parts(value, seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_argcount}"
        yield from _parts(value.co_consts, names, seen)
    elif isinstance(value, tuple):
        for entry in value:
            yield from _parts(entry, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {blake2b(value.tobytes()).hexdigest()}"
    else:
        yield repr(value)


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[str]:
    names = tuple(_names(function.__code__))
    read = [function.__globals__[name] for name in names if name in function.__globals__]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _parts((function.__code__, function.__defaults__, *read, *enclosed), names, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
