"""A user's own maps, such as a network's heat maps, read at a variable's points. The cost is linear in the points."""

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.maps.patch_kernels import sample
from pgmtrack.graph.states import States


@feature
def at(maps: ArrayLike, points: States | np.ndarray, stride: float = 1.0) -> np.ndarray:
    """The values of maps (frames, rows, columns), or with channels last, between their cells at each point.

    A cell is `stride` pixels wide, and the first one begins at the picture's corner. A point outside takes the nearest
    edge's value. One map serves all frames.
    """
    values = np.ascontiguousarray(maps, np.float32)
    xy = points.xy if isinstance(points, States) else np.asarray(points)
    if values.ndim not in (3, 4) or min(values.shape[1:3]) < 2 or not stride > 0:
        raise InputError(
            "ft.at needs maps (frames, rows, columns) or (frames, rows, columns, channels) of at least 2 x 2 cells, "
            f"and a stride over 0. It got {values.shape} and {stride}. For one picture's map, pass map[None]."
        )
    frames = max(len(values), len(xy))
    if xy.ndim != 3 or xy.shape[2] != 2 or not {len(values), len(xy)} <= {1, frames}:
        raise InputError(
            f"ft.at has maps of {len(values)} frames, and points shaped {xy.shape}, not (frames, states, 2)."
        )
    xy = np.broadcast_to(xy, (frames, *xy.shape[1:]))
    places = np.nan_to_num(xy.astype(np.float32, order="C")).reshape(len(values), -1, 2)
    shifts = np.full((len(values), 2), (1 / stride - 1) / 2, np.float32)
    found = sample(values.reshape(*values.shape[:3], -1), 1 / stride, shifts, places)
    found = found.reshape(*xy.shape[:2], *values.shape[3:])
    found[np.isnan(xy).any(axis=-1)] = np.nan
    return found
