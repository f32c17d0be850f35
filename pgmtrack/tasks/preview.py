"""`explain`: the first window that a model's task would solve on a video, or on a synthetic clip."""

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.shot import Shot
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.evaluation.synthetic import synthetic_clip
from pgmtrack.io.keypoints.registry import read_keypoints
from pgmtrack.tasks.detection.detector import is_detector
from pgmtrack.tasks.footage import as_clip
from pgmtrack.tasks.refinement.refiner import refine_stages
from pgmtrack.tasks.runner import Runner, Stages, Window
from pgmtrack.tasks.tracking.tracker import Tracker

FRAMES = 10  # of the synthetic clip: enough to show a model over time


def first_window(
    tracker: Tracker, video: PathLike | None, labels: PathLike | None, skeleton: Skeleton | None
) -> Window:
    """`tracker` holds any model, with its weights and options. The inputs that it reads pick the task."""
    if video:
        clip = as_clip(video)
        points = given = read_keypoints(labels) if labels else None
    else:
        drawn = synthetic_clip(FRAMES)
        clip, points = as_clip(drawn.pictures), _stand_in(drawn.truth, skeleton)
        given = points.select(frames=[0])
    stored = tracker.about.get("skeleton")
    limbs = Skeleton(**stored) if stored else guess_skeleton(points, skeleton) if points else skeleton or Skeleton(())
    model = tracker.model(limbs)
    stages: Stages[object]
    if is_detector(model):
        return next(Runner(tracker.weights).per_frame(model, [Shot(clip[0]).inputs]))
    if model.inputs == ("video",):
        stages = tracker.stages(clip, None, limbs)
    elif points and "predictions" in model.inputs and "labels" not in model.inputs:
        stages = refine_stages(points, video, skeleton, model=tracker.file, weights=tracker.weights, **tracker.options)
    else:
        stages = tracker.stages(clip, given, skeleton)
    for window in stages:
        return window
    raise InputError(f"Every frame of {video} is labelled, so the model has nothing to solve. Give fewer labels.")


def _stand_in(figure: Keypoints, skeleton: Skeleton | None) -> Keypoints:
    """The synthetic figure's points, under the names of a skeleton that is not a person's."""
    if skeleton is None or set(skeleton.joints) <= set(figure.joints):
        return figure
    laps, places = np.divmod(np.arange(len(skeleton.joints)), len(figure.joints))
    return Keypoints.single(skeleton.joints, figure.xy[:, 0, places] + np.log1p(laps)[:, None])  # no two coincide
