"""A domain whose states are whole poses: another model's N best in each frame (Park 2014, section 4.8)."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.states import States
from pgmtrack.io.frame import Frame
from pgmtrack.solvers.decoding.listing import nbest
from pgmtrack.solvers.decoding.rules import Overlap


class Poses(NamedTuple):
    """The candidates of one frame."""

    scores: np.ndarray  # (n,)
    joints: np.ndarray  # (n, joints, 2), pixels


@feature
def best_poses(
    video: Sequence[Frame],
    model: AnyModel,
    weights: Mapping[Any, Any] | None,
    joints: Sequence[str],
    count: int,
    overlap: Overlap,
    threshold: float = -inf,
    decoder: str = "exact",
) -> States:
    """Up to `count` poses a frame that score `threshold` or more, from a model of one picture. See `pg.nbest`.

    The columns are `score`, `joints` (those outputs of the model, each x and y) and `hidden`. The last state stands for
    nobody, as do any that a frame has no pose for: they are hidden, with a score of 0 and joints of NaN.
    """

    def decode(frame: Frame) -> Poses:
        graph = bind(model, weights, video=[frame])
        return as_poses(nbest(graph, count, overlap, threshold=threshold, decoder=decoder), joints)

    # A frame keeps its poses for the next window, or the next weights of a fit, along with what the ids are of.
    key = (best_poses, id(model), id(weights), id(overlap), tuple(joints), count, threshold, decoder)
    kept = [
        frame.derived(key, partial(lambda frame: (decode(frame), model, weights, overlap), frame)) for frame in video
    ]
    return as_states([poses for poses, *_ in kept])


def as_poses(solutions: Sequence[Solution], joints: Sequence[str]) -> Poses:
    """The scores and outputs of solutions of one bound model, or of its alternatives."""
    xy = np.empty((len(solutions), len(joints), 2), np.float32)
    alternatives = np.array([solution.alternative for solution in solutions])
    for alternative in np.unique(alternatives):
        own = np.flatnonzero(alternatives == alternative)
        bound = bound_model(solutions[own[0]])
        selection, nodes = bound.selection(np.array([solutions[at].states for at in own])), bound.output_nodes()
        for index, joint in enumerate(joints):
            if joint not in nodes or selection.shape(nodes[joint]) != (2,):
                raise ModelError(unknown("point among the outputs called", joint, nodes.keys() - {joint}))
            xy[own, index] = selection.field(nodes[joint])[0, 0]
    return Poses(np.array([solution.score for solution in solutions], np.float32), xy)


def as_states(frames: Sequence[Poses]) -> States:
    counts = np.array([len(poses.scores) for poses in frames])
    hidden = np.arange(counts.max() + 1) >= counts[:, None]
    scores = np.zeros(hidden.shape, np.float32)
    joints = np.full((*hidden.shape, *frames[0].joints.shape[1:]), np.nan, np.float32)
    scores[~hidden], joints[~hidden] = (np.concatenate(column) for column in zip(*frames, strict=True))
    return States(score=scores, joints=joints, hidden=hidden)
