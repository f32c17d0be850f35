"""Smoothing and filling: each joint's track as a Gaussian chain, which is solved exactly and has variances.

A point is pulled to some places, follows some moves, and has inertia. A network sets every stiffness, so a sure point
in a precise file stays, and a hidden one is left to the skeleton, the flow and the frames around. The skeleton comes in
through the places, which a second round measures again. That keeps the cost linear in the joints.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack.data.complex_points import as_complex
from pgmtrack_models.refine.features import proposals
from pgmtrack_models.refine.features.candidates import Source, guesses
from pgmtrack_models.refine.features.cues import RIGHT, Cues, Evidence
from pgmtrack_models.refine.features.network import judge
from pgmtrack_models.refine.features.robust import frames_from, squashed
from pgmtrack_models.refine.features.tracklets import REACH

ROUNDS = ("smooth", "smooth again")  # as the weights name them
PLACES = 22  # the kinds that `measure` lists
WIDEST = 8  # of the log of a stiffness, either way
PINNED = 1e9


@cache
def model(joints: int) -> pg.Model:
    """Over each point's shift from the track so far, in body sizes."""
    shift = pg.Variable("shift", pg.Real(joints, 2))
    pull, place, follow, move, inertia, bend = (
        pg.per_frame(pg.Input(name)) for name in ("pull", "place", "follow", "move", "inertia", "bend")
    )
    return pg.over_time(
        pg.Model(-(pull * (shift - place) ** 2).sum() / 2),
        -(follow * (shift.next - shift - move) ** 2).sum() / 2,
        -(inertia * (shift.next.next - 2 * shift.next + shift - bend) ** 2).sum() / 2,
    )


@dataclass(frozen=True, eq=False)
class Track:
    """What is known of a window so far. Arrays are (frames, joints), and points are complex."""

    selected: np.ndarray  # NaN for hidden
    belief: np.ndarray  # the probability of that candidate; 0 for hidden
    own: np.ndarray  # the probability of the prediction
    sureness: np.ndarray  # the belief, times the estimator's confidence
    points: np.ndarray  # never NaN
    variance: np.ndarray

    def cues(self) -> list[np.ndarray]:
        unseen = np.tanh(frames_from(self.belief > 0) / (REACH / 3))
        return [self.belief, self.own, np.log(self.own + 1e-3) / 5, unseen, np.log(self.variance) / WIDEST]


def smoothed(track: Track, evidence: Evidence, network: Mapping[str, np.ndarray]) -> Track:
    """After one more round."""
    cues, targets = measure(track, evidence)
    each, whole = judge(network, cues)
    found: Any = pg.marginals(pg.bind(model(track.points.shape[1]), **springs(each, whole, targets)))["shift"]
    points = track.points + as_complex(found.mean) * evidence.predictions.norms.size
    return replace(track, points=points, variance=found.variance[..., 0])


def measure(track: Track, evidence: Evidence) -> tuple[Cues, dict[str, np.ndarray]]:
    """The network's input, and what `springs` pulls to. Those arrays end with an axis for x and y, or of one."""
    given, pose, size = evidence.predictions, track.points, evidence.predictions.norms.size
    predicted = [place for source, place in enumerate(guesses(given)) if source not in (Source.HIDDEN, Source.RIVAL)]
    places = [(pose, track.sureness, 1), *predicted, (track.selected, track.sureness, track.belief)]
    places += proposals.places(evidence, pose, track.sureness)
    (moves, trust), steps = proposals.moves(evidence, pose, track.sureness), np.diff(pose, axis=0, append=np.nan)
    moves, bends = (moves - steps[..., None]) / size, -np.diff(steps, axis=0, append=np.nan) / size
    more = [*track.cues(), trust, *np.moveaxis(squashed(moves * 10 / RIGHT), -1, 0), squashed(bends * 10 / RIGHT)]
    cues = evidence.cues(places, pose, track.sureness, more, always=2)
    offsets = {"place": (cues.points - pose[..., None]) / size, "move": moves, "bend": bends}
    offsets["pin"] = (given.pins - pose) / size
    targets: dict[str, np.ndarray] = {}
    for name, each in offsets.items():
        lacking, planes = np.isnan(each), np.stack([each.real, each.imag])  # apart, x and y are far quicker to sum
        np.copyto(planes, 0, where=lacking)
        targets |= {name: np.moveaxis(planes, 0, -1), f"has {name}": ~lacking[..., None]}
    return cues, targets


def springs(each: Any, whole: Any, targets: Mapping[str, Any]) -> dict[str, Any]:
    """The model's inputs, from the network's scores. Several springs on one quantity add up to one, to their mean."""
    pulls, follows, inertia = (
        np.e ** logs.clip(-WIDEST, WIDEST) * targets[f"has {name}"]
        for name, logs in (("place", each), ("move", whole[..., 1:, None]), ("bend", whole[..., :1]))
    )
    pinned, follow = PINNED * targets["has pin"], follows.sum(-2)
    pull = pulls.sum(-2) + pinned
    place = ((pulls * targets["place"]).sum(-2) + pinned * targets["pin"]) / pull
    move = (follows * targets["move"]).sum(-2) / (follow + 1e-12)
    return {"pull": pull, "place": place, "follow": follow, "move": move, "inertia": inertia, "bend": targets["bend"]}
