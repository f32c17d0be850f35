from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack_models.refine import finishing

CLIP = pg.synthetic_clip(frames=40)
TRUTH = CLIP.truth
NOISY = replace(TRUTH, xy=TRUTH.xy + np.random.default_rng(0).normal(0, 5, TRUTH.xy.shape))


def error(keypoints):
    return np.linalg.norm(keypoints.xy - TRUTH.xy, axis=-1).mean()


@pytest.mark.parametrize("seen", [False, True])
def test_a_noisy_file_is_better_for_the_blend_and_keeps_its_pins(tmp_path, monkeypatch, seen):
    video, pins = CLIP.save(tmp_path / "clip.mp4") if seen else None, TRUTH.select([20])
    blended = pg.refine(NOISY, video, pins=pins).keypoints
    monkeypatch.setattr(finishing, "blend", lambda estimate, *_: estimate)
    assert error(blended) < error(pg.refine(NOISY, video, pins=pins).keypoints) < 0.7 * error(NOISY)
    np.testing.assert_array_equal(blended.xy[20], pins.xy[0])


def test_the_blend_has_no_direction_scale_or_place_of_its_own():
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
