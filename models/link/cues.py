"""Which tracklets may continue each one, and what speaks for each. No cue depends on scale, or on left and right.

Time is the number of pairs within the gap, and memory is linear in tracklets.
"""

import numpy as np

from pgmtrack.jit.compiling import jit
from pgmtrack_models.link.tracklets import Ends, Tracklets

BOX_CUES, CUES = 30, 40
OVERLAP = 18  # the place among them of the boxes' intersection over union
HORIZON = 0.5  # seconds for which a velocity is believed
RIVALS = 256  # the most tracklets that are looked at as a successor


def successors(
    tracklets: Tracklets, gap: float, most: int, reach: float, shortest: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """For each tracklet the `most` nearest that start within `gap` frames and `reach` sizes, or -1; and their cues."""
    stops, starts, fps = tracklets.stops, tracklets.starts, tracklets.instances.fps
    later, apart = _nearest(stops, starts, tracklets.lengths >= shortest, gap, most, reach, HORIZON * fps)
    a, rank = np.nonzero(later >= 0)
    b, distance = later[a, rank], apart[a, rank]
    frames, motion = tracklets.scene_motion
    shift = motion[np.searchsorted(frames, starts.frames[b])] - motion[np.searchsorted(frames, stops.frames[a])]
    lengths, points = np.log(np.minimum(tracklets.lengths, 100)), tracklets.instances.points
    columns = [
        *(_lead(own, distance, len(tracklets)) for own in (a, b)),
        *(lengths[own] for own in (a, b)),
        *(_from_edge(tracklets.instances.boxes, rows) for rows in (stops.rows[a], starts.rows[b])),
        *_shape_cues(points[stops.rows[a]], points[starts.rows[b]], stops.usual_box[a, 2:].max(axis=1)),
    ]
    own = np.column_stack([_box_cues(stops, starts, a, b, shift, fps), *columns])
    cues = np.zeros((*later.shape, CUES), np.float32)
    cues[a, rank] = own
    return later, cues


def worth_cues(tracklets: Tracklets) -> np.ndarray:
    """What says whether each tracklet follows anybody."""
    numbers, lengths, confidence = tracklets.numbers, tracklets.lengths, tracklets.instances.confidence
    span = tracklets.stops.frames - tracklets.starts.frames + 1
    means = [np.bincount(numbers, own) / lengths for own in (confidence, confidence > 0.8)]
    return np.column_stack([*means, lengths / span, np.log(np.minimum(lengths, 100))])


def _from_edge(boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How far some boxes are from the sides of all that is ever seen, where individuals come and go."""
    left, right = boxes[rows, 0], boxes[rows, 2]
    return np.tanh(np.minimum(left - boxes[:, 0].min(), boxes[:, 2].max() - right) / (right - left) / 2)


def _lead(owners: np.ndarray, distance: np.ndarray, count: int) -> np.ndarray:
    """How much nearer each pair is than the nearest other pair of the same owner."""
    best, second = np.full((2, count), np.inf)
    np.minimum.at(best, owners, distance)
    is_best = distance == best[owners]
    np.minimum.at(second, owners[~is_best], distance[~is_best])
    return np.tanh(3 * (np.where(is_best, second[owners], best[owners]) - distance))


def _shape_cues(a: np.ndarray, b: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
    """Whether the poses share joints; how far those moved, alone and about their centre; how their spread changed."""
    shared = ~np.isnan(a[..., :1] + b[..., :1])
    count = np.maximum(shared.sum(axis=1, keepdims=True), 1)
    a, b = np.where(shared, a, 0), np.where(shared, b, 0)
    own_a, own_b = ((own - own.sum(axis=1, keepdims=True) / count) * shared for own in (a, b))
    spread_a, spread_b = (np.linalg.norm(own, axis=-1, keepdims=True) for own in (own_a, own_b))
    changes = [np.linalg.norm(own, axis=-1).sum(axis=1) for own in (a - b, own_a - own_b, spread_a - spread_b)]
    return [shared.any(axis=(1, 2)), *(np.log1p(10 * own / count[:, 0, 0] / size) for own in changes)]


@jit
def _nearest(
    stops: Ends, starts: Ends, taking_part: np.ndarray, gap: float, most: int, reach: float, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """A pair is as far apart as its nearer guess, still or moving, plus its change of height and its wait."""
    later, apart = np.full((len(stops.rows), most), -1), np.full((len(stops.rows), most), reach)
    firsts = np.searchsorted(starts.frames, stops.frames + 1)
    for a in np.flatnonzero(taking_part):
        x, y, width, height = stops.box[a, 0], stops.box[a, 1], stops.box[a, 2], stops.box[a, 3]
        for b in range(firsts[a], len(later)):
            frames = starts.frames[b] - stops.frames[a]
            if frames > gap or (b >= firsts[a] + RIVALS and starts.frames[b] > starts.frames[b - 1] and gap > 1e9):
                break
            if not taking_part[b]:
                continue
            dx, dy, time = starts.box[b, 0] - x, starts.box[b, 1] - y, min(frames, horizon) / 2
            ahead_x, ahead_y = (stops.lasting[a, 0] + starts.lasting[b, 0]), stops.lasting[a, 1] + starts.lasting[b, 1]
            square = min(dx**2 + dy**2, (dx - time * ahead_x) ** 2 + (dy - time * ahead_y) ** 2)
            heights = height + starts.box[b, 3]
            distance = np.sqrt(4 * square / (heights * (width + starts.box[b, 2])))
            distance += 2 * abs(height - starts.box[b, 3]) / heights + 0.1 * (frames - 1) / horizon
            rank = most
            while rank and distance < apart[a, rank - 1]:
                rank -= 1
                if rank + 1 < most:
                    later[a, rank + 1], apart[a, rank + 1] = later[a, rank], apart[a, rank]
                later[a, rank], apart[a, rank] = b, distance
    return later, apart


@jit
def _overlap(dx: float, dy: float, a: np.ndarray, b: np.ndarray) -> float:
    """The intersection over union of two boxes whose centres are so far apart."""
    width = max(min((a[2] + b[2]) / 2 - abs(dx), a[2], b[2]), 0)
    height = max(min((a[3] + b[3]) / 2 - abs(dy), a[3], b[3]), 0)
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


@jit
def _box_cues(
    stops: Ends, starts: Ends, earlier: np.ndarray, later: np.ndarray, shift: np.ndarray, fps: float
) -> np.ndarray:
    cues = np.empty((len(earlier), BOX_CUES), np.float32)
    for pair in range(len(cues)):
        a, b = earlier[pair], later[pair]
        one, two, usual_one, usual_two = stops.box[a], starts.box[b], stops.usual_box[a], starts.usual_box[b]
        frames, dx, dy = starts.frames[b] - stops.frames[a], two[0] - one[0], two[1] - one[1]
        width, height = (usual_one[2] + usual_two[2]) / 2, (usual_one[3] + usual_two[3]) / 2
        short, long = min(frames, HORIZON * fps / 2), min(frames, 3 * HORIZON * fps) / 2
        left_x = dx - long * (stops.lasting[a, 0] + starts.lasting[b, 0])
        left_y = dy - long * (stops.lasting[a, 1] + starts.lasting[b, 1])
        usual_dy, usual_dh = usual_two[1] - usual_one[1], usual_two[3] - usual_one[3]
        changes = (  # in widths and heights
            dx / width,
            left_x / width,
            left_y / height,
            (dx - shift[pair, 0]) / width,
            (dy - shift[pair, 1]) / height,
            (usual_two[0] - usual_one[0]) / width,
            (dy - (two[3] - one[3]) / 2) / height,
            (dy + (two[3] - one[3]) / 2) / height,
            (abs(dx) - abs(two[2] - one[2]) / 2) / width,
            (two[2] - one[2]) / width,
            (two[3] - one[3]) / height,
            (usual_dy - usual_dh / 2) / height,
            (usual_dy + usual_dh / 2) / height,
            (usual_two[2] - usual_one[2]) / width,
            usual_dh / height,
            (starts.recent[b, 0] - stops.recent[a, 0]) * fps / width / 10,
            (starts.lasting[b, 0] - stops.lasting[a, 0]) * fps / width / 10,
            (starts.lasting[b, 0] + stops.lasting[a, 0]) * fps / width / 10,
        )
        others = (
            _overlap(dx, dy, one, two),
            _overlap(dx - short * stops.recent[a, 0], dy - short * stops.recent[a, 1], one, two),
            _overlap(dx - short * starts.recent[b, 0], dy - short * starts.recent[b, 1], one, two),
            _overlap(left_x, left_y, usual_one, usual_two),
            _overlap(dx - shift[pair, 0], dy - shift[pair, 1], one, two),
            stops.confidence[a],
            starts.confidence[b],
            stops.usual_confidence[a],
            starts.usual_confidence[b],
            np.log(min(frames, 150.0)),
            np.log(min(max(frames / fps, 0.02), 5.0)),
            min(width / height, 1.0),
        )
        for index, change in enumerate(changes):
            cues[pair, index] = np.log(1 + 20 * min(abs(change), 10.0))
        for index, other in enumerate(others):
            cues[pair, len(changes) + index] = other
    return cues
