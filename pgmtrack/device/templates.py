"""Templates on feature maps, on a device: the windows of all levels, gathered, times all the templates.

It is a matrix product and no convolution, since a GPU's convolutions round to ten bits by default.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pgmtrack.device.tables import HeldTable
from pgmtrack.device.tensors import blocks, fetch, precision, upload
from pgmtrack.graph.grid import Grid


class Responses(NamedTuple):
    """Some templates at every place, with the little that the processor needs to know of them."""

    values: Tensor  # (templates, frames, places)
    extremes: np.ndarray  # (templates, 2): the lowest and the highest

    def part(self, start: int, stop: int) -> "Responses":
        return Responses(self.values[start:stop], self.extremes[start:stop])

    def fetched(self) -> np.ndarray:
        return fetch(self.values)

    def factor(self, variable: int, frame: int, types: int, dtype: np.dtype) -> HeldTable:
        """One frame's as the scores of a variable's states."""
        return HeldTable((variable,), self.values[:, frame].expand(types, -1).flatten(), dtype)


def correlate(
    grid: Grid, templates: np.ndarray, device: torch.device, dtype: np.dtype, sampled: np.ndarray
) -> tuple[Responses, np.ndarray, float]:
    """The responses; those of the first template at the `sampled` flat indices; and the largest size in the maps."""
    maps, (rows, columns) = grid.pyramid.maps, grid.size
    exact = np.dtype(np.float64) if _rounds_products() else dtype
    cells = torch.cat([upload(level, device, dtype).flatten(1, 2) for level in maps], 1).to(precision(exact))
    sizes = np.array([level.shape[1:3] for level in maps], np.int64)
    corners, widths = _corners(sizes.tobytes(), grid.size, device)
    down, across = torch.arange(rows, device=device)[:, None], torch.arange(columns, device=device)
    weights = upload(templates.reshape(len(templates), -1), device, exact)
    values = cells.new_empty(len(templates), grid.frames, grid.count)
    for frame in range(grid.frames):
        for some in blocks(grid.count, grid.count * weights.shape[1]):
            windows = cells[frame, corners[some] + widths[some] * down + across].flatten(1)
            torch.mm(weights, windows.T, out=values[:, frame, some])  # with `out`, autocast leaves it alone
    values = values.to(precision(dtype))
    parts = *values.flatten(1).aminmax(dim=1), values[0].flatten()[upload(sampled, device)], cells.abs().amax()[None]
    lowest, highest, sample, largest = np.split(fetch(torch.cat(parts)), np.cumsum([len(own) for own in parts[:-1]]))
    return Responses(values, np.stack([lowest, highest], axis=1)), sample, float(largest[0])


def _rounds_products() -> bool:
    """Whether torch has been allowed to multiply float32 in fewer bits, as it often is for training."""
    return any(
        own.matmul.fp32_precision not in ("none", "ieee") for own in (torch.backends.cuda, torch.backends.mkldnn)
    )


@lru_cache(8)
def _corners(sizes: bytes, window: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """For each place, (places, 1, 1), its first cell among those of all levels, and the width of its level."""
    corners, widths, start = [], [], 0
    for height, width in np.frombuffer(sizes, np.int64).reshape(-1, 2).tolist():
        corners.append(start + width * np.arange(height - window[0] + 1)[:, None] + np.arange(width - window[1] + 1))
        widths.append(np.full(corners[-1].size, width))
        start += height * width
    first, second = (upload(np.concatenate(own, axis=None)[:, None, None], device) for own in (corners, widths))
    return first, second
