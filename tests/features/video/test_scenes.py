"""A textured bar that slides over a still wall, so that every feature has a known answer."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import center_of_mass

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.features.video.view import views_around

STEP = np.array([3, 1])
ENDS = np.array([[50.0, 60.0], [130.0, 60.0]])
WALL = np.array([90.0, 88.0])
FRAMES = 8


def texture(shape, tint, seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 2)
    return np.clip(np.add(tint, 25 * noise[..., None] / noise.std()), 0, 255).astype(np.uint8)


def sliding(enlarge=1):
    """The frames, the labels of the first, and the true ends in all."""
    frames = []
    for index in range(FRAMES):
        picture, (x, y) = texture((140, 220), (70, 130, 80), 0), index * STEP
        picture[52 + y : 69 + y, 42 + x : 139 + x] = texture((17, 97), (190, 70, 70), 1)
        frames.append(pg.Frame.of(cv2.resize(picture, None, fx=enlarge, fy=enlarge), index))
    truth = (ENDS + STEP * np.arange(FRAMES)[:, None, None] + 0.5) * enlarge - 0.5
    return frames, pg.Keypoints.single(["a", "b"], truth[:1]), truth


@pytest.fixture(scope="module")
def scene():
    return ft.scene(*sliding()[:2])


@pytest.fixture(scope="module")
def bar_and_wall():
    middle = sliding()[2].mean(axis=1)
    return np.stack([middle, np.broadcast_to(WALL, middle.shape)], axis=1)


@pytest.mark.parametrize("zoom", [0.11, 0.3, 0.9, 1.0, 2.7])
def test_a_view_maps_pixels_without_a_shift_of_half_a_pixel(zoom):
    centre = np.array([301.3, 198.6])
    offsets = np.dstack(np.meshgrid(np.arange(600), np.arange(400))) - centre
    spot = np.rint(255 * np.exp(-np.square(offsets).sum(axis=2) / (2 * 15**2))).astype(np.uint8)
    frame = pg.Frame.of(np.dstack([spot] * 3))
    (view,) = views_around(centre[None, None], 70 * zoom, zoom, frame)
    seen = center_of_mass(view.rgb(frame)[..., 0])[::-1]
    assert np.subtract(seen, view.shift) / zoom == pytest.approx(centre, abs=max(0.1, 1 / 32 / zoom))


@pytest.mark.parametrize("enlarge", [1, 7])
def test_candidates_centre_on_where_the_flow_carries_the_label_at_any_resolution(enlarge):
    frames, labels, truth = sliding(enlarge)
    found = ft.candidates(ft.scene(frames, labels), "b").xy
    assert np.abs(found[:, 0] - truth[:, 1]).max() < 1.5 * enlarge
    assert np.allclose(found[0], truth[0, 1])  # in the labelled frame there is no choice


def test_the_flow_carries_a_label_backward_too():
    frames, _, truth = sliding()
    found = ft.expected(ft.scene(frames, pg.Keypoints.single(["a", "b"], truth[5:6], [5])), "a")
    assert np.abs(found - truth[:, 0]).max() < 1.5


def test_flow_is_the_motion_since_the_frame_before_in_the_videos_pixels(scene, bar_and_wall):
    found = ft.flow(scene, bar_and_wall)
    assert not found[0].any()
    assert np.abs(found[1:] - [STEP, (0, 0)]).max() < 0.4


def test_foreground_and_motion_are_high_on_the_subject_and_low_on_the_wall(scene, bar_and_wall):
    for found in (ft.foreground(scene, bar_and_wall), ft.moving(scene, bar_and_wall)[1:]):
        assert found[:, 0].min() > 0.8
        assert found[:, 1].max() < 0.1


def test_the_flow_gradient_is_highest_at_the_edge_of_what_moves(scene, bar_and_wall):
    edge = bar_and_wall[:, :1] - (0, 10)
    assert (ft.flow_gradient(scene, edge)[1:] > 2 * ft.flow_gradient(scene, bar_and_wall)[1:]).all()


def test_colour_is_lab():
    frames = [pg.Frame.of(np.full((60, 60, 3), (200, 30, 90), np.uint8))]
    found = ft.colour(ft.scene(frames, pg.Keypoints.single(["a"], [[[30, 30]]])), np.array([[[25.5, 31.2]]]))
    lab = cv2.cvtColor(frames[0].rgb(), cv2.COLOR_RGB2Lab)[0, 0]
    assert found[0, 0] == pytest.approx(lab * (0.012, 0.03, 0.03), rel=1e-4)


def test_appearance_is_highest_at_the_true_place_at_every_scale(scene):
    around = sliding()[2][:, :1] + np.array([(0, 0), (4, 0), (-4, 0), (0, 4), (0, -4)])
    assert not ft.appearance(scene, around, "a").sum(axis=3).argmax(axis=1).any()


def test_appearance_turns_with_the_subject():
    frames, labels, _ = sliding()
    square = np.pad(frames[0].rgb(), ((0, 80), (0, 0), (0, 0)), mode="edge")
    turned = pg.Keypoints.single(["a", "b"], [np.stack([ENDS[:, 1], 219 - ENDS[:, 0]], axis=1)], [1])
    pose = pg.Pose(pg.Frame.of(square), labels.joints, ENDS)
    scene = ft.scene([pg.Frame.of(np.rot90(square).copy(), 1)], pose, near=turned)
    assert (ft.appearance(scene, turned.xy[:, 0, :1], "a")[..., :2] > 2.5).all()  # 3.9 and 3.5 are perfect


def test_limb_terms_prefer_the_limb_that_lies_along_the_subject():
    frames, labels, truth = sliding()
    scene = ft.scene(pg.Input("video"), pg.Input("labels"))
    a = pg.Variable("a", pg.States(xy=truth[:, :1]))
    b = pg.Variable("b", pg.States(xy=truth[:, 1:] + np.array([(0, 50), (0, 0), (0, -50)])))
    for term, perfect in ((ft.limb_colour(scene, a, b), 0), (ft.limb_foreground(scene, a, b), 1)):
        solution = pg.solve(pg.bind(pg.over_time(pg.Model(term)), video=frames, labels=labels))
        assert (solution[b].state == 1).all()
        assert solution.score / FRAMES == pytest.approx(perfect, abs=0.1)


def test_a_segment_follows_its_pixels_and_does_not_cross_onto_the_wall(scene, bar_and_wall):
    bar, wall = ft.segment(scene, bar_and_wall).T
    assert (bar[1:] == bar[:-1]).mean() > 0.7
    assert not set(bar) & set(wall)


def test_sampled_paths_are_seeded_and_start_where_the_unary_score_is_high(scene):
    places = ft.candidates(scene, "a")
    start = np.broadcast_to(np.where(np.arange(places.count) == 9, 50.0, 0), (FRAMES, places.count))
    paths, again, other = (ft.sampled_paths(scene, places, start, 80, seed=seed) for seed in (1, 1, 2))
    assert paths.shape == (FRAMES, 80)
    assert (paths == again).all()
    assert (paths != other).any()
    assert not paths[:, 0].any()
    assert (paths[np.arange(80) * FRAMES // 80, np.arange(80)][1:] == 9).all()


def test_steps_are_drawn_in_proportion_to_their_scores_and_fitting_recovers_the_cues(scene):
    places = pg.States(xy=np.array([[(90.0, 60), (95, 60), (110, 60)]]))
    paths = ft.sampled_paths(scene, places, count=16_000, cues=(5, 0, 0, 0))[:, 1:2000]  # these begin in frame 0
    odds = np.exp(-5 * np.array([0, 5, 20]) / scene.size)
    following = paths[1:][paths[:-1] == 0]
    assert np.bincount(following) / len(following) == pytest.approx(odds / odds.sum(), abs=0.02)

    fitted = ft.fit_cues((scene, places, places.xy[0, path]) for path in paths.T[:60])
    assert fitted[0] + fitted[2] == pytest.approx(5, abs=2)  # both are distances, and hard to tell apart


def test_a_scene_says_what_is_wrong_with_its_inputs(scene):
    frames, labels, _ = sliding()
    with pytest.raises(pg.InputError, match="labels are in frame 0, and the scene has frames 2 to 7"):
        ft.scene(frames[2:], labels)
    with pytest.raises(pg.InputError, match='no labelled joint "c"'):
        ft.candidates(scene, "c")
    with pytest.raises(pg.InputError, match="Slice the video"):
        ft.scene(frames * 200, labels)
