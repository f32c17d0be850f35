"""Weak stabilisation, and the differences that it leaves (Park 2014, sections 3.3.1 and 3.3.2).

Earlier frames are warped onto the current one by a flow too coarse to follow limbs. The camera's motion and each body's
go, and that of the parts stays. A frame keeps its flow, so a stream costs one flow a frame, and a warp for each step.
"""

from collections.abc import Callable, Sequence
from math import isinf
from numbers import Integral, Real

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.shot import HISTORY
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.features.channels.cells import as_bytes, luv
from pgmtrack.features.motion.lucas_kanade import RADIUS, camera_flow, coarse_flow, enlarged, levels, warped

STEPS, STEP = 2, 4 / 30  # earlier frames, and the seconds between them: the thesis's best, a span of 8 at 30 a second
CAMERA_NOISE = 0.5  # grey levels; less than the mean difference in most video of a still scene
Stage = Callable[[np.ndarray], np.ndarray]

# Each takes and gives (frames or differences, height, width, colours).
REFERENCES: dict[str, Stage] = {
    "current": lambda frames: frames[:1] - frames[1:],
    "previous": lambda frames: frames[:-1] - frames[1:],
    "mean": lambda frames: frames.mean(axis=0) - frames,
}
RECTIFIERS: dict[str, Stage] = {
    "signed": lambda changes: changes,
    "absolute": np.abs,
    "split": lambda changes: np.concatenate([changes.clip(0), (-changes).clip(0)], axis=-1),
    "strongest": lambda changes: np.abs(changes).max(axis=-1, keepdims=True),
}


@feature
def weakly_stabilised(
    video: Sequence[Frame],
    earlier: Sequence[Frame],
    step: int = 4,
    steps: int = STEPS,
    radius: float | None = 16,
    colour: bool = False,
) -> np.ndarray:
    """The current frame, and `steps` earlier ones, `step` frames apart, warped onto it. The span is their product.

    The result is (frames, height, width, 1) in grey levels, or with `colour` (..., 3) in LUV. `radius` is that of the
    flow's window, in pixels; `math.inf` fits one homography, and None leaves the frames as they are. Where `earlier` is
    too short, its oldest frame stands in. A pixel that has just come into view keeps the current frame's value.
    """
    _check(video, earlier, steps, step, radius)
    frames = [video[0], *earlier[::-1][: steps * step]]
    now = _pixels(frames[0], colour)
    stack, flow = np.empty((steps + 1, *now.shape), np.float32), None
    stack[:] = now
    for lag in range(1, len(frames)):
        if radius is not None:
            last = _flow(frames[lag - 1], frames[lag], radius)
            flow = last if flow is None else flow + warped(last, flow)
        if lag % step == 0 or lag == len(frames) - 1:
            old = _pixels(frames[lag], colour).astype(np.float32)
            old = old if flow is None else warped(old, enlarged(flow, now.shape), np.nan).reshape(now.shape)
            stack[-(-lag // step) :] = np.where(np.isnan(old), now, old)
    return stack


@feature
def differences(frames: np.ndarray, reference: str = "current", rectify: str = "signed") -> np.ndarray:
    """The changes among `ft.weakly_stabilised` frames, as (height, width, differences, values).

    The `reference` is the "current" frame (the thesis's D0), each frame's "previous" one (D1) or their "mean" (DM).
    Each colour's change is left "signed", made "absolute", or "split" into its rise and its fall; "strongest" is the
    largest absolute change among the colours.
    """
    for what, name, known in ("reference", reference, REFERENCES), ("rectification", rectify, RECTIFIERS):
        if name not in known:
            raise ModelError(unknown(what, name, known))
    return np.moveaxis(RECTIFIERS[rectify](REFERENCES[reference](frames)), 0, 2)


@feature
def frames_in(fps: float, seconds: float = STEP) -> int:
    """A step for any frame rate: the whole number of frames, from 1 to 8, that lasts nearest to `seconds`."""
    return int(np.clip(round(seconds * fps), 1, HISTORY // STEPS))


@feature
def has_history(earlier: Sequence[Frame], step: int = 4, steps: int = STEPS) -> bool:
    """Whether the earlier frames reach that far back. A still, and a video's first frames, have too few."""
    return len(earlier) >= steps * step


@feature
def unrest(changes: np.ndarray) -> float:
    """From 0, for the `ft.differences` of a still or a frozen video, to 1 for a camera's usual noise or more."""
    return min(float(np.abs(changes).mean()) / CAMERA_NOISE, 1.0)


def _check(video: Sequence[Frame], earlier: Sequence[Frame], steps: int, step: int, radius: float | None) -> None:
    if not (all(isinstance(n, Integral) and n > 0 for n in (steps, step)) and steps * step <= HISTORY):
        raise ModelError(f"Motion takes whole steps that span 1 to {HISTORY} frames, not {steps} steps of {step}.")
    if radius is not None and not (isinstance(radius, Real) and radius >= 1):
        raise ModelError(f"The flow's radius is 1 pixel or more, or None for no stabilisation, not {radius!r}.")
    if not isinstance(video, Sequence) or len(video) != 1 or not all(isinstance(f, Frame) for f in (*video, *earlier)):
        raise InputError("Motion needs a list of one frame, and a list of those before it. See pg.Frame.of(picture).")
    if len(sizes := {(frame.width, frame.height) for frame in (*video, *earlier)}) > 1:
        raise InputError(f"A frame and those before it must be of one size, and these are {sorted(sizes)}.")


def _pixels(frame: Frame, colour: bool) -> np.ndarray:
    if colour:
        return luv(frame.rgb())
    return frame.derived("luminance", lambda: cv2.cvtColor(as_bytes(frame.rgb()), cv2.COLOR_RGB2GRAY)[..., None])


def _flow(frame: Frame, before: Frame, radius: float) -> np.ndarray:
    def halvings(own: Frame) -> list[np.ndarray]:
        return own.derived(("halvings", radius), lambda: levels(_pixels(own, False)[..., 0], radius))

    def compute() -> np.ndarray:
        now = halvings(frame)
        if isinf(radius):
            return camera_flow(coarse_flow(now, halvings(before), RADIUS))
        return coarse_flow(now, halvings(before), min(radius * len(now[0]) / frame.height, 4 * RADIUS))

    return frame.derived(("coarse flow", radius, before.derived("identity", object)), compute)
