"""Cutting, posing and rendering, on drawn figures whose every pixel is known."""

import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

CLIP = pg.synthetic_clip(frames=13)
WALL, SHIRT, SLEEVE = (200, 200, 200), (200, 30, 30), (30, 30, 200)
# An arm held across a chest.
JOINTS = {
    "neck": (80, 40),
    "belly": (80, 120),
    "left_shoulder": (110, 45),
    "left_elbow": (115, 80),
    "left_wrist": (65, 80),
}


def puppet_of(picture, labels, skeleton=None, front=()):
    return ft.puppet(ft.scene([pg.Frame.of(picture)], labels, skeleton), front)


def crossed(front=()):
    picture = np.full((160, 160, 3), WALL, np.uint8)
    cv2.line(picture, JOINTS["neck"], JOINTS["belly"], SHIRT, 16)
    cv2.line(picture, JOINTS["neck"], JOINTS["left_shoulder"], SHIRT, 7)
    cv2.polylines(picture, [np.array(list(JOINTS.values())[2:])], False, SLEEVE, 7)
    return puppet_of(picture, pg.Keypoints.single(list(JOINTS), [list(JOINTS.values())]), front=front)


def unchanged(rig):
    return rig.inverse(rig.rest[None])


def column(rig, child):
    return 2 + [joint for _, joint in rig.skeleton.edges].index(child)


def colour_at(render, picture, point):
    place = render.place(np.array(complex(*point)))
    return 255 * picture[round(float(place.imag)), round(float(place.real))]


@pytest.fixture(scope="module")
def figure():
    return puppet_of(CLIP.pictures[0], CLIP.labels)


def test_a_turn_carries_the_limbs_beyond_it_and_foreshortening_does_not_shorten_them():
    rig = crossed().rig
    poses = unchanged(rig)
    poses.changes[0, column(rig, "left_elbow")] = np.log(0.5) + 0.5j * np.pi
    *_, shoulder, elbow, wrist = rig.forward(poses)[0]
    assert [shoulder, elbow - shoulder, wrist - elbow] == pytest.approx([110 + 45j, 0.5j * (5 + 35j), -50j], abs=1e-3)


def test_inverse_kinematics_finds_the_pose_of_given_joints(figure):
    places = (CLIP.truth.xy[:, 0] @ [1, 1j]) * 1j + 30
    assert figure.rig.forward(figure.rig.inverse(places)) == pytest.approx(places, abs=1e-2)


def test_sampled_forearms_point_every_way_and_keep_possible_lengths():
    rig = crossed().rig
    *_, elbow, wrist = rig.forward(poses := rig.sample(5000, np.random.default_rng(0))).T
    lengths = np.abs(wrist - elbow) / np.exp(poses.changes[:, 1].real)
    assert np.histogram(np.angle(wrist - elbow), 8, (-np.pi, np.pi))[0].min() > 20
    assert 0.2 * 50 - 1e-3 <= lengths.min() < 25 < 55 < lengths.max() <= 1.3 * 50 + 1e-3


def test_the_free_limbs_of_an_animal_are_the_runs_that_end_without_branching():
    edges = [("hub", "head"), ("head", "eye1"), ("head", "eye2"), ("hub", "knee"), ("knee", "paw"), ("hub", "tail")]
    skeleton = pg.Skeleton.from_edges(edges)
    labels = pg.Keypoints.single(skeleton.joints, np.random.default_rng(0).uniform(60, 180, (1, 7, 2)))
    rig = puppet_of(CLIP.pictures[0], labels, skeleton).rig
    chain = {child: number for (_, child), number in zip(rig.skeleton.edges, rig.chains, strict=True)}
    assert chain["head"] == 0
    assert chain["knee"] == chain["paw"]
    assert len({chain[joint] for joint in ("head", "eye1", "eye2", "paw", "tail")}) == 5


def test_a_limb_that_moves_away_uncovers_the_chest_and_the_wall():
    render = ft.Renderer(crossed(), 32)
    poses = unchanged(rig := render.puppet.rig)
    poses.changes[0, column(rig, "left_wrist")] = -0.5j * np.pi  # straight down
    (picture,) = render(poses)
    for point, colour in {(80, 80): SHIRT, (100, 80): WALL, (115, 110): SLEEVE}.items():
        assert colour_at(render, picture, point) == pytest.approx(colour, abs=20)


@pytest.mark.parametrize(
    ("front", "behind", "colour"),
    [((), False, SLEEVE), ((), True, SHIRT), (["belly"], False, SHIRT), (["left_wrist"], True, SLEEVE)],
)
def test_an_arm_covers_the_trunk_unless_the_pose_or_the_user_says_otherwise(front, behind, colour):
    render = ft.Renderer(crossed(front), 32)
    poses = unchanged(rig := render.puppet.rig)
    poses.changes[0, column(rig, "left_wrist")] = -0.4j  # to a part of the chest that was seen
    poses.behind[0, column(rig, "left_wrist")] = behind
    assert colour_at(render, render(poses)[0], (80, 80 + 35 * np.tan(0.4))) == pytest.approx(colour, abs=25)


@pytest.mark.parametrize("frame", [0, 12])
def test_the_true_pose_is_rendered_like_the_true_frame(figure, frame):
    render = ft.Renderer(figure, 5.7, "lab")
    true = render.shrink(figure.stage.cut(pg.Frame.of(CLIP.pictures[frame])))
    (drawn,) = render(figure.rig.inverse(CLIP.truth.xy[frame] @ np.array([1, 1j])))
    assert np.square(drawn - true).sum() < 0.1 * np.square(render.background - true).sum()


def test_a_stout_animal_with_two_joints_is_cut_out_whole():
    picture = cv2.ellipse(np.full((200, 200, 3), WALL, np.uint8), (100, 100), (50, 20), 0, 0, 360, SLEEVE, -1)
    puppet = puppet_of(picture, pg.Keypoints.single(["snout", "tail"], [[(52, 100), (148, 100)]]))
    assert np.abs(puppet.background - np.array(WALL)).max() < 20


def test_a_shift_by_a_fraction_of_a_pixel_moves_the_ink_by_that_fraction():
    render = ft.Renderer(crossed(), 4)
    rig, shifts = render.puppet.rig, np.arange(6.0)  # in all, one pixel of a rendering
    ink = (render.background - render(rig.inverse(rig.rest + shifts[:, None])))[..., 1].sum(axis=1)
    middles = ink @ np.arange(ink.shape[1]) / ink.sum(axis=1)
    assert middles - middles[0] == pytest.approx(shifts * 4 / (0.34 * rig.size), abs=1 / 8)  # half a texel
    assert ink.sum(axis=1) == pytest.approx(ink[0].sum(), rel=0.06)


def test_a_pose_far_off_the_stage_leaves_the_background(figure):
    render = ft.Renderer(figure, 4)
    pictures = render(figure.rig.inverse(figure.rig.rest + np.array([[1e4], [-1e4], [1e4j], [-1e4j]])))
    assert (pictures == render.background).all()


def test_a_contact_sheet_begins_with_the_background(figure):
    background = ft.Renderer(figure, 8).background
    rows, columns, _ = background.shape
    sheet = ft.contact_sheet(figure, 2, 3, resolution=8)
    assert sheet.shape == (2 * rows, 3 * columns, 3)
    assert sheet[:rows, :columns] == pytest.approx(255 * background, abs=0.51)
