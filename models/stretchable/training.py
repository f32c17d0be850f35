"""The recipe of the weights without labels: a fit on J-HMDB's training clips, for each kind of detector."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

import pgmtrack as pg
from pgmtrack.data.pose import body_sizes
from pgmtrack.features.sightings.sightings import Sightings
from pgmtrack.tasks.estimates import densest
from pgmtrack_models.stretchable.detected import over_peaks
from pgmtrack_models.stretchable.tabulated import Tabulated, by_weight, fit_tabulated, tabulate

CLIP_STEPS = {"moving_parts": 3, "deep": 9}  # every n-th clip is used
ROUNDS = 22
WRONG = 0.3  # body sizes: a point that is further off counts as no worse
SHARPNESS = 10.0  # the log-odds of being the truth, of a state that is right against one that is wrong


Declare = Callable[[pg.JointSource, pg.Expr], pg.Model]


@dataclass(frozen=True, eq=False)
class Clip:
    example: Tabulated
    places: dict[str, np.ndarray]  # of each joint's states: (frames, states, 2)
    truth: dict[str, np.ndarray]  # (frames, 2)
    sizes: np.ndarray  # (frames,)

    def errors(self, joint: str, xy: np.ndarray) -> np.ndarray:
        """(frames, points), in body sizes."""
        return np.linalg.norm(xy - self.truth[joint][:, None], axis=-1) / self.sizes[:, None]

    def true_states(self) -> np.ndarray:
        """(variables, states): each counts by how near the truth it is."""
        wrong = {joint: np.minimum(self.errors(joint, xy) / WRONG, 1) for joint, xy in self.places.items()}
        rows = [wrong[name].mean(axis=0) if name in wrong else wrong[name[0]][name[1]] for name in self.example.names]
        return softmax(-SHARPNESS * np.array(rows), axis=1)

    def hits(self, weights: dict[Any, float], method: str) -> int:
        """The number of points that come out within 0.2 body sizes."""
        found, size = self.example.marginals(weights, method), float(np.median(self.sizes))
        odds = defaultdict(list)
        for at, name in enumerate(self.example.names):
            odds[name if name in self.places else name[0]].append(found[at])
        modes = {joint: densest(self.places[joint], np.array(own), size) for joint, own in odds.items()}
        return sum(int((self.errors(joint, xy[:, None]) <= 0.2).sum()) for joint, xy in modes.items())


def recipe(data: Path) -> pg.Weights:
    """It needs the extra `deep`. The graph is too loopy for exact marginals, so belief propagation stands in."""
    return fitted_without_labels("stretchable", data, over_peaks, "bp")


def fitted_without_labels(name: str, data: Path, declare: Declare, method: str) -> pg.Weights:
    """A model's own weights, with those of `declare` fitted anew."""
    shipped, trained = pg.load_model(name).weights, {}
    fitted: dict[Any, float] = {}
    for detector, step in CLIP_STEPS.items():
        videos = training_clips(data)[::step]
        fitted |= fit_source(declare, detector, videos, method)
        trained[detector] = [video.name for video in videos]
    assert shipped is not None
    kept = {key: value for key, value in shipped.items() if key[0] not in ("parts", "network", "given")}
    about = {"skeleton": asdict(pg.joint_source().skeleton), "trained without labels": trained}
    return pg.Weights(kept | {key: np.array(value) for key, value in fitted.items()}, {**shipped.about, **about})


def fit_source(declare: Declare, detector: str, videos: list[Path], method: str) -> dict[Any, float]:
    """A network's heat maps alone also stand in for a user's."""
    source = pg.joint_source(detector=detector)
    model = declare(source, pg.Input("seen"))
    parts, clips = by_weight(model), []
    for video in videos:
        seen = sightings(source, video)
        example, places = tabulate(model, parts, seen=seen)
        clips.append(Clip(example, places, *true_points(seen, video)))
    fitted = fit_clips(clips, method)
    if source.kind == "network":
        given = declare(replace(source, kind="given"), pg.Input("seen")).weights
        keys = {None: None} | {("network", *key[1:]): key for key in given}
        fitted |= fit_clips([replace(clip, example=clip.example.renamed(keys)) for clip in clips], method)
    return fitted


def fit_clips(clips: list[Clip], method: str) -> dict[Any, float]:
    """Loose truths leave the likelihood's weights too timid, so all are then scaled, and the flow's once more."""

    def best(weights: dict[Any, float], name: str | None, factors: tuple[int, ...]) -> dict[Any, float]:
        scaled = ({k: w * factor if name in (None, k[1]) else w for k, w in weights.items()} for factor in factors)
        return max(scaled, key=lambda own: sum(clip.hits(own, method) for clip in clips))

    fitted = fit_tabulated([(clip.example, clip.true_states()) for clip in clips], method, ROUNDS)
    return best(best(fitted, None, (2, 4, 8)), "flow", (1, 2, 4))


def training_clips(data: Path) -> list[Path]:
    if videos := sorted((data / "jhmdb/train").glob("*.avi")):
        return videos
    raise pg.InputError(f"This recipe needs jhmdb/train/*.avi in {data}. See docs/data.md.")


def sightings(source: pg.JointSource, video: Path) -> Sightings:
    return source.sight(pg.open_video(video)[:])


def true_points(seen: Sightings, video: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each joint's (frames, 2), with left and right as the detector has them, and the body sizes (frames,)."""
    truth, joints = pg.read_keypoints(video.with_suffix(".csv")), seen.skeleton.joints
    sides = (truth.select(joints=own).xy[:, 0] for own in (joints, [*map(seen.skeleton.mirror, joints)]))
    xy = min(sides, key=lambda own: np.median(np.linalg.norm(own - seen.best, axis=-1), axis=0).sum())
    return dict(zip(joints, xy.swapaxes(0, 1), strict=True)), body_sizes(truth.xy[:, 0])
