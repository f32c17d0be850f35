"""What speaks for and against a link between two tracklets. No cue depends on scale, or on left and right.

Changes are in widths and heights of the boxes, and squashed, so that small ones are told apart and none is huge.
"""

import numpy as np

from pgmtrack.jit.compiling import jit
from pgmtrack_models.link.ends import (
    BOTTOM,
    CONFIDENCE,
    DOUBLED,
    HIDDEN,
    JITTER,
    STEADY_BOTTOM,
    STEADY_TOP,
    STEADY_X,
    TIME,
    TOP,
    WIDTH,
    Ends,
    X,
    shared_area,
)
from pgmtrack_models.link.tracklets import Tracklets

END_CUES, MOTION_CUES, PATH_CUES, POSE_CUES = 13, 46, 3, 5
CUES = 2 * END_CUES + MOTION_CUES + PATH_CUES + POSE_CUES + 1
STOPS = 3  # places on the way across a gap at which other boxes are looked for


def link_cues(
    tracklets: Tracklets, last: Ends, first: Ends, neighbours: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """(pairs, CUES), for the links from `last[a]` to `first[b]`."""
    instances, cues = tracklets.instances, np.zeros((len(a), CUES), np.float32)
    earlier, later, motion, path, pose, rest = np.split(
        cues, np.cumsum([END_CUES, END_CUES, MOTION_CUES, PATH_CUES, POSE_CUES]), axis=1
    )
    sides = instances.boxes[:, 0].min(), instances.boxes[:, 2].max()
    for own, end, which in ((earlier, last, a), (later, first, b)):
        _end_cues(own, end.means, tracklets.lengths[tracklets.numbers[end.rows]], which, *sides)
    _motion_cues(motion, last.means, first.means, a, b, float(instances.fps))
    rows = last.rows[a], first.rows[b]
    _path_cues(path, instances.frames, instances.boxes, *rows)
    if instances.points.shape[1]:
        _pose_cues(pose, instances.points, instances.boxes, *rows)
    beside = neighbours[rows[0]], neighbours[rows[1]]  # it may come out from behind the one that hid it
    rest[:, 0] = (np.minimum(*beside) >= 0) & (tracklets.numbers[beside[0]] == tracklets.numbers[beside[1]])
    return cues


def worth_cues(tracklets: Tracklets, values: np.ndarray) -> np.ndarray:
    """What says whether each tracklet follows anybody."""
    frames, lengths = tracklets.instances.frames, tracklets.lengths
    columns = *values[:, [CONFIDENCE, HIDDEN, DOUBLED, JITTER]].T, values[:, CONFIDENCE] > 0.8
    span = frames[tracklets.lasts] - frames[tracklets.firsts] + 1
    means = (tracklets.totals(own) / lengths for own in columns)
    return np.column_stack([*means, lengths / span, np.log(np.minimum(lengths, 100))]).astype(np.float32)


@jit
def _squashed(change: float) -> float:
    return change / (abs(change) + 0.25)


@jit
def _speed(means: np.ndarray, end: int, span: int, column: int) -> float:
    """Pixels a frame, between the means over a span and over the next. A short tracklet's is drawn toward 0."""
    frames = means[end, span, TIME] - means[end, span + 1, TIME]
    return (means[end, span, column] - means[end, span + 1, column]) * frames / (frames**2 + 0.25)


@jit
def _pace(means: np.ndarray, end: int) -> float:
    """The pixels a frame that it has lately covered, in any direction."""
    pace = 0.0
    for span in range(3):
        down = (_speed(means, end, span, TOP) + _speed(means, end, span, BOTTOM)) / 2
        pace += np.sqrt(_speed(means, end, span, X) ** 2 + down**2) / 3
    return pace


@jit
def _end_cues(
    cues: np.ndarray, means: np.ndarray, lengths: np.ndarray, which: np.ndarray, left: float, right: float
) -> None:
    for pair, end in enumerate(which):
        x, width, height = means[end, 0, X], means[end, 0, WIDTH], means[end, 0, BOTTOM] - means[end, 0, TOP]
        outward = 1 if right - x < x - left else -1
        own = (
            lengths[end] / (lengths[end] + 3.0),
            lengths[end] / (lengths[end] + 40.0),
            1.0 * means[end, 0, CONFIDENCE],
            1.0 * means[end, 1, CONFIDENCE],
            1.0 * means[end, 3, CONFIDENCE],
            1.0 * means[end, 0, HIDDEN],
            1.0 * means[end, 2, HIDDEN],
            1.0 * means[end, 1, DOUBLED],
            1.0 * means[end, 3, JITTER],
            _squashed((min(x - left, right - x) / width - 0.5) / 3),
            _squashed(outward * (x - means[end, 2, X]) / width / 2),
            _squashed(10 * _pace(means, end) / max(width, height)),
            _squashed(height / (means[end, 2, BOTTOM] - means[end, 2, TOP]) - 1.0),
        )
        for index, cue in enumerate(own):
            cues[pair, index] = cue


@jit
def _overlap(dx: float, dy: float, sizes: tuple[float, float, float, float]) -> float:
    """The intersection over union of two boxes whose centres are so far apart."""
    width_a, height_a, width_b, height_b = sizes
    width = max(min((width_a + width_b) / 2 - abs(dx), width_a, width_b), 0)
    height = max(min((height_a + height_b) / 2 - abs(dy), height_a, height_b), 0)
    return width * height / max(width_a * height_a + width_b * height_b - width * height, 1e-12)


@jit
def _motion_cues(
    cues: np.ndarray, last: np.ndarray, first: np.ndarray, earlier: np.ndarray, later: np.ndarray, fps: float
) -> None:
    change = np.empty(last.shape[1:])
    for pair in range(len(cues)):
        a, b = earlier[pair], later[pair]
        for span in range(len(change)):
            for column in range(TIME + 1):
                change[span, column] = first[b, span, column] - last[a, span, column]
        heights = 1.0 * (last[a, 0, BOTTOM] - last[a, 0, TOP]), 1.0 * (first[b, 0, BOTTOM] - first[b, 0, TOP])
        sizes = 1.0 * last[a, 0, WIDTH], heights[0], 1.0 * first[b, 0, WIDTH], heights[1]
        width = (last[a, 2, WIDTH] + first[b, 2, WIDTH]) / 2
        height = (last[a, 2, BOTTOM] - last[a, 2, TOP] + first[b, 2, BOTTOM] - first[b, 2, TOP]) / 2
        frames, dx, dy = change[0, TIME], change[0, X], (change[0, TOP] + change[0, BOTTOM]) / 2
        across, down = (1 if dx >= 0 else -1) / width, 3 / height
        short, long = min(frames, fps / 4), min(change[1, TIME], 2 * fps)
        quick, slow = (_speed(last, a, 0, X), _speed(first, b, 0, X)), (_speed(last, a, 1, X), _speed(first, b, 1, X))
        steady = _speed(last, a, 2, STEADY_X) + _speed(first, b, 2, STEADY_X)
        sinking = _speed(last, a, 1, BOTTOM) + _speed(first, b, 1, BOTTOM)
        rising = _speed(last, a, 1, TOP) + _speed(first, b, 1, TOP)
        size, apart = max(width, height), np.sqrt(dx**2 + dy**2)
        ahead = dx - long * (slow[0] + slow[1]) / 2, dy - long * (sinking + rising) / 4
        changes = (
            apart / size / 3,
            np.sqrt(ahead[0] ** 2 + ahead[1] ** 2) / size / 3,
            apart / (size / 10 + max(frames, 1) * (_pace(last, a) + _pace(first, b))) / 4,
            dx * across,
            dx * across / max(frames, 1) * 3,
            abs(dx * across) - abs(change[0, WIDTH]) / width / 2,
            change[0, STEADY_X] * across,
            change[2, STEADY_X] * across / 3,
            abs(dx - short * quick[0]) / width,
            abs(dx - short * quick[1]) / width,
            (change[1, X] - long * slow[0]) * across / 2,
            (change[1, X] - long * slow[1]) * across / 2,
            abs(change[1, X] - long * (slow[0] + slow[1]) / 2) / width,
            abs(change[2, STEADY_X] - min(change[2, TIME], 4 * fps) * steady / 2) / width / 2,
            quick[0] * across * 5,
            quick[1] * across * 5,
            slow[0] * across * 5,
            slow[1] * across * 5,
            abs(quick[0] - quick[1]) / width * 5,
            abs(slow[0] - slow[1]) / width * 5,
            abs(change[1, BOTTOM] - long * sinking / 2) * down,
            abs(change[1, TOP] - long * rising / 2) * down,
            abs(change[0, TOP]) * down,
            abs(change[0, BOTTOM]) * down,
            abs(change[0, BOTTOM] - change[0, TOP]) * down,
            abs(change[0, WIDTH]) / width,
            abs(change[1, WIDTH]) / width,
            abs(change[3, WIDTH]) / width,
            (change[1, BOTTOM] - change[1, TOP]) * down,
            change[1, STEADY_BOTTOM] * down,
        )
        at = 0
        for value in changes:
            cues[pair, at], at = _squashed(value), at + 1
        for span in range(1, 4):
            top, bottom = change[span, STEADY_TOP], change[span, STEADY_BOTTOM]
            for value in (top, bottom, bottom - top):
                cues[pair, at], at = _squashed(abs(value) * down), at + 1
        others = (
            _overlap(dx, dy, sizes),
            _overlap(dx - short * (quick[0] + quick[1]) / 2, dy, sizes),
            abs(change[0, CONFIDENCE]),
            _squashed(max(frames - 1, 0) / 16),
            _squashed(max(frames, 0) / fps / 8),
            _squashed(max(1 - frames, 0) / 16),
            min(width / height, 1.0),
        )
        for value in others:
            cues[pair, at], at = value, at + 1


@jit
def _path_cues(cues: np.ndarray, frames: np.ndarray, boxes: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> None:
    """Whether other boxes hide the straight way across the gap, on average and at least, and whether one lies on it."""
    for pair in range(len(cues)):
        a, b = earlier[pair], later[pair]
        gap = frames[b] - frames[a]
        if gap > 1:
            cues[pair, 1] = 1
            for stop in range(1, STOPS + 1):
                frame = frames[a] + min(max(round(gap * stop / (STOPS + 1)), 1), gap - 1)
                share, hidden, same = (frame - frames[a]) / gap, 0.0, 0.0
                left, top = (
                    boxes[a, 0] + share * (boxes[b, 0] - boxes[a, 0]),
                    boxes[a, 1] + share * (boxes[b, 1] - boxes[a, 1]),
                )
                right, bottom = (
                    boxes[a, 2] + share * (boxes[b, 2] - boxes[a, 2]),
                    boxes[a, 3] + share * (boxes[b, 3] - boxes[a, 3]),
                )
                row, area = a + np.searchsorted(frames[a:b], frame), (right - left) * (bottom - top)
                while frames[row] == frame:
                    shared, theirs = shared_area(left, top, right, bottom, boxes, row)
                    hidden, same, row = (
                        max(hidden, shared / area),
                        max(same, shared / (area + theirs - shared)),
                        row + 1,
                    )
                cues[pair, 0] += hidden / STOPS
                cues[pair, 1] = min(cues[pair, 1], hidden)
                cues[pair, 2] += same / STOPS


@jit
def _pose_cues(cues: np.ndarray, points: np.ndarray, boxes: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> None:
    """That these are poses; the share of joints in both; how far those moved, the least, and about their centre."""
    joints, axes = points.shape[1:]
    shift = np.empty(axes)
    for pair in range(len(cues)):
        a, b, count, shift[:] = earlier[pair], later[pair], 0, 0
        for joint in range(joints):
            if not np.isnan(points[a, joint, 0] + points[b, joint, 0]):
                count += 1
                for axis in range(axes):
                    shift[axis] += points[b, joint, axis] - points[a, joint, axis]
        size = max(
            max(boxes[a, 2] - boxes[a, 0], boxes[a, 3] - boxes[a, 1]),
            max(boxes[b, 2] - boxes[b, 0], boxes[b, 3] - boxes[b, 1]),
        )
        cues[pair, 0], cues[pair, 1], cues[pair, 3] = 1, count / (count + 1), 1
        for joint in range(joints):
            moved = turned = 0.0
            for axis in range(axes):
                step = points[b, joint, axis] - points[a, joint, axis]
                moved, turned = moved + step**2, turned + (step - shift[axis] / count) ** 2
            if not np.isnan(moved):
                cues[pair, 2] += _squashed(np.sqrt(moved) / size) / count
                cues[pair, 3] = min(cues[pair, 3], _squashed(np.sqrt(moved) / size))
                cues[pair, 4] += _squashed(2 * np.sqrt(turned) / size) / count
