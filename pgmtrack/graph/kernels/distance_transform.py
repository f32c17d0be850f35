"""Generalised distance transforms: `out[i] = max over j of scores[j] + q(offset + u * i + v * j)`, q a quadratic.

A vector of neighbouring columns is transformed at once. From the source that a concave q favours, it walks both ways
until no source further out can win, which on real scores takes a few steps. Where the walk grows long, or q is not
concave, the upper envelope of Felzenszwalb and Huttenlocher (2012) takes over, so time is linear in cells on any input.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit, jit
from pgmtrack.jit.simd import any_greater, broadcast, lanes, load, load_first, splat, store, store_lanes, vectors

GROUP = 4  # outputs that share one walk
STEPS_PER_LANE = 14  # a walk of this many steps per lane takes about as long as the envelope, on random scores
LARGEST_STRIDE = 8  # bounds the table of costs; grids further apart in resolution use the envelope
SHARES = 64  # the parts into which threads divide the columns of each map


@fast_jit
def transform_columns(
    scores: np.ndarray,  # (maps, cells): for each level in turn, a block of (sources, columns)
    out: np.ndarray,  # (maps, cells): for each level, the transposed result, (columns, outputs)
    sizes: np.ndarray,  # (levels, 3): sources, columns, outputs
    lattices: np.ndarray,  # (levels, 3): offset, u, v, where u and v have opposite signs
    quadratics: np.ndarray,  # (maps, 3): the coefficients of 1, d and d**2
    first_share: int,
    last_share: int,
) -> None:
    """Transform along the first axis and transpose, so that two calls make a transform of the plane."""
    width = lanes(scores)
    longest = 0
    for level in range(len(sizes)):
        longest = max(longest, sizes[level, 0], sizes[level, 2])
    longest += width + GROUP
    strip, before, after = vectors(longest, scores), vectors(longest, scores), vectors(longest, scores)
    best, block = vectors(longest, scores), vectors(width, scores)
    costs = np.empty(2 * LARGEST_STRIDE * longest, scores.dtype)
    hull, starts = np.empty(longest, np.int64), np.empty(longest)
    nothing = splat(scores.dtype.type(-np.inf))

    for index in range(len(scores)):
        source, target = index * scores.shape[1], index * out.shape[1]
        for level in range(len(sizes)):
            sources, columns, outputs = sizes[level, 0], sizes[level, 1], sizes[level, 2]
            offset, u, v = lattices[level, 0], lattices[level, 1], lattices[level, 2]
            # In terms of k = i * out_stride - j * in_stride, the cost is constant + linear * k + square * k**2.
            unit = min(abs(u), abs(v)) * (1.0 if u > 0 else -1.0)
            out_stride, in_stride = u / unit, -v / unit
            constant = quadratics[index, 0] + (quadratics[index, 1] + quadratics[index, 2] * offset) * offset
            linear = (quadratics[index, 1] + 2 * quadratics[index, 2] * offset) * unit
            square = quadratics[index, 2] * unit * unit

            stride = max(out_stride, in_stride)
            can_walk = square < 0 and sources > 0 and stride <= LARGEST_STRIDE and stride == int(stride)
            if can_walk:
                lowest = -(sources - 1) * int(in_stride)
                for entry in range((outputs + GROUP) * int(out_stride) - lowest):
                    costs[entry] = constant + (linear + square * (entry + lowest)) * (entry + lowest)

            strips = (columns + width - 1) // width
            for left in range(strips * first_share // SHARES * width, strips * last_share // SHARES * width, width):
                used = min(width, columns - left)
                for j in range(sources):
                    store(strip, j * width, load_first(scores, source + j * columns + left, used, nothing))
                if not can_walk or not _walk(
                    strip, before, after, best, costs, sources, outputs, int(out_stride), int(in_stride), linear, square
                ):
                    for lane in range(used):
                        shape = (constant, linear, square, out_stride, in_stride)
                        _envelope(strip, best, lane, sources, outputs, shape, hull, starts)
                store_lanes(best, 0, outputs, out, target + left * outputs, outputs, used, block)
            source += sources * columns
            target += columns * outputs


@fast_jit
def _walk(
    strip: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    best: np.ndarray,
    costs: np.ndarray,
    sources: int,
    outputs: int,
    out_stride: int,
    in_stride: int,
    linear: float,
    square: float,
) -> bool:
    """Fill `best` for a concave cost, or give up and return False once the envelope would be quicker.

    The best source moves the same way as the output. So a source that can't win for the outermost output of a group
    can't win for the others, and one comparison ends the walk for all.
    """
    width = lanes(strip)
    nothing = splat(strip.dtype.type(-np.inf))
    rising = falling = nothing
    for j in range(sources):
        back = (sources - 1 - j) * width
        rising, falling = max(rising, load(strip, j * width)), max(falling, load(strip, back))
        store(before, j * width, rising)
        store(after, back, falling)

    peak, per_source = -linear / (2 * square), 1 / in_stride
    credit = 4 * STEPS_PER_LANE * width
    for i in range(0, outputs, GROUP):
        zero = i * out_stride + (sources - 1) * in_stride  # the entry of `costs` for this output and source 0
        # The first source past the peak of the group's first output, and of its last.
        near = int(min(max((i * out_stride - peak) * per_source + 1, 0.0), sources))
        far = int(min(max(((i + GROUP - 1) * out_stride - peak) * per_source + 1, 0.0), sources))
        group = (nothing, nothing, nothing, nothing)
        up, down = near, near - 1
        while up < sources:
            entry = zero - up * in_stride
            ceiling = load(after, up * width) + broadcast(costs, entry + (GROUP - 1) * out_stride)
            if up >= far and not any_greater(ceiling, group[GROUP - 1]):
                break
            group = _offer(group, load(strip, up * width), costs, entry, out_stride)
            up += 1
        while down >= 0:
            entry = zero - down * in_stride
            if not any_greater(load(before, down * width) + broadcast(costs, entry), group[0]):
                break
            group = _offer(group, load(strip, down * width), costs, entry, out_stride)
            down -= 1
        store(best, i * width, group[0])
        store(best, (i + 1) * width, group[1])
        store(best, (i + 2) * width, group[2])
        store(best, (i + 3) * width, group[3])
        credit += STEPS_PER_LANE * width - (up - down)
        if credit < 0:
            return False
    return True


@fast_jit
def _offer(group: tuple, source: np.ndarray, costs: np.ndarray, entry: int, stride: int) -> tuple:
    """Let one source compete for a group of outputs."""
    return (
        max(group[0], source + broadcast(costs, entry)),
        max(group[1], source + broadcast(costs, entry + stride)),
        max(group[2], source + broadcast(costs, entry + 2 * stride)),
        max(group[3], source + broadcast(costs, entry + 3 * stride)),
    )


@jit
def _envelope(
    strip: np.ndarray,
    best: np.ndarray,
    lane: int,
    sources: int,
    outputs: int,
    shape: tuple[float, float, float, float, float],
    hull: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill one lane of `best`. Less the part that all share, each source's parabola is a line, for any curvature."""
    constant, linear, square, out_stride, in_stride = shape
    width = lanes(strip)
    size = 0
    for rank in range(sources):
        j = rank if square <= 0 else sources - 1 - rank  # in order of rising slope
        score = np.float64(strip[j * width + lane])
        if score == -np.inf:
            continue
        start = -np.inf  # the output position from which this source beats those before it
        while size > 0:
            other = hull[size - 1]
            apart = (j - other) * in_stride
            lead = score - strip[other * width + lane] + apart * (square * (j + other) * in_stride - linear)
            gain = -2 * square * apart
            start = -lead / gain if gain > 0 else (-np.inf if lead > 0 else np.inf)
            if start > starts[size - 1]:
                break
            size -= 1
        hull[size], starts[size] = j, start
        size += 1

    at = 0
    for i in range(outputs):
        if size == 0:
            best[i * width + lane] = -np.inf
            continue
        while at + 1 < size and starts[at + 1] < i * out_stride:
            at += 1
        k = i * out_stride - hull[at] * in_stride
        best[i * width + lane] = strip[hull[at] * width + lane] + (constant + (linear + square * k) * k)
