from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.refine.features.robust import best_products, quantile

CLIP = pg.synthetic_clip(frames=40)


def test_a_weighted_quantile_is_that_of_the_repeated_values_without_nan():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=30), random.integers(0, 5, 30)
    values[::7] = np.nan
    assert quantile(values, weights, 0.8) == np.nanquantile(np.repeat(values, weights), 0.8, method="inverted_cdf")


def test_best_products_is_the_best_product_along_the_way():
    random = np.random.default_rng(0)
    values, shares = random.random(9), random.random(8)
    earlier = [max(values[s] * shares[s:t].prod() for s in range(t + 1)) for t in range(9)]
    later = [max(values[s] * shares[t:s].prod() for s in range(t, 9)) for t in range(9)]
    np.testing.assert_allclose(best_products(values, shares), [earlier, later])


def test_a_limbs_length_is_found_among_wrong_points():
    damaged = replace(CLIP.truth)
    damaged.xy[::4, 0, damaged.joints.index("left_wrist")] += 200
    usual = ft.limb_length(ft.measure_predictions(damaged), "left_elbow", "left_wrist")
    assert usual[0, 0] == pytest.approx(28, abs=0.1)  # as it is drawn
    assert usual[0, 1] < 10


def test_votes_follow_a_body_that_moves_as_a_whole():
    xy = CLIP.truth.xy[0, 0] + np.arange(40)[:, None, None] * np.array([7, -2])
    predictions = ft.measure_predictions(pg.Keypoints.single(CLIP.truth.joints, xy))
    votes = ft.nearby_votes(predictions, ft.joint_motion(predictions))
    np.testing.assert_allclose(votes[3].modes(), xy[:, 3] @ (1, 1j), atol=0.01)


def test_the_flow_carries_a_point_with_the_picture():
    frames = [pg.Frame.of(np.roll(CLIP.pictures[0], (2 * t, 3 * t), axis=(0, 1)), t) for t in range(4)]
    xy = CLIP.truth.xy[0, 0] + np.arange(4)[:, None, None] * np.array([3, 2])
    predictions = ft.measure_predictions(pg.Keypoints.single(CLIP.truth.joints, xy))
    moved, trust = ft.joint_motion(predictions, frames).advance(predictions.points)
    np.testing.assert_allclose(moved[:-1], predictions.points[1:], atol=0.7)
    assert np.median(trust[:-1]) > 0.9
