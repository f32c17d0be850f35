"""Dense Lucas-Kanade flow with a wide window (Park 2014, section 3.3.1).

A wide window needs no fine pixels, so the flow lives on a picture that is halved until the window's radius is about 4
of its pixels. That is also what makes it cheap.
"""

from math import isinf, log2

import cv2
import numpy as np

RADIUS = 4  # of the window, in the pixels that the flow is computed on
SMALLEST = 12  # pixels along the shorter side of the coarsest level
ITERATIONS = 2  # on each level
SMOOTHING = 0.7  # pixels; without it, interpolation's error biases the flow
PRIOR = 1.0  # squared grey levels a pixel: a window with weaker gradients keeps the coarser level's flow
GLOBAL_RADIUS = 16  # of the flow that a homography is fitted to


def levels(grey: np.ndarray, radius: float) -> list[np.ndarray]:
    """The picture's halvings that the flow of a window's `radius` is computed on, finest first."""
    halvings = max(0, round(log2((GLOBAL_RADIUS if isinf(radius) else radius) / RADIUS)))
    pyramid: list[np.ndarray] = [grey.astype(np.float32)]
    while min(pyramid[-1].shape) >= 2 * SMALLEST:
        height, width = pyramid[-1].shape
        smooth = cv2.GaussianBlur(pyramid[-1], (3, 3), 0)
        pyramid.append(cv2.resize(smooth, (width // 2, height // 2), interpolation=cv2.INTER_LINEAR))
    return [cv2.GaussianBlur(level, (5, 5), SMOOTHING) for level in pyramid[min(halvings, len(pyramid) - 1) :]]


def coarse_flow(now: list[np.ndarray], before: list[np.ndarray], radius: float) -> np.ndarray:
    """How far each pixel of `now[0]` is from its place in `before[0]`, as (height, width, 2). `radius` is in those."""
    flow = np.zeros((*now[-1].shape, 2), np.float32)
    for picture, other in zip(now[::-1], before[::-1], strict=True):
        flow = enlarged(flow, picture.shape)
        dx, dy = (cv2.Sobel(picture, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
        xx, xy, yy = _mean(dx * dx, radius) + PRIOR, _mean(dx * dy, radius), _mean(dy * dy, radius) + PRIOR
        determinant = xx * yy - xy * xy
        for _ in range(ITERATIONS):
            u, v = cv2.split(flow)
            # Solving for the whole flow, and not for a step, keeps it as smooth as the window is wide.
            change = np.nan_to_num(picture - warped(other, flow, np.nan), copy=False) + dx * u + dy * v
            bx, by = _mean(dx * change, radius) + PRIOR * u, _mean(dy * change, radius) + PRIOR * v
            flow = cv2.merge([(yy * bx - xy * by) / determinant, (xx * by - xy * bx) / determinant])
    return flow


def _mean(values: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * int(1.5 * radius) + 1,) * 2, radius / 3**0.5)  # as wide as a square window


def camera_flow(flow: np.ndarray) -> np.ndarray:
    """The flow of the one homography that explains most of a flow."""
    places = np.indices(flow.shape[1::-1], np.float32).T
    sample = np.s_[::RADIUS, ::RADIUS]
    if min(places[sample].shape[:2]) < 3:
        return flow
    matrix, _ = cv2.findHomography(places[sample].reshape(-1, 2), (places + flow)[sample].reshape(-1, 2), cv2.LMEDS)
    return flow if matrix is None else cv2.perspectiveTransform(np.ascontiguousarray(places), matrix) - places


def enlarged(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A flow for a picture of another `shape`, in that picture's pixels."""
    scaled = flow * (np.array(shape[1::-1], np.float32) / np.array(flow.shape[1::-1], np.float32))
    return cv2.resize(scaled, shape[1::-1], interpolation=cv2.INTER_LINEAR)


def warped(picture: np.ndarray, flow: np.ndarray, outside: float | None = None) -> np.ndarray:
    """The picture, read at each pixel plus its flow. Beyond its edge lies `outside`, or else more of the edge."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, how, borderMode=border, borderValue=(outside or 0,) * 4)
