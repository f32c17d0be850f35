from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.cli import main
from pgmtrack.features.sightings.following import CloseUps
from pgmtrack.features.sightings.presence import shows_somebody

MODELS = ["paths", "stretchable", "stitched"]
CLIP = pg.synthetic_clip(frames=8)
TRUTH, HEIGHT, WIDTH = CLIP.truth, *CLIP.pictures.shape[1:3]
WRIST = TRUTH.joints.index("left_wrist")


def blobs(xy):
    """Heat maps of the whole picture, in cells of 4 pixels."""
    x, y = (4 * np.arange(side // 4) + 1.5 for side in (WIDTH, HEIGHT))
    return np.exp(-((x - xy[..., 0, None, None]) ** 2 + (y[:, None] - xy[..., 1, None, None]) ** 2) / 50)


def misled():
    """In frames 3 and 4, a wrist has a higher peak far away."""
    values = blobs(TRUTH.xy[:, 0])
    values[3:5, WRIST] = np.maximum(0.6 * values[3:5, WRIST], blobs(TRUTH.xy[3:5, 0, WRIST] + (45, 35)))
    return values


def errors(found):
    return np.linalg.norm(found.select(joints=TRUTH.joints).xy - TRUTH.xy, axis=-1)[:, 0]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_takes_heat_maps_and_passes_over_a_false_peak(model):
    maps = ft.heat_maps(misled(), TRUTH.joints, box=(0, 0, WIDTH, HEIGHT))
    wrong = errors(pg.track(CLIP.pictures, model=model, detector=maps))
    assert wrong[3:5, WRIST].max() < 8
    assert wrong.mean() < 3


def test_the_command_takes_a_file_of_log_probabilities_and_some_of_its_frames(tmp_path):
    np.savez(tmp_path / "maps.npz", values=np.log(misled() + 1e-6), joints=TRUTH.joints, box=(0, 0, WIDTH, HEIGHT))
    video, option = CLIP.save(tmp_path / "clip.mp4"), f"detector={tmp_path / 'maps.npz'}"
    with pytest.raises(SystemExit, match="0"):
        main(["track", str(video), "--frames", "2:8", "--option", option, "-o", str(tmp_path / "out.csv")])
    assert pg.evaluate(TRUTH.select(range(2, 8)), tmp_path / "out.csv").pck(0.1) > 95


@pytest.mark.parametrize("model", MODELS)
def test_candidates_bridge_a_missing_joint_and_leave_a_frame_without_any_empty(model):
    xy = TRUTH.xy.repeat(2, axis=1)
    xy[:, 1], xy[7], xy[2, 0, WRIST] = np.nan, np.nan, np.nan
    xy[4, 1, WRIST] = xy[4, 0, WRIST] + (45, 35)
    odds = np.where(np.isnan(xy[..., 0]), 0, [[0.6], [0.9]])
    found = pg.track(
        CLIP.pictures, model=model, detector=pg.Keypoints(TRUTH.joints, ("a", "b"), TRUTH.frames, xy, odds)
    )
    wrong, likelihood = errors(found), found.select(joints=TRUTH.joints).likelihood[:7, 0]
    assert np.argwhere(likelihood == 0).tolist() == [[2, WRIST]]
    assert np.isnan(wrong[7]).all()
    assert wrong[4, WRIST] < 8
    assert wrong[2, WRIST] < 15
    assert wrong[:7].mean() < 3


@pytest.mark.parametrize("form", ["confidences", "under 0", "logarithms", "candidates"])
@pytest.mark.parametrize("frames", [range(8), range(5, 8)])
def test_frames_with_only_faint_detections_are_empty_even_in_a_window_of_their_own(form, frames):
    values, odds = blobs(TRUTH.xy[:, 0]), np.full(TRUTH.likelihood.shape, 0.9)
    values[5:], odds[5:] = np.random.default_rng(0).uniform(0.001, 0.02, values[5:].shape), 0.02
    values = {"under 0": values - 0.03, "logarithms": np.log(values + 1e-6)}.get(form, values)
    detector = ft.heat_maps(values, TRUTH.joints, box=(0, 0, WIDTH, HEIGHT))
    if form == "candidates":
        detector = pg.Keypoints(TRUTH.joints, TRUTH.individuals, TRUTH.frames, TRUTH.xy, odds)
    found = pg.load_tracker("stitched", detector=detector, poses=2)(CLIP.pictures, frames=frames).keypoints
    assert found.seen.any(axis=(1, 2)).tolist() == [frame < 5 for frame in frames]


@pytest.mark.parametrize(
    ("margins", "expected"),
    [
        ([-0.1, 0.2, -0.1, -0.1], [0, 0, 0, 0]),
        ([1, -0.3, 1], [1, 1, 1]),
        ([1, 1, -0.3, -0.3], [1, 1, 0, 0]),
        ([0.8], [1]),
        ([0.6, 0.6, 0.6], [0, 0, 0]),
        ([0.2, 0.8, -1, 0.6, 0.6], [1, 1, 0, 0, 0]),
        ([1, -np.inf, 1], [1, 0, 1]),
    ],
)
def test_a_narrow_margin_gives_way_to_its_neighbours_and_a_stretch_needs_a_clear_one(margins, expected):
    assert shows_somebody(np.array(margins), 0.7).tolist() == expected


@pytest.mark.parametrize("frames", [2, 3, 8])
def test_no_frame_of_a_short_noisy_clip_counts_as_frozen(frames):
    pictures = np.random.default_rng(0).integers(256, size=(frames, 48, 48, 3), dtype=np.uint8)
    detector = pg.joint_source().close_ups.keywords["detector"]
    video = [pg.Frame.of(picture, index) for index, picture in enumerate(pictures)]
    close = CloseUps(detector, video, np.tile([[10.0, 10], [38, 38]], (frames, 1, 1)), np.ones(frames))
    assert close.thresholds == pytest.approx(detector.threshold)


def test_weights_from_labelled_clips_are_named_as_the_cause_without_labels():
    with pytest.raises(pg.InputError, match="leave out --weights"):
        pg.track(CLIP.pictures, weights=pg.Weights({"flow": np.array(150.0)}, {"model": "paths"}))


def test_detections_of_a_longer_video_are_warned_of():
    with pytest.warns(UserWarning, match="span 8 frames, and the video has 2"):
        pg.track(CLIP.pictures[:2], detector=TRUTH)


def test_a_subject_of_other_joints_gets_limbs_of_its_own():
    animal = replace(TRUTH.select(joints=["head", "neck", "left_hip"]), joints=("snout", "nape", "tail"), skeleton=None)
    found = pg.track(CLIP.pictures, detector=animal)
    assert found.joints == animal.joints
    assert np.abs(found.xy - animal.xy).mean() < 2


def test_a_single_frame_is_tracked():
    first = TRUTH.select([0])
    assert pg.evaluate(first, pg.track(CLIP.pictures[:1], detector=first)).pck(0.1) == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "moving_part"}, "moving_parts"),
        ({"detector": "star"}, "detector with joints"),
        ({"detector": "gone.npz"}, "Can't read heat maps from gone.npz"),
        ({"detector": np.zeros((8, 2, 4, 4))}, "ft.heat_maps or pg.Keypoints"),
        ({"detector": ft.heat_maps(misled()[:5], TRUTH.joints, box=(0, 0, WIDTH, HEIGHT))}, "have 5 frames"),
        ({"zoom": 100}, "zoom over 0"),
        ({"megapixels": 0}, "some megapixels"),
        ({"paths": 2000}, "1 to 300 paths"),
    ],
)
def test_a_bad_option_names_its_cause(options, message):
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.track(CLIP.pictures, **options)


def test_one_videos_detections_are_not_used_for_several(tmp_path):
    with pytest.raises(pg.InputError, match="of one video, and there are 2"):
        pg.track_tasks([tmp_path / "a.mp4", tmp_path / "b.mp4"], tmp_path / "out", detector="a.csv")


def test_stitched_is_trained_on_labels_with_more_joints_and_its_weights_need_none(tmp_path):
    pg.write_keypoints(tmp_path / "clip.csv", TRUTH)
    pg.write_keypoints(tmp_path / "found.csv", TRUTH.select(joints=["head", "neck", "left_hip"]))
    options = {"detector": str(tmp_path / "found.csv"), "poses": 2}
    weights = pg.train_tracker("stitched", CLIP.save(tmp_path / "clip.mp4"), rounds=1, options=options)
    assert pg.evaluate(tmp_path / "found.csv", pg.track(CLIP.pictures, weights=weights)).pck(0.2) == 100
