"""What one labelled frame says about a subject: its size, its colours, and how each joint looks.

The foreground's colours are counted along the limbs and the background's in a band around them; their ratio gives
each pixel of any frame a probability of being the subject (as in Bibby and Reid, ECCV 2008).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.features.maps.patch_kernels import SIDE, sample
from pgmtrack.features.video.view import View, views_around

WORKING_SIZE = 64  # a body size in zoomed pixels, which are the unit of every length below

# Chosen on the J-HMDB training clips.
MARGIN = 30  # of a view, around the joints
LIMB_WIDTH, GAP_WIDTH, BAND_WIDTH = 5, 18, 50  # the foreground, what is neither, and the background
BLURS = (0.0, 1.2, 2.4)  # of the fine, the medium and the coarse picture
STEPS = (1.3, 3.0, 5.5)  # between the samples of a patch in each
COLOUR_UNITS = (0.012, 0.03, 0.03)  # per step of 8-bit Lab, so that a difference of 1 is another colour
BODY_TURN = 0.015  # a squared length in body sizes: at limbs shorter than that, the whole body's turn counts more
BINS = (12, 16, 16)
RIGID = 0.05  # body sizes: two joints whose offset has changed by this much count half in the body's turn
MIDLINE = 10  # in the body's axis, a joint without a mirror image counts as so many with one
SILHOUETTE = (0.3, 0.7)  # the range of the foreground's probability at its edge; low, for the sake of thin legs

_LEVELS = np.arange(256)
_CHROMA_BINS = np.clip((_LEVELS - 80) // 6, 0, BINS[1] - 1)
_BIN_PARTS = np.dstack([_LEVELS * BINS[0] // 256 * BINS[1] * BINS[2], _CHROMA_BINS * BINS[2], _CHROMA_BINS])
_GRID = (np.arange(SIDE) - SIDE // 2 + 1j * (np.arange(SIDE) - SIDE // 2)[:, None]).ravel()


@dataclass(frozen=True, eq=False)
class Subject:
    """A labelled pose and its limbs, as rows of the pose."""

    labels: Pose
    limbs: np.ndarray  # (limbs, 2)
    pairs: np.ndarray  # (pairs, 2): the joints that are each other's mirror image, left and right
    key: object = field(default_factory=object)  # for what is kept on frames

    @classmethod
    def of(cls, labels: Pose, skeleton: Skeleton) -> "Subject":
        def build() -> Subject:
            limbs, pairs = (
                np.array([[labels.place(joint) for joint in pair] for pair in own], np.int64).reshape(-1, 2)
                for own in (skeleton.edges, [pair for pair in skeleton.mirrored if set(pair) <= set(labels.joints)])
            )
            # With a frame of its own and a bare key, it forms no cycle that would keep large frames alive.
            return cls(replace(labels, frame=replace(labels.frame)), limbs, pairs)

        return labels.frame.derived(("subject", skeleton, labels.joints, labels.xy.tobytes()), build)

    @cached_property
    def size(self) -> float:
        return self.labels.size

    @cached_property
    def zoom(self) -> float:
        return WORKING_SIZE / self.size

    def views(self, xy: np.ndarray) -> list[View]:
        """For poses (frames, joints, 2)."""
        return views_around(xy, MARGIN, self.zoom, self.labels.frame)

    def picture(self, frame: Frame, view: View, scale: int) -> np.ndarray:
        """(rows, columns, 4): Lab colour and the foreground's probability, blurred for one of the three scales."""

        def compute() -> np.ndarray:
            if scale:
                blur = np.sqrt(BLURS[scale] ** 2 - BLURS[scale - 1] ** 2)
                side = 2 * int(2 * blur + 0.5) + 1
                return cv2.GaussianBlur(self.picture(frame, view, scale - 1), (side, side), blur)
            lab = cv2.cvtColor(view.rgb(frame), cv2.COLOR_RGB2Lab)
            colours = cv2.multiply(lab, (*COLOUR_UNITS, 0), dtype=cv2.CV_32F)
            return cv2.merge([colours, self._foreground.take(_bins(lab))])

        return frame.derived(("picture", self.key, view, scale), compute)

    def patches(self, pose: Pose, view: View, scale: int, turns: np.ndarray) -> np.ndarray:
        """(joints, samples, 4) around each joint of a pose, on grids turned by the complex `turns` (joints,)."""
        offsets = turns[:, None] * _GRID * (STEPS[scale] / self.zoom)
        points = as_points(as_complex(pose.xy)[:, None] + offsets)
        return read(self.picture(pose.frame, view, scale), view, points)

    @cached_property
    def view(self) -> View:
        return self.views(self.labels.xy[None])[0]

    @cached_property
    def templates(self) -> list[np.ndarray]:
        """The labelled patches at each scale."""
        upright = np.ones(len(self.labels.joints))
        return [self.patches(self.labels, self.view, scale, upright) for scale in range(len(STEPS))]

    def contrast(self, picture: np.ndarray, view: View, xy: np.ndarray) -> float:
        """How much more foreground a picture has at a pose's joints and the middles of its limbs than overall."""
        points = np.concatenate([xy, xy[self.limbs].mean(axis=1)])
        return float(read(picture, view, points)[:, 3].mean() - cv2.mean(picture)[3])

    @cached_property
    def labelled_contrast(self) -> float:
        return self.contrast(self.picture(self.labels.frame, self.view, len(BLURS) - 1), self.view, self.labels.xy)

    @cached_property
    def _offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """Conjugate offsets between labelled joints, in body sizes: of all pairs, and of those that share a limb."""
        places = as_complex(self.labels.xy) / self.size
        offsets = np.conj(places[:, None] - places)
        joined = np.zeros(offsets.shape, bool)
        joined[tuple(self.limbs.T)] = True
        return offsets, offsets * (joined | joined.T)

    @cached_property
    def distances(self) -> np.ndarray:
        """(joints, joints), in body sizes, as labelled."""
        return np.abs(self._offsets[0])

    @cached_property
    def mirror(self) -> np.ndarray:
        """(joints,): the row of each joint's mirror image, or its own."""
        rows = np.arange(len(self.labels.joints))
        rows[self.pairs] = self.pairs[:, ::-1]
        return rows

    @cached_property
    def centring(self) -> np.ndarray:
        """(joints,): the weights of the mean that lies on the body's axis."""
        weights = np.where(self.mirror == np.arange(len(self.mirror)), MIDLINE, 1)
        return (weights / weights.sum()).astype(np.float32)

    @cached_property
    def axis(self) -> complex:
        """The direction of the line about which the labelled pose is most nearly symmetric."""
        places = as_complex(self.labels.xy) - self.centring @ as_complex(self.labels.xy)
        return complex(np.sqrt(unit(self.centring @ (places * places[self.mirror]))))

    def turns(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far poses (frames, joints, 2) have turned since the label, as unit complex numbers.

        The first is for the whole body (frames,), and the second for the limbs at each joint (frames, joints).
        Both are by least squares, the first reweighted so that limbs which have swung or strayed count little.
        """
        places = as_complex(xy) / self.size
        offsets = places[:, :, None] - places[:, None]
        pairs, limbs = self._offsets
        products = offsets * pairs
        body = unit(products.sum(axis=(1, 2)))
        for _ in range(2):
            changes = np.abs(offsets - body[:, None, None] * np.conj(pairs))
            body = unit((products / (RIGID**2 + changes**2)).sum(axis=(1, 2)))
        return body, unit((offsets * limbs).sum(axis=2) + BODY_TURN * body[:, None])

    @cached_property
    def _foreground(self) -> np.ndarray:
        """For each bin of colour, the probability of the subject."""
        bins = _bins(cv2.cvtColor(self.view.rgb(self.labels.frame), cv2.COLOR_RGB2Lab))
        inside = _histogram(bins[self._near_limbs(LIMB_WIDTH)])
        return inside / (inside + _histogram(bins[self._band]) + 1e-5)

    @cached_property
    def least_foreground(self) -> float:
        """The probability at which the silhouette begins: just over that of most of the labelled background."""
        background = self.picture(self.labels.frame, self.view, 0)[self._band, 3]
        return float(np.clip(np.quantile(background, 0.75) + 0.05 if len(background) else 0, *SILHOUETTE))

    @cached_property
    def _band(self) -> np.ndarray:
        return self._near_limbs(BAND_WIDTH) & ~self._near_limbs(GAP_WIDTH)

    def _near_limbs(self, width: int) -> np.ndarray:
        mask = np.zeros((self.view.height, self.view.width), np.uint8)
        points = np.rint(self.zoom * self.labels.xy + self.view.shift).astype(np.int32)
        cv2.polylines(mask, [*points[self.limbs], *np.stack([points, points], axis=1)], False, (1,), width)
        return mask > 0


def read(picture: np.ndarray, view: View, xy: np.ndarray) -> np.ndarray:
    """The channels of one view's picture at points (..., 2) of the video."""
    points = np.ascontiguousarray(xy, np.float32).reshape(1, -1, 2)
    return sample(picture[None], view.zoom, np.array([view.shift], np.float32), points).reshape(*xy.shape[:-1], -1)


def as_complex(xy: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(xy, np.float32).view(np.complex64)[..., 0]


def as_points(places: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(places, np.complex64)[..., None].view(np.float32)


def unit(turns: np.ndarray) -> np.ndarray:
    """Complex numbers scaled to length 1. Zero is no turn."""
    return np.exp(1j * np.angle(turns))


def _bins(lab: np.ndarray) -> np.ndarray:
    parts = cv2.LUT(lab, _BIN_PARTS.astype(np.int16))
    return parts[..., 0] + parts[..., 1] + parts[..., 2]


def _histogram(bins: np.ndarray) -> np.ndarray:
    """The share of each bin, a little of it given to its neighbours."""
    counts = np.bincount(bins, minlength=np.prod(BINS)).reshape(BINS).astype(np.float32)
    for axis in range(3):
        along = np.moveaxis(counts, axis, 0)
        padded = np.concatenate([along[:1], along, along[-1:]])
        along += 0.135 * (padded[:-2] + padded[2:])
    return counts.ravel() / max(counts.sum(), 1)
