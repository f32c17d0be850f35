import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft


def texture(height, width):
    noise = np.random.default_rng(0).uniform(0, 255, (height, width, 3)).astype(np.float32)
    return cv2.GaussianBlur(noise, (0, 0), 1.5)


def finest(picture):
    return ft.hog_pyramid(picture, padding=0).maps[0][0]


def test_features_match_the_authors_release(data):
    reference = np.load(data / "weights/hog_reference.npz")
    np.testing.assert_allclose(finest(reference["image"]), reference["features"], atol=1e-6)


@pytest.mark.parametrize("direction", range(18))
def test_a_ramp_fills_the_clipped_bin_of_its_direction(direction):
    y, x = np.mgrid[:40, :40]
    angle = np.radians(20 * direction + 7)
    picture = np.zeros((40, 40, 3))
    picture[..., 1] = 128 + 2 * (x * np.cos(angle) + y * np.sin(angle))
    picture[..., 2] = x  # a weaker colour has no say
    expected = np.zeros(32)
    expected[[direction, 18 + direction % 9]] = 4 * 0.2 / 2
    expected[27:31] = 0.2357 * 0.2
    np.testing.assert_allclose(finest(picture)[3, 3], expected, atol=1e-6)


def test_mirrored_features_are_those_of_the_mirrored_picture():
    picture = texture(48, 64)
    np.testing.assert_allclose(ft.mirrored_hog(finest(picture)), finest(picture[:, ::-1]), atol=1e-4)


def test_padding_is_zero_but_for_its_flag():
    padded = ft.hog_pyramid(texture(40, 40), padding=2).maps[0][0]
    np.testing.assert_array_equal(padded[2:-2, 2:-2], finest(texture(40, 40)))
    assert padded[..., 31].sum() == 12 * 12 - 8 * 8
    assert not padded[padded[..., 31] == 1, :31].any()


@pytest.mark.parametrize("zoom", [1, 2, 0.7])
def test_every_level_places_a_blob_where_it_is_in_the_picture(zoom):
    y, x = np.mgrid[:200, :240]
    picture = np.repeat(np.exp(-((x - 131) ** 2 + (y - 87) ** 2) / 200)[..., None], 3, axis=2)

    def block_means(planes):
        rows, columns = planes.shape[1] // 2, planes.shape[2] // 2
        return planes[0, : 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, 1).mean(axis=(1, 3))

    pyramid = ft.feature_pyramid(picture, block_means, cell=2, interval=3, zoom=zoom)
    for level, origin, step in list(zip(pyramid.maps, pyramid.origins, pyramid.steps, strict=True))[:7]:
        mass = level[0, ..., 0]
        centre = [(index * mass).sum() / mass.sum() for index in np.indices(mass.shape)[::-1]]
        np.testing.assert_allclose(origin + step * centre, (131, 87), atol=0.3 * step[0])


def test_a_large_picture_is_reduced_to_the_stated_size():
    pyramid = ft.hog_pyramid(np.zeros((1000, 2000, 3), np.uint8), padding=1, megapixels=0.02)
    assert pyramid.maps[0].shape == (1, 25, 50, 32)
    np.testing.assert_allclose(pyramid.steps[0], 40)


def test_frames_of_a_video_are_stacked():
    pictures = [texture(40, 48), texture(40, 48)[::-1]]
    maps = ft.hog_pyramid([pg.Frame.of(picture) for picture in pictures], padding=0).maps[0]
    np.testing.assert_array_equal(maps, [finest(picture) for picture in pictures])


def test_a_picture_that_is_not_rgb_is_refused():
    with pytest.raises(pg.InputError, match="RGB"):
        ft.hog_pyramid(np.zeros((40, 40)))
