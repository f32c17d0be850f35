import cv2
import numpy as np
import pytest

import pgmtrack as pg

MATRIX = np.array([[800.0, 0, 640], [0, 780, 480], [0, 0, 1]])
ROTATION, TRANSLATION = np.array([0.3, -0.5, 0.2]), np.array([0.1, -0.2, 4.0])
POINTS = np.random.default_rng(0).uniform(-1.2, 1.2, (200, 3))
LENSES = [
    (False, [0, 0, 0, 0]),
    (False, [-0.3, 0.1, 0.004, -0.003, 0.02]),
    (False, [0.4, -0.1, 0.004, -0.003, 0.02, 0.1, 0.05, 0.01, 0.002, -0.001, 0.003, 0.001]),
    (True, [0.1, -0.03, 0.004, -0.001]),
]


@pytest.mark.parametrize(("fisheye", "lens"), LENSES)
def test_points_project_as_in_opencv_and_their_rays_lead_back(fisheye, lens):
    camera = pg.Camera("a", MATRIX, ROTATION, TRANSLATION, lens, fisheye)
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    expected = project(POINTS[:, None], ROTATION, TRANSLATION, MATRIX, np.array(lens, float))[0].reshape(-1, 2)
    np.testing.assert_allclose(camera.project(POINTS), expected, atol=1e-8)
    ways = POINTS + cv2.Rodrigues(ROTATION)[0].T @ TRANSLATION
    np.testing.assert_allclose(camera.rays(expected), ways / np.linalg.norm(ways, axis=1, keepdims=True), atol=1e-8)


def test_a_fisheye_sees_behind_itself_and_a_pinhole_does_not():
    pinhole, fisheye = (pg.Camera("a", MATRIX, np.zeros(3), np.zeros(3), fisheye=own) for own in (False, True))
    point = np.array([np.sin(1.7), 0, np.cos(1.7)])
    assert np.isnan(pinhole.project(point)).all()
    np.testing.assert_allclose(fisheye.project(point), [640 + 800 * 1.7, 480])
    np.testing.assert_allclose(fisheye.rays([640 + 800 * 1.7, 480]), point, atol=1e-12)


def test_a_pixel_that_the_lens_cannot_reach_has_no_ray():
    camera = pg.Camera("a", MATRIX, ROTATION, TRANSLATION, [-0.5])  # which bends nothing past 0.54 focal lengths
    assert np.isnan(camera.rays([[640 + 800 * 0.7, 480], [np.nan, np.nan]])).all()
