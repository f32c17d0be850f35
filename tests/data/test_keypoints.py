from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

POINTS = np.arange(12.0).reshape(2, 3, 2)


def test_a_point_with_one_coordinate_is_missing_and_has_no_likelihood():
    keypoints = pg.Keypoints.single(["a"], [[[1, np.nan]], [[np.inf, 2]], [[3, 4]]])
    assert np.isnan(keypoints.xy[:2]).all()
    assert keypoints.likelihood.ravel().tolist() == [0, 0, 1]


def test_select_goes_by_frame_number_and_name():
    chosen = pg.Keypoints.single("abc", POINTS, frames=[5, 9]).select(frames=[7, 9], joints=["c", "a"])
    assert not chosen.seen[0].any()
    assert chosen.xy[1, 0].tolist() == [[10, 11], [6, 7]]


def test_aligned_leaves_out_what_the_other_lacks():
    other = pg.Keypoints.single(["c", "z"], np.zeros((1, 2, 2)), frames=[1])
    np.testing.assert_array_equal(pg.Keypoints.single("abc", POINTS).aligned(other)[0, 0], [[10, 11], [np.nan] * 2])


@pytest.mark.parametrize(
    ("joints", "frames", "message"), [("ab", [0, 1], "shaped"), ("abc", [1, 1], "rise"), ("aab", [0, 1], "twice")]
)
def test_inconsistent_keypoints_are_refused(joints, frames, message):
    with pytest.raises(pg.InputError, match=message):
        pg.Keypoints.single(joints, POINTS, frames)


def test_an_unknown_joint_is_named_with_the_nearest():
    with pytest.raises(pg.InputError, match='Did you mean "wrist"'):
        pg.Keypoints.single(["wrist"], POINTS[:, :1]).select(joints=["wirst"])


def test_z_and_the_kind_of_point_follow_their_pose():
    points = np.arange(12.0).reshape(2, 2, 1, 3)
    labelled = np.array([[[True], [False]]] * 2)
    pair = pg.Keypoints(("a",), ("f", "m"), [0, 1], points[..., :2], np.ones((2, 2, 1)), labelled=labelled)
    moved = pair.with_points(points).reordered(np.array([[0, 1], [1, 0]])).select([1, 5], ["m"])
    assert (moved.points[0].ravel().tolist(), moved.labelled.ravel().tolist()) == ([6, 7, 8], [True, False])


def test_a_point_with_a_score_is_no_label():
    labels = replace(pg.Keypoints.single("abc", POINTS[:1]), labelled=np.ones((1, 1, 3)))
    assert replace(labels, likelihood=[[[1, 0.9, 1]]]).labelled.ravel().tolist() == [True, False, True]
