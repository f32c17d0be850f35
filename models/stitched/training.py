"""The recipe of the shipped weights: a grid search on J-HMDB's training clips, and a threshold for nobody."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack.tasks.estimates import mean_estimate
from pgmtrack_models.stitched.features.pose_candidates import best_poses, frame_inputs
from pgmtrack_models.stitched.model import HOPELESS, ZOOM, chain, one_frame

FRAMES, POSES = 20, 100  # of each clip, and of each frame
GRID: dict[Any, tuple[int, ...]] = {"score": (5, 10, 20), "jump": (10, 30, 90)}
EMPTY = 0.9  # the share of pictures without people that come out empty


def recipe(data: Path, clip_step: int = 4, negative_step: int = 5) -> pg.Weights:
    """It takes every `clip_step`-th clip, and every `negative_step`-th picture without people."""
    videos = sorted((data / "jhmdb/train").glob("*.avi"))[::clip_step]
    negatives = sorted((data / "negatives").glob("*.jpg"))[::negative_step]
    if not (videos and negatives):
        raise pg.InputError(f"This recipe needs jhmdb/train/*.avi and negatives/*.jpg in {data}. See docs/data.md.")
    person = pg.load_detector("parts", zoom=ZOOM)
    joints, still = person.skeleton.joints, one_frame(person)
    track, clips = chain(pg.Input("candidates"), joints), []
    for video in videos:
        frames = pg.open_video(video)[:FRAMES]
        candidates = best_poses(frames, still, person.weights, joints, POSES, pg.Intersect(), threshold=HOPELESS)
        clips.append((candidates, pg.read_keypoints(video.with_suffix(".csv")).select(range(len(frames)))))

    def error(weights: Mapping[Any, Any]) -> float:
        parts = []
        for candidates, truth in clips:
            xy = mean_estimate(pg.bind(track, weights, candidates=candidates)).xy
            parts.append(pg.evaluate(truth, pg.Keypoints.single(joints, xy), limbs=True))
        return 1 - pg.Accuracy.pooled(parts).pck(0.2) / 100

    fitted = pg.fit(track, (), {"nobody": -1e4}, "grid", grid=GRID, error=error)
    pictures = ([pg.Frame.of(pg.read_image(path).rgb()[:240, :320])] for path in negatives)
    scores = [pg.solve(pg.bind(still, person.weights, **frame_inputs(picture, 0))).score for picture in pictures]
    nobody = (fitted["score"] + fitted["evident"]) * np.quantile(scores, EMPTY)
    about = {"model": "stitched", "skeleton": asdict(person.skeleton), "trained": [video.name for video in videos]}
    return pg.Weights({**fitted, "nobody": nobody}, {**fitted.about, **about})
