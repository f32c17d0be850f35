"""What `refine` gives back: the keypoints, what happened to each point, and the frames most worth a look."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints, row_blocks
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, write_table
from pgmtrack.io.video.streams import Video

DOUBTFUL_FRAMES = 20
APART = 10  # frames between two that are listed, since a pin mends its neighbours too
LEAST_DOUBT = 0.1  # below which a point is not worth a look
PLOTTED_JOINTS = 4
PLOTTED_FRAMES = 2000


class Change(IntEnum):
    """What `refine` did to a point."""

    KEPT = 0  # at most smoothed
    MOVED = 1
    SWAPPED = 2  # with its mirror joint
    REASSIGNED = 3  # from another individual
    HIDDEN = 4  # its prediction was rejected, and nothing else was seen
    FILLED = 5  # it had no prediction
    PINNED = 6


class Companions(NamedTuple):
    """The files that are written beside a refined one."""

    changes: Path
    review: Path
    plot: Path
    errors: Path
    overlay: Path

    @classmethod
    def of(cls, output: PathLike) -> "Companions":
        suffixes = ".changes.csv", ".review.csv", ".review.png", ".errors.csv", ".overlay.mp4"
        return cls(*map(Path(output).with_suffix, suffixes))


@dataclass(frozen=True, eq=False)
class Refinement:
    """The result of `refine`: the keypoints after and before, each point's change, and the doubt in it."""

    keypoints: Keypoints
    before: Keypoints
    changes: np.ndarray  # (frames, individuals, joints), a `Change` each
    doubt: np.ndarray  # (frames, individuals, joints), from 0 to 1
    windows: int
    proved: int  # windows whose selection is provably the model's best
    errors: np.ndarray  # (frames, individuals, joints): the truth lies within this of 68% of points; NaN if not known
    travel: np.ndarray  # (frames,): the body sizes that the fastest individual has moved since the frame before

    def counts(self) -> dict[str, int]:
        """How many points had each kind of change."""
        return {kind.name.lower(): int((self.changes == kind).sum()) for kind in Change if kind != Change.KEPT}

    def doubtful_frames(self, count: int = DOUBTFUL_FRAMES) -> dict[int, float]:
        """The frames in which a pin would mend most, the best first, each with the mean doubt of its worst pose.

        A pin tells of the frames around it until the animal has moved by about its own size. So one is enough for an
        error during a long rest, and what it would mend counts no more towards the next.
        """
        doubts = np.sqrt(self.doubt.sum(axis=(1, 2), where=self.doubt >= LEAST_DOUBT, dtype=float))
        path, frames, found = self.travel.cumsum(dtype=float), self.keypoints.frames, dict[int, float]()
        free = doubts > 0
        while len(found) < count and free.any():
            logs = np.log(doubts + 1e-30)
            before = np.logaddexp.accumulate(logs + path) - path
            after = np.logaddexp.accumulate((logs - path)[::-1])[::-1] + path
            best = np.where(free, logs + np.logaddexp(before, after), -np.inf).argmax()
            found[int(frames[best])] = round(float(self.doubt[best].mean(axis=-1).max()), 3)
            doubts *= 1 - np.exp(-np.abs(path - path[best]))
            free &= np.abs(frames - frames[best]) >= APART
        return found

    def quality(self) -> dict[str, float]:
        """A file's row in a batch's table. Only points that were judged have a likelihood to sum up; NaN for none."""
        seen, likelihood = self.keypoints.seen, self.keypoints.likelihood
        judged = seen & ~np.isnan(self.errors) & (likelihood > 0)
        points = int(seen.sum())
        likelihood, errors = (
            each[judged] if judged.any() else np.full(1, np.nan) for each in (likelihood, self.errors)
        )
        wrong = np.mean(likelihood < 0.5) if judged.any() else np.nan
        return {
            "frames": len(seen),
            "points": points,
            "percent_changed": round(100 * np.count_nonzero(self.changes[seen]) / max(points, 1), 2),
            "percent_likely_wrong": round(100 * float(wrong), 2),
            "mean_likelihood": round(float(likelihood.mean()), 4),
            "median_error_bar": round(float(np.median(errors, overwrite_input=True)), 6),
            **self.counts(),
        }

    def write_errors(self, path: PathLike) -> None:
        """The error bars as CSV: a row for each frame, and a column for each individual's joint."""
        after = self.keypoints
        names = zip(*product(after.individuals, after.joints), strict=True)
        header = [[title, *row] for title, row in zip(("individuals", "bodyparts"), names, strict=True)]
        write_table(
            path, header, [after.frames[:, None], self.errors.reshape(len(after.frames), -1).astype(float).round(6)]
        )

    def write_overlay(self, path: PathLike, video: Video | PathLike, skeleton: Skeleton | None = None) -> None:
        """Write the video twice side by side: with the predictions on the left, and with the result on the right."""
        from pgmtrack.evaluation.overlay import write_overlay

        write_overlay(path, video, self.keypoints, guess_skeleton(self.keypoints, skeleton), before=self.before)

    def write_changes(self, path: PathLike) -> None:
        """A CSV row for each point that was more than smoothed."""
        at, after = np.nonzero(self.changes), self.keypoints
        names = after.individuals, after.joints, [kind.name.lower() for kind in Change]
        named = [np.array(each, object)[codes] for each, codes in zip(names, (*at[1:], self.changes[at]), strict=True)]
        axes = "xy" if after.z is None else "xyz"
        header = ["frame", "individual", "joint", "change", *(f"{axis}_before" for axis in axes), *axes]
        write_table(path, [header], [after.frames[at[0], None], *named, self.before.points[at], after.points[at]])

    def write_review(self, path: PathLike) -> None:
        """The doubtful frames as CSV, for `pgmtrack label`."""
        write_table(path, [("frame", "doubt"), *self.doubtful_frames().items()])

    def plot(self, path: PathLike) -> None:
        """Draw the joints that changed most, before and after, above the doubt of each frame."""
        from matplotlib.figure import Figure

        from pgmtrack.evaluation.figures import literal, save_figure

        before, after, frames = self.before, self.keypoints, self.keypoints.frames
        shifts = np.count_nonzero(self.changes, axis=0).astype(float)
        for rows in row_blocks(after.xy):
            shifts += np.nansum(np.linalg.norm(after.xy[rows] - before.xy[rows], axis=-1), axis=0)
        worst = np.argsort(-shifts, axis=None, kind="stable")[:PLOTTED_JOINTS]
        figure = Figure(figsize=(10, 1.6 * len(worst) + 1.8))
        figure.subplots_adjust(0.1, 0.07, 0.98, 0.95, hspace=0.12)
        *panels, last = figure.subplots(len(worst) + 1, sharex=True)
        for axes, (individual, joint) in zip(panels, np.transpose(np.unravel_index(worst, shifts.shape)), strict=True):
            for axis, name in enumerate("xy" if after.z is None else "xyz"):
                old, new = (_thinned(frames, each.points[:, individual, joint, axis]) for each in (before, after))
                axes.plot(*old, color="0.7", lw=0.8, label="" if axis else "before")
                axes.plot(*new, color=f"C{axis}", lw=1.2, zorder=3, label=name)
            owner = f"{after.individuals[individual]}\n" if len(after.individuals) > 1 else ""
            axes.set_ylabel(literal(owner + after.joints[joint]))
        panels[0].legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        doubtful = self.doubtful_frames()
        last.plot(*_thinned(frames, self.doubt.mean(axis=-1).max(axis=-1)), color="0.3", lw=0.8)
        last.plot(list(doubtful), list(doubtful.values()), "v", color="C3")
        listed = ", ".join(map(str, list(doubtful)[:10])) or "none"
        last.set(xlabel=f"frame (most in doubt: {listed})", ylabel="doubt", ylim=(0, None))
        save_figure(path, figure)


def _thinned(frames: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A long line as the least and the greatest value of each stretch, which looks the same."""
    if len(frames) <= PLOTTED_FRAMES:
        return frames, values
    starts = np.arange(0, len(frames), len(frames) // PLOTTED_FRAMES)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return frames[starts].repeat(2), extremes.ravel()


def read_review(path: Path) -> list[int]:
    """The frames that `Refinement.write_review` listed."""
    sheet = Sheet.find(path, "frame")
    if sheet is None:
        raise InputError(f"There is no list of doubtful frames in {path}. Run `pgmtrack refine`, or give --frames.")
    return [int(cells[0]) for _, cells in sheet.rows() if cells[0].strip().isdecimal()]
