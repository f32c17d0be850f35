from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.cli import main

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
    wrong = errors(
        pg.track(CLIP.pictures, model=model, detector=pg.Keypoints(TRUTH.joints, ("a", "b"), TRUTH.frames, xy, odds))
    )
    assert np.isnan(wrong[7]).all()
    assert wrong[4, WRIST] < 8
    assert wrong[2, WRIST] < 15
    assert wrong[:7].mean() < 3


def test_a_subject_of_other_joints_gets_limbs_of_its_own():
    animal = replace(TRUTH.select(joints=["head", "neck", "left_hip"]), joints=("snout", "nape", "tail"), skeleton=None)
    found = pg.track(CLIP.pictures, detector=animal)
    assert found.joints == animal.joints
    assert np.abs(found.xy - animal.xy).mean() < 2


def test_a_single_frame_is_tracked():
    assert pg.evaluate(TRUTH.select([0]), pg.track(CLIP.pictures[:1], detector=TRUTH)).pck(0.1) == 100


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
