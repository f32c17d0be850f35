"""One heat map (rows, columns), at least 2 x 2: its values between cells, and its peaks. Places are (column, row)."""

import numpy as np

from pgmtrack.features.maps.patch_kernels import sample
from pgmtrack.jit.compiling import jit


@jit
def read_plane(plane: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Interpolate at places (n, 2). One that is off the map, or NaN, takes the map's least value."""
    rows, columns = plane.shape
    x, y = places[:, 0], places[:, 1]
    on_map = (x >= -0.5) & (x <= columns - 0.5) & (y >= -0.5) & (y <= rows - 0.5)
    inside = places[on_map].reshape(1, -1, 2)
    if inside.shape[1] < len(places):
        out[:] = plane.min()
    out[on_map] = sample(plane.reshape(1, rows, columns, 1), 1.0, np.zeros((1, 2), np.float32), inside)[0, :, 0]


@jit
def find_peaks(plane: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of the highest local maxima, and if those are too few, of the highest other cells."""
    rows, columns = plane.shape
    flat, least = plane.ravel(), plane.min()
    is_peak = np.zeros(plane.size, np.bool_)
    for at in range(plane.size):
        is_peak[at] = flat[at] > least and _is_peak(plane, at // columns, at % columns)
    best = _highest(flat, np.flatnonzero(is_peak), count)
    if len(best) < count:
        best = np.concatenate((best, _highest(flat, np.flatnonzero(~is_peak), count - len(best))))
    places = np.empty((count, 2), np.float32)
    for rank, at in enumerate(best):
        row, column = at // columns, at % columns
        places[rank, 0], places[rank, 1] = column, row
        if is_peak[at] and 0 < column < columns - 1:
            places[rank, 0] += _vertex(flat[at - 1], flat[at], flat[at + 1])
        if is_peak[at] and 0 < row < rows - 1:
            places[rank, 1] += _vertex(flat[at - columns], flat[at], flat[at + columns])
    return places, flat[best]


@jit
def _is_peak(plane: np.ndarray, row: int, column: int) -> bool:
    """Of equal neighbours, as when a peak lies midway between cells, only the first is one."""
    for y in range(max(row - 1, 0), min(row + 2, plane.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, plane.shape[1])):
            if plane[y, x] > plane[row, column] or (plane[y, x] == plane[row, column] and (y, x) < (row, column)):
                return False
    return True


@jit
def _highest(values: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    return among[np.argsort(-values[among], kind="mergesort")[:count]]


@jit
def _vertex(before: float, middle: float, after: float) -> float:
    """Of the parabola through three values, or through their logarithms if they have any."""
    if before > 0 and after > 0:
        before, middle, after = np.log(before), np.log(middle), np.log(after)
    return (after - before) / max(2 * (2 * middle - before - after), 1e-12)
