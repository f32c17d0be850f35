"""The first graph that a model is bound to on a video, caught on its way to the solver."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.bound import bound_model
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError
from pgmtrack.evaluation.synthetic import synthetic_clip
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.io.keypoints.registry import read_keypoints
from pgmtrack.tasks.refinement.refiner import refine
from pgmtrack.tasks.tracking.checks import Footage
from pgmtrack.tasks.tracking.tracker import Tracker

FRAMES = 10  # of the synthetic clip: enough to show a model over time


class _Caught(Exception):
    """Carries the graph out of the runner."""


def _catch(graph: FactorGraph) -> NoReturn:
    raise _Caught(graph)


def first_graph(
    tracker: Tracker, video: PathLike | None, labels: PathLike | None, skeleton: Skeleton | None
) -> tuple[AnyModel, FactorGraph]:
    """The model as it is declared for this subject, and its graph. Without a video, the subject is synthetic."""
    footage: Footage
    if video:
        footage, points = video, read_keypoints(labels) if labels else None
        given = points
    else:
        clip = synthetic_clip(FRAMES)
        footage, points = clip.pictures, _stand_in(clip.truth, skeleton)
        given = points.select(frames=[0])
    stored = getattr(tracker.weights, "about", {}).get("skeleton")
    limbs = Skeleton(**stored) if stored else guess_skeleton(points, skeleton) if points else skeleton or Skeleton(())
    model = tracker.model(limbs)
    try:
        if points and "predictions" in model.inputs and "labels" not in model.inputs:
            refine(points, video, skeleton, model=tracker.file, weights=tracker.weights, solver=_catch)
        else:
            finds_poses = model.inputs == ("video",)
            replace(tracker, solver=_catch)(footage, *((None, limbs) if finds_poses else (given, skeleton)))
    except _Caught as caught:
        graph = caught.args[0]
        return (model if len(model.alternatives) > 1 else bound_model(graph).model), graph
    raise InputError(f"Every frame of {video} is labelled, so the model has nothing to solve. Give fewer labels.")


def _stand_in(figure: Keypoints, skeleton: Skeleton | None) -> Keypoints:
    """The synthetic figure's points, under the names of a skeleton that is not a person's."""
    if skeleton is None or set(skeleton.joints) <= set(figure.joints):
        return figure
    laps, places = np.divmod(np.arange(len(skeleton.joints)), len(figure.joints))
    return Keypoints.single(skeleton.joints, figure.xy[:, 0, places] + np.log1p(laps)[:, None])  # no two coincide
