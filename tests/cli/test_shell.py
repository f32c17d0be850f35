import json
import subprocess
import sys

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main


def run(*arguments):
    """The exit status, or the message of a failure."""
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pgmtrack", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout
    assert not loaded & {"numpy", "numba", "rich", "matplotlib", "cv2"}


def test_a_failure_is_one_line_and_a_status(tmp_path):
    command = [sys.executable, "-m", "pgmtrack", "convert", "absent.csv", "out.csv"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "Error: There is no file absent.csv.\n")


def test_the_demo_tracks_its_clip_and_says_that_it_is_synthetic(tmp_path, capsys):
    assert run("demo", "-o", tmp_path) == 0
    truth, tracked, labels = (tmp_path / f"synthetic.{name}.csv" for name in ("truth", "tracked", "labels"))
    accuracy, printed = pg.evaluate(truth, tracked, labels), capsys.readouterr().out
    assert accuracy.pck(0.1) > 98  # the optical flow alone gives less than 95
    assert "synthetic" in printed
    assert f"PCK@0.1 {accuracy.pck(0.1):.1f}%" in printed
    assert len(pg.open_video(tmp_path / "synthetic.overlay.mp4")) == len(pg.read_keypoints(truth).frames)


def test_eval_prints_json_and_draws_the_curve(tmp_path, capsys):
    pg.write_keypoints(tmp_path / "truth.csv", pg.Keypoints.single("ab", [[[0, 0], [30, 40]]]))
    pg.write_keypoints(tmp_path / "guess.csv", pg.Keypoints.single("ab", [[[0, 4], [30, 40]]]))
    assert run("eval", tmp_path / "truth.csv", tmp_path / "guess.csv", "--json", "--plot", tmp_path / "pck.png") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["pck@0.1"], report["pck@0.2"], report["pcp"]) == (50, 100, None)
    assert (tmp_path / "pck.png").read_bytes().startswith(b"\x89PNG")


def test_list_names_what_is_installed(capsys):
    assert run("list") == 0
    names = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert {"online", "refine", "tree", "repairs", "deeplabcut-csv"} <= names


def test_convert_changes_format_even_within_one_suffix(tmp_path):
    keypoints = pg.Keypoints.single("ab", [[[1, 2], [3, 4]]])
    pg.write_keypoints(tmp_path / "in.analysis.csv", keypoints)
    assert run("convert", tmp_path / "in.analysis.csv", tmp_path / "out.csv") == 0
    converted = pg.read_keypoints(tmp_path / "out.csv")
    assert converted.origin.format == "deeplabcut-csv"
    np.testing.assert_array_equal(converted.xy, keypoints.xy)
    assert "replace the input" in run("convert", tmp_path / "out.csv", tmp_path / "out.csv")
