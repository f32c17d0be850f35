import math

import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

INSIDE = np.s_[24:-24, 24:-24]


def texture(seed, height=260, width=300):
    """With detail at several scales, as a photograph has."""
    rng = np.random.default_rng(seed)
    noise = sum(size * cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), size) for size in (4, 8, 16))
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def frames_of(greys):
    return [pg.Frame.of(np.dstack([grey] * 3), index) for index, grey in enumerate(greys)]


def panning(count=9):
    return [texture(0)[2 * k : 2 * k + 192, 3 * k : 3 * k + 224].copy() for k in range(count)]


def residual(greys, radius):
    *earlier, now = frames_of(greys)
    return np.abs(ft.differences(ft.weakly_stabilised([now], earlier, 4, 2, radius)))[:, :, 1, 0]


@pytest.mark.parametrize("radius", [4, 16, 32, math.inf])
def test_a_pan_of_many_pixels_is_taken_out_by_composing_each_frames_flow(radius):
    assert residual(panning(), radius)[INSIDE].mean() < residual(panning(), None)[INSIDE].mean() / 6


def test_weak_stabilisation_follows_a_body_but_not_its_limb_and_a_homography_follows_neither():
    greys = [texture(0).copy() for _ in range(9)]
    for k, grey in enumerate(greys):
        grey[60:190, 60 + 2 * k : 170 + 2 * k] = texture(1, 130, 110)
        grey[150 + k : 156 + k, 110 + 2 * k : 116 + 2 * k] = 255
    body, limb = np.s_[85:120, 105:155], np.s_[158:164, 126:132]
    weak, camera = residual(greys, 16), residual(greys, math.inf)
    assert weak[body].mean() < 3 < 20 < camera[body].mean()
    assert weak[limb].mean() > 50


def test_frames_come_at_the_steps_asked_for_and_the_oldest_stands_in_for_missing_ones():
    *earlier, now = frames_of(np.full((8, 8), 10 * k, np.uint8) for k in range(8))
    levels = lambda *given: ft.weakly_stabilised([now], *given)[:, 4, 4, 0].round().tolist()  # noqa: E731
    assert levels(earlier, 2, 3) == [70, 50, 30, 10]
    assert levels(earlier[-3:], 2, 3) == [70, 50, 40, 40]
    assert levels([], 2, 3) == [70] * 4
    assert [ft.has_history(earlier[:n], 2, 3) for n in (0, 5, 6)] == [False, False, True]


def test_a_frames_flow_is_not_reused_with_another_frame_before_it():
    first, second, now = frames_of(panning(3))
    ft.weakly_stabilised([now], [second], 1, 1)
    assert np.abs(ft.differences(ft.weakly_stabilised([now], [first], 1, 1)))[INSIDE].mean() < 2


@pytest.mark.parametrize(
    ("reference", "rectify", "expected"),
    [
        ("current", "signed", [[3, -1], [-3, 0]]),
        ("previous", "signed", [[3, -1], [-6, 1]]),
        ("mean", "signed", [[0, 1 / 3], [3, -2 / 3], [-3, 1 / 3]]),
        ("current", "absolute", [[3, 1], [3, 0]]),
        ("current", "split", [[3, 0, 0, 1], [0, 0, 3, 0]]),
        ("current", "strongest", [[3], [3]]),
    ],
)
def test_differences_follow_the_thesis_equations(reference, rectify, expected):
    frames = np.array([[5, 1], [2, 2], [8, 1]], np.float32).reshape(3, 1, 1, 2)
    np.testing.assert_allclose(ft.differences(frames, reference, rectify)[0, 0], expected, atol=1e-6)


@pytest.mark.parametrize("radius", [1, 16, 500, math.inf])
@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (31, 25)])
def test_tiny_and_blank_pictures_have_no_motion(shape, radius):
    *earlier, now = frames_of(np.full(shape, 9, np.uint8) for _ in range(3))
    changes = ft.differences(ft.weakly_stabilised([now], earlier, 1, 2, radius, colour=True))
    np.testing.assert_allclose(changes, np.zeros((*shape, 2, 3)), atol=1e-3)


def test_a_step_lasts_as_long_at_any_frame_rate():
    assert [ft.frames_in(fps) for fps in (1, 7, 25, 30, 60, 240)] == [1, 1, 3, 4, 8, 8]


def test_wrong_settings_are_named():
    now, other = frames_of([texture(0), texture(0, 40, 40)])
    with pytest.raises(pg.ModelError, match="span 1 to 16"):
        ft.weakly_stabilised([now], [], 5, 4)
    with pytest.raises(pg.ModelError, match="radius"):
        ft.weakly_stabilised([now], [], radius=0)
    with pytest.raises(pg.InputError, match="one size"):
        ft.weakly_stabilised([now], [other])
    with pytest.raises(pg.ModelError, match='Did you mean "absolute"'):
        ft.differences(ft.weakly_stabilised([now], []), rectify="absolut")
