import numpy as np
import pytest

import pgmtrack.features as ft


def standing(x, y, heights):
    x, y, heights = np.broadcast_arrays(x, y, heights)
    return np.stack([x - 0.2 * heights, y - heights, x + 0.2 * heights, y], axis=-1)


def crowd(count=200, y=(200, 480), seed=0):
    """Seen from twice a person's height, with the horizon in row 100."""
    rng = np.random.default_rng(seed)
    feet = rng.uniform(*y, count)
    return standing(rng.uniform(0, 640, count), feet, 0.5 * (feet - 100) * rng.normal(1, 0.07, count))


def clutter(count):
    return standing(*np.random.default_rng(1).uniform((0, 50, 30), (640, 480, 300), (count, 3)).T)


def test_the_plane_is_found_although_a_quarter_of_the_boxes_are_false():
    plane = ft.fit_ground(np.vstack([crowd(), clutter(70)]))
    assert plane.coefficients @ [[0, 640], [200, 400], [1, 1]] == pytest.approx([50, 150], rel=0.04)
    assert plane.spread == pytest.approx(0.08, abs=0.03)


def test_a_camera_that_tilts_is_told_from_people_who_differ():
    boxes = crowd(400, y=(160, 700))
    boxes[:, 1::2] += np.random.default_rng(2).normal(0, 30, (400, 1))
    plane = ft.fit_ground(boxes)
    assert (plane.spread, plane.sway) == (pytest.approx(0.07, abs=0.03), pytest.approx(15, abs=5))


def test_the_cost_is_nothing_on_the_plane_and_at_most_one_off_it():
    costs = ft.off_ground(ft.fit_ground(crowd()), standing(300, [300, 300, 300, 50], [100, 115, 300, 60]))
    assert costs[0] < 0.01 < costs[1] < 0.5
    assert costs[2:].tolist() == [1, 1]


def test_people_at_one_depth_say_little_about_another():
    far = standing(300, 200, 50)
    assert ft.off_ground(ft.fit_ground(crowd(y=(399, 401))), far) < 0.1


@pytest.mark.parametrize("boxes", [np.empty((0, 4)), crowd(5), np.tile(crowd(2), (500, 1)), clutter(200)])
def test_too_few_places_or_no_order_give_no_plane(boxes):
    assert ft.fit_ground(boxes) is None


def test_without_a_plane_nothing_costs():
    assert not ft.off_ground(None, clutter(5)).any()


def test_a_part_of_the_picture_has_the_same_plane():
    plane, boxes = ft.fit_ground(crowd()), clutter(9)
    moved = plane.from_corner(np.array([40, 170]))
    np.testing.assert_allclose(moved.deviations(boxes - (40, 170, 40, 170)), plane.deviations(boxes))
