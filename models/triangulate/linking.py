"""Who is who across time: bodies join into tracks, and each track then claims a pose in every view.

Links are made in rounds over ever longer gaps, each an exact assignment of ends to starts. A track is carried over
its gaps, so it finds its pose there even if only one camera has it. Last, a track takes the name of one that has ended.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import pgmtrack as pg
from pgmtrack.data.keypoints import row_blocks
from pgmtrack.tasks.triangulation.stages import Views
from pgmtrack_models.triangulate import kernels
from pgmtrack_models.triangulate.grouping import Bodies, later_pairs
from pgmtrack_models.triangulate.series import filled
from pgmtrack_models.triangulate.survey import Survey

ROUNDS = ((1, 1), (3, 1), (10, 3), (40, 3))  # the longest gap, and the fewest bodies of a tracklet that takes part
SHORTEST = 8  # bodies in a track; what chance makes seldom lasts
OUTSKIRTS = 5  # frames before and after a track in which one view may still have it
REACH = 0.5  # of a body's size: how far it may seem to move in a frame, at least
MOST_STARTS = 64  # that an end considers

link = pg.Field("link", None, pg.Input("starts"), optional=True)
LINKING = pg.Model(
    1 - link.distance / link.reach - pg.weight("gap", initial=0.2) * link.gap, pg.all_different(link, "id")
)
claim = pg.Field("claim", None, pg.Input("poses"), optional=True)
CLAIMING = pg.Model(claim.fit - pg.weight("claim", initial=0.02), pg.all_different(claim, "id"))


@dataclass(frozen=True, eq=False)
class Tracks:
    """Each track's frames, one track after another."""

    rows: np.ndarray  # of `Views.frames`
    tracks: np.ndarray
    individuals: np.ndarray
    slots: np.ndarray  # (rows, views): the pose that it has in each, or -1
    poses: np.ndarray  # (rows, joints, 3), roughly


def find_tracks(views: Views, bodies: Bodies, survey: Survey, weights: Any) -> Tracks:
    times, labels = views.times[bodies.rows], np.arange(len(bodies.rows))
    reach, speed = _pace(bodies, times, survey)
    stretches = np.cumsum(np.diff(views.times, prepend=0) > 1)
    frames = np.bincount(stretches)[stretches[bodies.rows]]  # so that a still is long enough
    for gap, fewest in ROUNDS:
        taking_part = np.bincount(labels)[labels] >= fewest
        labels = _link(bodies, times, labels, taking_part, gap, reach, speed, survey, weights)
    kept = np.bincount(labels)[labels] >= np.minimum(SHORTEST, frames // 2)
    if not kept.any():
        raise pg.InputError("No individual is seen by two cameras for more than a moment. Check the files' frames.")
    names = _link(bodies, times, labels, kept, times[-1], 1e3 * survey.size, 0, survey, weights)

    order = np.flatnonzero(kept)[np.argsort(labels[kept], kind="stable")]
    firsts, lasts = (order[np.flatnonzero(np.diff(labels[order], **{end: -1}))] for end in ("prepend", "append"))
    starts = np.searchsorted(views.times, times[firsts] - OUTSKIRTS)
    tracks, rows = later_pairs(starts, np.searchsorted(views.times, times[lasts] + OUTSKIRTS, "right"))
    own = np.searchsorted(labels[firsts], labels[order])
    places = np.searchsorted(tracks, own) + bodies.rows[order] - starts[own]
    poses, found = np.full((len(rows), *bodies.poses.shape[1:]), np.nan), np.zeros(len(rows), bool)
    poses[places], found[places] = bodies.poses[order], True
    poses = filled(poses, tracks)
    slots = _claim(views, rows, poses, found, survey, weights)
    inside = (rows >= bodies.rows[firsts][tracks]) & (rows <= bodies.rows[lasts][tracks])
    individuals = np.unique(names[firsts], return_inverse=True)[1][tracks]
    alone = np.unique(rows * len(firsts) + individuals, return_inverse=True, return_counts=True)
    seen = np.flatnonzero(inside | ((slots >= 0).any(axis=1) & (alone[2][alone[1]] == 1)))
    opening, closing = (
        seen[np.searchsorted(tracks[seen], tracks, side) - (side == "right")] for side in ("left", "right")
    )
    kept = (opening <= np.arange(len(rows))) & (np.arange(len(rows)) <= closing)
    return Tracks(rows[kept], tracks[kept], individuals[kept], slots[kept], poses[kept])


def _pace(bodies: Bodies, times: np.ndarray, survey: Survey) -> tuple[float, float]:
    """How far a body may lie from itself a frame later, and how much further with each frame."""
    usual = []
    for lag in (1, 5):
        ones, others = later_pairs(np.searchsorted(times, times + lag), np.searchsorted(times, times + lag, "right"))
        nearest = np.full(len(times), np.inf)
        np.minimum.at(nearest, ones, kernels.apart(bodies.poses, survey.orders, ones, others, survey.size))
        usual.append(np.quantile(nearest[np.isfinite(nearest)], 0.6) if np.isfinite(nearest).any() else 0)
    return max(REACH * survey.size, 3 * usual[0]), max(usual[1] / 3, 0.01 * survey.size)


def _link(
    bodies: Bodies,
    times: np.ndarray,
    labels: np.ndarray,
    taking_part: np.ndarray,
    longest: int,
    reach: float,
    speed: float,
    survey: Survey,
    weights: Any,
) -> np.ndarray:
    """The bodies' labels after one round. They count in the order of each track's first body."""
    firsts = np.unique(labels, return_index=True)[1]
    lasts = len(labels) - 1 - np.unique(labels[::-1], return_index=True)[1]
    starts, ends = firsts[taking_part[firsts]], lasts[taking_part[lasts]]
    soonest, latest = (np.searchsorted(times[starts], times[ends] + gap, "right") for gap in (0, longest))
    ones, others = later_pairs(soonest, np.minimum(latest, soonest + MOST_STARTS))
    if not len(ones):
        return labels
    at, gaps = (ones, others - soonest[ones]), times[starts[others]] - times[ends[ones]]
    ids, distance, gap = (np.full((len(ends), at[1].max() + 1), none) for none in (0, np.inf, 0.0))
    ids[at], gap[at] = labels[starts[others]], gaps - 1
    distance[at] = kernels.apart(bodies.poses, survey.orders, ends[ones], starts[others], survey.size)
    states = pg.States(id=ids, distance=np.minimum(distance, 1e9 * reach), reach=reach + speed * gap, gap=gap / longest)
    chosen = pg.solve(pg.bind(LINKING, weights, starts=states))[link]
    joins = labels[ends[chosen.present]], chosen.id[chosen.present]
    return connected_components(coo_array((np.ones(len(joins[0])), joins), (len(firsts),) * 2), directed=False)[1][
        labels
    ]


def _claim(
    views: Views, rows: np.ndarray, poses: np.ndarray, found: np.ndarray, survey: Survey, weights: Any
) -> np.ndarray:
    """Where a track is only carried, a pose may lie further off, and its claim is weaker."""
    near, slots = survey.near * np.where(found, 1.5, 2.0), views.rays.shape[2]
    fit = np.empty((len(rows), len(views.cameras), slots))
    for part in row_blocks(poses):
        for view, centre in enumerate(views.centres):
            seen = views.rays[rows[part], view], views.confidence[rows[part], view], survey.orders
            fit[part, view] = kernels.fits(tuple(centre), *seen, poses[part], near[part], survey.facing)
    fit *= np.where(found, 1, 0.5)[:, None, None] / survey.whole
    ids = rows[:, None] * fit[0].size + np.arange(fit[0].size)
    states = pg.States(id=ids.reshape(-1, slots), fit=fit.reshape(-1, slots))
    chosen = pg.solve(pg.bind(CLAIMING, weights, poses=states))[claim]
    return np.where(chosen.present, chosen.id % slots, -1).reshape(fit.shape[:2])
