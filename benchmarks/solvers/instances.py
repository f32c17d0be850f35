"""The generated graphs that the solvers are timed on. Each is (sizes, factors), as `from_tables` takes them."""

from itertools import pairwise

import numpy as np

Instance = tuple[list[int], list[tuple[tuple[int, ...], np.ndarray]]]

# Two arms, each a shoulder, an elbow and a wrist, with an edge between every left joint and its right one.
ARMS_AT_REST = np.array([[-30, 0], [30, 0], [-45, 50], [45, 50], [-25, 90], [25, 90]])
ARM_EDGES = [(joint, joint + 2) for joint in range(4)] + [(left, left + 1) for left in (0, 2, 4)]
WRISTS = (4, 5)
PARENTS = [None, 0, 1, 2, 3, 1, 5, 6, 1, 8, 9, 1, 11, 12]  # head, neck, and four limbs of three joints
BONE = 30  # pixels


def _standard_normal(rng: np.random.Generator, sizes: list[int], scopes: list[tuple[int, ...]]) -> list:
    return [(scope, rng.standard_normal([sizes[variable] for variable in scope])) for scope in scopes]


def _unaries(rng: np.random.Generator, sizes: list[int]) -> list:
    return _standard_normal(rng, sizes, [(variable,) for variable in range(len(sizes))])


def _points(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return np.stack([rng.standard_normal(shape), rng.standard_normal(shape)], axis=-1)


def _gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.hypot(a[:, None, 0] - b[:, 0], a[:, None, 1] - b[:, 1])


def chain(seed: int, length: int = 1000, states: int = 300) -> Instance:
    """A hidden Markov model: one transition table for every step."""
    rng, sizes = np.random.default_rng(seed), [states] * length
    transition = rng.standard_normal((states, states))
    return sizes, _unaries(rng, sizes) + [(step, transition) for step in pairwise(range(length))]


def tree(seed: int, variables: int = 26, states: int = 1000) -> Instance:
    """A random tree with a table of its own on every edge."""
    rng, sizes = np.random.default_rng(seed), [states] * variables
    edges = [(int(rng.integers(child)), child) for child in range(1, variables)]
    return sizes, _unaries(rng, sizes) + _standard_normal(rng, sizes, edges)


def loop(seed: int, variables: int = 10, states: int = 3) -> Instance:
    rng, sizes = np.random.default_rng(seed), [states] * variables
    return sizes, _unaries(rng, sizes) + _standard_normal(rng, sizes, list(pairwise([*range(variables), 0])))


def figure_eight(seed: int, geometric: bool, paths: int = 2000) -> Instance:
    """The path-level graph of Tokola et al.: random tables, or springs with a repulsion between the wrists."""
    rng, sizes = np.random.default_rng(seed), [paths // 2] * 2 + [paths] * 4
    places = [rest + 30 * _points(rng, size) for rest, size in zip(ARMS_AT_REST, sizes, strict=True)]
    factors = _unaries(rng, sizes)
    if not geometric:
        return sizes, factors + _standard_normal(rng, sizes, ARM_EDGES)
    for a, b in ARM_EDGES:
        gaps, length = _gaps(places[a], places[b]), np.linalg.norm(ARMS_AT_REST[a] - ARMS_AT_REST[b])
        repulsion = (a, b) == WRISTS
        factors.append(((a, b), -3 * np.exp(-np.square(gaps / 20)) if repulsion else -np.square((gaps - length) / 15)))
    return sizes, factors


def spatiotemporal(seed: int, noisy: bool, frames: int = 300, candidates: int = 10) -> Instance:
    """A swaying figure of 14 joints over time. Each has one true candidate, which scores a little above the others."""
    rng, joints = np.random.default_rng(seed), len(PARENTS)
    truth = np.zeros((frames, joints, 2))
    for joint, parent in list(enumerate(PARENTS))[1:]:
        angle = rng.uniform(0, 6.28) + np.sin(np.arange(frames) / rng.uniform(8, 20))
        truth[:, joint] = truth[:, parent] + BONE * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    clutter, advantage = (12, 0.5) if noisy else (25, 1.5)
    true = rng.integers(candidates, size=(frames * joints, 1)) == np.arange(candidates)
    places = truth.reshape(-1, 1, 2) + np.where(true, 3, clutter)[..., None] * _points(rng, *true.shape)
    factors = [((index,), row) for index, row in enumerate(rng.standard_normal(true.shape) + advantage * true)]

    def spring(a: int, b: int, length: float, give: float) -> tuple[tuple[int, int], np.ndarray]:
        return (a, b), -np.minimum(np.square((_gaps(places[a], places[b]) - length) / give), 4)

    for first in range(0, frames * joints, joints):
        factors += [
            spring(first + parent, first + j, BONE, 8) for j, parent in enumerate(PARENTS) if parent is not None
        ]
    factors += [spring(index, index + joints, 0, 12) for index in range((frames - 1) * joints)]
    return [candidates] * (frames * joints), factors
