from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.refine.features.pins import nearest_pins
from pgmtrack_models.refine.features.robust import quantile

CLIP = pg.synthetic_clip(frames=40)


def test_a_weighted_quantile_is_that_of_the_repeated_values_without_nan():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=30), random.integers(0, 5, 30)
    values[::7] = np.nan
    assert quantile(values, weights, 0.8) == np.nanquantile(np.repeat(values, weights), 0.8, method="inverted_cdf")


def test_a_limbs_length_is_found_among_wrong_points():
    damaged = replace(CLIP.truth)
    damaged.xy[::4, 0, damaged.joints.index("left_wrist")] += 200
    predictions = ft.measure_predictions(damaged)
    limb = predictions.index("left_elbow"), predictions.index("left_wrist")
    assert predictions.norms.lengths[limb] == pytest.approx(28, abs=0.1)  # as it is drawn
    assert predictions.norms.stretches[limb] < 10


def test_without_a_video_points_are_carried_by_the_body():
    xy = CLIP.truth.xy[0, 0] + np.arange(40)[:, None, None] * np.array([7, -2])
    predictions = ft.measure_predictions(pg.Keypoints.single(CLIP.truth.joints, xy))
    moved, _ = ft.joint_motion(predictions).advance(predictions.points)
    np.testing.assert_allclose(moved[:-1], predictions.points[1:], atol=0.01)


def test_a_window_knows_the_nearest_pins_of_each_joint_beyond_its_ends():
    pins = CLIP.truth.select([3, 8, 30])
    pins.xy[:] += np.array([1, 2, 4])[:, None, None, None]
    pins.xy[1, 0, 0] = pins.xy[2, 0, 1] = np.nan
    still = replace(CLIP.truth, xy=np.repeat(CLIP.truth.xy[:1], 40, axis=0))
    pins.xy[:] += still.xy[:3] - CLIP.truth.xy[[3, 8, 30]]
    window = ft.measure_predictions(still, pins=pins)[15:20]
    shifts = (nearest_pins(window).shifted - window.points).real[:, 0, :3]
    np.testing.assert_allclose(shifts, [[1, 2, 2], [4, np.nan, 4]], atol=1e-3)


def test_the_flow_carries_a_point_with_the_picture():
    frames = [pg.Frame.of(np.roll(CLIP.pictures[0], (2 * t, 3 * t), axis=(0, 1)), t) for t in range(4)]
    xy = CLIP.truth.xy[0, 0] + np.arange(4)[:, None, None] * np.array([3, 2])
    predictions = ft.measure_predictions(pg.Keypoints.single(CLIP.truth.joints, xy))
    moved, trust = ft.joint_motion(predictions, frames).advance(predictions.points)
    np.testing.assert_allclose(moved[:-1], predictions.points[1:], atol=0.7)
    assert np.median(trust[:-1]) > 0.9
