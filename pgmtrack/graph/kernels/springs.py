"""The loops of a spring other than its distance transform: mixing types, single entries, and the way back."""

import numpy as np

from pgmtrack.jit.compiling import fast_jit
from pgmtrack.jit.simd import any_greater, lanes, load, load_first, splat, store, store_first, vectors

BLOCK = 32  # vectors of places that are mixed at a time, within the first-level cache


@fast_jit
def mix(biases: np.ndarray, scores: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """`out[i, place] = max over j of biases[i, j] + scores[j, place]`, for the places from `start` to `stop`."""
    width, places = lanes(scores), scores.shape[1]
    nothing = splat(scores.dtype.type(-np.inf))
    best = vectors(BLOCK, scores)
    for first in range(start, stop, BLOCK * width):
        count = min(BLOCK * width, stop - first)
        for i in range(len(biases)):
            for at in range(0, count, width):
                store(best, at, nothing)
            for j in range(len(scores)):
                if biases[i, j] > -np.inf:
                    bias = splat(biases[i, j])
                    for at in range(0, count, width):
                        offered = load_first(scores, j * places + first + at, count - at, nothing) + bias
                        store(best, at, max(load(best, at), offered))
            for at in range(0, count, width):
                store_first(out, i * places + first + at, count - at, load(best, at))


@fast_jit
def locate(state: int, starts: np.ndarray, shapes: np.ndarray) -> tuple[int, int, int, int]:
    """The type, level, row and column of a state."""
    kind, place = divmod(state, starts[-1])
    level = 0
    while starts[level + 1] <= place:
        level += 1
    row, column = divmod(place - starts[level], shapes[level, 1])
    return kind, level, row, column


@fast_jit
def entries(
    pairs: np.ndarray,  # (2, n), the states of a and of b
    out: np.ndarray,
    starts: np.ndarray,  # (2, levels + 1)
    shapes: np.ndarray,  # (2, levels, 2)
    lattices: np.ndarray,  # (x and y, levels, 3): the displacement is offset + u * a's cell + v * b's cell
    coefficients: np.ndarray,  # (types of a, types of b, 5)
) -> None:
    """The spring's score for each pair of states."""
    starts_a, starts_b, shapes_a, shapes_b = starts[0], starts[1], shapes[0], shapes[1]
    for n in range(len(out)):
        s, level, row_a, column_a = locate(pairs[0, n], starts_a, shapes_a)
        t, level_b, row_b, column_b = locate(pairs[1, n], starts_b, shapes_b)
        dx = lattices[0, level, 0] + lattices[0, level, 1] * column_a + lattices[0, level, 2] * column_b
        dy = lattices[1, level, 0] + lattices[1, level, 1] * row_a + lattices[1, level, 2] * row_b
        across = (coefficients[s, t, 1] + coefficients[s, t, 2] * dx) * dx
        down = (coefficients[s, t, 3] + coefficients[s, t, 4] * dy) * dy
        out[n] = coefficients[s, t, 0] + across + down if level == level_b else -np.inf


@fast_jit
def best_partners(
    states: np.ndarray,
    incoming: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    lattices: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    """For states of a, the states of b that score best with `incoming`. The other arguments are as in `entries`."""
    width = lanes(incoming)
    nothing = splat(incoming.dtype.type(-np.inf))
    ceilings = np.full((coefficients.shape[1], shapes.shape[1]), np.inf)  # of `incoming`, once a level is visited
    across = np.zeros(shapes[1, :, 1].max() + width, incoming.dtype)
    partners = np.zeros(len(states), np.int64)
    for n in range(len(states)):
        s, level, row_a, column_a = locate(states[n], starts[0], shapes[0])
        rows, columns = shapes[1, level, 0], shapes[1, level, 1]
        middle = min(max(int(-lattices[1, level, 1] / lattices[1, level, 2] * row_a), 0), rows)
        best = -np.inf
        for t in range(coefficients.shape[1]):
            corner = t * starts[1, -1] + starts[1, level]
            if ceilings[t, level] == np.inf:
                ceilings[t, level] = _largest(incoming[corner : corner + rows * columns])
            for column in range(columns):
                dx = lattices[0, level, 0] + lattices[0, level, 1] * column_a + lattices[0, level, 2] * column
                across[column] = (coefficients[s, t, 1] + coefficients[s, t, 2] * dx) * dx
            ceiling = ceilings[t, level] + _largest(across[:columns])
            for step in range(rows):
                # Outwards from a's own row, so that few rows can improve on the best and have to be read.
                row = middle + step if middle + step < rows else rows - 1 - step
                dy = lattices[1, level, 0] + lattices[1, level, 1] * row_a + lattices[1, level, 2] * row
                down = coefficients[s, t, 0] + (coefficients[s, t, 3] + coefficients[s, t, 4] * dy) * dy
                if ceiling + down <= best:
                    continue
                first, top = corner + row * columns, nothing
                for at in range(0, columns, width):
                    top = max(top, load_first(incoming, first + at, columns - at, nothing) + load(across, at))
                if any_greater(top, splat(incoming.dtype.type(best - down))):
                    for column in range(columns):
                        score = incoming[first + column] + across[column] + down
                        if score > best:
                            best, partners[n] = score, first + column
    return partners


@fast_jit
def _largest(values: np.ndarray) -> float:
    largest = values.dtype.type(-np.inf)
    for index in range(len(values)):
        largest = values[index] if values[index] > largest else largest
    return largest
