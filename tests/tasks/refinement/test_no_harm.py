"""What `refine` must leave alone, and what must not sway it. All through `pg.refine`, whatever its stages are."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import pgmtrack as pg

MOUSE = {"snout": 30, "left_ear": 16 - 10j, "right_ear": 16 + 10j, "back": 0, "tail_base": -32}
FLY = {
    "head": 25,
    "thorax": 0,
    "abdomen": -30,
    "wingL": -42 - 1j,
    "wingR": -42 + 1j,
    "legL": 10 - 28j,
    "legR": 10 + 28j,
}
CORNERS = {"top_left": 20 + 20j, "top_right": 620 + 20j, "bottom_left": 20 + 460j, "bottom_right": 620 + 460j}
REJECTED = (pg.Change.SWAPPED, pg.Change.REASSIGNED, pg.Change.HIDDEN)


def walk(frames=200, body=MOUSE, centre=320 + 240j, time=None):
    """Complex poses (frames, joints) of a body that faces along a narrow loop. `time` sets its pace."""
    angle = (np.arange(frames) if time is None else time) / 40
    path, heading = 150 * np.cos(angle) + 40j * np.sin(angle), np.angle(-150 * np.sin(angle) + 60j * np.cos(angle))
    return centre + path[:, None] + np.exp(1j * heading)[:, None] * np.array(list(body.values()))


def keypoints(joints, *animals, noise=0.4):
    """Sure predictions of complex poses, in fresh arrays."""
    points, random = np.stack(animals, axis=1), np.random.default_rng(0)
    xy = np.stack([points.real, points.imag], axis=-1) + random.normal(0, noise, (*points.shape, 2))
    names = ("one", "two")[: len(animals)]
    return pg.Keypoints(tuple(joints), names, np.arange(len(xy)), xy, random.uniform(0.9, 0.99, points.shape))


def misses(result, truth):
    return np.linalg.norm(result.keypoints.points - truth.points, axis=-1)


def singing_fly(ramp):
    """It holds out its left wing for a third of the time. Folded, the two wings nearly coincide."""
    poses, frames = walk(300, FLY), np.arange(300)
    turn = np.exp(1j * np.interp(frames, [100, 100 + ramp, 200, 200 + ramp], [0, 1.1, 1.1, 0]))
    poses[:, 3] = poses[:, 1] + (poses[:, 3] - poses[:, 1]) * turn
    return keypoints(FLY, poses, noise=0.8)


@pytest.mark.parametrize(
    ("ramp", "factors", "step"), [(8, (1, 1), 1), (1, (1, 1), 1), (8, (-1, 1), 1), (8, (0.1, 0.1), -1)]
)
def test_a_spread_wing_stays_on_its_side(ramp, factors, step):
    fly = singing_fly(ramp)
    fly.xy[96:99, 0, 3] = fly.xy[140:150, 0, 4] = np.nan
    given = replace(fly, xy=fly.xy[::step] * factors, likelihood=fly.likelihood[::step])
    result = pg.refine(given)
    assert not np.isin(result.changes, REJECTED).any()
    assert np.nanpercentile(misses(result, given)[:, 0, 3:5], 99) < 5 * abs(factors[0])


def test_a_real_swap_of_a_spread_wing_is_still_undone():
    truth, given = singing_fly(8), singing_fly(8)
    given.xy[140:155, 0, [3, 4]] = given.xy[140:155, 0, [4, 3]]
    assert misses(pg.refine(given), truth).max() < 6


@pytest.mark.parametrize("frames", [slice(0, 6), slice(-6, None)])
def test_a_step_near_either_end_of_a_clip_is_kept(frames):
    poses = walk(60, FLY)
    poses[frames, 5] += 0.6 * (poses[frames, 0] - poses[frames, 1])
    fly = keypoints(FLY, poses)
    assert misses(pg.refine(fly), fly).max() < 3


def test_a_rearing_mouse_is_kept():
    poses = walk(300)
    shortening = np.interp(np.arange(300), [120, 130, 170, 180], [1, 0.3, 0.3, 1])[:, None]
    poses[:, :3] += (shortening - 1) * (poses[:, 1:3].mean(axis=1, keepdims=True) - poses[:, 4:])
    given = keypoints(MOUSE, poses)
    assert misses(pg.refine(given), given).max() < 3


def test_a_pose_in_two_clusters_is_kept_whichever_is_surer():
    views = np.hstack([walk()[:, :3], walk()[:, :3] + 300j])  # as of one animal and its mirror image
    given = keypoints("abcdef", views)
    given.likelihood[:, :, :3], given.likelihood[:, :, 3:], given.likelihood[80:120, :, 3:] = 0.97, 0.95, 0.99
    assert not pg.refine(given).changes.any()


def test_legs_that_cross_smoothly_are_not_swapped():
    poses = walk(300, FLY)
    share = np.interp(np.arange(300), [120, 135, 160, 175], [0, 1, 1, 0])
    poses[:, 5:] += share[:, None] * (poses[:, :4:-1] - poses[:, 5:])
    assert not pg.refine(keypoints(FLY, poses)).changes.any()


@pytest.mark.skipif("PGMTRACK_DATA" not in os.environ, reason="needs real data: set PGMTRACK_DATA")
def test_the_wings_of_a_real_fly_are_not_swapped():
    pytest.importorskip("sleap_io")
    pair = pg.read_keypoints(Path(os.environ["PGMTRACK_DATA"], "animals/centered-pair/centered_pair_predictions.slp"))
    result = pg.refine(pair.select(individuals=pair.individuals[:1]))
    assert (result.changes[:, 0, pair.indices(["wingL", "wingR"])] == pg.Change.SWAPPED).sum() <= 5


@pytest.mark.parametrize(("moving", "marks"), [(200, CORNERS), (70, CORNERS), (20, {"feeder": 90 + 400j})])
def test_landmarks_change_nothing_about_the_animal_and_stay_put(moving, marks):
    poses = walk(time=np.minimum(np.arange(200), moving) * 100 / min(moving, 100))
    truth = keypoints([*MOUSE, *marks], np.hstack([poses, np.tile(list(marks.values()), (200, 1))]))
    given = replace(truth)
    given.xy[120:126, 0, 0] += 45
    result, alone = pg.refine(given), pg.refine(given.select(joints=list(MOUSE)))
    np.testing.assert_allclose(result.keypoints.xy[:, :, :5], alone.keypoints.xy, atol=0.01)
    assert np.argwhere(result.changes).tolist() == [[frame, 0, 0] for frame in range(120, 126)]
    assert misses(result, truth).max() < 5


def test_a_landmark_that_jumps_is_put_back():
    truth = keypoints([*MOUSE, *CORNERS], np.hstack([walk(), np.tile(list(CORNERS.values()), (200, 1))]))
    given = replace(truth)
    given.xy[50:53, 0, 5] = given.xy[50:53, 0, 6]
    assert misses(pg.refine(given), truth).max() < 3


@pytest.mark.parametrize(("present", "score"), [(slice(260, 400), 0.05), (slice(200, 230), 0.05), (slice(120), 0.35)])
def test_noise_in_place_of_an_absent_animal_changes_nothing_about_its_repair(present, score):
    truth, random = keypoints(MOUSE, walk(400)), np.random.default_rng(1)
    given = replace(truth, xy=random.uniform(0, 600, truth.xy.shape), likelihood=random.uniform(0, score, (400, 1, 5)))
    given.xy[present], given.likelihood[present] = truth.xy[present], truth.likelihood[present]
    result = pg.refine(given)
    assert not result.changes[present].any()
    assert np.median(misses(result, truth)[present]) < 1
    assert np.delete(result.keypoints.likelihood, present, axis=0).max() <= score


@pytest.mark.parametrize("copied", [slice(60, 140), slice(0, 50), slice(90, None), slice(60, 190)])
@pytest.mark.parametrize("absent", [0, 1])
def test_an_absent_animal_that_is_put_on_another_is_hidden(copied, absent):
    truth = keypoints(MOUSE, walk(), walk(centre=320 + 500j))
    given, expected = replace(truth), truth.seen
    given.xy[copied, absent] = given.xy[copied, 1 - absent] + np.random.default_rng(1).normal(0, 1, (5, 2))
    expected[copied, absent] = False
    result = pg.refine(given)
    np.testing.assert_array_equal(result.keypoints.likelihood > 0, expected)
    assert misses(result, truth)[expected].max() < 3


def test_two_animals_that_really_lie_on_each_other_are_both_kept():
    apart = np.interp(np.arange(200), [50, 90, 120, 160], [200, 3, 3, 200])[:, None]
    assert not pg.refine(keypoints(MOUSE, walk(), walk() + 1j * apart)).changes.any()


@pytest.mark.parametrize("pinned", [[150], [20, 150]])
@pytest.mark.parametrize("gap", [slice(60, 100), slice(75, 100)])
def test_a_pin_after_a_gap_renames_only_back_to_the_gap(pinned, gap):
    side = np.interp(np.arange(200), [gap.start, gap.stop], [100, -100])[:, None]  # they change sides unseen
    truth = keypoints(MOUSE, walk() + 1j * side, walk() - 1j * side)
    given = replace(truth)
    given.xy[gap], given.xy[100:] = np.nan, truth.xy[100:, ::-1]
    pins = replace(truth, likelihood=np.ones(truth.seen.shape)).select(pinned)
    assert misses(pg.refine(replace(given), pins=pins), truth)[given.seen].max() < 3


@pytest.mark.parametrize("suffix", [".csv", ".slp"])
def test_a_persons_labels_come_out_as_they_went_in(tmp_path, suffix):
    if suffix == ".slp":
        pytest.importorskip("sleap_io")
    sure = np.ones((40, 1, 5))
    labels = replace(keypoints(MOUSE, walk(40), noise=3), likelihood=sure, labelled=sure == 1)
    labels.xy[10, 0, 0], labels.xy[20:23, 0, 1] = (5, 5), np.nan
    pg.write_keypoints(tmp_path / f"in{suffix}", replace(labels))
    with pytest.warns(UserWarning, match="a person's label"):
        result = pg.refine(tmp_path / f"in{suffix}")
    pg.write_keypoints(tmp_path / f"out{suffix}", result.keypoints)
    np.testing.assert_array_equal(pg.read_keypoints(tmp_path / f"out{suffix}").xy, labels.xy)
    assert not result.changes.any()


def test_labels_among_predictions_stay_and_no_estimate_becomes_one(tmp_path):
    pytest.importorskip("sleap_io")
    given = keypoints(MOUSE, walk(60), noise=2)
    labelled = np.zeros(given.seen.shape, bool)
    labelled[[10, 30]], given.likelihood[[10, 30]], given.likelihood[40:] = True, 1, 1
    given.xy[30, 0, 1] = given.xy[45:48] = np.nan
    pg.write_keypoints(tmp_path / "in.slp", replace(given, labelled=labelled))
    pg.write_keypoints(tmp_path / "out.slp", pg.refine(tmp_path / "in.slp").keypoints)
    after = pg.read_keypoints(tmp_path / "out.slp")
    np.testing.assert_array_equal(after.labelled, labelled)
    np.testing.assert_array_equal(after.xy[labelled], given.xy[labelled])


def test_a_smoothed_point_does_not_pass_for_a_pin(tmp_path):
    given = pg.Keypoints.single(list(MOUSE), keypoints(MOUSE, walk(40)).xy[:, 0])
    pg.write_keypoints(tmp_path / "out.csv", pg.refine(given).keypoints)
    with pytest.raises(pg.InputError, match="are predictions"):
        pg.refine(given, pins=tmp_path / "out.csv")


def test_only_the_labels_in_a_file_of_pins_are_pins():
    given, pins = keypoints(MOUSE, walk(40)), keypoints(MOUSE, walk(40), noise=2)
    pins.likelihood[7] = 1
    result = pg.refine(given, pins=replace(pins, labelled=pins.likelihood == 1))
    assert np.flatnonzero((result.changes == pg.Change.PINNED).any(axis=(1, 2))).tolist() == [7]


def test_a_misspelt_pin_joint_is_refused_with_the_right_name():
    pins = pg.Keypoints.single(["back", "snuot"], [[[470, 240], [470, 270]]])
    with pytest.raises(pg.InputError, match=r'"snuot".*snout'):
        pg.refine(keypoints(MOUSE, walk(40)), pins=pins)


def in_three_dimensions():
    flat = keypoints(MOUSE, walk(120))
    heights = np.array([10, 22, 14, 12, 0]) + 8 * np.sin(np.arange(120) / 15)[:, None, None]
    return replace(flat, z=200 + heights + np.random.default_rng(1).normal(0, 0.4, heights.shape))


@pytest.mark.parametrize("jump", [(90, -70, 150), (0, 0, 150), (0, 80, 12)])
def test_a_jump_comes_back_in_all_three_coordinates(jump):
    truth = in_three_dimensions()
    points = truth.points.copy()
    points[50:54, 0, 0] += jump
    result = pg.refine(truth.with_points(points))
    assert misses(result, truth).max() < 3
    assert np.argwhere(result.changes).tolist() == [[frame, 0, 0] for frame in range(50, 54)]


def test_z_follows_a_swap_a_gap_and_a_pin():
    truth = in_three_dimensions()
    points = truth.points.copy()
    points[20:45, 0, [1, 2]], points[70:74, 0, 4] = points[20:45, 0, [2, 1]], np.nan
    pins = pg.Keypoints.single(["back"], truth.points[100, :, 3:4] + 1, frames=[100])
    result = pg.refine(truth.with_points(points), pins=pins)
    assert misses(result, truth).max() < 3
    np.testing.assert_array_equal(result.keypoints.points[100, 0, 3], pins.points[0, 0, 0])


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """A speckled disc that crosses a speckled floor, three points on it, and the video."""
    from scipy.ndimage import gaussian_filter

    from pgmtrack.io.video.streams import write_video

    random, (y, x) = np.random.default_rng(0), np.indices((192, 256))
    floor, coat = (level + 150 * gaussian_filter(random.normal(size=x.shape), 2) for level in (190, 70))
    centres = np.round(120 + 2.5 * np.arange(40)) + 1j * np.round(120 + 15 * np.sin(np.arange(40) / 6))
    greys = [
        np.where(abs(x + 1j * y - c) < 22, np.roll(coat, (int(c.imag), int(c.real)), (0, 1)), floor) for c in centres
    ]
    path = tmp_path_factory.mktemp("filmed") / "whole.mp4"
    write_video(path, (np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3) for grey in greys), 30)
    return keypoints(["a", "b", "c"], centres[:, None] + [14, -10 - 10j, -10 + 10j]), path


def test_a_cropped_analysis_is_refined_with_its_part_of_the_whole_video(filmed):
    whole, video = filmed
    cropped = replace(whole, xy=whole.xy - (80, 60), crop=(80, 60, 256, 192))
    pins = replace(whole, likelihood=np.ones(whole.seen.shape)).select([20])  # placed on the whole video
    expected = pg.refine(whole, video, pins=pins).keypoints.xy - (80, 60)
    np.testing.assert_allclose(pg.refine(cropped, video, pins=pins).keypoints.xy, expected, atol=0.3)


def test_a_crop_that_no_file_states_is_refused(filmed):
    whole, video = filmed
    with pytest.raises(pg.InputError, match=r"shifted by about \((7|8)\d, (5|6)\d\) pixels.*crop"):
        pg.refine(replace(whole, xy=whole.xy - (80, 60)), video)


def test_a_video_that_does_not_move_with_the_points_is_not_used(filmed):
    whole, video = filmed
    other = replace(whole, xy=whole.xy[::-1] * (1, 0.3))
    with pytest.warns(UserWarning, match="does not move with the points"):
        np.testing.assert_array_equal(pg.refine(other, video).keypoints.xy, pg.refine(other).keypoints.xy)


def test_a_boolean_column_of_anipose_is_kept(tmp_path):
    truth, columns = keypoints(MOUSE, walk(60)), {}
    for joint, points, scores in zip(
        MOUSE, truth.xy[:, 0].swapaxes(0, 1).copy(), truth.likelihood[:, 0].T, strict=True
    ):
        points[30] += 80 * (joint == "snout")
        values = {"x": points[:, 0], "y": points[:, 1], "likelihood": scores, "interpolated": scores < 0.92}
        columns |= {("net", joint, name): value for name, value in values.items()}
    table = pd.DataFrame(columns).rename_axis(columns=["scorer", "bodyparts", "coords"])
    table.to_hdf(tmp_path / "in.h5", key="df_with_missing", format="table")
    result = pg.refine(tmp_path / "in.h5")
    pg.write_keypoints(tmp_path / "out.h5", result.keypoints)
    flags = [each.xs("interpolated", axis=1, level=2) for each in (pd.read_hdf(tmp_path / "out.h5"), table)]
    np.testing.assert_array_equal(*flags)
    assert misses(result, truth).max() < 3


def test_the_symmetries_of_a_sleap_yaml_skeleton_swap_ears_back(tmp_path):
    names = ["snout", "ear_a", "ear_b", "back", "tail_base"]
    nodes = [{"name": name} for name in names]
    edges = [{"source": dict(nodes[a]), "destination": dict(nodes[b])} for a, b in ((3, 0), (0, 1), (0, 2), (3, 4))]
    skeleton = {"mouse": {"nodes": nodes, "edges": edges, "symmetries": [[dict(nodes[2]), dict(nodes[1])]]}}
    (tmp_path / "skeleton.yaml").write_text(yaml.safe_dump(skeleton))
    truth, given = keypoints(names, walk(120)), keypoints(names, walk(120))
    given.xy[40:50, 0, [1, 2]] = given.xy[40:50, 0, [2, 1]]
    assert misses(pg.refine(given, skeleton=tmp_path / "skeleton.yaml"), truth).max() < 3


def test_a_skeleton_without_mirror_pairs_stops_all_swaps(tmp_path):
    (tmp_path / "skeleton.json").write_text('{"edges": [["snout", "left_ear"]], "mirrored": []}')
    given = keypoints(MOUSE, walk(120))
    given.xy[40:50, 0, [1, 2]] = given.xy[40:50, 0, [2, 1]]
    swaps = [pg.refine(given, skeleton=each).counts()["swapped"] for each in (None, tmp_path / "skeleton.json")]
    assert swaps == [20, 0]


@pytest.mark.parametrize("elsewhere", [0, 200, np.nan])
def test_the_bouts_of_a_tongue_are_still_told_by_its_likelihood(elsewhere):
    body, out = MOUSE | {"tongue": 38}, np.arange(200) % 20 < 6
    given = keypoints(body, walk(200, body))
    given.xy[~out, 0, -1] += elsewhere
    given.likelihood[~out, 0, -1] = 0.02 * ~np.isnan(elsewhere)
    result = pg.refine(given)
    np.testing.assert_array_equal(result.keypoints.likelihood[:, 0, -1] > 0.5, out)
    assert result.quality()["percent_likely_wrong"] == 0


def test_a_lamp_that_blinks_is_still_told_by_its_likelihood():
    on = np.arange(200) % 20 < 6
    given = keypoints([*MOUSE, "lamp"], np.column_stack([walk(), np.full(200, 900 + 50j)]))
    given.likelihood[~on, 0, -1] = 0.02
    np.testing.assert_array_equal(pg.refine(given).keypoints.likelihood[:, 0, -1] > 0.5, on)


def test_a_file_in_metres_keeps_its_precision(tmp_path):
    given = keypoints(MOUSE, walk())
    pixels, metres = pg.refine(given), pg.refine(replace(given, xy=given.xy / 5000))
    np.testing.assert_allclose(metres.keypoints.xy * 5000, pixels.keypoints.xy, atol=0.05)
    metres.write_errors(tmp_path / "errors.csv")
    bars = np.loadtxt(tmp_path / "errors.csv", delimiter=",", skiprows=2)[:, 1:]
    np.testing.assert_allclose(bars * 5000, pixels.errors[:, 0], rtol=0.1)


def test_scores_that_were_not_judged_stay_out_of_the_quality():
    given = keypoints(MOUSE, walk())
    given = replace(given, likelihood=100 * given.likelihood)
    assert 0.9 < pg.refine(given, keep=["snout"]).quality()["mean_likelihood"] < 1
    unjudged = pg.refine(given, identities_only=True).quality()
    assert np.isnan([unjudged["mean_likelihood"], unjudged["percent_likely_wrong"]]).all()


@pytest.mark.parametrize("identities_only", [False, True])
@pytest.mark.parametrize("suffix", [".json", ".slp", ".analysis.csv"])
def test_untracked_poses_are_written_with_their_tracks_which_pins_may_name(tmp_path, suffix, identities_only):
    if suffix == ".slp":
        pytest.importorskip("sleap_io")
    truth = replace(keypoints(MOUSE, walk(40), walk(40) + 300j), individuals=("individual_0", "individual_1"))
    shuffled = np.where((np.arange(40) % 3 == 1)[:, None], [1, 0], [0, 1])
    pg.write_keypoints(source := tmp_path / f"in{suffix}", truth.reordered(shuffled))
    pg.write_keypoints(tmp_path / f"out{suffix}", pg.refine(source, identities_only=identities_only).keypoints)
    written = pg.read_keypoints(tmp_path / f"out{suffix}")
    assert written.tracks == ("track_0", "track_1")
    np.testing.assert_allclose(written.xy, truth.xy, atol=3)
    pins = pg.Keypoints(truth.joints, ("track_1",), np.array([10]), truth.xy[10:11, 1:], np.ones((1, 1, 5)))
    assert (pg.refine(source, pins=pins).changes[10, 1] == pg.Change.PINNED).all()
