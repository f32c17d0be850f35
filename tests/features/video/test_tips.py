"""A bright body with two thin legs on a dark floor, whose tips are known."""

import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

JOINTS = ["trunk", "head", "legL", "legR"]
SKELETON = pg.Skeleton.from_edges([("trunk", joint) for joint in JOINTS[1:]])
POSE = np.array([[100.0, 100], [100, 60], [60, 130], [150, 100]])
SPECK = (40, 80)


def drawn(pose):
    picture, (trunk, head, *legs) = np.full((200, 200, 3), 20, np.uint8), np.rint(pose).astype(int).tolist()
    cv2.line(picture, trunk, head, (220,) * 3, 15)
    for leg in legs:
        cv2.line(picture, trunk, leg, (220,) * 3, 2)
    return cv2.circle(picture, SPECK, 3, (220,) * 3, -1)


@pytest.fixture(scope="module")
def scene():
    return ft.scene([pg.Frame.of(drawn(POSE))], pg.Keypoints.single(JOINTS, POSE[None]), SKELETON)


def test_a_legs_end_is_a_tip_and_neither_its_middle_nor_a_loose_speck_is(scene):
    near = ft.on_tip(scene, np.array([[*POSE[2:], (125, 100), SPECK]]))[0]
    assert (near[:2] > 0.5).all()
    assert (near[2:] < 0.05).all()
    assert ft.labelled_on_tip(scene, "legL") > 0.99
    assert ft.labelled_on_tip(scene, "trunk") < 0.05


def test_the_first_tip_among_a_joints_candidates_is_its_own(scene):
    found = ft.with_tips(scene, pg.States(xy=np.zeros((1, 1, 2))), "legR", count=9).xy[0]
    assert found.shape == (10, 2)
    assert found[1] == pytest.approx(POSE[3], abs=3)


@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
def test_sides_and_mirror_images_are_those_of_the_body_however_it_has_turned(quarter_turns):
    def turned(xy):
        return (np.asarray(xy) - 100.0) @ np.linalg.matrix_power([[0, 1], [-1, 0]], quarter_turns) + 100

    labels = pg.Pose(pg.Frame.of(drawn(POSE)), tuple(JOINTS), POSE)
    near = pg.Keypoints.single(JOINTS, turned(POSE)[None])
    scene = ft.scene([pg.Frame.of(drawn(turned(POSE)))], labels, SKELETON, near)
    across = ft.wrong_side(scene, turned([[[70, 100], [130, 100]]]), "legL")[0] * scene.size
    assert across == pytest.approx([0, 30], abs=3)
    leg = pg.Variable("leg", pg.States(xy=turned([[[60, 130], [50, 100], [150, 100]]]) - 100))
    mirrored = pg.Model(-pg.distance(leg, ft.mirrored_limb(pg.Input("scene"), "trunk", "legL")))
    assert pg.solve(pg.bind(mirrored, scene=scene))[leg].state == 1


def test_a_leg_that_was_hidden_and_comes_back_elsewhere_is_found_again():
    hidden, moved = POSE.copy(), POSE.copy()
    hidden[2], moved[2] = POSE[0], (52, 96)
    pictures = [drawn(POSE)] * 3 + [drawn(hidden)] * 10 + [drawn(moved)] * 3
    found = pg.track(pictures, pg.Keypoints.single(JOINTS, POSE[None]), SKELETON)
    assert found.likelihood[12, 0, 2] < 0.5
    assert found.xy[-1, 0] == pytest.approx(moved, abs=4)
