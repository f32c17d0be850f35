import numpy as np

import pgmtrack as pg


def test_a_foreshortened_or_missing_limb_does_not_change_a_poses_size():
    limbs = np.outer([1, 2, 4, 2, 2], [3.0, 5, 7, 9, 11])
    limbs[3, 0], limbs[4, 1] = 1, np.nan
    np.testing.assert_allclose(pg.pose_sizes(limbs), [0.5, 1, 2, 1, 1])


def test_clusters_are_found_and_an_unknown_point_has_no_type():
    points = np.array([[0, 0], [10, 10], [0, 2], [10, 12], [np.nan, 0]])
    centres, types = pg.cluster_types(points, 2)
    np.testing.assert_allclose(centres[types[:4]], [[0, 1], [10, 11], [0, 1], [10, 11]])
    assert types[4] == -1


def test_fewer_points_than_types_still_give_every_type_a_centre():
    centres, _ = pg.cluster_types(np.array([[1.0, 2]]), 3)
    np.testing.assert_allclose(centres, [[1, 2]] * 3)


def test_affinity_favours_the_pairs_of_types_that_were_seen():
    affinity = pg.type_affinity(np.array([0, 0, 0, 1, -1]), np.array([1, 1, 1, 0, 0]), 2)
    np.testing.assert_allclose(affinity[:, 1] - affinity[:, 0], np.log([4, 1 / 2]))


def test_the_facing_direction_separates_windows_from_their_mirror_images():
    rng = np.random.default_rng(0)
    sides = rng.choice([-1, 1], 40)
    windows = 5 + sides[:, None] * np.array([1.0, 0, 0, -1]) + rng.normal(size=(40, 4)) / 10
    facing = np.sign(windows @ pg.facing_direction(windows, windows[:, ::-1]))
    assert abs(facing @ sides) == 40


def test_parts_are_placed_on_the_strongest_weights_in_turn():
    root = np.zeros((8, 4, 2))
    root[1, 3], root[6, 0], root[4, 2] = 3, 2, -9
    templates, anchors = pg.place_parts(root, 2, (2, 2))
    np.testing.assert_allclose(anchors, [[2 * (3 - 1.5), 2 * (1 - 3.5)], [2 * (0 - 1.5), 2 * (6 - 3.5)]])
    assert templates[0].min() > templates[1].min() > 1


def test_augmented_labels_follow_the_picture_and_change_sides():
    picture = np.zeros((60, 80, 3), np.uint8)
    picture[19:22, 29:32, 0] = picture[39:42, 54:57, 1] = 255
    skeleton = pg.Skeleton.from_edges([("left_ear", "right_ear")])
    example = pg.Example({"video": [pg.Frame.of(picture)]}, {"left_ear": (30, 20), "right_ear": (55, 40)})
    copies = pg.augment([example, pg.Example(example.inputs)], skeleton, angles=(0, 25))
    assert len(copies) == 4
    for copy, red in zip(copies, ["left_ear", "left_ear", "right_ear", "right_ear"], strict=True):
        spot = np.argwhere(copy.inputs["video"][0].rgb()[..., 0] > 128).mean(axis=0)[::-1]
        np.testing.assert_allclose(copy.truth[red], spot, atol=0.5)
