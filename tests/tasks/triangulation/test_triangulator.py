import re
from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.evaluation import rig_plot
from pgmtrack.tasks.triangulation import triangulator
from pgmtrack_models.triangulate.training import joint_errors, nearest

pytestmark = pytest.mark.filterwarnings("error")
RIG = pg.synthetic_rig(cameras=4, people=2, frames=60)
ONE = pg.synthetic_rig(cameras=3, people=1, frames=60, faults=0)


def changed(rig, name, change):
    xy = rig.predictions[name].xy.copy()
    change(xy)
    return rig.predictions | {name: replace(rig.predictions[name], xy=xy)}


@pytest.mark.parametrize(("cameras", "people"), [(2, 2), (3, 1), (3, 3), (5, 4), (8, 3), (10, 2)])
def test_people_are_told_apart_and_placed_despite_swaps_misses_and_false_poses(cameras, people):
    rig = pg.synthetic_rig(cameras, people, frames=60, seed=cameras)
    found = pg.triangulate(rig.predictions, rig.cameras).keypoints
    errors, who = joint_errors(found, rig.truth), nearest(found, rig.truth)
    assert len(found.individuals) == people
    there = found.seen.any(axis=-1)[:, who[30]]  # two cameras can't place whom one of them misses at the start
    assert (who == who[30])[there].all()
    assert np.nanmedian(errors) < 0.012  # one ray misses by about 0.018
    assert (errors < 0.06).mean() > 0.96


def test_exact_points_give_the_truth():
    rig = pg.synthetic_rig(frames=30, noise=0, faults=0)
    assert joint_errors(pg.triangulate(rig.predictions, rig.cameras).keypoints, rig.truth).max() < 2e-3


def test_neither_the_unit_nor_the_origin_nor_the_picture_size_changes_the_result():
    origin, twice = np.array([3e5, -2e5, 1e4]), np.diag([2.0, 2, 1])
    cameras = [
        replace(own, translation=1000 * own.translation - own.axes @ origin, matrix=twice @ own.matrix)
        for own in RIG.cameras
    ]
    larger = pg.triangulate({name: replace(own, xy=2 * own.xy) for name, own in RIG.predictions.items()}, cameras)
    usual = pg.triangulate(RIG.predictions, RIG.cameras)
    np.testing.assert_allclose(larger.keypoints.points, 1000 * usual.keypoints.points + origin, atol=1)
    np.testing.assert_allclose(larger.std, 1000 * usual.std, rtol=0.02)


def test_error_bars_cover_the_truth_and_are_no_wider_than_need_be():
    result = pg.triangulate(ONE.predictions, ONE.cameras)
    deviations = (result.keypoints.points - ONE.truth.points) / result.std
    assert 0.6 < deviations.std() < 1.4


def test_bones_keep_their_length():
    points = pg.triangulate(ONE.predictions, ONE.cameras).keypoints.select(joints=["left_knee", "left_ankle"]).points
    assert np.linalg.norm(points[:, 0, 0] - points[:, 0, 1], axis=-1).std() < 0.004  # frame by frame it is 0.014


def test_one_view_s_swapped_legs_and_stray_wrist_are_reported_and_overruled():
    def spoil(xy):
        xy[20:32, 0, 9:] = xy[20:32, 0][:, [10, 9, 12, 11]]
        xy[40:52, 0, 5] += 60

    result = pg.triangulate(changed(ONE, "cam1", spoil), ONE.cameras)
    assert joint_errors(result.keypoints, ONE.truth).max() < 0.05
    assert result.agreement["cam1"].swapped == pytest.approx(12 * 4 / (60 * 13), abs=0.03)
    assert result.agreement["cam1"].doubted >= 12 / (60 * 13)
    assert result.agreement["cam0"].swapped == 0


def test_a_sudden_move_is_not_flattened():
    points = ONE.truth.points[[0] * 60]
    points[30:33, 0, 5, 2] += 0.4
    rng, seen = np.random.default_rng(0), {}
    for camera in ONE.cameras:
        seen[camera.name] = pg.Keypoints.single(ONE.truth.joints, rng.normal(camera.project(points[:, 0]), 0.5))
    assert np.linalg.norm(pg.triangulate(seen, ONE.cameras).keypoints.points - points, axis=-1).max() < 0.04


@pytest.mark.parametrize(("cameras", "rest"), [(2, 250), (3, 250), (2, 1000)])
def test_a_walk_after_a_long_rest_is_followed_as_well_as_without_though_errors_repeat(cameras, rest):
    rig, rng = pg.synthetic_rig(cameras, people=1, frames=50), np.random.default_rng(0)
    points, seen = rig.truth.points[[0] * rest + list(range(50)), 0], {}
    for camera in rig.cameras:
        errors = rng.normal(0, 1, (1, 13, 2)) + rng.normal(0, 0.2, (len(points), 13, 2))
        seen[camera.name] = pg.Keypoints.single(rig.truth.joints, camera.project(points) + errors)

    def miss(given):
        found = pg.triangulate(given, rig.cameras).keypoints.points[-50:, 0]
        return np.linalg.norm(found - points[-50:], axis=-1).mean()

    alone = miss({name: own.select(range(rest, rest + 50)) for name, own in seen.items()})
    assert miss(seen) < min(1.2 * alone, 0.009)


def test_the_drawing_in_3_d_has_one_scale_on_all_axes(monkeypatch):
    figures = []
    monkeypatch.setattr(rig_plot, "save_figure", lambda _, figure: figures.append(figure))
    rig_plot.plot_rig("unused.png", ONE.truth, {"cam0": ONE.cameras[0]}, ONE.predictions, [5])
    space = figures[0].axes[-1]
    scales = np.ptp(np.reshape(space.get_w_lims(), (3, 2)), axis=1) / space.get_box_aspect()
    np.testing.assert_allclose(scales, scales[0])


def test_a_joint_that_nobody_sees_is_bridged_briefly_and_then_left_out():
    rig = pg.synthetic_rig(cameras=3, people=1, frames=200, faults=0)
    for own in rig.predictions.values():
        own.xy[10:13, 0, 5] = own.xy[50:190, 0, 6] = own.xy[:, 0, 0] = np.nan
    seen = {name: replace(own) for name, own in rig.predictions.items()}
    found = pg.triangulate(seen, rig.cameras).keypoints
    assert np.linalg.norm(found.points - rig.truth.points, axis=-1)[10:13, 0, 5].max() < 0.05
    assert not found.seen[90:150, 0, 6].any()
    assert not found.seen[:, 0, 0].any()


def test_an_animal_that_is_mostly_away_has_no_points_then_though_the_files_do():
    rig, rng, seen = pg.synthetic_rig(cameras=3, people=1, frames=300, faults=0), np.random.default_rng(0), {}
    for name, own in rig.predictions.items():
        own.xy[40:], own.likelihood[40:] = rng.uniform(0, 900, own.xy[40:].shape), rng.uniform(0, 0.1, (260, 1, 13))
        seen[name] = own
    found = pg.triangulate(seen, rig.cameras).keypoints
    assert joint_errors(found, rig.truth.select(range(40))).mean() < 0.012
    assert found.seen[70:].mean() < 0.02


def test_someone_who_returns_takes_the_free_name_and_is_missing_meanwhile():
    rig = pg.synthetic_rig(frames=200, faults=0)
    points = rig.truth.points
    points[50:150, 1] = np.nan
    seen = {own.name: replace(rig.truth, xy=own.project(points), z=None) for own in rig.cameras}
    found = pg.triangulate(seen, rig.cameras).keypoints
    assert found.seen.any(axis=-1).sum(axis=1).tolist() == [2] * 50 + [1] * 100 + [2] * 50
    assert len(found.individuals) == 2


@pytest.mark.parametrize("rig", [ONE, RIG], ids=["one", "two"])
def test_the_result_projects_onto_a_pin_against_all_predictions(rig):
    camera, target = rig.cameras[1], rig.truth.points[25, -1, 5] + (0, 0, 0.15)
    pins = pg.Keypoints.single(["left_wrist"], camera.project(target)[None, None], [25])
    result = pg.triangulate(rig.predictions, rig.cameras, pins={camera.name: pins})
    own = nearest(result.keypoints, rig.truth)[25, -1]
    np.testing.assert_allclose(result.in_view(camera.name).xy[25, own, 5], pins.xy[0, 0, 0], atol=0.05)


def test_pins_in_two_views_fix_the_point():
    target = ONE.truth.points[25, 0, 5] + 0.1
    pins = {
        own.name: pg.Keypoints.single(["left_wrist"], own.project(target)[None, None], [25]) for own in ONE.cameras[:2]
    }
    np.testing.assert_allclose(
        pg.triangulate(ONE.predictions, ONE.cameras, pins=pins).keypoints.points[25, 0, 5], target, atol=1e-3
    )


def test_windows_give_what_one_graph_does(monkeypatch):
    rig = pg.synthetic_rig(cameras=3, frames=150)
    whole = pg.triangulate(rig.predictions, rig.cameras).keypoints.points
    monkeypatch.setattr(triangulator, "WINDOW_ENTRIES", 1)
    np.testing.assert_allclose(pg.triangulate(rig.predictions, rig.cameras).keypoints.points, whole, atol=2e-3)


@pytest.mark.parametrize("frames", [[7], [3, 4], [0, 11, 30, 52], range(0, 60, 3)], ids=str)
@pytest.mark.parametrize("people", [1, 2])
def test_stills_and_every_third_frame_keep_their_numbers(frames, people):
    rig = pg.synthetic_rig(people=people, frames=60, faults=0)
    found = pg.triangulate({name: own.select(frames) for name, own in rig.predictions.items()}, rig.cameras).keypoints
    assert found.frames.tolist() == list(frames)
    assert len(found.individuals) == people
    assert joint_errors(found, rig.truth.select(frames)).mean() < 0.025


def test_a_single_point_without_a_skeleton_is_placed():
    found = pg.triangulate({name: own.select(joints=["nose"]) for name, own in RIG.predictions.items()}, RIG.cameras)
    assert np.nanmedian(joint_errors(found.keypoints, RIG.truth)) < 0.015


@pytest.mark.parametrize(("cameras", "people"), [(2, 1), (3, 2), (5, 2)])
def test_a_camera_that_has_moved_is_named_with_its_error(cameras, people):
    rig = pg.synthetic_rig(cameras, people, frames=100)
    moved = changed(rig, "cam1", lambda xy: np.add(xy, (0, 50), out=xy))
    with pytest.raises(pg.InputError, match='does not fit camera "cam1"') as refusal:
        pg.triangulate(moved, rig.cameras)
    assert 30 < float(re.search(r"lie ([\d.]+) pixels", str(refusal.value))[1]) < 65


def test_a_camera_that_is_slightly_off_is_warned_of_and_put_right():
    rig = pg.synthetic_rig(cameras=5, frames=60, noise=0.5, faults=0)
    with pytest.warns(UserWarning, match='does not fit camera "cam3"'):
        result = pg.triangulate(changed(rig, "cam3", lambda xy: np.add(xy, (6, 6), out=xy)), rig.cameras)
    assert joint_errors(result.keypoints, rig.truth).mean() < 0.004


@pytest.mark.parametrize("late", [2, -17])
def test_a_camera_out_of_step_is_named_with_the_shift_that_mends_it(late):
    rig = pg.synthetic_rig(frames=80)
    seen = {name: own.select(range(20, 80)) for name, own in rig.predictions.items()}
    seen["cam2"] = replace(seen["cam2"], frames=seen["cam2"].frames + late)
    with pytest.raises(pg.InputError, match=f'"cam2" is out of step.*pixels.*--shift cam2={-late}'):
        pg.triangulate(seen, rig.cameras)
    found = pg.triangulate(seen, rig.cameras, shifts={"cam2": -late}).keypoints
    assert np.nanmedian(joint_errors(found, rig.truth.select(range(20, 80)))) < 0.012


def many(joints, poses):
    names = [f"n{number}" for number in range(max(joints, poses))]
    own = pg.Keypoints(names[:joints], names[:poses], [0], np.ones((1, poses, joints, 2)), np.ones((1, poses, joints)))
    return {"cam0": own, "cam1": own}


@pytest.mark.parametrize(
    ("seen", "pins", "cause"),
    [
        ({"cam0": ONE.predictions["cam0"]}, None, "2 to 32 cameras, and has 1"),
        ({"cam9": ONE.predictions["cam0"]}, None, 'no camera "cam9"'),
        (ONE.predictions | {"cam1": ONE.truth}, None, '"cam1" are 3-D already'),
        (changed(ONE, "cam1", lambda xy: xy.fill(np.nan)), None, '"cam1" have no point'),
        (ONE.predictions | {"cam1": many(2, 1)["cam1"]}, None, '"cam1" shares no joint'),
        (ONE.predictions, {"cam1": ONE.predictions["cam1"]}, "are predictions"),
        (ONE.predictions, {"cam1": pg.Keypoints.single(["nose"], [[[1, 2]]], [900])}, "pins in frame 900"),
        (many(201, 1), None, "takes 200"),
        (many(2, 101), None, "takes 100"),
    ],
)
def test_input_that_cannot_be_used_is_refused_with_the_cause(seen, pins, cause):
    with pytest.raises(pg.InputError, match=cause):
        pg.triangulate(seen, ONE.cameras, pins=pins)


def test_two_views_of_a_real_fly_predict_the_third(data):
    folder = data / "multiview" / "fly-no-truth"
    files = {name: folder / "network1" / f"{name}.csv.gz" for name in ("Cam-A", "Cam-B", "Cam-C")}
    whole = pg.triangulate(files, folder / "calibration.toml")
    del files["Cam-B"]
    misses = pg.triangulate(files, folder / "calibration.toml").in_view("Cam-B").xy - whole.predictions["Cam-B"].xy
    assert np.median(np.linalg.norm(misses, axis=-1)) < 2.1  # the calibration's own error
