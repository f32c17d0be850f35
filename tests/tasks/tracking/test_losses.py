import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import app
from pgmtrack.tasks.tracking.losses import find_losses


def stretches(pattern, labelled=True):
    """In the pattern "." is a frame with one sure joint of two, "x" one with none, and " " one without points."""
    likelihood = np.array([[[0.9 if mark == "." else 0.4, 0.1]] for mark in pattern])
    xy = np.array([np.full((1, 2, 2), np.nan if mark == " " else 5.0) for mark in pattern])
    tracks = pg.Keypoints(("a", "b"), ("one",), 100 + np.arange(len(pattern)), xy, likelihood)
    return [(loss.frames[0] - 100, loss.frames[-1] - 100) for loss in find_losses(tracks, labelled)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("......", []), (".xx...", []), ("...xxx", [(3, 5)]), ("xxx...xxx", [(0, 2), (6, 8)]), (".xx..xx.", [(1, 6)])],
)
def test_a_loss_is_three_frames_or_more_without_a_sure_joint(pattern, expected):
    assert stretches(pattern) == expected


def test_a_loss_begins_where_the_likelihood_begins_to_fall():
    likelihood = np.reshape([1, 0.9, 0.92, 0.92, 0.8, 0.7, 0.55, 0.4, 0.3, 0.3], (-1, 1, 1))
    tracks = pg.Keypoints(("a",), ("one",), np.arange(10), np.zeros((10, 1, 1, 2)), likelihood)
    assert [loss.frames for loss in find_losses(tracks, labelled=True)] == [range(4, 10)]


def test_without_labels_only_empty_frames_are_a_loss_and_only_of_somebody_who_was_found():
    assert stretches("xxx   x", labelled=False) == [(3, 5)]
    assert stretches("    ", labelled=False) == []


def test_the_command_and_python_name_who_vanished_and_from_which_frame(tmp_path, capsys):
    clip = pg.synthetic_clip(frames=12)
    vanishing = clip.pictures.copy()
    vanishing[5:] = np.tile(clip.pictures[0][:, :40], (1, 8, 1))
    video, labels = tmp_path / "two.mp4", tmp_path / "two.csv"
    pg.write_video(video, np.concatenate([clip.pictures, vanishing], axis=2))
    xy = np.concatenate([clip.labels.xy, np.add(clip.labels.xy, (320, 0))], axis=1)
    pg.write_keypoints(labels, pg.Keypoints(clip.truth.joints, ("stays", "goes"), [0], xy, np.ones(xy.shape[:3])))

    app(["track", str(video), "--labels", str(labels), "-o", str(tmp_path / "out.csv")], standalone_mode=False)
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Lost"))
    assert line.startswith('Lost "goes" from frame 5 to the end (7 of 12 frames).')
    with pytest.warns(UserWarning, match='Lost "goes" from frame 5'):
        pg.track(video, labels)


def test_a_mouse_in_stills_far_apart_is_reported_lost_and_one_in_a_video_is_not(data):
    tracker, stills = pg.load_tracker(), data / "animals/openfield/m4s1.mp4"
    (loss,) = tracker(stills, pg.read_keypoints(stills.with_suffix(".labels.csv")).select([0]), frames=range(50)).lost
    assert (loss.frames.start <= 10, loss.frames.stop) == (True, 50)
    video = data / "animals/tracks/mouse/openfield_1800.mp4"
    assert not tracker(video, pg.read_keypoints(video.with_suffix(".csv")).select([0])).lost


def test_one_short_limb_that_is_followed_well_is_not_reported_lost(tmp_path):
    clip = pg.synthetic_clip(frames=90)
    truth = clip.truth.select(joints=["left_shoulder", "left_elbow"])
    tracked = pg.load_tracker()(clip.save(tmp_path / "clip.mp4"), truth.select([0]))
    assert np.linalg.norm(tracked.keypoints.xy - truth.xy, axis=-1).max() < 3
    assert not tracked.lost
