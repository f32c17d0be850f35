"""What a sample of frames says before anybody is told apart: how large a body is, and how closely its rays meet.

In a frame, the best match between views is nearly always a true one. So those matches measure the scale, and show a
camera that the calibration misplaces, or one that runs ahead of the others.
"""

import warnings
from dataclasses import dataclass
from itertools import combinations

import numpy as np

import pgmtrack as pg
from pgmtrack.tasks.triangulation.stages import Views
from pgmtrack_models.triangulate import kernels

SAMPLED_FRAMES = 100
NEAR = 5.0, 2.5  # rays are of one joint within this many usual misses: of two views, or of a third
LEAST_NEAR, MOST_NEAR = 0.05, 0.4  # of a body's size
# A camera is refused, or warned of, if it misses by both: this many of the best two's gaps, and this share of a body.
MISFIT, ASKEW = (6.0, 0.16), (9.0, 0.03)
HOPELESS = 0.12  # of a body's size: a gap between the best two cameras that no calibration leaves
FIRST_SHIFTS, LONGEST_SHIFT = (0, -1, 1, -5, 5), 150  # frames
LATE, SLIGHTLY_LATE = 1.5, 1.15  # the factors by which a shift lessens the miss, for a refusal and for a warning
DRIFTING = 1.04  # and for a search among all shifts

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Survey:
    """Lengths are in the calibration's unit."""

    orders: np.ndarray  # (1 or 2, joints): each joint, and its mirror joint
    size: float  # of a body: how far its joints lie from its middle in a view, as a root mean square
    near: float
    facing: float  # -1 if the calibration's world is left-handed, which puts everything behind its cameras
    whole: float  # the summed confidence of a usual pose


def survey(views: Views, orders: np.ndarray) -> Survey:
    """Raises an `InputError` that names a camera which does not fit."""
    sample, count = _Sample(views, orders), len(views.cameras)
    pairs = {(u, v): sample.closest(v, u)[:, 0] for u, v in combinations(range(count), 2)}
    gaps = {pair: gap for pair, found in pairs.items() if np.isfinite(gap := _usual(found[:, 0]))}
    if not gaps:
        raise pg.InputError("No two cameras have the same joints in any frame. Check the files' frame numbers.")
    best = min(gaps, key=gaps.__getitem__)
    size = float(np.median(np.concatenate([sample.sizes(v, pairs[u, v]) for u, v in gaps])))
    size = size if len(views.joints) > 2 else max(size, 100 * gaps[best], 1e-6 * np.ptp(views.centres))
    limit = max(MISFIT[0] * gaps[best], MISFIT[1] * size)
    others = {view: pair for view in range(count) if (pair := _witnesses(sample, view, gaps, limit))}
    found = {view: sample.closest(view, *pair, shifts=FIRST_SHIFTS)[..., 0] for view, pair in others.items()}
    misses = {view: _usual(own[:, 0]) for view, own in found.items()}
    misfits = [view for view in others if misses[view] > limit or gaps[best] > HOPELESS * size]
    askew = [view for view in others if misses[view] > max(ASKEW[0] * gaps[best], ASKEW[1] * size)]
    drifting = [view for view in others if view in misfits or _gain(found[view])[0] > DRIFTING]
    _check_timing(sample, {view: others[view] for view in drifting if view or count > 2}, gaps, size)
    if misfits:
        raise pg.InputError(_blame(sample, {view: others[view] for view in misfits}, gaps))
    if askew:
        warnings.warn(_blame(sample, {view: others[view] for view in askew}, gaps), stacklevel=2)
    near = max(NEAR[0] * gaps[best], NEAR[1] * np.median([miss for miss in misses.values() if miss < np.inf]))
    near = np.clip(near, LEAST_NEAR * size, MOST_NEAR * size)
    facing = np.sign(np.nanmedian(pairs[best][:, 1]))
    sums = views.confidence[sample.rows].sum(axis=-1)
    return Survey(orders, size, float(near), float(facing), float(np.median(sums[sums > 0])))


class _Sample:
    def __init__(self, views: Views, orders: np.ndarray) -> None:
        self.views, self.orders = views, orders
        second = np.sort(views.confidence.sum(axis=-1).max(axis=-1), axis=1)[:, -2]  # of the views' surest poses
        shared = np.flatnonzero(second > second.max() / 3)
        self.rows = shared[:: len(shared) // SAMPLED_FRAMES + 1]

    def closest(
        self, view: int, first: int, second: int = -1, shifts: tuple[int, ...] = (0,), weight: float = 1, every: int = 1
    ) -> np.ndarray:
        """(rows, shifts, 3): the miss, depth and slot of the view's pose that best meets one or two other views."""
        own, rows = self.views, np.ascontiguousarray(self.rows[::every])
        found = np.full((len(rows), len(shifts), 3), (np.inf, np.nan, np.inf))
        seen = own.centres, own.rays, own.confidence, self.orders
        kernels.closest(*seen, (view, first, second), rows, np.array(shifts), float(weight), found)
        return found

    def sizes(self, view: int, found: np.ndarray) -> np.ndarray:
        met = np.isfinite(found[:, 0])
        at = self.rows[met], view, found[met, 2].astype(int)
        rays, sure = np.nan_to_num(self.views.rays[at]), self.views.confidence[at]
        middle = np.einsum("pj,pjx->px", sure, rays) / sure.sum(axis=1, keepdims=True)
        return np.sqrt(np.maximum(1 - (middle**2).sum(axis=1), 0)) * abs(found[met, 1])

    def pixels(self, view: int, first: int, second: int = -1, shift: int = 0) -> float:
        miss, depth, _ = self.closest(view, first, second, (shift,), 1e-4)[:, 0].T
        return float(np.nanmedian(miss / abs(depth)) * self.views.cameras[view].focal)


def _witnesses(sample: _Sample, view: int, gaps: dict[Pair, float], limit: float) -> Pair | None:
    """The two other views to judge this one by, or one and -1: the closest two that show its individuals."""
    misses = {}
    for pair in sorted((pair for pair in gaps if view not in pair), key=gaps.__getitem__):
        if (miss := _usual(sample.closest(view, *pair, every=3)[:, 0, 0])) < limit:
            return pair
        misses[pair] = miss
    if seeing := [pair for pair, miss in misses.items() if miss < np.inf]:
        return seeing[0]
    partner = min((pair for pair in gaps if view in pair), key=gaps.__getitem__, default=None)
    return partner and (sum(partner) - view, -1)


def _blame(sample: _Sample, suspects: dict[int, Pair], gaps: dict[Pair, float]) -> str:
    """The camera without which the others agree best. Among three, a turn about the vertical fits any of them."""
    view, *rest = sorted(suspects, key=lambda view: (gaps.get(suspects[view], np.inf), -view))
    names, pair = [f'"{camera.name}"' for camera in sample.views.cameras], suspects[view]
    among = (
        f"{names[pair[0]]} and {names[pair[1]]}, which are {sample.pixels(*pair):.1f} apart"
        if pair[1] >= 0
        else names[pair[0]]
    )
    rivals = [names[own] for own in rest if gaps.get(suspects[own], np.inf) <= 2 * gaps.get(pair, np.inf)]
    doubt = f" The fault may also lie with {' or '.join(rivals)}." if rivals else ""
    return (
        f"The calibration does not fit camera {names[view]}: its points lie {sample.pixels(view, *pair):.1f} pixels "
        f"from those of {among}.{doubt} "
        "Check that its file is of that camera, at the calibrated picture size, and that it has not moved since. "
        "Calibrate again, or leave its file out."
    )


def _usual(misses: np.ndarray) -> float:
    """Below the median, since in many frames two views may show different individuals."""
    return float(np.quantile(misses[np.isfinite(misses)], 0.3)) if np.isfinite(misses).any() else np.inf


def _gain(misses: np.ndarray) -> tuple[float, int]:
    """The factor by which the best of (rows, shifts) surely beats the first, and which that is."""
    with np.errstate(invalid="ignore"):
        logs = np.ma.masked_invalid(np.log(misses[:, :1]) - np.log(misses))
    counts = logs.count(axis=0)
    sure = np.ma.filled(logs.mean(axis=0) - 2 * logs.std(axis=0) / np.sqrt(np.maximum(counts, 1)), 0)
    sure[(counts < counts[0] / 2) | (counts < 10)] = 0
    return float(np.exp(sure.max())), int(sure.argmax())


def _check_timing(sample: _Sample, others: dict[int, Pair], gaps: dict[Pair, float], size: float) -> None:
    """For each of these views, against those others. A shift that leaves it askew has only helped by chance."""
    shifts, gains = tuple(sorted(range(-LONGEST_SHIFT, LONGEST_SHIFT + 1), key=abs)), {}
    for view, pair in reversed(others.items()):
        rough = sample.closest(view, *pair, shifts=shifts, every=len(sample.rows) // 15 + 1)[..., 0]
        likely = tuple(shifts[at] for at in np.argsort(np.median(rough, axis=0))[:8])
        gain, at = _gain(misses := sample.closest(view, *pair, shifts=FIRST_SHIFTS + likely)[..., 0])
        if _usual(misses[:, at]) < (ASKEW[0] * gaps[pair] if pair in gaps else ASKEW[1] * size):
            gains[view] = gain, (FIRST_SHIFTS + likely)[at]
    view = max(gains, key=gains.__getitem__, default=-1)
    if view < 0 or gains[view][0] < SLIGHTLY_LATE:
        return
    (gain, shift), name = gains[view], sample.views.cameras[view].name
    before, after = (sample.pixels(view, *others[view], own) for own in (0, shift))
    frames = shift * int(np.diff(sample.views.frames).min())
    message = (
        f'Camera "{name}" is out of step: its points lie {before:.1f} pixels from where the others put them, and '
        f"{after:.1f} with {frames:+} added to its frame numbers. "
        f"Give --shift {name}={frames}, or if it is in step, calibrate again."
    )
    if gain > LATE:
        raise pg.InputError(message)
    warnings.warn(message, stacklevel=2)
