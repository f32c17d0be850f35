"""Terms declared in the DSL, beside the same loops written by hand in numba.

The DSL's time includes all that `bind` does. Both sides are vectorised, and have the same threads.
"""

from collections.abc import Callable, Iterator

import numba
import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

by_hand = numba.njit(fastmath={"nnan", "reassoc", "contract"}, error_model="numpy", parallel=True)
ZERO = np.float32(0)  # adding it keeps LLVM from making a running maximum a masked store, which is slow
THREADS = numba.get_num_threads()
Row = tuple[str, float, float, float]


@by_hand
def limb_message(a: np.ndarray, b: np.ndarray, incoming: np.ndarray, rest: float, weight: float) -> np.ndarray:
    outs = np.full((THREADS, a.shape[1]), -np.inf, a.dtype)
    for thread in numba.prange(THREADS):
        out, xs, ys = outs[thread], a[0], a[1]
        for j in range(thread, b.shape[1], THREADS):
            x, y, base = b[0, j], b[1, j], incoming[j]
            for i in range(len(out)):
                stretch = np.sqrt((x - xs[i]) * (x - xs[i]) + (y - ys[i]) * (y - ys[i])) - rest
                score = base - weight * stretch * stretch
                out[i] = max(score, out[i]) + ZERO
    return outs


@by_hand
def limb_tables(a: np.ndarray, b: np.ndarray, rest: float, weight: float) -> np.ndarray:
    out = np.empty((len(a), a.shape[2], b.shape[2]), a.dtype)
    for t in numba.prange(len(a)):
        xs, ys = b[t, 0], b[t, 1]
        for i in range(a.shape[2]):
            x, y, row = a[t, 0, i], a[t, 1, i], out[t, i]
            for j in range(len(row)):
                stretch = np.sqrt((x - xs[j]) * (x - xs[j]) + (y - ys[j]) * (y - ys[j])) - rest
                row[j] = -weight * stretch * stretch
    return out


@by_hand
def path_table(a: np.ndarray, b: np.ndarray, rest: float, weight: float) -> np.ndarray:
    out = np.zeros((a.shape[2], b.shape[2]), a.dtype)
    for i in numba.prange(a.shape[2]):
        row = out[i]
        for t in range(len(a)):
            x, y, xs, ys = a[t, 0, i], a[t, 1, i], b[t, 0], b[t, 1]
            for j in range(len(row)):
                stretch = np.sqrt((x - xs[j]) * (x - xs[j]) + (y - ys[j]) * (y - ys[j])) - rest
                row[j] -= weight * stretch * stretch
    return out


@by_hand
def bend_message(a: np.ndarray, b: np.ndarray, c: np.ndarray, from_b: np.ndarray, from_c: np.ndarray) -> np.ndarray:
    outs = np.full((THREADS, a.shape[1]), -np.inf, a.dtype)
    for thread in numba.prange(THREADS):
        out, xs, ys = outs[thread], a[0], a[1]
        for j in range(thread, b.shape[1], THREADS):
            for k in range(c.shape[1]):
                x, y, base = c[0, k] - b[0, j] - b[0, j], c[1, k] - b[1, j] - b[1, j], from_b[j] + from_c[k]
                for i in range(len(out)):
                    score = base - np.sqrt((x + xs[i]) * (x + xs[i]) + (y + ys[i]) * (y + ys[i]))
                    out[i] = max(score, out[i]) + ZERO
    return outs


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    a, b, c = (pg.Variable(name, pg.Input(name)) for name in "abc")
    limb = pg.Model(-pg.weight("limb", initial=0.5) * (pg.distance(a, b) - 35) ** 2)
    settings = np.float32(35), np.float32(0.5)

    def points(frames: int, count: int) -> tuple[dict[str, pg.States], np.ndarray]:
        xy = rng.uniform(0, 100, (3, frames, count, 2)).astype(np.float32)
        return {name: pg.States(xy=own) for name, own in zip("abc", xy, strict=True)}, xy.swapaxes(2, 3).copy()

    def compare(name: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray]) -> Row:
        np.testing.assert_allclose(ours().ravel(), theirs().ravel(), rtol=1e-3, atol=1e-3)
        declared, written = seconds(ours, theirs, repeats=15)
        return name, 1e3 * declared, 1e3 * written, declared / written

    inputs, xy = points(1, 4000)
    incoming = rng.normal(size=4000).astype(np.float32)
    yield compare(
        "limb length: a message, 4,000 x 4,000",
        lambda: pg.bind(limb, **inputs).factors[0].message(0, [incoming] * 2),
        lambda: limb_message(xy[0, 0], xy[1, 0], incoming, *settings).max(axis=0),
    )
    inputs, xy = points(300, 128)
    series = pg.over_time(limb)
    yield compare(
        "limb length: 300 tables of 128 x 128",
        lambda: pg.bind(series, **inputs).tables.values,
        lambda: limb_tables(xy[0], xy[1], *settings),
    )
    inputs, xy = points(50, 2000)
    paths = pg.collapse(limb, {a: pg.Input("a"), b: pg.Input("b")})
    yield compare(
        "limb length along 50 frames: 2,000 x 2,000 paths",
        lambda: pg.bind(paths, **inputs).factors[0].table(),
        lambda: path_table(xy[0], xy[1], *settings),
    )
    inputs, xy = points(1, 256)
    bend, incoming = pg.Model(-pg.norm(a.xy - 2 * b.xy + c.xy)), incoming[:256]
    yield compare(
        "bend of three joints: a message, 256 states each",
        lambda: pg.bind(bend, **inputs).factors[0].message(0, [incoming] * 3),
        lambda: bend_message(xy[0, 0], xy[1, 0], xy[2, 0], incoming, incoming).max(axis=0),
    )


def main() -> None:
    print_table(["Term (float32)", "DSL, ms", "By hand, ms", "DSL / by hand"], rows())


if __name__ == "__main__":
    main()
