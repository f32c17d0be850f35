"""Path hypotheses through a joint's candidates (Tokola et al. 2013, section 3.3).

A path starts in some frame, at a state drawn by its unary score, and grows forward and backward by steps drawn under
four cues. The steps' tables cost frames x states^2, and each path then costs a search per frame.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.errors import ModelError
from pgmtrack.features.video.optical_flow import flow
from pgmtrack.features.video.photometry import colour
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import as_complex
from pgmtrack_models.paths.features.segments import segment_centres, segment_numbers

# For distance, colour, distance after flow, and segment. About the mean over joints on the J-HMDB training clips.
USUAL_CUES = (30.0, 0.4, 20.0, 0.1)


@term
def sampled_paths(
    scene: Expr, joint: Any, start: Any = None, count: int = 1000, cues: Any = USUAL_CUES, seed: int = 0
) -> Expr:
    """Hypotheses for `pg.collapse`: `count` paths (frames, paths) of the joint's states.

    `start` is an expression of the joint, its unary score; `cues` weighs the four costs of `step_costs`. The first path
    keeps to state 0, which for `candidates` is where the scene expects the joint.
    """
    return _sample(scene, segment_centres(scene), joint, start, count, cues, seed)


def step_costs(scene: Scene, centres: np.ndarray, points: Points) -> np.ndarray:
    """(4, frames - 1, states, next states): distance, colour difference, distance after flow, and change of segment.

    Distances are in body sizes.
    """
    places = as_complex(scene.points(points)) / np.float32(scene.size)
    origins = places - as_complex(flow(scene, points)) / np.float32(scene.size)
    colours, segments = np.moveaxis(colour(scene, points), -1, 0), segment_numbers(scene, centres, points)
    costs = np.empty((4, len(places) - 1, places.shape[1], places.shape[1]), np.float32)
    costs[0] = np.abs(places[1:, None] - places[:-1, :, None])
    costs[1] = sum(np.abs(channel[1:, None] - channel[:-1, :, None]) for channel in colours)
    costs[2] = np.abs(origins[1:, None] - places[:-1, :, None])
    costs[3] = segments[1:, None] != segments[:-1, :, None]
    return costs


def fit_cues(tracks: Iterable[tuple[Scene, Points, np.ndarray]]) -> np.ndarray:
    """The `cues` for `sampled_paths` under which true steps are most likely.

    Each track is a scene, a joint's candidates in it, and the joint's true places (frames, 2), with NaN for unknown.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    costs, taken = [], []
    for scene, points, truth in tracks:
        misses = np.linalg.norm(scene.points(points) - truth[:, None], axis=-1)
        nearest, known = misses.argmin(axis=1), np.flatnonzero(np.isfinite(misses[:-1, 0] + misses[1:, 0]))
        costs.append(step_costs(scene, segment_centres(scene), points)[:, known, nearest[known]])
        taken.append(nearest[known + 1])
    options, chosen = np.concatenate(costs, axis=1, dtype=float), np.concatenate(taken)
    steps = np.arange(len(chosen))

    def surprise(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(-np.tensordot(weights, options, 1), axis=1)
        gradient = options[:, steps, chosen].sum(axis=1) - (options * np.exp(logs)).sum(axis=(1, 2))
        return -logs[steps, chosen].sum(), gradient

    return minimize(surprise, USUAL_CUES, jac=True, bounds=[(0, None)] * len(USUAL_CUES)).x


@feature
def _sample(
    scene: Scene, centres: np.ndarray, joint: Points, start: np.ndarray | None, count: int, cues: ArrayLike, seed: int
) -> np.ndarray:
    if count < 1 or np.shape(cues) != (len(USUAL_CUES),):
        raise ModelError(f"ft.sampled_paths needs at least one path and four cues, and got {count} and {cues!r}.")
    steps = -np.tensordot(np.asarray(cues, np.float32), step_costs(scene, centres, joint), 1)
    frames, random = len(scene.frames), np.random.default_rng(seed)
    unary = np.broadcast_to(0.0 if start is None else start, (frames, steps.shape[1]))
    begins = np.arange(count) * frames // count
    paths = np.zeros((frames, count), np.int64)
    paths[begins, np.arange(count)] = _draw(unary, begins, random)
    for frame in range(frames - 1):
        begun = slice(None, np.searchsorted(begins, frame, "right"))
        paths[frame + 1, begun] = _draw(steps[frame], paths[frame, begun], random)
    for frame in range(frames - 1, 0, -1):
        begun = slice(np.searchsorted(begins, frame), None)
        paths[frame - 1, begun] = _draw(steps[frame - 1].T, paths[frame, begun], random)
    paths[:, 0] = 0
    return paths


def _draw(scores: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each of the `rows` of a table, a column drawn in proportion to exp(score)."""
    totals = np.exp(scores - scores.max(axis=1, keepdims=True)).cumsum(axis=1, dtype=float)
    # Row r's cumulative shares run from r to r + 1, so one search serves all rows.
    ladder = totals / totals[:, -1:] + np.arange(len(totals))[:, None]
    return np.searchsorted(ladder.ravel(), rows + random.random(len(rows)), "right") - rows * totals.shape[1]
