"""The way to a device and back, and the fused reduction from which every message there is made."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from pgmtrack.errors import SolverError
from pgmtrack.graph.semiring import MAX, Semiring

EAGER_CELLS = 2**22  # temporaries up to this size take less time than the call of a compiled function
BLOCK_CELLS = 2**27  # of one call, which bounds whatever temporary the compiler leaves
_PROCESSOR_ROOM = 2**32  # bytes

Kernel = Callable[..., Tensor]


def precision(dtype: DTypeLike) -> torch.dtype:
    return getattr(torch, np.dtype(dtype).name)


def upload(array: np.ndarray | Tensor, device: torch.device, dtype: DTypeLike | None = None) -> Tensor:
    """Without waiting for the device's earlier work. On the CPU it may share the array, so nobody writes to it."""
    if isinstance(array, Tensor):
        return array.to(device, None if dtype is None else precision(dtype))
    array = np.asarray(array, dtype)
    if not array.flags.writeable or min(array.strides, default=0) < 0:  # torch takes neither
        array = array.copy()
    return torch.from_numpy(array).to(device, non_blocking=True)


def fetch(tensor: Tensor) -> np.ndarray:
    """This waits for the device."""
    return tensor.numpy(force=True)


def has_room(device: torch.device, size: float) -> bool:
    """Whether so many bytes are at most a quarter of the free memory."""
    if device.type == "cpu":
        return 4 * size <= _PROCESSOR_ROOM
    cached = torch.accelerator.memory_reserved(device) - torch.accelerator.memory_allocated(device)
    return 4 * size <= torch.accelerator.get_memory_info(device)[0] + cached


def blocks(count: int, cells: float) -> Iterator[slice]:
    """Even pieces of `range(count)`, for so many cells of work in all."""
    pieces = max(1, min(count, ceil(cells / BLOCK_CELLS)))
    return (slice(*ends) for ends in pairwise(count * piece // pieces for piece in range(pieces + 1)))


def run(kernel: Kernel, cells: float, *args: Any) -> Tensor:
    """`kernel(*args)`, fused if its temporaries would have many cells."""
    if cells <= EAGER_CELLS:
        return kernel(*args)
    from torch._dynamo.exc import ShortenTraceback

    try:
        return compiled(kernel)(*args)
    except ShortenTraceback as error:
        cause = str(error).strip().partition("\n")[0]
        raise SolverError(
            f"torch.compile failed: {cause}\nIt needs a C++ compiler, and on a GPU also Triton. Install them, or leave "
            "the device out."
        ) from error


@cache
def compiled(kernel: Kernel) -> Kernel:
    """Once for all sizes. Without the options, a GPU would fuse a product and a sum, and approximate a quotient."""
    options = {"emulate_precision_casts": True, "eager_numerics.division_rounding": True}
    settings: dict[str, Any] = {"recompile_limit": 64, "options": options}
    return torch.compile(kernel, dynamic=True, **settings)


def combined(scores: Kernel, axes: tuple[int, ...], semiring: Semiring, cells: float, *args: Any) -> Tensor:
    """The best or the log-sum-exp of `scores(*args)` along some axes, without ever storing them.

    A sum computes the scores twice. As one function, the compiler would keep them for their second use.
    """
    top = run(_best, cells, scores, axes, *args)
    if semiring is MAX:
        return top.squeeze(axes)
    top = top.clamp(min=torch.finfo(top.dtype).min)
    return run(_odds, cells, scores, axes, top, *args).log() + top.squeeze(axes)


def _best(scores: Kernel, axes: tuple[int, ...], *args: Any) -> Tensor:
    return scores(*args).amax(axes, keepdim=True)


def _odds(scores: Kernel, axes: tuple[int, ...], top: Tensor, *args: Any) -> Tensor:
    return (scores(*args) - top).exp().sum(axes)
