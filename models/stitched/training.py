"""The recipe of the shipped weights: a grid search on J-HMDB's training clips."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pgmtrack as pg
from pgmtrack.tasks.estimates import mean_estimate
from pgmtrack_models.stitched.features.pose_candidates import close_poses
from pgmtrack_models.stitched.model import HOPELESS, PATIENCE, chain
from pgmtrack_models.stretchable.training import training_clips

POSES = 100
GRID: dict[Any, tuple[int, ...]] = {"score": (5, 10, 20), "jump": (10, 30, 90)}


def recipe(data: Path, clip_step: int = 9) -> pg.Weights:
    """It takes every `clip_step`-th clip."""
    videos, source = training_clips(data)[::clip_step], pg.joint_source()
    joints = source.skeleton.joints
    track = chain(pg.Input("candidates"), joints)
    clips = [(candidates(source, video), pg.read_keypoints(video.with_suffix(".csv"))) for video in videos]

    def error(weights: Mapping[Any, Any]) -> float:
        parts = []
        for poses, truth in clips:
            xy = mean_estimate(pg.bind(track, weights, candidates=poses)).xy
            parts.append(pg.evaluate(truth, pg.Keypoints.single(joints, xy), limbs=True))
        return 1 - pg.Accuracy.pooled(parts).pck(0.2) / 100

    fitted = pg.fit(track, (), None, "grid", grid=GRID, error=error)
    about = {"model": "stitched", "skeleton": asdict(source.skeleton), "trained": [video.name for video in videos]}
    return pg.Weights(fitted.arrays, {**fitted.about, **about})


def candidates(source: pg.JointSource, video: Path) -> pg.States:
    assert source.close_ups is not None
    close = source.close_ups(pg.open_video(video)[:])
    return close_poses(close, POSES, threshold=HOPELESS, iteration_limit=PATIENCE * POSES)
