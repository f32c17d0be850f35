"""Fitting the blend's network, on two estimators' output for the J-HMDB training clips and on the synthetic figure.

Each clip is selected and smoothed as `refine` does it, and the network learns which proposals lead from there to the
labels. The figure's truth is exact, so it teaches what people's labels are too loose for: to leave no jitter.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.pose import body_sizes
from pgmtrack.io.pairing import videos_in
from pgmtrack_models.refine.blending import PRECISE, merits
from pgmtrack_models.refine.features.cues import measure_cues
from pgmtrack_models.refine.features.proposals import Kind
from pgmtrack_models.refine.finishing import selection
from pgmtrack_models.refine.model import model
from pgmtrack_models.refine.smoothing import smooth

# The estimator, whether the video is given, and the pins: none, the first frame, or some joints of some frame.
SETTINGS = [
    ("movenet_lightning", False, None),
    ("movenet_lightning_top5", True, None),
    ("movenet_lightning", True, "first"),
    ("mediapipe_pose", False, None),
    ("movenet_lightning_top5", False, "some"),
]
RIGHT, SOFTNESS = 0.2, 0.035  # body sizes
NEAR_LABELS, NEAR_TRUTH = 0.1, 0.015  # body sizes down to which an error matters
DAMAGE = 3  # how much more a point counts if its prediction was right
HIDDEN, BATCH, RATE = 24, 256, 0.012
CUE_NOISE = 0.05  # on the shared cues, so that the network can't tell the clips apart

Examples = dict[str, np.ndarray]  # each has a row for every point


def recipe(data: Path, steps: int = 2500, figures: int = 48) -> pg.Weights:
    """The weights of `blending.npz`, after so many `steps`, with so many damaged copies of the figure. Needs torch."""
    groups: dict[tuple[int, int], list[Examples]] = {}  # within one, points have the same kinds of proposal
    for setting, examples in (*_people(data / "jhmdb"), *_figures(figures)):
        if len(examples["kinds"]):
            groups.setdefault((setting, examples["kinds"].shape[1]), []).append(examples)
    sets = [{key: np.concatenate([each[key] for each in group]) for key in group[0]} for group in groups.values()]
    return pg.Weights(_fit(sets, steps), {"fitted on": "J-HMDB train and the synthetic figure"})


def damaged(truth: pg.Keypoints, noise: float = 1, seed: int = 0) -> pg.Keypoints:
    """With jitter of `noise` pixels, and a jump or a swap every 16 frames, of 1 to 20 frames."""
    random, skeleton = np.random.default_rng(seed), pg.Skeleton.from_edges([], truth.joints)
    frames, _, joints = truth.seen.shape
    xy = truth.xy[:, 0] + random.normal(0, noise, (frames, joints, 2))
    for start in random.integers(frames, size=frames // 16):
        run, joint = slice(start, start + random.integers(1, 21)), random.integers(joints)
        pair = [joint, truth.joints.index(skeleton.mirror(truth.joints[joint]))]
        if random.random() < 0.3:
            xy[run, pair] = xy[run, pair[::-1]]
        else:
            xy[run, joint] += random.normal(0, 80, 2)
    return replace(truth, xy=xy[:, None].round(2), likelihood=random.uniform(0.8, 1, (frames, 1, joints)).round(3))


def _people(folder: Path) -> Iterator[tuple[int, Examples]]:
    random = np.random.default_rng(0)
    for video in videos_in(folder / "train"):
        truth, frames = pg.read_keypoints(video.with_suffix(".csv")), list(pg.open_video(video))
        for setting, (estimator, seen, pinned) in enumerate(SETTINGS):
            given = pg.read_keypoints(folder / "predictions" / estimator / "train" / f"{video.stem}.csv")
            pins = truth.select([0 if pinned == "first" else random.choice(truth.frames)], joints=given.joints)
            if pinned == "some":
                pins.xy[:, :, random.random(len(given.joints)) < 0.5] = np.nan
            if given.seen.any(axis=(1, 2)).sum() >= 10:
                yield setting, _examples(given, truth, pins if pinned else None, frames if seen else None, NEAR_LABELS)


def _figures(count: int) -> Iterator[tuple[int, Examples]]:
    clip = pg.synthetic_clip(120)
    frames = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]
    for copy, noise in enumerate(np.geomspace(1.5, 9, count)):
        given = damaged(clip.truth, noise, seed=copy + 1)
        if copy % 3 == 0:  # a file without scores
            given = replace(given, likelihood=np.ones(given.seen.shape))
        pins = clip.truth.select(range(copy, 120, 50)) if copy % 5 < 2 else None
        yield len(SETTINGS), _examples(given, clip.truth, pins, None if copy % 4 else frames, NEAR_TRUTH)


def _examples(
    given: pg.Keypoints, truth: pg.Keypoints, pins: pg.Keypoints | None, frames: list[pg.Frame] | None, near: float
) -> Examples:
    """The cues of each smoothed point that the blend would move, and its way to the truth in body sizes."""
    predictions = ft.measure_predictions(given, pins=pins)
    video = frames and [frames[number] for number in predictions.frames]
    solution = pg.solve(pg.bind(model(predictions.skeleton), predictions=predictions, video=video), step_limit=2e7)
    selected, confidence, _ = selection(solution, predictions)
    motion = ft.joint_motion(predictions, video)
    estimate = smooth(selected, confidence, predictions, motion)
    cues, poses = measure_cues(estimate, confidence, predictions, motion), truth.select(predictions.frames)
    target, size = as_complex(poses.select(joints=predictions.skeleton.joints).xy[:, 0]), body_sizes(poses.xy)
    arrays = {
        "own": cues.own,
        "shared": cues.shared,
        "exists": cues.exists,
        "kinds": np.broadcast_to(cues.kinds, cues.exists.shape),
        "offsets": as_xy(cues.offsets / size[..., None]),
        "miss": as_xy((target - estimate) / size),
        "stake": DAMAGE * (np.abs(target - predictions.guesses[..., 0]) <= RIGHT * size),
        "near": np.full(estimate.shape, near),
    }
    usable = np.isnan(predictions.pins) & ~np.isnan(estimate) & (predictions.norms.precision < PRECISE)
    return {name: values[usable].astype(np.float16) for name, values in arrays.items()}


def _fit(examples: list[Examples], steps: int) -> dict[str, np.ndarray]:
    """AdamW. Points whose proposals disagree are drawn more often, and count less for it."""
    import torch

    torch.manual_seed(0)
    sets = [{key: torch.from_numpy(values) for key, values in each.items()} for each in examples]
    odds = [0.03 + each["offsets"].float().norm(dim=-1).mean(dim=1).clamp(max=0.3) for each in sets]
    draws = [torch.multinomial(each, steps * BATCH, True).view(steps, -1) for each in odds]
    rows = {"own": sets[0]["own"].shape[-1], "shared": sets[0]["shared"].shape[-1], "kind": len(Kind), "hidden": HIDDEN}
    weights = {key: 0.1 * torch.randn(count, HIDDEN) for key, count in rows.items()}
    weights |= {key: 0.1 * torch.randn(HIDDEN) for key in ("bias", "output")}
    weights["prior"] = 3 * (torch.arange(len(Kind)) == Kind.ESTIMATE).float()
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    for step, group in enumerate(torch.multinomial(torch.tensor([float(len(each)) for each in odds]), steps, True)):
        drawn = draws[group][step]
        batch = {key: values[drawn].float() for key, values in sets[group].items()}
        batch["shared"] += CUE_NOISE * torch.randn_like(batch["shared"])
        optimiser.zero_grad()
        (_losses(weights, batch) / odds[group][drawn]).mean().backward()
        optimiser.step()
        schedule.step()
    return {key: values.detach().numpy() for key, values in weights.items()}


def _losses(weights: dict[str, Any], batch: dict[str, Any]) -> Any:
    """For each blended point, softly whether it is wrong, and a little for its distance."""
    scores = merits(weights, batch["kinds"][0].long(), batch["own"], batch["shared"])
    shares = scores.masked_fill(batch["exists"] == 0, -np.inf).softmax(dim=-1)
    errors = (((shares[..., None] * batch["offsets"]).sum(dim=1) - batch["miss"]).square().sum(-1) + 1e-6).sqrt()
    return ((errors - RIGHT) / SOFTNESS).sigmoid() * (1 + batch["stake"]) + (
        errors / batch["near"]
    ).square().log1p() / 2
