"""Noisy binary grids beside PyMaxflow, and the time to declare and bind a field of a million variables."""

from collections.abc import Iterator

import maxflow
import numpy as np
from scipy.ndimage import gaussian_filter

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

SEED = 11
GRIDS = {"light": (0.6, 0.5), "heavy": (1.0, 1.0)}  # the noise's deviation, and the cost of a boundary


def evidence(side: int, noise: float) -> np.ndarray:
    """The log odds of each pixel of a picture of blobs, seen through Gaussian noise."""
    rng = np.random.default_rng(SEED)
    truth = gaussian_filter(rng.normal(size=(side, side)), 5) > 0
    return (truth + noise * rng.normal(size=truth.shape) - 0.5) / noise**2


def smoothing(x: pg.Field, cost: float) -> list[pg.Expr]:
    return [-cost * (x[:, 1:] != x[:, :-1]), -cost * (x[1:] != x[:-1])]


def ours(odds: np.ndarray, cost: float) -> pg.Solution:
    x = pg.Field("x", odds.shape, 2)
    return pg.solve(pg.bind(pg.Model(pg.Input("odds") * x, smoothing(x, cost)), odds=odds))


def peers(odds: np.ndarray, cost: float) -> np.ndarray:
    network = maxflow.Graph[float](odds.size, 2 * odds.size)
    nodes = network.add_grid_nodes(odds.shape)
    network.add_grid_edges(nodes, cost, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
    network.add_grid_tedges(nodes, np.maximum(-odds, 0), np.maximum(odds, 0))
    network.maxflow()
    return network.get_grid_segments(nodes)


def cut_row(side: int, name: str) -> list[object]:
    noise, cost = GRIDS[name]
    odds = evidence(side, noise)
    solution = ours(odds, cost)
    assert solution.optimal
    assert np.isclose(solution.score, pg.score(solution.graph, peers(odds, cost).ravel().astype(int)), rtol=1e-12)
    rivals = lambda: pg.solve(solution.graph), lambda: ours(odds, cost), lambda: peers(odds, cost)
    solve, whole, theirs = seconds(*rivals, repeats=20 if side <= 100 else 3)
    return [f"{side} x {side}, {name} noise", 1e3 * solve, 1e3 * whole, 1e3 * theirs, theirs / solve, theirs / whole]


def binding_rows() -> Iterator[list[object]]:
    rng, shape = np.random.default_rng(SEED), (1000, 1000)
    inputs = {"image": 16 * rng.random(shape), "scores": rng.random((*shape, 16)), "edges": rng.random((999, 1000))}
    image, scores, edges = map(pg.Input, inputs)
    models = {
        "2 states, `image * x`": (2, lambda x: [image * x, smoothing(x, 1)]),
        "16 states, `scores[..., x]`": (16, lambda x: [scores[..., x], smoothing(x, 1)]),
        "The same, and a weight for each edge": (
            16,
            lambda x: [scores[..., x], smoothing(x, 1), -edges * abs(x[1:] - x[:-1])],
        ),
        "16 states, `-(x - image) ** 2`": (16, lambda x: [-((x - image) ** 2), smoothing(x, 1)]),
    }
    for name, (states, terms) in models.items():
        yield [name, *seconds(lambda: pg.bind(pg.Model(terms(pg.Field("x", shape, states))), **inputs), repeats=3)]  # noqa: B023


def main() -> None:
    print_table(
        ["Grid", "Solve, ms", "Declare, bind and solve, ms", "PyMaxflow, ms", "Speed of the solve", "Speed in all"],
        (cut_row(side, name) for side in (100, 1000) for name in GRIDS),
    )
    print_table(["A field of 1,000 x 1,000 with Potts terms", "Declare and bind, s"], binding_rows())


if __name__ == "__main__":
    main()
