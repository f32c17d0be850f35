from pathlib import Path

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.io.camera_files import camera_of, recordings

TEXT = """[cam_0]
name = "top"
size = [ 832, 632,]
matrix = [ [ 900.0, 0.0, 416.0,], [ 0.0, 900, 316.0,], [ 0.0, 0.0, 1.0,],]
distortions = [ -0.2, 0.0, 0.0, 0.0,]
rotation = [ 0.0, 0.0, 0.0,]
translation = [ 1.0, 2.0, 5.0,]
fisheye = true

[metadata]
adjusted = true
units = "cm"
"""


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n"), TEXT.replace("matrix", "Matrix")])
def test_a_calibration_is_read_and_written_back(tmp_path, text):
    (tmp_path / "a.toml").write_bytes(text.encode())
    pg.write_calibration(tmp_path / "b.toml", pg.read_calibration(tmp_path / "a.toml"))
    (camera,) = pg.read_calibration(tmp_path / "b.toml")
    assert (camera.name, camera.size, camera.fisheye, camera.unit) == ("top", (832, 632), True, "cm")
    assert camera.centre.tolist() == [-1, -2, -5]
    assert camera.distortions.tolist() == [-0.2, 0, 0, 0]
    assert camera.project([-1, -2, 0]).tolist() == [416, 316]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("a,b\n1,2", "not TOML"),
        ("#" * (2**22 + 1), "at most 4,194,304 bytes"),
        (TEXT.replace("rotation", "rotaton"), 'no entry "rotation"'),
        (TEXT.replace("1.0, 2.0, 5.0", "1,5, 2,5, 5,5"), 'translation of camera "top" needs 3 numbers, and has 6'),
        (TEXT.replace("5.0", "nan"), "finite"),
        (TEXT.replace("[ 0.0, 0.0, 1.0,]", "[ 416, 316, 1.0,]"), "must be"),
        (TEXT.replace("-0.2,", "-0.2, 1, 1, 1, 1,"), "lens model takes 4"),
        (TEXT.replace("fisheye = true", 'fisheye = "false"'), "true or false"),
        (TEXT.partition("[meta")[0].replace("cam_0", "cam_1") + TEXT, 'Two cameras are called "top"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_calibration_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(pg.InputError, match=cause):
        pg.read_calibration(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("path", "cameras", "camera", "recording"),
    [
        ("/day/walk-camA.h5", "A B", "A", "/day/walk"),
        ("/day/a_walk-camBDLC_resnet50_a.h5", "A B", "B", "/day/a_walk"),
        ("/day/trial_1_cam2.csv", "1 2", "2", "/day/trial_1"),
        ("/day/CAM10.json.gz", "cam1 cam10", "cam10", "/day"),
        ("/day/top_left.slp", "top top_left", "top_left", "/day"),
        ("/day/back/poses.analysis.h5", "back top", "back", "/day"),
    ],
)
def test_a_file_is_matched_to_its_camera_by_name(path, cameras, camera, recording):
    assert camera_of(Path(path), cameras.split()) == (camera, Path(recording))


def test_a_file_named_for_no_camera_or_for_two_is_refused():
    with pytest.raises(pg.InputError, match="none of the calibration's cameras"):
        recordings([Path("/day/cam12.csv")], ["cam1", "cam2"])
    with pytest.raises(pg.InputError, match='"top" or "side"'):
        recordings([Path("/day/top-side.csv")], ["top", "side"])


def test_trc_has_the_header_and_rows_that_opensim_expects(tmp_path):
    points = pg.Keypoints.single(["left hip", "=1+1"], [[[1, 2, 3], [np.nan] * 3], [[4, 5, 6.5], [7, 8, 9]]], [10, 11])
    pg.write_trc(tmp_path / "a.trc", points, 20, "m")
    lines = [line.split("\t") for line in (tmp_path / "a.trc").read_text().splitlines()]
    assert lines[0] == ["PathFileType", "4", "(X/Y/Z)", "a.trc"]
    assert lines[1][:5] == ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"]
    assert lines[2] == ["20", "20", "2", "2", "m", "20", "11", "2"]
    assert lines[3] == ["Frame#", "Time", "left_hip", "", "", "_1+1", "", ""]
    assert lines[4] == ["", "", "X1", "Y1", "Z1", "X2", "Y2", "Z2"]
    assert [" ".join(line) for line in lines[6:]] == ["11 0.5 1 2 3 NaN NaN NaN", "12 0.55 4 5 6.5 7 8 9"]
