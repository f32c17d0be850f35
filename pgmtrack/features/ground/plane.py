"""The ground plane of one camera (Park 2014, section 2.4).

People of one height on flat ground have boxes whose height is linear in the place of their feet. The thesis penalises
the squared deviation from that. Here it is measured against the spread that was seen, and against the doubt about the
plane itself, so a plane that was fitted to one corner of the picture says little about the others.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgmtrack.dsl.extensions import feature

FEWEST_PLACES = 8
PLACE = 0.25  # of a height: boxes this near each other are the same evidence, such as one person who stands still
SPREADS = np.linspace(0.06, 0.2, 8)  # of a height; the least is about how much adults differ
SWAYS = np.linspace(0, 0.3, 13)  # of the median height
ROLL, SLOPE = 0.03, 1.0  # the prior deviations of the height's change per pixel of x and of y
STRAYS, STRAY_RANGE = 0.2, 2.3  # the prior share of false boxes, whose log-heights are even over this range
LEAST_GAIN = 0.3  # in log-likelihood a box, over taking all for strays
TRIALS, REFITS = 200, 8
MOST_DEVIATIONS = 4.0  # a child, or somebody on a stair, is unusual but no more so than this


@dataclass(frozen=True, eq=False)
class GroundPlane:
    """Somebody whose feet are at (x, y) is `coefficients @ (x, y, 1)` pixels tall.

    That holds give or take `spread` of the height, and `sway` pixels for a camera that tilts up and down.
    """

    coefficients: np.ndarray  # (3,)
    covariance: np.ndarray  # (3, 3), of the coefficients
    spread: float
    sway: float

    def deviations(self, boxes: np.ndarray) -> np.ndarray:
        """By how many standard deviations each of the boxes (..., 4) is too tall."""
        feet, heights = _feet_and_heights(boxes)
        expected = feet @ self.coefficients
        doubt = np.einsum("...i,...i", feet @ self.covariance, feet)
        return (heights - expected) / np.sqrt(_variances(heights, expected, self.spread, self.sway) + doubt)

    def from_corner(self, corner: np.ndarray) -> "GroundPlane":
        """The same plane in a part of the picture that begins at `corner` (x, y)."""
        change = np.vstack([np.eye(3)[:2], [*corner, 1]])
        return replace(self, coefficients=change @ self.coefficients, covariance=change @ self.covariance @ change.T)


def fit_ground(boxes: np.ndarray) -> GroundPlane | None:
    """The plane under most of the boxes (n, 4) of one camera, or None if they are too few or lie on none.

    It is fitted by expectation-maximisation, with some of the boxes taken for false.
    """
    feet, heights = _feet_and_heights(_one_per_place(np.asarray(boxes, float).reshape(-1, 4)))
    if len(heights) < FEWEST_PLACES:
        return None
    spreads, sways = (values.reshape(-1, 1) for values in np.meshgrid(SPREADS, SWAYS * np.median(heights)))
    expected = _least_median_line(feet[:, 1], heights)
    for _ in range(REFITS):
        variances = _variances(heights, expected, spreads, sways)
        densities = np.exp(-((heights - expected) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
        odds = (1 - STRAYS) * densities * heights * STRAY_RANGE / STRAYS
        gains = np.log(STRAYS * (1 + odds)).mean(axis=1)
        best = gains.argmax()
        weighted = feet.T * odds[best] / (1 + odds[best]) / variances[best]
        covariance = np.linalg.inv(weighted @ feet + np.diag([ROLL**-2, SLOPE**-2, 0]))
        coefficients = covariance @ weighted @ heights
        expected = feet @ coefficients
    plane = GroundPlane(coefficients, covariance, spreads[best].item(), sways[best].item())
    return plane if gains[best] >= LEAST_GAIN else None


@feature
def off_ground(ground: GroundPlane | None, box: np.ndarray) -> np.ndarray:
    """How badly each box stands on the plane: its squared deviation, from 0 to at most 1. Without a plane, 0."""
    if ground is None:
        return np.zeros(box.shape[:-1], np.float32)
    return np.minimum((ground.deviations(box) / MOST_DEVIATIONS) ** 2, 1).astype(np.float32)


def _feet_and_heights(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = np.moveaxis(boxes, -1, 0)
    return np.stack([(left + right) / 2, bottom, np.ones_like(top)], axis=-1), bottom - top


def _variances(heights: np.ndarray, expected: np.ndarray, spread: Any, sway: Any) -> np.ndarray:
    return (spread * (heights + expected.clip(0)) / 2) ** 2 + sway**2


def _one_per_place(boxes: np.ndarray) -> np.ndarray:
    feet, heights = _feet_and_heights(boxes)
    sizes = np.round(np.log(heights) / PLACE)
    places = np.column_stack([sizes, np.round(feet[:, :2] / (PLACE * np.exp(PLACE * sizes[:, None])))])
    return boxes[np.unique(places, axis=0, return_index=True)[1]]


def _least_median_line(y: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The heights by the best of many lines, each through two of the boxes."""
    a, b = np.random.default_rng(0).integers(len(y), size=(2, TRIALS, 1))
    slopes = np.divide(heights[b] - heights[a], y[b] - y[a], out=np.zeros((TRIALS, 1)), where=y[a] != y[b])
    lines = heights[a] + slopes * (y - y[a])
    return lines[np.median(np.abs(lines / heights - 1), axis=1).argmin()]
