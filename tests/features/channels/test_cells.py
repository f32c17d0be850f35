import cv2
import numpy as np
import pytest

import pgmtrack.features as ft
from pgmtrack.features.channels.crops import crop, crop_channels


@pytest.mark.parametrize("degrees", [0, 15, 30, 80, 90, 130, 165])
def test_a_ramp_is_shared_between_the_two_nearest_orientations(degrees):
    y, x = np.indices((64, 64)) - 32
    ramp = 128 + 2.5 * (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees)))
    cells = ft.channel_pyramid(np.dstack([ramp] * 3), padding=0).maps[0][0, 8:24, 8:24].mean(axis=(0, 1))
    away = np.abs((degrees / 30 - np.arange(6) + 3) % 6 - 3)
    np.testing.assert_allclose(cells[4:] / cells[3], (1 - away).clip(0), atol=0.12)  # the ramp is rounded to bytes


def test_a_flat_picture_has_its_luv_colour_and_no_gradient_even_in_the_padding():
    picture = np.full((30, 40, 3), (200, 40, 90), np.uint8)
    for cells in ft.channel_pyramid(picture).maps:
        np.testing.assert_allclose(cells[..., :3] / cv2.cvtColor(picture, cv2.COLOR_RGB2Luv)[0, 0], 1, rtol=1e-4)
        np.testing.assert_allclose(cells[..., 3:], 0, atol=1e-4)


def test_a_window_cut_for_training_has_the_features_that_the_search_sees():
    picture = np.random.default_rng(0).integers(256, size=(120, 100, 3), dtype=np.uint8)
    window = np.array([20, 24, 52, 88]) - 0.5
    searched = ft.nearest_windows(ft.channel_pyramid(picture), window[None, None])
    np.testing.assert_allclose(crop_channels([crop(picture, window, 2)] * 2, 2)[1], searched[0, 0], atol=0.02)
