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

real, one, other = pg.Field("real", pg.Input("evidence").shape, 2), pg.Input("one"), pg.Input("other")
GROUPING = pg.Model(
    (pg.Input("evidence") - pg.weight("body", initial=0.08)) * real,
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
    length, found = BLOCK // (pairs * joints) + 1, []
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
        members, evidence, poses, rows = (own[:count] for own in groups)
        evidence = evidence / survey.whole
        chosen = np.zeros(0, bool)
        if count:
            graph = pg.bind(GROUPING, weights, evidence=evidence, **_rivals(members, evidence, poses, rows, survey))
            chosen = pg.solve(graph, step_limit=1e6 * len(rays)).assignment[real] == 1
        found.append((start + rows[chosen], poses[chosen]))
    return Bodies(*map(np.concatenate, zip(*found, strict=True)))


def later_pairs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each i, with each number from `starts[i]` up to `stops[i]`."""
    counts = stops - starts
    ones = np.repeat(np.arange(len(starts)), counts)
    return ones, np.arange(len(ones)) + (stops - counts.cumsum())[ones]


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
