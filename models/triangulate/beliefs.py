"""Which views to believe for each joint.

A state is a set of views whose rays meet, and the point where they do. Each ray adds to its score, the less the more it
misses. Where two sets disagree, time decides, since a joint does not jump. With no set, nothing is ruled out;
but where three rays meet, it is no chance, however sudden the move.
"""

from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack_models.triangulate import kernels
from pgmtrack_models.triangulate.series import bursts, spread

STATES = 4  # the best sets of a joint in a frame
GATE = 11.0  # variances, past which a ray does not meet the others

belief = pg.Variable("belief", pg.Input("sets"), optional=True)
joined, checked, step = (pg.per_frame(pg.Input(name)) for name in ("joined", "checked", "step"))
BELIEFS = pg.over_time(
    pg.Model(belief.score - pg.weight("belief", initial=2.0), pg.require(belief.present | ~checked)),
    -pg.weight("jump", initial=3.0) * joined * np.log1p(pg.distance(belief, belief.next) ** 2 / step),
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
    best = np.where(best[..., 4:] > 0, best[..., :3], np.nan)
    steps = np.fmax(spread(best, tracks, 1), 1 / np.median(firmness[firmness > 0])) + bursts(best, tracks, 1)
    sets = pg.States(xy=flat[..., :3], score=flat[..., 3], views=(masks := flat[..., 4].astype(np.int64)))
    goes_on, three = np.tile(1.0 * (np.diff(tracks, append=-1) == 0), joints), (np.bitwise_count(masks) > 2).any(axis=1)
    graph = pg.bind(BELIEFS, weights, sets=sets, joined=goes_on, checked=three, step=6 * steps.T.ravel())
    chosen = pg.solve(graph)[belief]
    believed = chosen.views.reshape(joints, rows).T[:, None] >> np.arange(views)[:, None] & 1  # all of them in -1
    return chosen.xy.reshape(joints, rows, 3).swapaxes(0, 1), (believed == 1) & (firmness > 0)
