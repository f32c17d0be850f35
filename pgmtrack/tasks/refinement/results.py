"""The result of `refine` while it is filled in, window by window: each point, its likelihood, error bar and change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import label

from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.tasks.refinement.review import Change, Refinement
from pgmtrack.tasks.refinement.stages import Body, Prepared, Repaired

NOTICEABLE = 0.1  # body sizes; a smaller shift counts as smoothing
DECIMALS = 3  # for a body of 10 units or more. A smaller one, as in metres, gets more.
CHANGED = 0.25  # the least doubt in a point that was changed, since a lab wants to see those
ALMOST_CERTAIN = 0.9999  # in place of a likelihood of 1, by which a point would pass for a label


class Draft:
    """Starts as the predictions under their right names. Arrays are (frames, individuals, joints)."""

    def __init__(self, before: Keypoints, prepared: Prepared) -> None:
        self.before, self.order, self.depths = before, prepared.order, prepared.keypoints.z
        self.source = before.reordered(prepared.order)
        self.after = replace(self.source, labelled=np.zeros(before.likelihood.shape, bool))  # which copies the points
        self.xy, self.likelihood = self.after.xy, self.after.likelihood
        self.changes, self.doubt = np.zeros(self.xy.shape[:3], np.uint8), np.zeros(self.xy.shape[:3], np.float32)
        self.errors, self.travel = np.full_like(self.doubt, np.nan), np.zeros(len(self.xy), np.float32)
        self.linked = prepared.linked
        absent = self.source.seen & ~prepared.keypoints.seen
        self.xy[absent], self.likelihood[absent], self.changes[absent] = np.nan, 0, Change.HIDDEN

    def enter(self, body: Body, repaired: Repaired, rows: range) -> None:
        """Take some rows of a window."""
        places, held = self.source.rows(body.frames[rows])
        joints, own = body.skeleton.joints, np.array(rows)[held]
        at = places[:, None], body.individual, self.source.indices(joints)
        raw = as_complex(self.source.xy[at]).astype(np.complex64)
        selected, likelihood, points = repaired.selected[own], repaired.likelihood[own], repaired.points[own]
        shift, empty = np.abs(points - raw) / repaired.size, np.isnan(raw) & np.isnan(points)
        mirrored = raw[:, [joints.index(body.skeleton.mirror(joint)) for joint in joints]]
        kinds = {
            Change.KEPT: empty | (~np.isnan(selected) & (shift < NOTICEABLE)),
            Change.FILLED: np.isnan(raw),
            Change.HIDDEN: np.isnan(selected),
            Change.SWAPPED: (selected == mirrored) & (selected != raw),
            Change.REASSIGNED: repaired.from_others[own],
        }
        self.changes[at] = changes = np.select(list(kinds.values()), list(kinds), Change.MOVED)
        decimals = DECIMALS + max(0, 1 - int(np.floor(np.log10(repaired.size))))
        moved = np.where(np.isnan(points)[..., None], np.nan, as_xy(points.astype(complex)).round(decimals))
        self.xy[at] = np.where((points == raw)[..., None], self.xy[at], moved)
        written = np.where(repaired.withdrawn[own], 0, likelihood.round(4).clip(1 - ALMOST_CERTAIN, ALMOST_CERTAIN))
        self.likelihood[at] = written * ~np.isnan(points)
        self.errors[at] = np.where(np.isnan(points), np.nan, repaired.error[own])
        self.doubt[at] = np.maximum((1 - likelihood) * ~np.isnan(points), CHANGED * (changes != Change.KEPT))
        steps = np.abs(np.diff(repaired.points, axis=0, prepend=np.nan))[own] / repaired.size
        self.travel[places] = np.maximum(self.travel[places], np.nan_to_num(steps).mean(axis=1))

    def leave_alone(self, joints: np.ndarray) -> None:
        """These come out as they were predicted."""
        at = slice(None), slice(None), joints
        self.xy[at], self.likelihood[at] = self.source.xy[at], self.source.likelihood[at]
        self.changes[at], self.doubt[at], self.errors[at] = Change.KEPT, 0, np.nan
        if self.after.z is not None and self.source.z is not None:
            self.after.z[at] = self.source.z[at]

    def empty_gaps(self, longest: int) -> None:
        """Take back the estimates of each joint that was missing or hidden for over so many frames in a row."""
        frames = self.source.frames
        for at in np.ndindex(self.changes.shape[1:]):
            changes = self.changes[:, *at]
            gaps = label((changes == Change.HIDDEN) | (changes == Change.FILLED) | np.isnan(self.xy[:, *at, 0]))[0]
            spans = np.bincount(gaps, np.gradient(frames) if len(frames) > 1 else None)
            rows = (gaps > 0) & (spans[gaps] > longest)
            self.xy[rows, *at], self.likelihood[rows, *at], self.errors[rows, *at] = np.nan, 0, np.nan
            changes[rows & (changes == Change.FILLED)] = Change.KEPT
            if self.after.z is not None:
                self.after.z[rows, *at] = np.nan

    def side_view(self) -> Keypoints:
        """The repaired x with the z of each point that was kept or swapped. Any other z is wrong with its x and y."""
        assert self.depths is not None
        z = np.where(self.changes == Change.KEPT, self.depths, np.nan)
        rows, individuals, joints = np.nonzero(self.changes == Change.SWAPPED)
        distances = np.linalg.norm(
            self.source.xy[rows, individuals] - self.xy[rows, individuals, joints, None], axis=-1
        )
        z[rows, individuals, joints] = self.depths[
            rows, individuals, np.nan_to_num(distances, nan=np.inf).argmin(axis=1)
        ]
        return replace(self.after, xy=np.stack([self.xy[..., 0], z], axis=-1), z=None, candidates=None)

    def enter_depths(self, individual: int, side: "Draft") -> None:
        """Take z from the repaired side view of one individual. A point that gets none is lost."""
        assert self.after.z is not None
        at = slice(None), slice(individual, individual + 1)
        self.after.z[at] = side.xy[..., 1]
        changed = (side.changes != Change.KEPT) & side.source.seen
        self.changes[at] = np.where(changed, side.changes, self.changes[at])
        self.likelihood[at] = np.where(changed, side.likelihood, self.likelihood[at])
        self.errors[at] = np.maximum(self.errors[at], side.errors)
        self.doubt[at] = np.maximum(self.doubt[at], side.doubt * changed)
        lost = np.isnan(self.after.z[at])
        self.xy[at][lost], self.likelihood[at][lost] = np.nan, 0
        self.changes[at][lost] = np.where(self.source.seen[at][lost], Change.HIDDEN, Change.KEPT)

    def finished(self, pins: Keypoints | None, proofs: Sequence[bool]) -> Refinement:
        """With the changes of name entered, a person's labels as they went in, and the pins."""
        named = bool(self.before.tracks)
        if named:
            renamed = self.order != np.arange(self.order.shape[1])
            self.changes[renamed[..., None] & self.source.seen & self.after.seen] = Change.REASSIGNED
            self.doubt[1:][np.diff(self.order, axis=0) != 0] = 1
        if self.linked is not None:
            np.maximum(self.doubt, 1 - self.linked[..., None], out=self.doubt, casting="same_kind")
        if (labelled := self.source.labelled) is not None:  # what was marked as not visible stays so
            self._label(labelled, self.source.points[labelled], Change.KEPT)
        if pins is not None:
            rows, individuals, joints = np.nonzero(pins.seen)
            self._label(
                (self.source.rows(pins.frames)[0][rows], individuals, joints), pins.points[pins.seen], Change.PINNED
            )
        shown, origin = self.before if named else self.source, self.after.origin
        if origin and self.linked is not None and not named and self.order.shape[1] > 1:
            self.after = replace(self.after, origin=replace(origin, linked=True))
        return Refinement(
            self.after, shown, self.changes, self.doubt, len(proofs), sum(proofs), self.errors, self.travel
        )

    def _label(self, at: np.ndarray | tuple[np.ndarray, ...], points: np.ndarray, change: Change) -> None:
        assert self.after.labelled is not None
        self.xy[at], self.likelihood[at], self.after.labelled[at] = points[:, :2], ~np.isnan(points[:, 0]), True
        self.changes[at], self.doubt[at], self.errors[at] = change, 0, 0 * points[:, 0]
        if self.after.z is not None:
            self.after.z[at] = points[:, 2]
