"""Assignments that are declared in the DSL, beside SciPy's solvers on the bare matrix."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

SEED, CANDIDATES = 11, 8


def dense_row(count: int, kind: str) -> list[object]:
    rng = np.random.default_rng(SEED)
    points = rng.random((2, count, 1, 2))
    scores = {
        "normal scores": rng.normal(size=(count, count)),
        "whole numbers to 100": rng.integers(100, size=(count, count)).astype(float),
        "distances between points": -np.linalg.norm(points[0] - points[1].swapaxes(0, 1), axis=-1),
    }[kind]
    x = pg.Field("x", count, count)
    model = pg.Model(pg.Input("scores")[..., x], pg.all_different(x))
    solution = pg.solve(graph := pg.bind(model, scores=scores))
    assert solution.optimal and np.isclose(solution.score, scores[linear_sum_assignment(scores, maximize=True)].sum())
    rivals = lambda: pg.bind(model, scores=scores), lambda: pg.solve(graph), lambda: linear_sum_assignment(scores, True)
    return timed_row(f"{count:,} x {count:,}, {kind}", seconds(*rivals, repeats=20 if count <= 200 else 3))


def sparse_row(count: int) -> list[object]:
    """Each variable has a few candidates near its own number, and may take none. SciPy has a spare column for that."""
    rng = np.random.default_rng(SEED)
    ids = (np.arange(count)[:, None] + rng.integers(1, 4, (count, CANDIDATES)).cumsum(axis=1)) % count
    found = pg.States(id=ids, score=rng.normal(size=ids.shape))
    link = pg.Field("link", None, pg.Input("found"), optional=True)
    model = pg.Model(link.score, pg.all_different(link, "id"))
    costs = np.column_stack([10 - found.score, np.full(count, 10)])
    columns = np.column_stack([ids, count + np.arange(count)])
    matrix = csr_array((costs.ravel(), (np.arange(count).repeat(CANDIDATES + 1), columns.ravel())))
    solution = pg.solve(graph := pg.bind(model, found=found))
    assert solution.optimal
    assert np.isclose(solution.score, 10 * count - matrix[min_weight_full_bipartite_matching(matrix)].sum())
    rivals = (
        lambda: pg.bind(model, found=found),
        lambda: pg.solve(graph),
        lambda: min_weight_full_bipartite_matching(matrix),
    )
    return timed_row(f"{count:,} optional variables of {CANDIDATES} candidates", seconds(*rivals, repeats=3))


def timed_row(name: str, times: list[float]) -> list[object]:
    return [name, *(1e3 * time for time in times), times[2] / times[1]]


def main() -> None:
    kinds = "normal scores", "whole numbers to 100", "distances between points"
    rows = [*(dense_row(count, kind) for count in (200, 2000) for kind in kinds), *map(sparse_row, (2000, 20_000))]
    print_table(["Assignment", "Bind, ms", "Solve, ms", "SciPy, ms", "Speed of the solve"], rows)


if __name__ == "__main__":
    main()
