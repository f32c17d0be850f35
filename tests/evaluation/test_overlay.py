import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.evaluation.overlay import LEFT, RIGHT


def test_sides_have_their_colours_and_unusable_points_are_left_out():
    skeleton = pg.Skeleton.from_edges([("tail", "left_ear"), ("nose", "right_ear")])
    picture = np.zeros((40, 60, 3), np.uint8)
    drawn = pg.draw_pose(picture, [[np.nan, np.nan], [10, 20], [1e30, 0], [50, 30]], skeleton)
    assert (tuple(drawn[20, 10]), tuple(drawn[30, 50])) == (LEFT, RIGHT)
    assert not drawn[:, 16:44].any()
    assert not picture.any()


def test_an_overlay_shows_each_pose_on_its_own_frame(tmp_path):
    pg.write_video(tmp_path / "dark.mp4", np.zeros((6, 48, 64, 3), np.uint8))
    keypoints = pg.Keypoints.single(["nose"], [[[10, 10]], [[50, 30]]], frames=[2, 4])
    pg.write_overlay(tmp_path / "out.mp4", tmp_path / "dark.mp4", keypoints)
    lit = [
        [frame.rgb()[y, x, 1] > 128 for x, y in ((10, 10), (50, 30))] for frame in pg.open_video(tmp_path / "out.mp4")
    ]
    assert lit == [[True, False], [False, False], [False, True]]


def test_an_overlay_never_replaces_its_video(tmp_path):
    clip = pg.synthetic_clip(frames=2)
    with pytest.raises(pg.InputError, match="replace the input"):
        pg.write_overlay(tmp_path / "clip.mp4", clip.save(tmp_path / "clip.mp4"), clip.truth)
