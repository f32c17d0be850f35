"""The recipe of the weights without labels: the terms', by exact marginals, and a head's template."""

from functools import partial
from pathlib import Path

import numpy as np

import pgmtrack as pg
from pgmtrack.data.pose import body_sizes
from pgmtrack_models.moving_parts.training import as_in_parse
from pgmtrack_models.paths.detected import over_paths
from pgmtrack_models.paths.features.facing import head_look
from pgmtrack_models.stretchable.training import fitted_without_labels, training_clips

# Chosen by cross-validation over the source videos of J-HMDB's training clips.
HEADS, SHAKE = 16, 0.025  # from each clip; and the body sizes by which each is misplaced, as a detector would
SIDEWAYS = 0.15  # body sizes: a trunk whose shoulders and hips together are narrower says little of its facing
RIDGE, TURN = 300.0, 3.0
DOUBT = 0.1  # most people in most videos face the camera


def recipe(data: Path) -> pg.Weights:
    """It needs the extra `deep`."""
    terms = fitted_without_labels("paths", data, partial(over_paths, paper=True), "exact")
    return pg.Weights({**terms, "seen from behind": fit_facing(data), "turn": np.array(TURN)}, terms.about)


def fit_facing(data: Path) -> np.ndarray:
    """By ridge regression on all the clips, a template that gives 1 for a back and -1 for a front."""
    skeleton, random, looks, widths = pg.joint_source().skeleton, np.random.default_rng(0), [], []
    for video in training_clips(data):
        frames, truth = pg.open_video(video)[:], pg.read_keypoints(video.with_suffix(".csv"))
        for at in np.linspace(0, len(truth.frames) - 1, HEADS).round().astype(int):
            pose, size = dict(zip(truth.joints, truth.xy[at, 0], strict=True)), body_sizes(truth.xy[at, 0])
            shoulders, hips = (
                np.array([pose[f"left_{joint}"], pose[f"right_{joint}"]]) for joint in ("shoulder", "hip")
            )
            across, down = np.subtract(*(shoulders + hips)), (hips - shoulders).sum(axis=0)
            widths.append((across[0] * down[1] - across[1] * down[0]) / np.linalg.norm(down) / size)
            xy = np.array([*as_in_parse(pose, skeleton).values()]) + random.normal(0, SHAKE * size, 2)
            looks.append(head_look(pg.Pose(frames[at], skeleton.joints, xy)))
    backs, mean = -np.tanh(np.array(widths) / SIDEWAYS), np.mean(looks, axis=0)
    centred = np.array(looks) - mean
    template = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(len(mean)), centred.T @ backs)
    template[-1] = backs.mean() - DOUBT - mean @ template
    return template.astype(np.float32)
