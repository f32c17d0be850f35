"""Marginals of springs: a skeleton on heat maps beside separable NumPy, and `parts` beside its own best pose."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.solvers.instances import PARENTS

SEED = 1000
CURVATURE, LIMB = 0.1, 6  # of a spring, and its length at rest, in cells
EDGES = [(parent, child) for child, parent in enumerate(PARENTS) if parent is not None]


def skeleton(rests: np.ndarray) -> pg.Model:
    joints = [pg.Variable(f"joint {index}", pg.grid(pg.Input("maps")[index])) for index in range(len(PARENTS))]
    springs = (-CURVATURE * ((pg.offset(joints[a], joints[b]) - rests[b]) ** 2).sum() for a, b in EDGES)
    return pg.Model(*(pg.patch(joint).sum() for joint in joints), *springs)


def by_hand(maps: np.ndarray, rests: np.ndarray) -> np.ndarray:
    """Forward and back, each message as `down @ exp(map - max) @ across.T`, in the maps' precision."""
    cells = np.arange(maps.shape[1], dtype=maps.dtype)
    gaps, beliefs, sent = cells - cells[:, None], maps.copy(), {}

    def blur(scores: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
        return np.log(down @ np.exp(scores - scores.max()) @ across.T + np.finfo(maps.dtype).tiny)

    for parent, child in EDGES[::-1]:
        across, down = (np.exp(-CURVATURE * np.square(gaps - rest)) for rest in rests[child].tolist())
        sent[child] = blur(beliefs[child], down, across), down, across
        beliefs[parent] += sent[child][0]
    for parent, child in EDGES:
        message, down, across = sent[child]
        beliefs[child] += blur(beliefs[parent] - message, down.T, across.T)
    odds = np.exp(beliefs - beliefs.max(axis=(1, 2), keepdims=True))
    return odds / odds.sum(axis=(1, 2), keepdims=True)


def heat_map_row(side: int, dtype: type) -> tuple[object, ...]:
    rng = np.random.default_rng(SEED)
    maps, angles = rng.normal(size=(len(PARENTS), side, side)).astype(dtype), rng.uniform(0, 2 * np.pi, len(PARENTS))
    rests = (LIMB * np.stack([np.cos(angles), np.sin(angles)], axis=1)).astype(dtype)
    bind = partial(pg.bind, skeleton(rests), maps=maps)
    graph = bind()
    assert np.allclose(pg.marginals(graph).probabilities, by_hand(maps, rests).ravel(), rtol=1e-3, atol=1e-9)
    runs = (lambda: pg.marginals(graph), lambda: pg.marginals(bind()), lambda: by_hand(maps, rests))
    alone, whole, theirs = seconds(*runs, repeats=4000 // side)
    name = f"14 of {side} x {side}, {np.dtype(dtype)}"
    return name, 1e3 * alone, 1e3 * whole, 1e3 * theirs, theirs / alone, theirs / whole


def parts_rows() -> Iterator[tuple[object, ...]]:
    from PIL import Image

    data, person = data_folder(), pg.load_detector("parts")
    images = pg.read_keypoints(data / "parse/test.json").images or ()
    picture = Image.open(data / "parse" / images[0]).convert("RGB")
    for zoom in (1, 10**0.5):
        pixels = np.asarray(picture.resize((round(zoom * picture.width), round(zoom * picture.height))))

        def bind(pixels: np.ndarray = pixels) -> pg.FactorGraph:
            return pg.bind(person.model, person.weights, video=[pg.Frame.of(pixels)])

        graph = bind()
        assert (
            pg.solve(graph).score
            <= pg.marginals(graph).log_z
            <= np.log(graph.variables.sizes).sum() + pg.solve(graph).score
        )
        binding, best, sums = seconds(bind, partial(pg.solve, graph), partial(pg.marginals, graph), repeats=3)
        size = f"{pixels.shape[1]} x {pixels.shape[0]}"
        yield size, 1e3 * binding, 1e3 * best, 1e3 * sums, (binding + sums) / (binding + best), sums / best


def main() -> None:
    header = ["Heat maps", "Marginals, ms", "With bind, ms", "NumPy, ms", "Ratio", "Ratio with bind"]
    print_table(header, (heat_map_row(side, dtype) for dtype in (np.float64, np.float32) for side in (64, 202)))
    header = ["parts", "Bind, ms", "Solve, ms", "Marginals, ms", "Times the best pose's time", "The same without bind"]
    print_table(header, list(parts_rows()))


if __name__ == "__main__":
    main()
