from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.data.complex_points import as_xy
from pgmtrack_models.refine import faults, smoothing

CLIP = pg.synthetic_clip(frames=40)
TRUTH = CLIP.truth
NOISY = replace(TRUTH, xy=TRUTH.xy + np.random.default_rng(0).normal(0, 5, TRUTH.xy.shape))


def error(keypoints):
    return np.linalg.norm(keypoints.xy - TRUTH.xy, axis=-1).mean()


@pytest.mark.parametrize("seen", [False, True])
def test_a_noisy_file_is_smoothed_and_keeps_its_pins(tmp_path, seen):
    video, pins = CLIP.save(tmp_path / "clip.mp4") if seen else None, TRUTH.select([20])
    smoothed = pg.refine(NOISY, video, pins=pins).keypoints
    assert error(smoothed) < 0.7 * error(NOISY)
    np.testing.assert_array_equal(smoothed.xy[20], pins.xy[0])


def test_the_merged_springs_give_the_least_squares_of_all_of_them():
    random, frames = np.random.default_rng(0), 6
    each, whole = random.normal(size=(frames, 1, 3, 1)), random.normal(size=(frames, 1, 3))
    shapes = {"place": (frames, 1, 3), "move": (frames, 1, 2), "bend": (frames, 1), "pin": (frames, 1)}
    targets = {name: random.normal(size=(*shape, 2)) for name, shape in shapes.items()}
    targets |= {f"has {name}": np.full((*shape, 1), name != "pin") for name, shape in shapes.items()}
    found = pg.marginals(pg.bind(smoothing.model(1), **smoothing.springs(each, whole, targets)))["shift"]
    springs = [(0, each[:, 0, k, 0], targets["place"][:, 0, k]) for k in range(3)]
    springs += [(1, whole[:-1, 0, 1 + k], targets["move"][:-1, 0, k]) for k in range(2)]
    springs.append((2, whole[:-2, 0, 0], targets["bend"][:-2, 0]))
    rows = np.vstack([np.exp(logs / 2)[:, None] * np.diff(np.eye(frames), n, axis=0) for n, logs, _ in springs])
    wanted = np.vstack([np.exp(logs / 2)[:, None] * target for _, logs, target in springs])
    np.testing.assert_allclose(found.mean[:, 0], np.linalg.lstsq(rows, wanted)[0], atol=1e-8)
    np.testing.assert_allclose(found.variance[:, 0, 0], np.linalg.inv(rows.T @ rows).diagonal())


def test_error_bars_and_likelihoods_match_the_true_errors_of_new_creatures():
    chance, columns = faults.Chance(np.random.PCG64(1)), []
    for noise in np.geomspace(0.01, 0.08, 40):
        skeleton, truth = faults.creature(chance, 60)
        points, scores = faults.estimated(chance, truth, noise, scored=True)
        if len(skeleton.joints) > 2:
            given = replace(pg.Keypoints.single(skeleton.joints, as_xy(points)), likelihood=scores[:, None])
            result = pg.refine(given, skeleton=skeleton)
            misses = np.linalg.norm(result.keypoints.xy[:, 0] - as_xy(truth), axis=-1)
            right = misses <= 0.2 * 0.6 * np.linalg.norm(np.ptp(as_xy(truth), axis=1), axis=-1, keepdims=True)
            found = [result.keypoints.likelihood[:, 0], right, misses <= result.errors[:, 0]]
            columns.append(np.stack(found)[:, ~np.isnan(misses)])
    likelihood, right, covered = np.hstack(columns)
    for band in (likelihood < 0.9, likelihood >= 0.9):
        assert right[band].mean() == pytest.approx(likelihood[band].mean(), abs=0.07)
        assert covered[band].mean() == pytest.approx(0.68, abs=0.1)


@pytest.mark.parametrize("noise", [1, 5, 10])
def test_error_bars_grow_with_pure_jitter_and_allow_for_errors_that_last(noise):
    result = pg.refine(replace(TRUTH, xy=TRUTH.xy + np.random.default_rng(1).normal(0, noise, TRUTH.xy.shape)))
    misses = np.linalg.norm(result.keypoints.xy - TRUTH.xy, axis=-1)
    assert 1 < np.median(result.errors) / np.quantile(misses, 0.68) < 1.7


def test_the_models_have_no_direction_scale_or_place_of_their_own():
    turned = replace(NOISY, xy=3 * NOISY.xy[..., ::-1] * (1, -1) + 500)
    expected = 3 * pg.refine(NOISY).keypoints.xy[..., ::-1] * (1, -1) + 500
    np.testing.assert_allclose(pg.refine(turned).keypoints.xy, expected, atol=1)


@pytest.mark.parametrize("joints", [["head"], ["left_hip", "right_hip"], TRUTH.joints])
@pytest.mark.parametrize("frames", [3, 40])
def test_small_and_gappy_noisy_files_stay_near_the_truth(joints, frames):
    given = NOISY.select(range(frames), joints=joints)
    given.xy[10:14] = given.xy[:, :, 5:6] = np.nan
    found = pg.refine(replace(given)).keypoints
    assert found.seen[given.seen].all()
    assert np.nanmax(np.abs(found.xy - TRUTH.select(range(frames), joints=joints).xy)) < 25


def test_fast_sure_motion_in_a_noisy_file_keeps_most_of_its_reach():
    xy, wrist = np.repeat(TRUTH.xy[:1], 120, axis=0), TRUTH.joints.index("left_wrist")
    elbow, hand = xy[0, 0, TRUTH.indices(["left_elbow", "left_wrist"])] @ (1, 1j)
    swung = elbow + (hand - elbow) * np.exp(1j * np.sin(np.arange(120) * np.pi / 8))
    xy[:, 0, wrist] = np.stack([swung.real, swung.imag], axis=1)
    given = pg.Keypoints.single(TRUTH.joints, xy[:, 0] + np.random.default_rng(0).normal(0, 3, xy[:, 0].shape))
    assert pg.refine(given).keypoints.xy[:, 0, wrist].var(axis=0).sum() > 0.8**2 * xy[:, 0, wrist].var(axis=0).sum()
