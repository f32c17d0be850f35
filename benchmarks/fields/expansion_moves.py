"""Noisy pictures restored to 16 grey levels, beside alpha-expansion run to convergence."""

import cv2
import numpy as np
from maxflow.fastmin import aexpansion_grid

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds

LEVELS, NOISE, SEED = 16, 1.5, 11  # the noise's deviation is in levels
TERMS = {"Potts": (1.5, 1), "truncated linear": (0.8, 4)}  # the cost of one level's difference, and where it stops
PICTURES = slice(100, 400, 100)  # of the folder's, in order. The solver's constants were set on the first two.


def costs_of(picture: np.ndarray) -> np.ndarray:
    """For each pixel and level, a robust cost of the noisy grey value."""
    noisy = picture / 255 * (LEVELS - 1) + NOISE * np.random.default_rng(SEED).normal(size=picture.shape)
    return np.minimum((noisy[..., None] - np.arange(LEVELS)) ** 2 / (2 * NOISE**2), 6)


def ours(costs: np.ndarray, weight: float, cap: int, **options: int) -> pg.Solution:
    x = pg.Field("x", costs.shape[:2], LEVELS)
    steps = [-weight * pg.minimum(abs(step), cap) for step in (x[:, 1:] - x[:, :-1], x[1:] - x[:-1])]
    return pg.solve(pg.bind(pg.Model(-pg.Input("costs")[..., x], steps), costs=costs), "expansion", **options)


def peers(costs: np.ndarray, weight: float, cap: int) -> np.ndarray:
    levels = np.arange(LEVELS, dtype=float)
    return aexpansion_grid(costs, weight * np.minimum(abs(levels[:, None] - levels), cap)).ravel()


def row(name: str, picture: np.ndarray, term: str) -> list[object]:
    problem, found = (costs_of(picture), *TERMS[term]), []
    times = seconds(lambda: found.append(ours(*problem)), lambda: found.append(peers(*problem)), repeats=1, warm=False)
    solution, theirs = found[0], pg.score(found[0].graph, found[1])
    assert max(solution.score, theirs) <= solution.bound
    scores = (f"{score:,.0f}" for score in (solution.score, solution.bound, theirs))
    return [f"{name}, {picture.shape[1]} x {picture.shape[0]}", term, *scores, *times, times[1] / times[0]]


def main() -> None:
    paths = sorted((data_folder() / "negatives").glob("*.jpg"))[PICTURES]
    pictures = {path.stem: cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths}
    ours(costs_of(np.zeros((20, 20))), 1, 1)  # compiles
    print_table(
        ["Picture", "Term", "Score", "Bound", "Peer's score", "Declare, bind and solve, s", "Peer, s", "Speed"],
        (row(name, picture, term) for name, picture in pictures.items() for term in TERMS),
    )


if __name__ == "__main__":
    main()
