"""Fit `refine` on the J-HMDB training clips and on the synthetic figure: `python -m
benchmarks.refinement.fit_refine STEP`.

`search` varies the model's weights and the constants of the features and the smoother, a few at a time, and prints
those that it would change. `blend` fits the network of tracking/blending.py and writes its weights; it needs torch.
With `--check`, either is fitted on two thirds of the clips and scored on the rest. `--cache` keeps the flow (2 GB).
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pgmtrack_models.refine import blending, smoothing, stiffness
from pgmtrack_models.refine.features import choices, evidence, motion, plausibility, voting
from pgmtrack_models.refine.features import norms as habits
from pgmtrack_models.refine.features.cues import measure_cues
from pgmtrack_models.refine.features.proposals import Kind
from pgmtrack_models.refine.features.robust import as_complex, as_xy
from pgmtrack_models.refine.repair import Repairer

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from benchmarks.refinement.refine import damaged
from pgmtrack.io.pairing import videos_in

CONSTANTS = {
    choices: "CARRIED_CONFIDENCE MIRROR_SUPPORT",
    evidence: "WRONG WRONG_NOISE LEAP REFUTED_FRAMES",
    habits: "LEAST_STEP STEP_NOISE LEAST_STRETCH STRETCH_NOISE LEAST_MISFIT MISFIT_NOISE",
    plausibility: "LOCAL JUMP MISFIT_CAP FITS",
    voting: "FADING RADIUS POWER FURTHER PIN PRIOR",
    smoothing: "POWER OUTLIER OUTLIER_POWER OWN FURTHER MIRROR NEAR REIN",
    stiffness: "JOINT LIMB NOISE_POWER CALM HASTE FAST FAST_SPEED FLOW_JOINT FLOW_LIMB FLOW_NOISE FLOW_TRUST "
    "FLOW_OUTLIER PIN_BOOST PIN_REACH",
}
# The estimator, whether the video is given, and the pins: none, the first frame, or some joints of some frame.
SETTINGS = {
    "one point": ("movenet_lightning", False, None),
    "five, video": ("movenet_lightning_top5", True, None),
    "video, first pinned": ("movenet_lightning", True, "first"),
    "MediaPipe": ("mediapipe_pose", False, None),
    "some pinned": ("movenet_lightning_top5", False, "some"),
}
SYNTHETIC = "synthetic"
RIGHT, SOFTNESS = 0.2, 0.035  # body sizes
NEAR = (0.1, 0.015)  # body sizes down to which an error matters: against labels, and against an exact truth
DAMAGE = 3  # how much more a point counts if its prediction was right; of 3, 4.5 and 6, the best by `--check`
HIDDEN, STEPS, BATCH, RATE, JITTER = 24, 2500, 256, 0.012, 0.05


@dataclass(frozen=True, eq=False)
class Case:
    setting: str
    clip: int
    given: pg.Keypoints
    truth: pg.Keypoints
    pins: pg.Keypoints | None = None
    flow: motion.Motion | None = None

    @cached_property
    def skeleton(self) -> pg.Skeleton:
        return pg.guess_skeleton(self.given)

    @property
    def near(self) -> float:
        return NEAR[self.setting == SYNTHETIC]

    def smoothed(self, weights: Any = None) -> tuple[np.ndarray, np.ndarray, evidence.Predictions, motion.Motion]:
        """What the blend starts from."""
        predictions = evidence.measure_predictions(self.given, self.skeleton, self.pins)
        frames: Any = [None] * len(predictions) if self.flow else None
        with patch.object(motion, "_flow", lambda *_: self.flow):
            chosen, confidence, _ = Repairer(weights, "auto", None).select(_model(self.skeleton), predictions, frames)
            moves = motion.joint_motion(predictions, frames)
        return smoothing.smooth(chosen, confidence, predictions, moves), confidence, predictions, moves

    def misses(self, points: np.ndarray, predictions: evidence.Predictions) -> tuple[np.ndarray, np.ndarray]:
        """The way from each point to the truth, and the body size that it is counted in."""
        poses = self.truth.select(predictions.frames)
        size = 0.6 * np.linalg.norm(np.ptp(poses.xy, axis=2), axis=-1)
        return (as_complex(poses.select(joints=self.skeleton.joints).xy[:, 0]) - points) / size, size


@cache
def _model(skeleton: pg.Skeleton) -> Any:
    return pg.load_model("refine").model(skeleton)


def cases(kept: Path) -> Iterator[Case]:
    root, random = data_folder() / "jhmdb", np.random.default_rng(0)
    for clip, video in enumerate(videos_in(root / "train")):
        truth = pg.read_keypoints(video.with_suffix(".csv"))
        for setting, (estimator, seen, pinned) in SETTINGS.items():
            given = pg.read_keypoints(root / "predictions" / estimator / "train" / f"{video.stem}.csv")
            pins = truth.select([0 if pinned == "first" else random.choice(truth.frames)], joints=given.joints)
            if pinned == "some":
                pins.xy[:, :, random.random(len(given.joints)) < 0.5] = np.nan
            if given.seen.any(axis=(1, 2)).sum() >= 10:
                flow = _flow(given, video, kept / video.stem) if seen else None
                yield Case(setting, clip, given, truth, pins if pinned else None, flow)
    yield from _synthetic(kept)


def _synthetic(kept: Path) -> Iterator[Case]:
    """Its truth is exact, so it teaches what people's labels are too loose for: to leave no jitter."""
    truth, video = pg.synthetic_clip(120).truth, kept / "figure.mp4"
    flow = _flow(truth, video if video.exists() else pg.synthetic_clip(120).save(video), kept / "whole figure")
    for clip, noise in enumerate(np.geomspace(1.5, 9, 48)):
        given = damaged(truth, noise, seed=clip + 1)
        pins = truth.select(range(clip, 120, 50)) if clip % 5 < 2 else None
        if clip % 3 == 0:  # a file without scores
            given = replace(given, likelihood=np.ones(given.seen.shape))
        yield Case(SYNTHETIC, clip, given, truth, pins, flow if clip % 4 == 0 else None)


def _flow(given: pg.Keypoints, video: Path, folder: Path) -> motion.Motion:
    names = "fields", "origins", "cell", "tolerance", "pictures"
    if not (folder / "pictures.npy").exists():
        found = motion.joint_motion(evidence.measure_predictions(given), list(pg.open_video(video)))
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            np.save(folder / name, getattr(found, name))
    return motion.Motion(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))[()] for name in names))


def loss(errors: Any, stake: Any, near: Any, xp: Any = np) -> Any:
    """A soft count of the wrong points, and a little for being near."""
    return (1 + xp.tanh((errors - RIGHT) / SOFTNESS / 2)) / 2 * (1 + stake) + xp.log1p((errors / near) ** 2) / 2


def errors_of(case: Case, weights: Any = None, blended: bool = False) -> np.ndarray:
    """(2, points): the errors after and before, without the pins."""
    start = case.smoothed(weights)
    both = blending.blend(*start) if blended else start[0], start[2].guesses[..., 0]
    errors = np.array([np.abs(case.misses(points, start[2])[0]) for points in both])
    return np.nan_to_num(errors, nan=1)[:, np.isnan(start[2].pins)]


def report(title: str, scored: list[Case], **how: Any) -> None:
    rows = []
    for setting in dict.fromkeys(case.setting for case in scored):
        after, before = np.hstack([errors_of(case, **how) for case in scored if case.setting == setting])
        shares = before <= RIGHT, after <= RIGHT / 2, after <= RIGHT, after[before <= RIGHT] > RIGHT
        rows.append([setting, *(f"{100 * share.mean():.2f}" for share in shares)])
    print_table([title, "PCK@0.2 before", "PCK@0.1", "PCK@0.2", "% damaged"], rows)


def search(fitted: list[Case], rounds: int) -> dict[Any, np.ndarray]:
    """Hill climbing. A trial that is worse on a tenth of the cases is dropped there. Gives the model's weights."""
    weights = {key: np.array(weight.initial, float) for key, weight in _model(fitted[0].skeleton).weights.items()}
    start = {(module, name): getattr(module, name) for module in CONSTANTS for name in CONSTANTS[module].split()}
    start |= {(None, key): value for key, value in weights.items()}
    random, best = np.random.default_rng(0), dict(start)

    def losses(values: dict[Any, Any], some: np.ndarray) -> np.ndarray:
        for (module, name), value in values.items():
            (vars(module) if module else weights)[name] = value
        found = ((fitted[index], *errors_of(fitted[index], weights)) for index in some)
        return np.array([loss(after, DAMAGE * (before <= RIGHT), case.near).sum() for case, after, before in found])

    every = np.arange(len(fitted))
    least = losses(best, every)
    for _ in range(rounds):
        trial, sample = dict(best), random.choice(every, len(every) // 10, replace=False)
        for key in (list(best)[index] for index in random.choice(len(best), 4, replace=False)):
            trial[key] = (best[key] * random.lognormal(0, 0.3, np.shape(best[key]))).round(3).tolist()
        if losses(trial, sample).sum() < least[sample].sum() and (found := losses(trial, every)).sum() < least.sum():
            best, least = trial, found
    losses(best, every[:0])
    changed = [(key, value) for key, value in best.items() if value is not start[key]]
    print_table(["Where", "Name", "Value"], [[m.__name__ if m else "model", n, str(v)] for (m, n), v in changed])
    return weights


def _examples(case: Case) -> dict[str, np.ndarray]:
    estimate, confidence, predictions, moves = case.smoothed()
    cues, (misses, size) = measure_cues(estimate, confidence, predictions, moves), case.misses(estimate, predictions)
    arrays = {"own": cues.own, "shared": cues.shared, "exists": cues.exists, "miss": as_xy(misses)}
    arrays["near"] = np.full(estimate.shape, case.near)
    arrays["stake"] = DAMAGE * (np.abs(case.misses(predictions.guesses[..., 0], predictions)[0]) <= RIGHT)
    arrays |= {
        "offsets": as_xy(cues.offsets / size[..., None]),
        "kinds": np.broadcast_to(cues.kinds, cues.exists.shape),
    }
    usable = np.isnan(predictions.pins) & ~np.isnan(estimate) & (predictions.habits.precision < blending.PRECISE)
    return {name: values[usable].astype(np.float16) for name, values in arrays.items()}


def fit_blend(fitted: list[Case]) -> dict[str, np.ndarray]:
    """AdamW. Points whose proposals disagree are drawn more often, and count less for it."""
    import torch

    torch.manual_seed(0)
    groups: dict[tuple[str, int], list[dict[str, np.ndarray]]] = {}
    for case in fitted:
        examples = _examples(case)
        groups.setdefault((case.setting, examples["kinds"].shape[1]), []).append(examples)
    sets = [
        {key: torch.from_numpy(np.concatenate([e[key] for e in group])) for key in group[0]}
        for group in groups.values()
    ]
    odds = [0.03 + each["offsets"].float().norm(dim=-1).mean(dim=1).clamp(max=0.3) for each in sets]
    draws = [torch.multinomial(each, STEPS * BATCH, True).view(STEPS, -1) for each in odds]
    own, shared = sets[0]["own"].shape[-1], sets[0]["shared"].shape[-1]
    shapes = {"own": (own, HIDDEN), "shared": (shared, HIDDEN), "kind": (len(Kind), HIDDEN), "hidden": (HIDDEN, HIDDEN)}
    weights = {
        key: 0.1 * torch.randn(shape) for key, shape in (shapes | {"bias": (HIDDEN,), "output": (HIDDEN,)}).items()
    }
    weights["prior"] = 3 * (torch.arange(len(Kind)) == Kind.ESTIMATE).float()
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    for step, group in enumerate(torch.multinomial(torch.tensor([float(len(each)) for each in odds]), STEPS, True)):
        rows = draws[group][step]
        batch = {key: values[rows].float() for key, values in sets[group].items()}
        context = batch["shared"] + JITTER * torch.randn_like(batch["shared"])  # so that it can't tell the clips apart
        merits = blending.merits(weights, batch["kinds"][0].long(), batch["own"], context)
        shares = merits.masked_fill(batch["exists"] == 0, -torch.inf).softmax(dim=-1)
        errors = (((shares[..., None] * batch["offsets"]).sum(dim=1) - batch["miss"]).square().sum(-1) + 1e-6).sqrt()
        optimiser.zero_grad()
        (loss(errors, batch["stake"], batch["near"], torch) / odds[group][rows]).mean().backward()
        optimiser.step()
        schedule.step()
    return {key: values.detach().numpy() for key, values in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["search", "blend"])
    parser.add_argument("--check", action="store_true", help="hold out a third of the clips, and write nothing")
    parser.add_argument("--rounds", type=int, default=1000, help="of the search")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "pgmtrack-flow")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    every = list(cases(args.cache))
    held = [case for case in every if case.clip // 3 % 3 == 0]  # neighbouring clips often share their footage
    fitted = [case for case in every if not (args.check and case in held)]
    if args.check:
        report("Held out, smoothed", held)
    if args.step == "search":
        report("With those values", held if args.check else fitted, weights=search(fitted, args.rounds))
    elif args.check:
        with patch.object(blending, "_weights", lambda weights=fit_blend(fitted): weights):  # noqa: B008
            report("Held out, blended", held, blended=True)
    else:
        about = {
            "fitted on": "J-HMDB train and the synthetic figure",
            "by": "python -m benchmarks.refinement.fit_refine blend",
        }
        pg.write_weights(blending.WEIGHTS, pg.Weights(fit_blend(fitted), about))


if __name__ == "__main__":
    main()
