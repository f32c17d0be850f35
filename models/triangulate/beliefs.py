"""Which views to believe for each joint.

A state is a set of views whose rays meet, and the point where they do. Each ray adds to its score, the less the more it
misses. Where two sets disagree, time decides, since a joint does not jump. With no set, nothing is ruled out.
"""

from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack_models.triangulate import kernels
from pgmtrack_models.triangulate.series import spread

STATES = 4  # the best sets of a joint in a frame
GATE = 11.0  # variances, past which a ray does not meet the others

belief = pg.Variable("belief", pg.Input("sets"), optional=True)
joined = pg.per_frame(pg.Input("joined"))
BELIEFS = pg.over_time(
    pg.Model(belief.score - pg.weight("belief", initial=2.0)),
    -pg.weight("jump", initial=3.0) * joined * np.log1p(pg.distance(belief, belief.next) ** 2),
)


def find_beliefs(
    centres: np.ndarray, rays: np.ndarray, firmness: np.ndarray, held: np.ndarray, tracks: np.ndarray, weights: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's point (rows, joints, 3) or NaN, and which of its rays (rows, views, joints) are believed."""
    rows, views, joints = firmness.shape
    by_joint = (
        np.moveaxis(own, 2, 0).reshape(joints * rows, *own.shape[1:2], *own.shape[3:]) for own in (rays, firmness, held)
    )
    found = np.full((joints, rows, min(STATES, 2**views - views - 1), 5), (0, 0, 0, -np.inf, 0))
    kernels.subsets(centres, *map(np.ascontiguousarray, by_joint), GATE, flat := found.reshape(joints * rows, -1, 5))
    best = flat[np.arange(len(flat)), flat[..., 3].argmax(axis=1)].reshape(joints, rows, 5).swapaxes(0, 1)
    steps = spread(np.where(best[..., 4:] > 0, best[..., :3], np.nan), tracks, 1)
    usual = np.sqrt(6 * np.fmax(steps, 1 / np.median(firmness[firmness > 0]))).repeat(rows)[:, None, None]
    sets = pg.States(xy=flat[..., :3] / usual, score=flat[..., 3], views=flat[..., 4].astype(np.int64))
    graph = pg.bind(BELIEFS, weights, sets=sets, joined=np.tile(1.0 * (np.diff(tracks, append=-1) == 0), joints))
    chosen = pg.solve(graph)[belief]
    believed = chosen.views.reshape(joints, rows).T[:, None] >> np.arange(views)[:, None] & 1  # all of them in -1
    return (chosen.xy * usual[:, 0]).reshape(joints, rows, 3).swapaxes(0, 1), (believed == 1) & (firmness > 0)
