"""The recipe of `model.npz`: selection, two rounds of smoothing and the calibration, each on the answers of the last.

People teach what a real estimator gets wrong. Real animals, with faults added, teach which odd moves are right. Made-up
creatures have an exact truth, so they teach how to take out jitter and to fill gaps. Every gradient comes from the
declared models: through `Layer` for the discrete ones, and by solving the Gaussian one a second time.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.pose import body_sizes
from pgmtrack.io.pairing import videos_in
from pgmtrack_models.refine import calibration, faults, model, smoothing
from pgmtrack_models.refine.features import network
from pgmtrack_models.refine.features.candidates import (
    JUDGED,
    candidate_columns,
    candidate_cues,
    guesses,
    right_candidates,
)
from pgmtrack_models.refine.features.cues import RIGHT, Cues, Evidence
from pgmtrack_models.refine.features.tracklets import SURE
from pgmtrack_models.refine.finishing import held, selection

# The estimator, whether the video is given, and the pins: none, the first frame, or some joints of some frame.
SETTINGS = [
    ("movenet_lightning", False, None),
    ("movenet_lightning_top5", True, None),
    ("movenet_lightning", True, "first"),
    ("mediapipe_pose", False, None),
    ("movenet_lightning_top5", False, "some"),
]
ANIMALS = {"golden-mouse/*.h5": 0, "mirror-mouse/*.csv": 0, "centered-pair/*.slp": 1}  # and which individual
WINDOW = 100  # frames of an example, at most
STATE, MESSAGE, HIDDEN = 32, 8, 16  # the network's widths
BATCH, RATE, DECAY, CUE_NOISE = 3600, 0.01, 0.1, 0.04  # the noise keeps it from telling the clips apart
SOFTNESS, DAMAGE = 0.035, 3  # body sizes around RIGHT; how much more a point counts if its prediction was right
BESIDE_PIN = 4  # how much more a point counts there
STARTS = {"confidence": 1.0, "support": 1.0, "misfit": 0.5, "switch": 2.0, "jump": 0.2}

Arrays = dict[str, Any]  # each has a row for every point, one joint's frames after another's


@dataclass(frozen=True, eq=False)
class Example:
    evidence: Evidence
    truth: np.ndarray  # (frames, joints), complex; NaN where it is not known
    size: np.ndarray | float  # of the true body
    near: float  # body sizes down to which the truth is good


def recipe(data: Path, steps: int = 1200, creatures: int = 500, animals: int = 30) -> pg.Weights:
    """So many `steps` a stage, made-up `creatures`, and pieces of each kind of real `animals`. Needs torch."""
    chance = faults.Chance(np.random.PCG64(0))
    examples = [*people(data / "jhmdb", chance), *made_up(chance, creatures), *real(data / "animals", chance, animals)]
    weights = fit_selection(examples, steps)
    tracks = selected(examples, weights)
    for stage in smoothing.ROUNDS:
        weights |= fit_smoothing(examples, tracks, stage, network.of_stage(weights, smoothing.ROUNDS[0]), steps)
        own = network.of_stage(weights, stage)
        tracks = [smoothing.smoothed(track, each.evidence, own) for each, track in zip(examples, tracks, strict=True)]
    weights |= fit_calibration(examples, tracks, steps)
    return pg.Weights(weights, {"fitted on": "J-HMDB train, three animal files with faults, and made-up creatures"})


def people(folder: Path, chance: faults.Chance) -> Iterator[Example]:
    for video in videos_in(folder / "train"):
        truth, flow = pg.read_keypoints(video.with_suffix(".csv")), None
        for estimator, seen, pinned in SETTINGS:
            given = pg.read_keypoints(folder / "predictions" / estimator / "train" / f"{video.stem}.csv")
            if given.seen.any(axis=(1, 2)).sum() < 10:
                continue
            pins = truth.select([0 if pinned == "first" else chance.choice(truth.frames)], joints=given.joints)
            pins.xy[:, :, chance.random(len(given.joints)) < 0.5 * (pinned == "some")] = np.nan
            predictions = ft.measure_predictions(given, pins=pins if pinned else None)
            if seen and not flow:
                flow = ft.joint_motion(predictions, list(pg.open_video(video))[: len(predictions)])
            poses = truth.select(predictions.frames)
            target = as_complex(poses.select(joints=predictions.skeleton.joints).xy[:, 0])
            motion = flow if flow and seen else ft.joint_motion(predictions)
            yield Example(Evidence(predictions, motion), target, body_sizes(poses.xy), RIGHT / 2)


def made_up(chance: faults.Chance, count: int) -> Iterator[Example]:
    """Creatures, and a fifth as many copies of the synthetic figure, of which half have its video."""
    for _ in range(count):
        skeleton, truth = faults.creature(chance, int(chance.choice([40, 60, 120, 200, 300, 300])))
        noise = chance.between(0.002, 0.08)
        points, scores = faults.estimated(chance, truth, noise, chance.random() < 0.85)
        yield from _damaged(chance, skeleton, truth, points, scores, max(noise, 0.015))
    clip = pg.synthetic_clip(WINDOW)
    frames = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]
    flow, truth = ft.joint_motion(ft.measure_predictions(clip.truth), frames), as_complex(clip.truth.xy[:, 0])
    for copy, noise in enumerate(np.geomspace(0.003, 0.08, count // 5)):
        points, scores = faults.estimated(chance, truth, noise, copy % 5 > 0)
        yield from _damaged(
            chance, pg.guess_skeleton(clip.truth), truth, points, scores, 0.015, flow if copy % 2 else None
        )


def real(folder: Path, chance: faults.Chance, count: int) -> Iterator[Example]:
    """A network's sure points stand for the truth."""
    for pattern, individual in ANIMALS.items() if count else ():
        files = [pg.read_keypoints(path) for path in sorted(folder.glob(pattern))]
        if not files:
            raise pg.InputError(f"The recipe needs {folder / pattern}. See docs/data.md, or give --option animals=0.")
        for file in (files[copy % len(files)] for copy in range(count)):
            start = chance.integers(len(file.frames) - 3 * WINDOW)
            piece = file.select(
                file.frames[start : start + int(chance.between(60, 3 * WINDOW))], [file.individuals[individual]]
            )
            skeleton = pg.guess_skeleton(piece)
            piece = piece.select(joints=skeleton.joints)
            points, scores = as_complex(piece.xy[:, 0]), piece.likelihood[:, 0]
            yield from _damaged(chance, skeleton, np.where(scores > SURE, points, np.nan), points, scores, 0.03)


def _damaged(
    chance: faults.Chance,
    skeleton: pg.Skeleton,
    truth: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    near: float,
    flow: Any = None,
) -> Iterator[Example]:
    """One window of a file with faults. Some have pins, a rest in which the errors freeze, or rivals."""
    pinned, clean = np.zeros(truth.shape, bool), points.copy()
    if chance.random() < 0.4:
        frames = chance.integers(len(truth), size=int(chance.between(1, len(truth) / 15)))
        pinned[frames] = (chance.random(truth.shape[1]) >= chance.choice([0, 0, 0.7])) & ~np.isnan(truth[frames])
    faults.damage(chance, skeleton, points, scores, np.argwhere(pinned))
    focus = (
        chance.choice(np.nonzero(pinned)[0]) if pinned.any() and chance.random() < 0.7 else chance.integers(len(truth))
    )
    if flow is None and chance.random() < 0.25:
        rest = int(chance.between(30, 900))
        rows, kept = np.sort(np.append(np.arange(len(truth)), [focus] * rest)), focus + chance.integers(rest)
        truth, points, scores, clean, pinned = (each[rows] for each in (truth, points, scores, clean, pinned))
        pinned[(rows == focus) & (np.arange(len(rows)) != kept)] = False
        focus += chance.integers(rest)
    if np.isnan(points).all(axis=0).any():
        return
    given, pins = (pg.Keypoints.single(skeleton.joints, as_xy(each)) for each in (points, truth))
    pins.xy[~pinned[:, None]] = np.nan
    whole = ft.measure_predictions(replace(given, likelihood=scores[:, None]), skeleton, pins)
    if chance.random() < 0.2:  # another animal has some of the lost points, and some of its own have strayed here
        lost = (np.abs(points - clean) > RIGHT * whole.norms.size) & (chance.random(truth.shape[1]) < 0.7)
        strays = clean + whole.norms.size * chance.between(0.3, 1) * chance.wander(truth.shape, 10)
        rivals = np.select([lost, chance.wander(truth.shape, 8).real > 0.5], [clean, strays], np.nan)
        whole = replace(whole, rivals=rivals[whole.frames])
    start = np.clip(focus - chance.integers(10, WINDOW - 10), 0, max(len(whole) - WINDOW, 0))
    window = whole[start : start + WINDOW]
    if np.ptp(window.frames) < len(window) == (WINDOW if flow else len(window)) and not np.isnan(window.points).all():
        yield Example(Evidence(window, flow or ft.joint_motion(window)), truth[window.frames], whole.norms.size, near)


def fit_selection(examples: list[Example], steps: int) -> dict[Any, np.ndarray]:
    """By the likelihood of the right candidates, with a batch as one long chain that is cut between joints."""
    import torch

    from pgmtrack.torch import Layer

    def measured(example: Example) -> Arrays:
        cues = candidate_cues(example.evidence)
        columns = candidate_columns(example.evidence, cues)
        columns["right"] = right_candidates(example.evidence.predictions, cues, example.truth) & columns["allowed"]
        columns["right"] |= columns["allowed"] & ~columns["right"].any(axis=-1, keepdims=True)
        columns["goes_on"] = np.indices(cues.points.shape)[0] < len(cues.points) - 1
        return _arrays(cues, len(guesses(example.evidence.predictions)), columns, {})

    joint = pg.Variable("joint", pg.Input("states"))
    starts = {("select", "source"): np.zeros(len(ft.Source))} | {("select", key): own for key, own in STARTS.items()}
    merit, leave, enter = (pg.per_frame(pg.Input(name))[joint] for name in JUDGED)
    terms = pg.Model(model.choice(joint, merit)), joint.goes_on * model.continuity(joint, leave + enter.next)
    layer = Layer(pg.over_time(*terms), starts)

    def loss(batch: Arrays, each: Any, _: Any) -> Any:
        columns = {key: batch[key].numpy() for key in batch.keys() - {"own", "shared", "heard"}}
        columns["step"] += columns["step"] == 0  # a kind of candidate that is lacking has zeros
        judged = dict(zip(JUDGED, each[None].unbind(-1), strict=True))
        free, right = pg.States(**columns), pg.States(**columns | {"allowed": columns["right"]})
        return (layer.log_z(states=free, **judged) - layer.log_z(states=right, **judged)).sum() / len(each)

    fitted = _fit("select", list(map(measured, examples)), (3, 1), loss, steps, list(layer.parameters()))
    return fitted | {key: torch.detach(value).numpy() for key, value in layer.weights.items()}


def selected(examples: list[Example], weights: Mapping[Any, Any]) -> list[smoothing.Track]:
    """What `model.py` selects, but with each example's motion as it was measured."""

    @cache
    def chains(joints: tuple[str, ...]) -> pg.Model:
        states = partial(ft.repairs, pg.Input("given"), pg.Input("candidates"))
        return model.chains([pg.Variable(name, states(name)) for name in joints])

    def track(given: Any, motion: Any) -> smoothing.Track:
        candidates = ft.judged_candidates(given, motion, network.of_stage(weights, "select"))
        graph = pg.bind(chains(given.skeleton.joints), pg.Weights(weights), given=given, candidates=candidates)
        return selection(pg.solve(graph), given)

    return [track(each.evidence.predictions, each.evidence.motion) for each in examples]


def fit_smoothing(
    examples: list[Example], tracks: list[smoothing.Track], stage: str, start: Arrays, steps: int
) -> dict[Any, np.ndarray]:
    """For each point, softly whether it ends wrong, and a little for its distance."""
    import torch

    def measured(example: Example, track: smoothing.Track) -> Arrays:
        (cues, targets), given = smoothing.measure(track, example.evidence), example.evidence.predictions
        known, ones = ~np.isnan(example.truth) & np.isnan(given.pins), np.ones(track.points.shape)
        targets["miss"] = as_xy(np.where(known, example.truth - track.points, 0) / given.norms.size)
        targets["stake"] = 1 + DAMAGE * (np.abs(example.truth - given.guesses[..., 0]) <= RIGHT * example.size)
        # Few points are near a pin, and a user looks at those. The last round attends to them.
        counts = known * (1 + BESIDE_PIN * bool(start) * example.evidence.pins.nearness.max(axis=0) ** 4)
        targets |= {"known": counts, "scale": ones * given.norms.size / example.size, "near": ones * example.near}
        return _arrays(cues, smoothing.PLACES, {key: targets.pop(key) for key in ("place", "has place")}, targets)

    def solved(inputs: Arrays) -> Any:
        graph = pg.bind(
            smoothing.model(1), **{key: value.detach().double().numpy()[:, None] for key, value in inputs.items()}
        )
        return torch.from_numpy(pg.solve(graph)["shift"][:, 0]).float()

    def loss(batch: Arrays, each: Any, whole: Any) -> Any:
        own = smoothing.springs(each, whole, batch)
        shift = solved(own).requires_grad_()
        errors = ((shift - batch["miss"]).square().sum(-1) + 1e-8).sqrt() * batch["scale"]
        losses = ((errors - RIGHT) / SOFTNESS).sigmoid() * batch["stake"] + (
            errors / batch["near"]
        ).square().log1p() / 2
        (slope,) = torch.autograd.grad((batch["known"] * (losses + errors.log1p())).mean(), shift)
        # The loss's slope, as a force on the same springs, shows what each of them could change.
        give, x = solved(own | {"place": slope / own["pull"], "move": 0 * slope, "bend": 0 * slope}), shift.detach()
        forces = own["pull"] * (x - own["place"]) * give * ~batch["has pin"]
        moves = own["follow"][:-1] * (x.diff(1, 0) - own["move"][:-1]) * give.diff(1, 0)
        return -(
            forces.sum()
            + moves.sum()
            + (own["inertia"][:-2] * (x.diff(2, 0) - own["bend"][:-2]) * give.diff(2, 0)).sum()
        )

    sets = list(map(measured, examples, tracks))
    odds = [0.15 + min(np.mean(np.linalg.norm(each["miss"], axis=-1) > RIGHT), 0.35) for each in sets]  # the hard ones
    outputs = 1, 1 + sets[0]["move"].shape[1]
    return _fit(stage, sets, outputs, loss, 2 * steps, start=start, odds=np.divide(odds, sum(odds)))


def fit_calibration(examples: list[Example], tracks: list[smoothing.Track], steps: int) -> dict[Any, np.ndarray]:
    """By the likelihood of each point's true miss."""
    from pgmtrack.torch import Layer

    def measured(example: Example, track: smoothing.Track) -> Arrays:
        track = held(track, example.evidence.predictions)
        misses = np.abs(track.points - example.truth) / example.size
        labels = np.where(np.isnan(misses), -1, np.searchsorted(calibration.RADII[:-1], misses))
        return _arrays(calibration.measure(track, example.evidence), 2, {}, {"miss": labels})

    def loss(batch: Arrays, _: Any, whole: Any) -> Any:
        return layer.nll({"miss": batch["miss"][None, None]}, scores=whole[None, None]).sum() / len(whole)

    layer = Layer(calibration.MODEL)
    return _fit("calibrate", list(map(measured, examples, tracks)), (1, len(calibration.RADII)), loss, steps)


def _arrays(cues: Cues, kinds: int, by_place: Arrays, by_point: Arrays) -> Arrays:
    """With a column for every kind of place, so that any examples make a batch."""
    frames, joints, _ = cues.points.shape
    arrays = by_point | {"shared": cues.shared.astype(np.float16)}
    arrays["heard"] = network.neighbours(np.arange(joints * frames).reshape(joints, frames).T, cues.relatives)
    for key, values in (by_place | {"own": cues.own.astype(np.float16)}).items():
        arrays[key] = np.zeros((frames, joints, kinds, *values.shape[3:]), values.dtype)
        arrays[key][:, :, cues.kinds] = values
    flat = {key: values.swapaxes(0, 1).reshape(-1, *values.shape[2:]) for key, values in arrays.items()}
    return {key: values.astype(np.float32) if values.dtype == float else values for key, values in flat.items()}


def _fit(
    stage: str,
    sets: list[Arrays],
    outputs: tuple[int, int],
    loss: Callable[[Arrays, Any, Any], Any],
    steps: int,
    others: Any = (),
    start: Arrays | None = None,
    odds: np.ndarray | None = None,
) -> dict[Any, np.ndarray]:
    """One stage's network, with so many `outputs` for a place and for a joint, and `others` beside it. By AdamW."""
    import torch

    torch.manual_seed(0)
    _, kinds, cues = sets[0]["own"].shape
    shapes: dict[str, Any] = {
        "shared": (sets[0]["shared"].shape[1], STATE),
        "own": (cues, HIDDEN),
        "kind": (kinds, HIDDEN),
    }
    layers = {"tell": (STATE, MESSAGE), "hear": (MESSAGE * sets[0]["heard"].shape[1], STATE), "keep": (STATE, STATE)}
    shapes |= {key: (network.HEARINGS, *shape) for key, shape in layers.items()} | {"context": (STATE, HIDDEN)}
    weights = {key: torch.randn(shape) / shape[-2] ** 0.5 * 0.7 for key, shape in shapes.items()}
    ends = {"each": (HIDDEN, outputs[0]), "prior": (STATE, kinds, outputs[0]), "whole": (STATE, outputs[1])}
    weights |= {key: 0.02 * torch.randn(shape) for key, shape in ends.items()}
    weights |= {key: torch.tensor(value) for key, value in (start or {}).items()}
    parameters = [*(each.requires_grad_() for each in weights.values()), *others]
    optimiser = torch.optim.AdamW(parameters, weight_decay=DECAY, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE / (1 + bool(start)), total_steps=steps + 9, pct_start=0.15
    )
    run = partial(network.scores, weights, torch.arange(kinds), take=lambda values, rows: values.index_select(0, rows))
    random, count = np.random.default_rng(0), max(BATCH * len(sets) // sum(len(each["own"]) for each in sets), 1)
    noise = CUE_NOISE * torch.randn(count * max(len(each["own"]) for each in sets), shapes["shared"][0])
    for _ in range(steps):
        drawn = [sets[index] for index in random.choice(len(sets), count, p=odds)]
        batch = {key: torch.cat([torch.from_numpy(each[key]) for each in drawn]) for key in drawn[0]}
        lengths = torch.tensor([len(each["own"]) for each in drawn])
        heard = batch["heard"] + (lengths.cumsum(0) - lengths).repeat_interleave(lengths)[:, None]
        shared = batch["shared"].float() + noise[random.integers(len(noise) - len(heard) + 1) :][: len(heard)]
        optimiser.zero_grad()
        loss(batch, *run(batch["own"].float(), shared, heard)).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimiser.step()
        schedule.step()
    return {(stage, "network", key): values.detach().numpy() for key, values in weights.items()}
