"""Exact nearest neighbours among renderings (Park 2014, equation 5.10), by blocked matrix products.

A block of poses is rendered, multiplied with all the frames, and dropped. So time is linear in the renderings, and
memory does not depend on their number.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgmtrack.jit.threads import in_chunks
from pgmtrack_models.synthesis.features.kinematics import Poses

BLOCK_ENTRIES = 1_500_000  # of the renderings in one product, which then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each frame's best poses so far, the best first."""

    poses: Poses  # (frames * kept, ...)
    costs: np.ndarray  # (frames, kept)

    @classmethod
    def empty(cls, like: Poses, frames: int) -> "Shortlist":
        return cls(like.take(slice(0)), np.empty((frames, 0), np.float32))

    def leading(self, count: int) -> Poses:
        """The first few of every frame."""
        return self.poses.take(np.arange(self.costs.size).reshape(self.costs.shape)[:, :count].ravel())

    def merged(self, poses: Poses, costs: np.ndarray, keep: int) -> "Shortlist":
        """With the best `keep` of these and of other poses, whose costs are (frames, poses)."""
        frames, kept = self.costs.shape
        pool = Poses(*map(np.concatenate, zip(self.poses, poses, strict=True)))
        costs = np.hstack([self.costs, costs])
        best = np.argpartition(costs, min(keep, costs.shape[1]) - 1)[:, :keep]
        best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(), 1)
        rows = best + kept * np.where(best < kept, np.arange(frames)[:, None], frames - 1)
        return Shortlist(pool.take(rows.ravel()), np.take_along_axis(costs, best, 1))


def squared_distances(
    queries: np.ndarray, origin: np.ndarray, poses: Poses, describe: Callable[[Poses], np.ndarray]
) -> np.ndarray:
    """(queries, poses), from each of the vectors `queries` to each pose's.

    All are taken from an `origin` that is near them, or float32 would lose small distances between long vectors.
    """
    count, step = len(poses.changes), max(BLOCK_ENTRIES // len(origin), 16)
    queries, out = queries - origin, np.empty((count, len(queries)), np.float32)

    def fill(first: int, stop: int) -> None:
        for start in range(first * step, stop * step, step):
            block = describe(poses.take(slice(start, start + step)))
            block -= origin
            out[start : start + step] = np.vecdot(block, block)[:, None] - 2 * (block @ queries.T)

    in_chunks(fill, -(-count // step), count * len(origin))
    return np.maximum(out + np.vecdot(queries, queries), 0).T
