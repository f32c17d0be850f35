"""A domain whose states are whole poses: another model's N best in each frame (Park 2014, section 4.8)."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.data.frame import Frame
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.functions import distance, require
from pgmtrack.dsl.model import AnyModel, Model
from pgmtrack.dsl.variables import Input, Variable
from pgmtrack.errors import ModelError, unknown
from pgmtrack.features.sightings.following import CloseUps
from pgmtrack.features.sightings.part_maps import ODDS
from pgmtrack.features.sightings.sightings import Sightings, sighted
from pgmtrack.features.video.view import whole_view
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.states import States
from pgmtrack.solvers.n_best.listing import nbest
from pgmtrack.solvers.n_best.rules import Intersect, Overlap


class PoseCandidates(NamedTuple):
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
    megapixels: float = inf,
    **options: Any,
) -> States:
    """Up to `count` poses a frame from a model of one picture. The `options` are those of `pg.nbest`.

    The model gets the inputs `video`, one frame of at most `megapixels`, and `neighbour`, a frame next to it.
    The columns are `score`, `joints` (those outputs, each x and y), `size` (their box's diagonal), `hidden` and
    `spare`. The last state stands for nobody: it is hidden, its joints are NaN, and its score is that of the frame's
    best pose, or 0. States that a frame has no pose for are like it, and also `spare`. Forbid those, or nobody counts
    many times in marginals.
    """
    view = whole_view(video[0], 1e6 * megapixels)
    small = [Frame.of(view.rgb(frame), frame.index) if view.zoom < 1 else frame for frame in video]
    # A frame keeps its poses for the next window, or the next weights of a fit. It also keeps what the ids are of.
    key = (best_poses, id(model), id(weights), id(overlap), tuple(joints), count, megapixels, *options.items())

    def decode(at: int) -> tuple[PoseCandidates, object]:
        graph = bind(model, weights, **frame_inputs(small, at))
        scores, xy = as_poses(nbest(graph, count, overlap, **options), joints)
        return PoseCandidates(scores, (xy - view.shift) / view.zoom), (model, weights, overlap)

    return as_states([frame.derived(key, partial(decode, at))[0] for at, frame in enumerate(video)])


@feature
def close_poses(close: CloseUps, count: int, **options: Any) -> States:
    """Like `best_poses`, in a detector's close-ups. Scores count from its threshold for somebody."""
    frames, view, joints = [], close.view, close.detector.skeleton.joints
    found = [as_poses(nbest(graph, count, Intersect(), **options), joints) for graph in close.graphs()]
    somebody = close.somebody(np.array([scores.max(initial=-inf) for scores, _ in found]))
    for poses, threshold, seen in zip(found, close.thresholds, somebody, strict=True):
        scores, xy = poses if seen else as_poses([], joints)
        frames.append(PoseCandidates(scores - threshold, (xy - view.shift) / view.zoom))
    return as_states(frames)


@feature
def sighted_poses(seen: Sightings, count: int, **options: Any) -> States:
    """Like `best_poses`, among the peaks of heat maps, under limbs of their usual lengths. The best pose scores 1."""
    joints, size, frames = seen.skeleton.joints, seen.scene.size, []
    variables = {joint: Variable(joint, Input("peaks")[joint]) for joint in joints}
    terms = [term for own in variables.values() for term in (own.score / ODDS, require(~own.spare))]
    for (a, b), length in seen.lengths.items():
        terms.append(-abs(distance(variables[a], variables[b]) - length) / size)
    still, peaks = Model(*terms), {joint: sighted(seen, joint) for joint in joints}
    for at, somebody in enumerate(seen.somebody):
        own = {joint: States(**{c: states[c][at, None] for c in states}) for joint, states in peaks.items()}
        scores, xy = as_poses(nbest(bind(still, peaks=own), count, **options) if somebody else [], joints)
        frames.append(PoseCandidates(scores - scores.max(initial=-inf) + 1, xy))
    return as_states(frames)


def frame_inputs(video: Sequence[Frame], at: int) -> dict[str, Any]:
    """What a model of one picture is bound to. The neighbour is the frame before, or for the first the one after."""
    return {"video": [video[at]], "neighbour": video[at - 1 if at else min(1, len(video) - 1)]}


def as_poses(solutions: Sequence[Solution], joints: Sequence[str]) -> PoseCandidates:
    """The scores and outputs of solutions of one bound model, or of its alternatives."""
    xy = np.empty((len(solutions), len(joints), 2), np.float32)
    alternatives = np.array([solution.alternative for solution in solutions])
    for alternative in np.unique(alternatives):
        own = np.flatnonzero(alternatives == alternative).tolist()
        bound = bound_model(solutions[own[0]].graph)
        selection, nodes = bound.selection(np.array([solutions[at].states for at in own])), bound.output_nodes()
        for index, joint in enumerate(joints):
            if joint not in nodes or selection.shape(nodes[joint]) != (2,):
                raise ModelError(unknown("point among the outputs called", joint, nodes.keys() - {joint}))
            xy[own, index] = selection.array(nodes[joint])[0, 0]
    return PoseCandidates(np.array([solution.score for solution in solutions], np.float32), xy)


def as_states(frames: Sequence[PoseCandidates]) -> States:
    counts = np.array([len(poses.scores) for poses in frames])
    hidden = np.arange(counts.max() + 1) >= counts[:, None]
    best = np.array([max(poses.scores, default=0) for poses in frames], np.float32)
    scores = best[:, None].repeat(hidden.shape[1], axis=1)
    joints = np.full((*hidden.shape, *frames[0].joints.shape[1:]), np.nan, np.float32)
    scores[~hidden], joints[~hidden] = (np.concatenate(column) for column in zip(*frames, strict=True))
    size = np.linalg.norm(np.ptp(joints, axis=2), axis=-1).clip(min=1)
    spare = hidden & (np.arange(hidden.shape[1]) < counts.max())
    return States(score=scores, joints=joints, size=size, hidden=hidden, spare=spare)
