from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

CLEAN = """track,frame_idx,instance.score,a.x,a.y,a.score,note
female,0,0.25,1.5,2.5,0.9,"wet, slow"
male,0,0.75,3.5,4.5,0.8,-2.5
female,1,0.5,5.5,6.5,0.7,
"""


def read(tmp_path, content):
    (tmp_path / "in.csv").write_text(content)
    return pg.read_keypoints(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Total,1,1.5,10.5,13.5,2.4,", 'Line 5 is a row "Total"'),
        ("Total,,1.5,10.5,13.5,2.4,", "Line 5 has no whole number"),
        ("Male,1,1,1,1,1,", 'Line 5 has the track "Male", and others have "male"'),
    ],
)
def test_what_would_pass_for_another_animal_is_refused(tmp_path, row, message):
    with pytest.raises(pg.InputError, match=message):
        read(tmp_path, CLEAN + row)


def test_tracks_that_share_a_frame_may_differ_in_case_alone(tmp_path):
    assert read(tmp_path, CLEAN + "Male,0,1,1,1,1,").individuals == ("female", "male", "Male")


def test_a_reassigned_pose_keeps_its_row(tmp_path):
    pg.write_keypoints(tmp_path / "out.csv", read(tmp_path, CLEAN).reordered(np.array([[0, 1], [1, 0]])))
    assert (tmp_path / "out.csv").read_text() == CLEAN.replace("female,1", "male,1")


def test_a_blank_row_is_an_empty_frame_and_gives_way_to_a_pose(tmp_path):
    keypoints = read(tmp_path, CLEAN + ",2,,,,,\n")
    assert (keypoints.individuals, keypoints.frames.tolist()) == (("female", "male"), [0, 1, 2])
    keypoints = replace(keypoints, xy=keypoints.xy[[0, 1, 1]], likelihood=keypoints.likelihood[[0, 1, 1]])
    pg.write_keypoints(tmp_path / "out.csv", keypoints)
    assert (tmp_path / "out.csv").read_text() == CLEAN + "female,2,0.7,5.5,6.5,0.7,\n"
