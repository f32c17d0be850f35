"""Where instances and background are in labelled pictures, and copies of them as other cameras might show them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pgmtrack.data.shot import Shot
from pgmtrack.features.channels.cells import CELL, as_bytes
from pgmtrack.features.channels.crops import crop
from pgmtrack.features.channels.framing import HEIGHT, WINDOW, person_in, usual_shape, window_around
from pgmtrack.features.motion.lucas_kanade import warped
from pgmtrack.graph.kernels.boxes import covered, touched

SMALLEST = 0.7 * CELL * HEIGHT  # pixels; a smaller instance is not learnt
HIDDEN = 0.5  # nor is one that a nearer one covers more of
MISPLACED, EXCUSED = 0.35, 0.5  # background overlaps no instance by more, and lies no more in a region to ignore
SHIFT, GROWTH = 1 / 32, 1 / 14  # of a window's height, and in octaves: half a stride of the search, and half a level
BLUR = 0.35  # of a cell, at most; a pyramid's levels differ about this much
GAIN, CAST, SATURATION = 0.25, 0.06, 0.3  # standard deviations, in logs
MOST_SATURATION, OTHER_HUES = 3.0, 0.6  # the factor that background may gain, and the share of it that changes hue
SHAKE, PATCH = 1.2, 32  # pixels: the largest usual error of a flow, and how far apart its errors are unrelated
FLICKER = 0.02  # the usual change of exposure


class Windows(NamedTuple):
    """Some windows (n, 4) of a shot. Those of instances have their `boxes`."""

    shot: Shot
    windows: np.ndarray
    boxes: np.ndarray | None = None


def learnable(shot: Shot) -> np.ndarray:
    """The instances that are large enough, and not mostly behind one that stands lower in the picture."""
    hidden = [covered(box, shot.boxes[shot.boxes[:, 3] > box[3]]).max(initial=0) > HIDDEN for box in shot.boxes]
    return shot.boxes[~np.array(hidden, bool) & (shot.boxes[:, 3] - shot.boxes[:, 1] >= SMALLEST)]


def is_background(windows: np.ndarray, shot: Shot) -> np.ndarray:
    return _is_misplaced(windows, shot) & ~touched(person_in(windows), shot.ignore.astype(float), np.inf, EXCUSED)


def _is_misplaced(windows: np.ndarray, shot: Shot) -> np.ndarray:
    return ~touched(person_in(windows), usual_shape(shot.boxes), MISPLACED, np.inf)


def instances(shots: Sequence[Shot], count: int, rng: np.random.Generator, slack: float = 1) -> list[Windows]:
    """About `count` windows, as many for each instance, that are `slack` times as far off as those of a search."""
    own = [(shot, learnable(shot)) for shot in shots]
    times, found = count / max(1, sum(len(boxes) for _, boxes in own)), []
    for shot, boxes in own:
        if len(copies := boxes.repeat((times + rng.random(len(boxes))).astype(int), axis=0)):
            near, far = np.hsplit(window_around(copies), 2)
            centres = (near + far) / 2 + slack * SHIFT * (far - near)[:, 1:] * rng.uniform(-1, 1, near.shape)
            half = (far - near) / 2 * 2 ** (slack * GROWTH * rng.uniform(-1, 1, (len(near), 1)))
            found.append(Windows(shot, np.hstack([centres - half, centres + half]), copies))
    return found


def body_parts(shots: Sequence[Shot], count: int, rng: np.random.Generator) -> Iterator[Windows]:
    """Up to `count` heads, trunks and legs, which a search would otherwise take for smaller instances."""
    for shot, windows, _ in instances(shots, count, rng):
        near, far = np.hsplit(person_in(windows), 2)
        size = (far - near) * rng.uniform(0.3, 0.62, (len(near), 1))
        corner = near + (far - near - size) * rng.random(near.shape)
        own = window_around(np.hstack([corner, corner + size]))
        yield Windows(shot, own[_is_misplaced(own, shot) & (size[:, 1] >= SMALLEST)])


def searchable(shots: Sequence[Shot], rng: np.random.Generator) -> list[Shot]:
    """The shots that are not to be ignored as a whole, in a random order."""
    usable = [
        s for s in shots if covered(np.array([0.0, 0, s.frame.width, s.frame.height]), s.ignore).max(initial=0) < 1
    ]
    return [usable[index] for index in rng.permutation(len(usable))]


def random_background(shots: Sequence[Shot], count: int, rng: np.random.Generator) -> Iterator[Windows]:
    """Up to `count` windows of background, at random places and sizes."""
    chosen = searchable(shots, rng)[:count]
    for shot in chosen:
        centres = rng.uniform(0, (shot.frame.width, shot.frame.height), (count // len(chosen), 2))
        half = CELL / 2 * 2 ** rng.exponential(0.7, (len(centres), 1)).clip(0, 2) * WINDOW[::-1]
        windows = np.hstack([centres - half, centres + half])
        yield Windows(shot, windows[is_background(windows, shot)])


def augmented_crops(
    found: Sequence[Windows], cell: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """The windows at `cell` pixels a cell, each with a random blur and colour, and which of them are mirrored."""
    crops = []
    for shot, windows, boxes in (own for own in found if len(own.windows)):
        picture, paint = as_bytes(shot.frame.rgb()), hue_jitter if boxes is None else colour_jitter
        for window, blur in zip(windows, cell * BLUR * rng.random(len(windows)) ** 2 + 0.1, strict=True):
            crops.append(paint(cv2.GaussianBlur(crop(picture, window, cell), (5, 5), blur), rng))
    mirrored = rng.random(len(crops)) < 0.5
    return [own[:, ::-1] if flip else own for own, flip in zip(crops, mirrored, strict=True)], mirrored


def colour_jitter(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RGB picture under a random exposure, white balance and saturation."""
    gains = np.exp(rng.normal(0, GAIN) + rng.normal(0, CAST, (3, 1)))
    return cv2.transform(picture, gains * _saturating(np.exp(rng.normal(0, SATURATION))))


def hue_jitter(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Background, often gaudy and in other hues. Otherwise trees learn that whatever has a rare colour is dressed."""
    if rng.random() < OTHER_HUES:
        picture = cv2.transform(picture, _saturating(MOST_SATURATION ** rng.random())[rng.permutation(3)])
    return colour_jitter(picture, rng)


def camera_shake(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stabilised grey frames as a moving camera leaves them: the earlier ones a little astray, blurred and relit."""
    out, (height, width), astray = frames.copy(), frames.shape[1:3], rng.uniform(0, SHAKE)
    for steps in range(1, len(frames)):
        error = rng.normal(0, astray * steps**0.5, (height // PATCH + 1, width // PATCH + 1, 2)).astype(np.float32)
        moved = warped(frames[steps], cv2.resize(error, (width, height)))
        out[steps, ..., 0] = cv2.GaussianBlur(moved, (5, 5), rng.uniform(0.1, 1)) * rng.normal(1, FLICKER)
    return out


def _saturating(factor: float) -> np.ndarray:
    return factor * np.eye(3) + (1 - factor) / 3
