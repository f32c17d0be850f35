from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

# The box is 30 x 40, so the body size is 30. The upper arm is 30 long, and the forearm 40.
JOINTS = ["left_shoulder", "left_elbow", "left_wrist", "head"]
TRUTH = pg.Keypoints.single(JOINTS, [[[0, 0], [30, 0], [30, 40], [10, 10]]] * 2)


def shifted(*pixels):
    return replace(TRUTH, xy=TRUTH.xy + np.array(pixels)[:, None] * (1, 0))


def test_pck_counts_in_body_sizes_and_a_missing_point_is_wrong():
    accuracy = pg.evaluate(TRUTH, shifted(2.9, 3.1, 6.1, np.nan))
    assert (accuracy.pck(0.1), accuracy.pck(0.2), accuracy.pck(10)) == (25, 50, 75)
    assert accuracy.pck(0.2, "left_elbow") == 100


def test_a_limb_is_right_if_both_ends_are_within_half_its_length():
    assert pg.evaluate(TRUTH, shifted(0, 16, 0, 99)).pcp == 50


def test_given_labels_leave_out_their_frames_and_unlabelled_joints():
    accuracy = pg.evaluate(TRUTH, TRUTH, given=TRUTH.select(frames=[0], joints=["head", "left_wrist"]))
    assert accuracy.joints.tolist() == ["left_wrist", "head"]


def test_limbs_leaves_out_the_head():
    assert pg.evaluate(TRUTH, shifted(0, 0, 0, 99), limbs=True).pck() == 100


def test_repaired_and_damaged_are_shares_of_the_wrong_and_the_right():
    before, after = pg.evaluate(TRUTH, shifted(0, 0, 0, 9)), pg.evaluate(TRUTH, shifted(9, 0, 0, 0))
    assert (after.repaired(before), after.damaged(before)) == pytest.approx((100, 100 / 3))


def test_folders_are_matched_by_name_and_a_missing_file_is_wrong(tmp_path):
    for name in ("truth/a.csv", "truth/b.csv", "out/aDLC_resnet50.h5"):
        pg.write_keypoints(tmp_path / name, TRUTH)
    (tmp_path / "truth" / "notes.txt").write_text("not keypoints")
    assert pg.evaluate(tmp_path / "truth", tmp_path / "out").pck() == 50


def test_keypoints_with_other_joints_are_refused():
    with pytest.raises(pg.InputError, match="share no name"):
        pg.evaluate(TRUTH, replace(TRUTH, joints=tuple("abcd")))


def test_points_in_space_are_compared_in_space():
    truth = pg.Keypoints.single("ab", [[[0, 0, 0], [0, 30, 40]]])  # a body size of 30
    assert pg.evaluate(truth, replace(truth, z=truth.z + np.array([3, 6]))).errors.tolist() == [0.1, 0.2]
    with pytest.raises(pg.InputError, match="truth is 3-D"):
        pg.evaluate(truth, replace(truth, z=None))


def test_a_cropped_analysis_is_scored_against_labels_on_the_whole_video_or_on_a_crop():
    whole = replace(TRUTH, xy=np.add(TRUTH.xy, (100, 50)))
    other = replace(TRUTH, xy=np.add(TRUTH.xy, (90, 0)), crop=(10, 50, 300, 200))
    cropped = replace(shifted(1, 1, 1, 1), crop=(100, 50, 300, 200))
    for truth in (whole, TRUTH, other):
        assert pg.evaluate(truth, cropped).pixels.tolist() == pg.evaluate(cropped, truth).pixels.tolist() == [1] * 8
