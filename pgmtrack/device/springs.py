"""A spring's messages on a device: down the columns and then along the rows, for all levels and types at once.

Each place looks at its whole line. That is more work than a distance transform, but has no branch and no loop over
levels, and sums stay in logs, where nothing underflows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pgmtrack.device.factor import OnDevice
from pgmtrack.device.tensors import blocks, combined, fetch, run, upload
from pgmtrack.graph.semiring import MAX, Semiring
from pgmtrack.graph.spring import Spring


class _Lines(NamedTuple):
    """For each place of a pass's result, the line of the source that it looks at."""

    whole: Tensor  # (4, places, 1): its first source, the step to the next, their number, and the nearest one's rank
    real: Tensor  # (2, places, 1): the displacement of the nearest, and its change from one source to the next
    longest: int


@dataclass(frozen=True, eq=False)
class DeviceSpring(Spring, OnDevice):
    """Entries, bounds, samples and moments remain the processor's."""

    device: torch.device

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        scores = upload(incoming[1 - axis], self.device, semiring.precision(self.dtype))
        return fetch(self.send(axis, [scores, scores], semiring))

    def send(self, axis: int, incoming: Sequence[Tensor], semiring: Semiring) -> Tensor:
        view, dtype = self.view(axis), semiring.precision(self.dtype)
        before, curves, after = (own if own is None else upload(own, self.device, dtype) for own in view.stages)
        assert curves is not None
        scores = upload(incoming[1 - axis], self.device, dtype).reshape(view.coefficients.shape[1], -1)
        down, across = _passes(view.shapes.tobytes(), view.lattices.tobytes(), self.device, dtype)
        scores = _transformed(_mixed(before, scores, semiring), down, curves[:, 3:], semiring)
        scores = _transformed(scores, across, curves[:, 1:3], semiring) + curves[:, :1]
        return _mixed(after, scores, semiring).flatten()

    def partners(self, axis: int, states: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if not isinstance(scores, Tensor):
            return super().partners(axis, states, scores)
        view = self.view(axis)
        kinds, places = np.divmod(states, view.starts[0, -1])
        levels, count = view.starts[0].searchsorted(places, "right") - 1, view.starts[1, -1]
        cells = np.divmod(places - view.starts[0, levels], view.shapes[0, levels, 1])[::-1]
        offsets, own, other = np.moveaxis(view.lattices[:, levels], -1, 0)  # each (x and y, states)
        firsts, sizes = view.starts[1, levels], view.shapes[1, levels].prod(axis=1)
        whole = np.stack([firsts * (sizes > 0), sizes, np.maximum(view.shapes[1, levels, 1], 1)])
        arrays = whole, np.concatenate([offsets + own * cells, other]), view.coefficients[kinds].transpose(2, 0, 1)
        given, most = [upload(np.ascontiguousarray(each), self.device) for each in arrays], max(int(sizes.max()), 1)
        by_type = scores.reshape(-1, count)
        each = len(by_type) * most
        best = [
            run(_best_partners, (some.stop - some.start) * each, by_type, most, *(own[:, some] for own in given))
            for some in blocks(len(states), len(states) * each)
        ]
        kind, rank = np.divmod(fetch(torch.cat(best)), most)
        return kind * count + whole[0] + rank


def _mixed(biases: Tensor | None, scores: Tensor, semiring: Semiring) -> Tensor:
    if biases is None:
        return scores
    return combined(_with_biases, (1,), semiring, len(biases) * scores.numel(), biases, scores)


def _with_biases(biases: Tensor, scores: Tensor) -> Tensor:
    return biases[:, :, None] + scores


def _transformed(scores: Tensor, lines: _Lines, curves: Tensor, semiring: Semiring) -> Tensor:
    places, each = lines.whole.shape[1], len(scores) * lines.longest
    parts = []
    for some in blocks(places, places * each):
        arrays = scores, lines.whole[:, some], lines.real[:, some], curves
        parts.append(combined(_along_lines, (2,), semiring, (some.stop - some.start) * each, *arrays, lines.longest))
    return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


def _along_lines(scores: Tensor, whole: Tensor, real: Tensor, curves: Tensor, longest: int) -> Tensor:
    """(types, places, sources)."""
    rank = torch.arange(longest, device=scores.device)
    inside, d = rank < whole[2], real[0] + real[1] * (rank - whole[3])
    costs = (curves[:, 0, None, None] + curves[:, 1, None, None] * d) * d
    return torch.where(inside, scores[:, whole[0] + whole[1] * rank * inside] + costs, -inf)


def _best_partners(scores: Tensor, most: int, whole: Tensor, real: Tensor, coefficients: Tensor) -> Tensor:
    """For each state, `type * most + rank` of the best place on its level."""
    rank, (first, size, columns) = torch.arange(most, device=scores.device), whole[:, :, None, None]
    (x, y, x_step, y_step), c = real[:, :, None, None], coefficients[..., None]
    dx, dy, inside = x + x_step * (rank % columns), y + y_step * (rank // columns), rank < size
    own = scores[torch.arange(len(scores), device=scores.device)[:, None], first + rank * inside]
    return (
        torch.where(inside, own + c[0] + (c[1] + c[2] * dx) * dx + (c[3] + c[4] * dy) * dy, -inf).flatten(1).argmax(1)
    )


@lru_cache(8)  # the springs of one model, and of every picture of one size, mostly share them
def _passes(shapes: bytes, lattices: bytes, device: torch.device, dtype: np.dtype) -> tuple[_Lines, _Lines]:
    """Down, from the other's rows to one's own, and then across. An empty level keeps a column, which is all -inf."""
    (rows, columns), (height, width) = np.frombuffer(shapes, np.int64).reshape(2, -1, 2).transpose(0, 2, 1)
    x, y = np.frombuffer(lattices).reshape(2, -1, 3)
    sources, between = height * width, np.maximum(width, 1)

    def places(across: np.ndarray) -> tuple[np.ndarray, ...]:
        sizes = rows * across
        level = np.arange(len(sizes)).repeat(sizes)
        return level, *np.divmod(np.arange(len(level)) - (sizes.cumsum() - sizes)[level], across[level])

    def lines(first: np.ndarray, step: np.ndarray, count: np.ndarray, lattice: np.ndarray, cell: np.ndarray) -> _Lines:
        offset, pitch = lattice[:, 0] + lattice[:, 1] * cell, lattice[:, 2]
        nearest = np.clip(np.rint(-offset / pitch), 0, count)  # from which displacements are small, and round little
        whole = upload(np.stack([first * (count > 0), step, count, nearest])[..., None], device, np.int32)
        real = upload(np.stack([offset + pitch * nearest, pitch])[..., None], device, dtype)
        return _Lines(whole, real, max(int(count.max()), 1))

    level, row, column = places(between)
    first, count = (sources.cumsum() - sources)[level] + column, (height * (width > 0))[level]
    down = lines(first, width[level], count, y[level], row)
    level, row, column = places(columns)
    first = ((rows * between).cumsum() - rows * between)[level] + row * between[level]
    return down, lines(first, np.ones_like(first), between[level], x[level], column)
