"""The result of `refine` while it is filled in, window by window: each point, its likelihood, change and doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.tasks.refinement.review import Change, Refinement
from pgmtrack.tasks.refinement.stages import Body, Prepared, Repaired

NOTICEABLE = 0.1  # body sizes; a smaller shift counts as smoothing
DECIMALS = 3


class Draft:
    """Starts as the predictions under their right names. Arrays are (frames, individuals, joints)."""

    def __init__(self, before: Keypoints, prepared: Prepared) -> None:
        self.before, self.order = before, prepared.order
        self.source = before.reordered(prepared.order)
        self.after = replace(self.source)  # which copies the points
        self.xy, self.likelihood = self.after.xy, self.after.likelihood
        self.changes, self.doubt = np.zeros(self.xy.shape[:3], np.uint8), np.zeros(self.xy.shape[:3], np.float32)
        self._set(self.source.seen & ~prepared.keypoints.seen, np.nan, 0, Change.HIDDEN)

    def enter(self, body: Body, repaired: Repaired, rows: range) -> None:
        """Take some rows of a window."""
        places, held = self.source.rows(body.frames[rows])
        joints, own = body.skeleton.joints, np.array(rows)[held]
        at = places[:, None], body.individual, self.source.indices(joints)
        raw = as_complex(self.source.xy[at]).astype(np.complex64)
        selected, confidence, points = repaired.selected[own], repaired.confidence[own], repaired.points[own]
        shift, empty = np.abs(points - raw) / repaired.size, np.isnan(raw) & np.isnan(points)
        mirrored = raw[:, [joints.index(body.skeleton.mirror(joint)) for joint in joints]]
        kinds = {
            Change.KEPT: empty | (~np.isnan(selected) & (shift < NOTICEABLE)),
            Change.FILLED: np.isnan(raw),
            Change.HIDDEN: np.isnan(selected),
            Change.SWAPPED: (selected == mirrored) & (selected != raw),
            Change.REASSIGNED: repaired.from_others[own],
        }
        self.changes[at] = np.select(list(kinds.values()), list(kinds), Change.MOVED)
        moved = np.where(np.isnan(points)[..., None], np.nan, as_xy(points.astype(complex)).round(DECIMALS))
        self.xy[at] = np.where((points == raw)[..., None], self.xy[at], moved)
        scores = np.where(selected == raw, self.likelihood[at], (confidence * repaired.full_score).round(4))
        self.likelihood[at] = scores * ~np.isnan(points)
        # A frame is in doubt where its points are unsure, or were taken far from their predictions.
        self.doubt[at] = np.where(empty, 0, (1 - confidence + np.fmin(2 * shift, 1)) / 2)

    def finished(self, pins: Keypoints | None, proofs: Sequence[bool]) -> Refinement:
        """With the changes of name entered, and the pins."""
        named = bool(self.before.tracks)
        if named:
            renamed = self.order != np.arange(self.order.shape[1])
            self.changes[renamed[..., None] & self.source.seen & self.after.seen] = Change.REASSIGNED
            self.doubt[1:][np.diff(self.order, axis=0) != 0] = 1
        if self.source.corrected is not None:  # what a person marked as not visible stays so
            self._set(self.source.corrected[..., None] & ~self.source.seen, np.nan, 0, Change.KEPT)
        if pins is not None:
            rows, individuals, joints = np.nonzero(pins.seen)
            self._set(
                (self.source.rows(pins.frames)[0][rows], individuals, joints), pins.xy[pins.seen], 1, Change.PINNED
            )
        shown = self.before if named else self.source
        return Refinement(self.after, shown, self.changes, self.doubt, len(proofs), sum(proofs))

    def _set(self, at: np.ndarray | tuple[np.ndarray, ...], xy: np.ndarray | float, score: int, change: Change) -> None:
        self.xy[at], self.likelihood[at], self.changes[at], self.doubt[at] = xy, score, change, 0
