"""The ground plane of one camera (Park 2014, section 2.4).

People of one height on flat ground have boxes whose height is linear in the place of their feet. The thesis penalises
the squared deviation from that. Here it is measured against the spread that was seen, and against the doubt about the
plane itself, so a plane that was fitted to one corner of the picture says little about the others.
"""

from dataclasses import dataclass

import numpy as np

from pgmtrack.dsl.extensions import feature

FEWEST_PLACES = 8
LEAST_SPREAD = 0.06  # of a height: about how much adults differ
MOST_SPREAD = 0.25  # above this, the boxes lie on no plane
PLACE = 0.25  # of a height: boxes this near each other are the same evidence, such as one person who stands still
ROLL, SLOPE = 0.03, 1.0  # the prior deviations of the height's change per pixel of x and of y
TRIALS, REFITS, OUTLIER = 200, 5, 2.5  # of the robust fit; the last is in spreads
MAD = 1.4826  # a normal distribution's deviation over its median absolute one
MOST_DEVIATIONS = 4.0  # a child, or somebody on a stair, is unusual but no more so than this


@dataclass(frozen=True, eq=False)
class GroundPlane:
    """Somebody whose feet are at (x, y) is `coefficients @ (x, y, 1)` pixels tall, give or take `spread` of that."""

    coefficients: np.ndarray  # (3,)
    covariance: np.ndarray  # (3, 3), of the coefficients
    spread: float

    def deviations(self, boxes: np.ndarray) -> np.ndarray:
        """By how many standard deviations each of the boxes (..., 4) is too tall."""
        feet, heights = _feet_and_heights(boxes)
        expected = feet @ self.coefficients
        doubt = np.einsum("...i,...i", feet @ self.covariance, feet)
        return (heights - expected) / np.sqrt((self.spread * (heights + expected.clip(0)) / 2) ** 2 + doubt)

    def from_corner(self, corner: np.ndarray) -> "GroundPlane":
        """The same plane in a part of the picture that begins at `corner` (x, y)."""
        change = np.vstack([np.eye(3)[:2], [*corner, 1]])
        return GroundPlane(change @ self.coefficients, change @ self.covariance @ change.T, self.spread)


def fit_ground(boxes: np.ndarray) -> GroundPlane | None:
    """The plane under most of the boxes (n, 4) of one camera, or None if they are too few or lie on none."""
    feet, heights = _feet_and_heights(_one_per_place(np.asarray(boxes, float).reshape(-1, 4)))
    if len(heights) < FEWEST_PLACES:
        return None
    relative = feet / heights[:, None]  # times the right coefficients, each row gives 1
    errors = _least_median_errors(feet[:, 1], heights)
    for _ in range(REFITS):
        spread = max(MAD * float(np.median(np.abs(errors))), LEAST_SPREAD)
        rows = relative[np.abs(errors) <= OUTLIER * spread] / spread
        covariance = np.linalg.inv(rows.T @ rows + np.diag([ROLL**-2, SLOPE**-2, 0]))
        coefficients = covariance @ rows.sum(axis=0) / spread
        errors = relative @ coefficients - 1
    return GroundPlane(coefficients, covariance, spread) if spread <= MOST_SPREAD else None


@feature
def off_ground(ground: GroundPlane | None, box: np.ndarray) -> np.ndarray:
    """How badly each box stands on the plane: its squared deviation, from 0 to at most 1. Without a plane, 0."""
    if ground is None:
        return np.zeros(box.shape[:-1], np.float32)
    return np.minimum((ground.deviations(box) / MOST_DEVIATIONS) ** 2, 1).astype(np.float32)


def _feet_and_heights(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = np.moveaxis(boxes, -1, 0)
    return np.stack([(left + right) / 2, bottom, np.ones_like(top)], axis=-1), bottom - top


def _one_per_place(boxes: np.ndarray) -> np.ndarray:
    feet, heights = _feet_and_heights(boxes)
    sizes = np.round(np.log(heights) / PLACE)
    places = np.column_stack([sizes, np.round(feet[:, :2] / (PLACE * np.exp(PLACE * sizes[:, None])))])
    return boxes[np.unique(places, axis=0, return_index=True)[1]]


def _least_median_errors(y: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The relative errors of the heights under the best of many lines, each through two of the boxes."""
    a, b = np.random.default_rng(0).integers(len(y), size=(2, TRIALS, 1))
    slopes = np.divide(heights[b] - heights[a], y[b] - y[a], out=np.zeros((TRIALS, 1)), where=y[a] != y[b])
    errors = (heights[a] + slopes * (y - y[a])) / heights - 1
    return errors[np.median(np.abs(errors), axis=1).argmin()]
