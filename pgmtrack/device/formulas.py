"""Running generated source on a device. Its states and loop indices are tensors, each along an axis of its own."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgmtrack.device.tables import Formula
from pgmtrack.device.tensors import Kernel, fetch, run, upload


def formula(
    source: str, slots: Sequence[tuple[int | None, np.ndarray]], frames: int, width: int, device: Any
) -> Formula:
    """`source` defines `entries(frame, frames, states, *slots)`.

    Each slot comes with its variable's axis. It has the frames that the term reads first, and the states last.
    """
    kernel = _defined(source)

    @cache
    def tensors() -> list[tuple[int | None, Tensor]]:
        return [(axis, upload(array, device)) for axis, array in slots]

    def entries(states: Sequence[Tensor]) -> Tensor:
        # With the states picked here, the kernel reads its slots in order.
        picked = [own if axis is None else own[..., states[axis].flatten()] for axis, own in tensors()]
        cells = width * math.prod(np.broadcast_shapes(*(own.shape for own in states)))
        found = run(kernel, cells, states[0].new_zeros([1] * states[0].ndim), frames, list(states), *picked)
        return found.reshape(found.shape[-states[0].ndim :])

    return entries


@cache
def _defined(source: str) -> Kernel:
    names: dict[str, Any] = {"torch": torch, "math": math}
    names |= {own.__name__: own for own in (as_real, where, sqrt, ranks, loop, reduction)}
    exec(source, names)  # it holds no name or text of the user's
    return names["entries"]


def as_real(value: Tensor | float, like: Tensor) -> Tensor:
    return value.to(like.dtype) if isinstance(value, Tensor) else like.new_full((), value)


def where(condition: Tensor, one: Tensor, other: Tensor) -> Tensor:
    return torch.where(condition.bool(), one, other)


def sqrt(values: Tensor) -> Tensor:
    """Correctly rounded, as a GPU's and the compiler's are. Eager torch on the CPU may miss the last bit."""
    if torch.compiler.is_compiling() or values.device.type != "cpu":
        return values.sqrt()
    with np.errstate(invalid="ignore"):
        return upload(np.sqrt(fetch(values)), values.device)


def ranks(states: Tensor) -> Tensor:
    return torch.arange(states.numel(), device=states.device).reshape(states.shape)


def loop(extent: int, depth: int, frame: Tensor) -> Tensor:
    """An index along a new axis, in front of the states' and those of `depth` loops around it."""
    return torch.arange(max(extent, 0), device=frame.device).reshape([max(extent, 0)] + [1] * (depth + frame.ndim))


def reduction(combine: str, values: Tensor, index: Tensor) -> Tensor:
    if not len(index):
        return values.new_full((), 0 if combine == "add" else -math.inf)
    values, axis = torch.broadcast_tensors(values, index)[0], -index.ndim
    return values.sum(axis, keepdim=True) if combine == "add" else values.amax(axis, keepdim=True)
