from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.tasks.refinement import refiner

pytestmark = pytest.mark.filterwarnings("ignore:No individual is seen")

CLIP = pg.synthetic_clip(frames=120)
TRUTH = CLIP.truth
ARM = ["shoulder", "elbow", "wrist"]
RUN = slice(40, 60)


def predicted(noise=0.4, seed=0, truth=TRUTH):
    """Fresh arrays, which a test may damage in place."""
    xy = truth.xy + np.random.default_rng(seed).normal(0, noise, truth.xy.shape)
    return replace(truth, xy=xy, likelihood=np.full(truth.seen.shape, 0.95))


def at(joint):
    return TRUTH.joints.index(joint)


def errors(result, truth=TRUTH):
    return np.linalg.norm(result.keypoints.xy - truth.xy, axis=-1)


def two_figures():
    xy = np.concatenate([TRUTH.xy, TRUTH.xy[::-1] + np.array([200, 0])], axis=1)
    return pg.Keypoints(TRUTH.joints, ("anna", "ben"), TRUTH.frames, xy, np.ones(xy.shape[:-1]))


def test_right_points_stay_where_they_were():
    given = predicted()
    result = pg.refine(given)
    assert not result.changes.any()
    assert np.median(errors(result, given)) < 0.5
    assert result.proved == result.windows == 1


def test_jitter_is_reduced():
    given = predicted(noise=3)
    assert errors(pg.refine(given)).mean() < 0.8 * np.linalg.norm(given.xy - TRUTH.xy, axis=-1).mean()


@pytest.mark.parametrize("length", [1, 5, 30])
def test_a_confident_jump_is_put_back(length):
    given = predicted()
    given.xy[40 : 40 + length, 0, at("left_knee")] += (90, -40)
    result = pg.refine(given)
    assert errors(result).max() < 15
    assert np.argwhere(result.changes)[:, 0].tolist() == list(range(40, 40 + length))
    assert 40 <= next(iter(result.doubtful_frames())) < 40 + length


@pytest.mark.parametrize("length", [1, 8, 25])
def test_a_jump_of_the_whole_pose_is_put_back_or_hidden(length):
    given = predicted()
    given.xy[40 : 40 + length] += 250
    result = pg.refine(given)
    assert np.nanmax(errors(result)) < 20
    assert np.flatnonzero(result.changes.all(axis=(1, 2))).tolist() == list(range(40, 40 + length))


def test_confident_points_on_an_absent_animal_are_hidden():
    given = predicted()
    given.xy[40:80] = np.random.default_rng(1).normal(8, 1, given.xy[40:80].shape) - 100
    assert not pg.refine(given).keypoints.seen[40:80].any()


def test_a_swapped_limb_is_swapped_back_whole():
    given = predicted()
    left, right = ([at(f"{side}_{part}") for part in ARM] for side in ("left", "right"))
    given.xy[RUN, 0, left + right] = given.xy[RUN, 0, right + left]
    result = pg.refine(given)
    assert errors(result).max() < 3
    assert (result.changes[RUN, 0, left + right] == pg.Change.SWAPPED).all()


def test_fast_real_motion_is_left_alone():
    still = replace(TRUTH, xy=np.repeat(TRUTH.xy[:1], 120, axis=0))
    elbow, wrist = (still.xy[:, 0, at(joint)] @ (1, 1j) for joint in ("left_elbow", "left_wrist"))
    frames = np.arange(120)
    flick = elbow + (wrist - elbow) * np.exp(1j * np.sin((frames - 50) * np.pi / 5) * ((frames >= 50) & (frames <= 70)))
    still.xy[:, 0, at("left_wrist")] = np.stack([flick.real, flick.imag], axis=1)
    assert errors(pg.refine(predicted(truth=still)), still).max() < 3


def test_a_rare_pose_that_is_reached_smoothly_is_kept():
    still = replace(TRUTH, xy=np.repeat(TRUTH.xy[:1], 120, axis=0))
    elbow, wrist = (still.xy[:, 0, at(joint)] @ (1, 1j) for joint in ("left_elbow", "left_wrist"))
    raised = elbow + (wrist - elbow) * np.exp(1j * np.interp(np.arange(120), [45, 50, 70, 75], [0, 2, 2, 0]))
    still.xy[:, 0, at("left_wrist")] = np.stack([raised.real, raised.imag], axis=1)
    assert errors(pg.refine(predicted(truth=still)), still).max() < 3


def test_a_body_that_comes_nearer_is_kept():
    truth = pg.synthetic_clip(frames=300).truth
    truth = replace(truth, xy=truth.xy * np.interp(np.arange(300), [220, 260], [1, 2])[:, None, None, None])
    assert not pg.refine(predicted(truth=truth)).changes.any()


def test_a_hidden_joint_is_reported_as_hidden():
    given, ankle = predicted(), at("left_ankle")
    given.xy[20:110, 0, ankle] = np.random.default_rng(1).uniform(0, 600, (90, 2))
    given.likelihood[20:110, 0, ankle] = 0.05
    result = pg.refine(given)
    assert not result.keypoints.seen[60:70, 0, ankle].any()
    assert (result.changes[35:95, 0, ankle] == pg.Change.HIDDEN).all()
    assert not result.keypoints.likelihood[35:95, 0, ankle].any()
    assert errors(result)[result.keypoints.likelihood > 0.9].max() < 3  # an estimate is sure only if it is right


def test_an_absent_animal_gets_no_coordinates():
    given = predicted()
    given.xy[40:80] = np.random.default_rng(1).uniform(0, 600, given.xy[40:80].shape)
    given.likelihood[40:80] = 0.02
    assert not pg.refine(given).keypoints.seen[50:70].any()


def test_a_brief_gap_is_filled_and_a_long_absence_is_not():
    given = predicted()
    given.xy[:2] = given.xy[10:13] = given.xy[50:90] = np.nan
    result = pg.refine(replace(given))
    assert errors(result)[10:13].max() < 5
    assert (result.changes[10:13] == pg.Change.FILLED).all()
    assert np.flatnonzero(~result.keypoints.seen.any(axis=(1, 2))).tolist() == [0, 1, *range(50, 90)]


def test_a_pin_is_kept_exactly_and_its_neighbours_follow():
    given = predicted()
    left, right = ([at(f"{side}_{part}") for part in ARM] for side in ("left", "right"))
    given.xy[:, 0, left + right] = given.xy[:, 0, right + left]  # throughout, so that only a pin can tell
    pins = TRUTH.select(frames=[60])
    result = pg.refine(given, pins=pins)
    np.testing.assert_array_equal(result.keypoints.xy[60], pins.xy[0])
    assert (result.changes[60] == pg.Change.PINNED).all()
    before = np.linalg.norm(given.xy - TRUTH.xy, axis=-1)
    assert errors(result)[55:66].mean() < 0.1 * before[55:66].mean()


def test_a_pin_on_a_joint_that_slid_off_brings_its_neighbours_back():
    given, wrist = predicted(), at("left_wrist")
    given.xy[40:80, 0, wrist, 1] += 28 * np.sin(np.linspace(0, np.pi, 40))
    result = pg.refine(given, pins=TRUTH.select(frames=[60], joints=["left_wrist"]))
    assert errors(result)[56:65, 0, wrist].max() < 8


def test_the_video_carries_a_joint_through_a_gap(tmp_path):
    given, elbow, video = predicted(), at("right_elbow"), CLIP.save(tmp_path / "clip.mp4")
    given.xy[30:55, 0, elbow] = np.nan
    alone, helped = (errors(pg.refine(replace(given), source))[30:55, 0, elbow].mean() for source in (None, video))
    assert helped < alone / 3


def test_a_video_of_another_length_is_refused_with_both_counts(tmp_path):
    with pytest.raises(pg.InputError, match=r"120 frames .* and 7 in"):
        pg.refine(TRUTH, pg.synthetic_clip(frames=7).save(tmp_path / "short.mp4"))


def test_an_ensemble_outvotes_its_wrong_member():
    members = [predicted(seed=seed) for seed in range(3)]
    members[0].xy[:, 0, at("head")] += 40
    result = pg.refine(members)
    assert errors(result).max() < 3
    assert (result.changes[:, 0, at("head")] == pg.Change.MOVED).all()


def test_an_ensembles_members_may_disagree_on_who_is_who():
    truth = two_figures()
    members = [predicted(truth=truth), predicted(seed=1, truth=replace(truth, xy=truth.xy[:, ::-1]))]
    members[0].xy[RUN, 0, at("head")] = np.nan  # which only the other member can give, and under its other name
    assert errors(pg.refine(members), truth).max() < 3


@pytest.mark.parametrize("pinned", [5, 90])
def test_a_pin_says_who_is_who_in_the_whole_file(pinned):
    truth = two_figures()
    given = predicted(truth=truth)
    given.xy[:50] = given.xy[:50, ::-1]
    assert errors(pg.refine(given, pins=truth.select([pinned], ["ben"])), truth).max() < 3


@pytest.mark.parametrize("swapped", [RUN, slice(40, None), slice(10)])
def test_a_swap_between_animals_is_undone(swapped):
    truth = two_figures()
    given = predicted(truth=truth)
    given.xy[swapped] = given.xy[swapped, ::-1]
    result = pg.refine(given)
    assert errors(result, truth).max() < 3
    assert (result.changes[swapped] == pg.Change.REASSIGNED).all()


def test_one_joint_swapped_between_animals_is_given_back():
    truth = two_figures()
    given = predicted(truth=truth)
    given.xy[RUN, :, at("head")] = given.xy[RUN, ::-1, at("head")]
    assert errors(pg.refine(given), truth).max() < 3


def test_untracked_poses_are_linked():
    truth = replace(two_figures(), individuals=("individual_0", "individual_1"))
    given = predicted(truth=truth)
    shuffled = np.random.default_rng(0).random(120) < 0.5
    shuffled[0] = False
    given.xy[shuffled] = given.xy[shuffled, ::-1]
    assert errors(pg.refine(given), truth).max() < 3


@pytest.mark.parametrize(
    "part",
    [
        {"frames": [7]},
        {"frames": [7, 8]},
        {"frames": [7, 8, 9]},
        {"frames": range(0, 120, 3)},
        {"joints": ["head"]},
        {"joints": ["head", "neck"]},
    ],
)
def test_small_files_come_back_nearly_as_they_were(part):
    given = predicted().select(**part)
    assert errors(pg.refine(given), given).max() < 3


def test_a_joint_or_a_file_that_is_never_seen_stays_empty():
    given = predicted()
    given.xy[:, 0, at("neck")] = np.nan
    np.testing.assert_array_equal(pg.refine(replace(given)).keypoints.seen, given.seen)
    assert not pg.refine(replace(given, xy=given.xy * np.nan)).keypoints.seen.any()


def test_unrelated_stills_are_left_as_they_are():
    given = predicted().select(frames=[0, 7, 20, 31, 47, 64])
    with pytest.warns(UserWarning, match="nothing to go by"):
        np.testing.assert_array_equal(pg.refine(given).keypoints.xy, given.xy)


def test_frames_far_apart_cost_nothing():
    given = replace(predicted(), frames=np.concatenate([np.arange(60), 10**11 + np.arange(60)]))
    given.xy[[30, 90], 0, at("head")] += 70
    assert errors(pg.refine(given)).max() < 3


@pytest.mark.parametrize(("zoom", "scores"), [(0.01, 1), (20, 1), (1, 50)])
def test_the_units_of_pixels_and_scores_do_not_matter(zoom, scores):
    given = predicted()
    given.xy[RUN, 0, at("head")] += 70
    scaled = replace(given, xy=given.xy * zoom, likelihood=given.likelihood * scores)
    result = pg.refine(given)
    assert errors(result).max() < 15
    np.testing.assert_allclose(pg.refine(scaled).keypoints.xy / zoom, result.keypoints.xy, atol=0.1)


def test_windows_join_without_a_seam(monkeypatch):
    given = predicted()
    given.xy[50:70, 0, at("head")] += 70
    whole = pg.refine(given)
    monkeypatch.setattr(refiner, "WINDOW_POINTS", 0)
    monkeypatch.setattr(refiner, "SHORTEST_WINDOW", 90)
    pieces = pg.refine(given)
    assert pieces.windows == 2
    assert errors(pieces).max() < 15
    np.testing.assert_allclose(pieces.keypoints.xy, whole.keypoints.xy, atol=0.01)


def test_the_selection_is_the_optimum_that_a_junction_tree_finds():
    given = predicted(noise=6).select(frames=range(12), joints=["neck", "left_shoulder", "right_shoulder"])
    model = pg.load_model("refine").model(pg.guess_skeleton(given))
    graph = pg.bind(model, predictions=ft.measure_predictions(given), video=None)
    assert pg.solve(graph, "dual").score == pytest.approx(pg.solve(graph, "junction_tree").score, abs=1e-3)


def test_a_users_model_needs_no_special_columns(tmp_path):
    (tmp_path / "own.py").write_text(
        "import numpy as np\nimport pgmtrack as pg\n"
        "@pg.feature\n"
        "def shifted(predictions, name):\n"
        "    points = predictions.points[:, predictions.index(name), None]\n"
        "    return pg.States(xy=np.stack([points.real + 30, points.imag], axis=-1))\n"
        "def model(skeleton):\n"
        "    joints = [pg.Variable(name, shifted(pg.Input('predictions'), name)) for name in skeleton.joints]\n"
        "    return pg.Model(*(joint.x for joint in joints))\n"
    )
    np.testing.assert_allclose(errors(pg.refine(TRUTH, model=tmp_path / "own.py")), 30, atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pins": replace(TRUTH.select(frames=[0]), frames=[500])}, "frame 500"),
        ({"pins": pg.Keypoints.single(["tail"], [[[1, 2]]])}, 'no joint "tail"'),
        ({"model": "online"}, "pgmtrack track"),
        ({"solver": "junction_tre"}, "junction_tree"),
    ],
)
def test_what_does_not_fit_gets_a_message(options, message):
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.refine(TRUTH, **options)


@pytest.mark.parametrize("away", [slice(35, 70), slice(0, 70), slice(40, None)])
def test_a_swap_is_undone_while_one_animal_is_absent(away):
    truth = two_figures()
    truth.xy[away, 1] = np.nan
    given = predicted(truth=truth)
    given.xy[RUN], given.likelihood[RUN] = given.xy[RUN, ::-1], given.likelihood[RUN, ::-1]
    result = pg.refine(given)
    np.testing.assert_array_equal(result.keypoints.seen, truth.seen)
    assert np.nanmax(errors(result, truth)) < 3


def test_a_swap_is_undone_when_an_animal_comes_back_under_the_others_name():
    truth = two_figures()
    truth.xy[30:80, 1] = np.nan
    given = predicted(truth=truth)
    given.xy[80:100] = given.xy[80:100, ::-1]
    assert errors(pg.refine(replace(given)), truth)[truth.seen].max() < 3


def test_fragments_of_one_track_are_joined_under_the_first_name():
    given = predicted(truth=replace(two_figures(), xy=np.repeat(TRUTH.xy, 2, axis=1)))
    given.xy[60:, 0] = given.xy[:60, 1] = np.nan
    result = pg.refine(replace(given))
    assert result.keypoints.seen.sum(axis=(0, 2)).tolist() == [TRUTH.seen.sum(), 0]
    assert (result.changes[60:, 0] == pg.Change.REASSIGNED).all()


def test_further_candidates_follow_a_reassigned_pose():
    truth = two_figures()
    given = replace(predicted(truth=truth), candidates=np.insert(truth.xy + 9, 2, 0.1, axis=-1)[..., None, :])
    expected = given.candidates.copy()
    given.xy[RUN], given.candidates[RUN] = given.xy[RUN, ::-1], given.candidates[RUN, ::-1]
    np.testing.assert_array_equal(pg.refine(given).keypoints.candidates, expected)


def test_a_video_too_small_for_the_points_is_refused_with_its_size(tmp_path):
    clip = pg.synthetic_clip(frames=5)
    video = pg.open_video(clip.save(tmp_path / "clip.mp4"))
    with pytest.raises(pg.InputError, match=f"outside the {video.width} x {video.height} picture"):
        pg.refine(replace(clip.truth, xy=clip.truth.xy * 4), video)
    with pytest.raises(pg.InputError, match='pin of "head" in frame 2'):
        pg.refine(clip.truth, video, pins=pg.Keypoints.single(["head"], [[[5000, 5]]], frames=[2]))


@pytest.mark.parametrize("given", [pd.DataFrame({"x": [1]}), TRUTH.xy, None])
def test_an_object_that_is_not_keypoints_gets_a_message(given):
    with pytest.raises(pg.InputError, match=f"not a {type(given).__name__}"):
        pg.refine(given)


def test_too_many_joints_are_refused():
    with pytest.raises(pg.InputError, match="at most 200"):
        pg.refine(pg.Keypoints.single(list(map(str, range(201))), np.ones((2, 201, 2))))


def test_frames_are_ranked_by_doubt():
    given = predicted()
    for frame, joints in ((20, 1), (60, 4), (100, 2)):
        given.xy[frame, 0, :joints] += 150
    assert list(pg.refine(given).doubtful_frames(3)) == [60, 100, 20]


def test_a_longer_file_makes_no_larger_graph(monkeypatch):
    monkeypatch.setattr(refiner, "WINDOW_POINTS", 600)
    long = pg.Keypoints.single(TRUTH.joints[:3], np.tile(predicted().xy[:, 0, :3], (20, 1, 1)))
    sizes = [len(window.frames) for window in refiner.refine_stages(long)]
    assert max(sizes) <= 200 < 2400 <= sum(sizes)


@pytest.mark.parametrize("offset", [8, 15])
def test_a_pin_on_a_small_lasting_error_leaves_no_spike(offset):
    given, wrist = predicted(), at("left_wrist")
    given.xy[30:90, 0, wrist, 0] += offset
    found = errors(pg.refine(given, pins=TRUTH.select([60], joints=["left_wrist"])))[:, 0, wrist]
    assert found[58:63].max() < 0.45 * offset


def test_a_pin_on_a_small_error_of_one_frame_leaves_its_neighbours_alone():
    given, wrist = predicted(), at("left_wrist")
    given.xy[60, 0, wrist, 0] += 8
    assert errors(pg.refine(given, pins=TRUTH.select([60], joints=["left_wrist"])))[50:70].max() < 2


def test_pins_for_several_animals_must_say_whose_they_are():
    with pytest.raises(pg.InputError, match='row "individuals", with one of anna, ben'):
        pg.refine(two_figures(), pins=TRUTH.select([3]))


def test_identities_only_renames_and_moves_nothing():
    truth = predicted(truth=two_figures())
    truth.xy[80:84, 0, at("head")] += 90
    given = replace(truth)
    given.xy[RUN] = given.xy[RUN, ::-1]
    result = pg.refine(given, identities_only=True)
    np.testing.assert_array_equal(result.keypoints.xy, truth.xy)
    np.testing.assert_array_equal(result.keypoints.likelihood, truth.likelihood)


def test_joints_that_are_kept_come_out_as_predicted():
    given, head = predicted(), at("head")
    given.xy[50:54, 0, [head, at("left_knee")]] += 90
    given.xy[70, 0, head] = np.nan
    result = pg.refine(replace(given), keep=["head"])
    np.testing.assert_array_equal(result.keypoints.xy[:, 0, head], given.xy[:, 0, head])
    assert np.delete(errors(result), head, axis=2).max() < 5
    with pytest.raises(pg.InputError, match='no joint "haed"'):
        pg.refine(given, keep=["haed"])


@pytest.mark.parametrize(("longest", "empty"), [(None, []), (3, [*range(50, 54)]), (0, [10, 11, 12, *range(50, 54)])])
def test_no_gap_longer_than_asked_is_filled(longest, empty):
    given = predicted()
    given.xy[10:13, 0, at("head")] = np.nan
    given.xy[50:54, 0, at("left_knee")] += 90
    result = pg.refine(replace(given), max_gap=longest)
    assert np.nonzero(~result.keypoints.seen)[0].tolist() == empty
    assert (result.changes[50:54, 0, at("left_knee")] == pg.Change.HIDDEN).all()


def test_one_review_frame_is_enough_for_a_long_rest():
    doubt, travel = np.full(TRUTH.seen.shape, 0.5, np.float32), np.repeat([0, 0.2], 60)
    result = replace(pg.refine(predicted()), doubt=doubt, travel=travel)
    assert [frame < 60 for frame in sorted(result.doubtful_frames(5))] == [True, False, False, False, False]


@pytest.mark.parametrize("gap", [5, 20, 40, 60])
def test_two_animals_swapped_across_a_gap_are_mended_or_listed(gap):
    truth = two_figures()
    given = predicted(truth=truth)
    given.xy[30 : 30 + gap], given.xy[30 + gap :] = np.nan, given.xy[30 + gap :, ::-1]
    result = pg.refine(replace(given))
    assert errors(result, truth)[given.seen].max() < 3 or 30 + gap in result.doubtful_frames()
