"""Who is who across views: in each frame, which groups of poses are bodies.

Any two poses whose rays meet start a group, which takes the best fit of each other view. Chance makes some. The model
chooses: a pose that two groups claim counts for one of them only, and two bodies can't stand in one place.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack.tasks.triangulation.stages import Views
from pgmtrack_models.triangulate import kernels
from pgmtrack_models.triangulate.survey import Survey

BLOCK = 4_000_000  # frames x pairs of poses x joints at once
LONGEST_BLOCK = 200  # frames, which keeps the graph one for elimination
CONTENDING = 0.75  # of the best evidence
ROUNDS = 2
LAGS = (1, 2, 4, 6, 9, 12)  # frames before and after, in which a real body is found too
PACE = 0.03  # of its size, by which it may move in each of them

real, one, other = pg.Field("real", pg.Input("evidence").shape, 2), pg.Input("one"), pg.Input("other")
GROUPING = pg.Model(
    (pg.Input("evidence") - pg.weight("body", initial=0.08)) * real,
    -pg.weight("lonely", initial=0.6) * pg.Input("evidence") * pg.Input("lonely") * real,
    -pg.Input("shared") * (real[one] * real[other]),
)


@dataclass(frozen=True, eq=False)
class Bodies:
    """In the order of their frames."""

    rows: np.ndarray  # of `Views.frames`
    poses: np.ndarray  # (bodies, joints, 3)


def find_bodies(views: Views, survey: Survey, weights: Any) -> Bodies:
    frames, cameras, slots, joints = views.confidence.shape
    pairs = cameras * (cameras - 1) // 2 * slots**2
    length, found = min(BLOCK // (pairs * joints) + 1, LONGEST_BLOCK), [(np.zeros(0, int), np.zeros((0, joints, 3)))]
    for start in range(0, frames, length):
        rays, sure = views.rays[start : start + length], views.confidence[start : start + length]
        most = len(rays) * pairs
        groups = (
            np.empty((most, cameras), np.int64),
            np.empty(most),
            np.empty((most, joints, 3)),
            np.empty(most, np.int64),
        )
        count = kernels.propose(views.centres, rays, sure, survey.orders, survey.near, survey.facing, *groups)
        if not count:
            continue
        kept = np.flatnonzero(_contenders(groups[0][:count], groups[1][:count], groups[3][:count], slots))
        members, evidence, poses, rows = (own[kept] for own in groups)
        evidence /= survey.whole
        inputs, lonely = _rivals(members, evidence, poses, rows, survey), np.zeros(len(kept))
        for done in range(ROUNDS):
            graph = pg.bind(GROUPING, weights, evidence=evidence, lonely=lonely, **inputs)
            chosen = pg.solve(graph, step_limit=1e6 * len(rays)).assignment[real] == 1
            lonely = _loneliness(poses, views.times[start + rows], chosen, survey) if done < ROUNDS - 1 else lonely
        found.append((start + rows[chosen], poses[chosen]))
    return Bodies(*map(np.concatenate, zip(*found, strict=True)))


def later_pairs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each i, with each number from `starts[i]` up to `stops[i]`."""
    counts = stops - starts
    ones = np.repeat(np.arange(len(starts)), counts)
    return ones, np.arange(len(ones)) + (stops - counts.cumsum())[ones]


def _contenders(members: np.ndarray, evidence: np.ndarray, rows: np.ndarray, slots: int) -> np.ndarray:
    """The groups that are nearly the best for at least one of their poses. The others would only slow the solver."""
    best, at = (
        np.zeros((rows[-1] + 1, members.shape[1], slots + 1)),
        (rows[:, None], np.arange(members.shape[1]), members),
    )
    np.maximum.at(best, at, evidence[:, None])
    return ((evidence[:, None] >= CONTENDING * best[at]) & (members >= 0)).any(axis=1)


def _loneliness(poses: np.ndarray, times: np.ndarray, chosen: np.ndarray, survey: Survey) -> np.ndarray:
    """From 0 for a group with a body in its place in the nearby frames, to 1 for one without."""
    bodies, company = np.flatnonzero(chosen), []
    for lag in (*LAGS, *np.negative(LAGS)):
        ones, others = later_pairs(*(np.searchsorted(times[bodies], times + lag, side) for side in ("left", "right")))
        distances = kernels.apart(poses, survey.orders, ones, bodies[others], survey.size)
        np.maximum.at(
            nearest := np.zeros(len(times)),
            ones,
            1 / (1 + (distances / (survey.near + PACE * survey.size * abs(lag))) ** 2),
        )
        company.append(np.ma.array(nearest, mask=~np.isin(times + lag, times)))
    return 1 - np.ma.stack(company).mean(axis=0).filled(1)


def _rivals(
    members: np.ndarray, evidence: np.ndarray, poses: np.ndarray, rows: np.ndarray, survey: Survey
) -> dict[str, np.ndarray]:
    """The pairs of groups that can't both have all their evidence, and how much the weaker claim loses."""
    ones, others = later_pairs(np.arange(len(rows)) + 1, np.searchsorted(rows, rows, "right"))
    common = ((members[ones] == members[others]) & (members[ones] >= 0)).sum(axis=1)
    per_pose = evidence * np.minimum(2 / (2 * (members >= 0).sum(axis=1) - 3), 1)
    shared = common * np.minimum(per_pose[ones], per_pose[others])
    coincide = (common > 1) | (kernels.apart(poses, survey.orders, ones, others, survey.size) < survey.near)
    shared = np.where(coincide, np.maximum(evidence[ones], evidence[others]), shared)
    return {"one": ones[shared > 0], "other": others[shared > 0], "shared": shared[shared > 0]}
