import shutil

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = pg.synthetic_clip(frames=6)
    clip.save("wave.mp4")
    pg.write_keypoints("labels/wave.csv", clip.labels)
    return clip


def track(line):
    with pytest.raises(SystemExit) as stop:
        main(["track", *line.split()])
    return stop.value.code


def test_the_command_writes_what_the_function_returns_and_an_overlay(capsys):
    assert track("wave.mp4 --labels labels/wave.csv --frames 1:5 -o out.csv --overlay") == 0
    written, returned = pg.read_keypoints("out.csv"), pg.track("wave.mp4", "labels/wave.csv", frames=slice(1, 5))
    assert written.frames.tolist() == [0, 1, 2, 3, 4]  # DeepLabCut reads rows by position
    assert np.isnan(written.xy[0]).all()
    assert written.xy[1:] == pytest.approx(returned.xy, abs=0.01)
    assert written.likelihood[1:] == pytest.approx(returned.likelihood, abs=0.01)
    assert len(pg.open_video("out.overlay.mp4")) == 4
    assert "solved exactly: 4 of 4" in capsys.readouterr().out


def test_a_model_takes_options_and_a_solver():
    assert track("wave.mp4 --labels labels -o out --model paths --option paths=5 --solver junction_tree") == 0
    assert pg.read_keypoints("out/wave.csv").seen.all()


def test_a_bad_video_among_several_is_named_and_the_others_are_still_tracked(tmp_path):
    (tmp_path / "empty.mp4").touch()
    shutil.copy("labels/wave.csv", "labels/emptyDLC_resnet50.csv")
    message = track("empty.mp4 wave.mp4 --labels labels -o out")
    assert "1 of 2" in message
    assert "empty.mp4 is empty" in message
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["wave.csv"]


def test_a_folder_of_videos_is_tracked_once_and_one_without_labels_is_named(tmp_path, capsys):
    shutil.copy("wave.mp4", "other.mp4")
    for expected in ("Wrote out/wave.csv.", "Skipped out/wave.csv, which is up to date."):
        assert "other.mp4: labels has no labels for it" in track(". --labels labels -o out")
        assert capsys.readouterr().out.startswith(expected)


def test_the_labels_of_a_video_that_was_not_named_are_not_taken():
    shutil.copy("wave.mp4", "wa.mp4")
    assert "labels has no labels for it" in track("wa.mp4 --labels labels -o out")


def test_each_input_gets_its_own_cause_and_a_folder_that_was_left_out_is_named(tmp_path, clip, capsys):
    clip.save("videos/cut.mp4")
    clip.save("videos/older/one.mp4")
    (tmp_path / "labels" / "cut.csv").write_text("scorer,m")
    message = track("videos gone.mp4 --labels labels -o out")
    assert "videos/cut.mp4: labels/cut.csv" in message
    assert "no video file gone.mp4" in message
    assert "Left out of videos, as folders: older." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.mp4 --labels labels/wave.csv -o out.csv", "no video file gone.mp4"),
        ("wave.mp4 --labels labels/wave.csv -o out.csv --model refine", "Use `pgmtrack refine`"),
        ("wave.mp4 -o out.csv --model online", "--labels"),
        ("wave.mp4 --labels labels/wave.csv -o labels/wave.csv", "would replace the input"),
        ("wave.mp4 --labels labels -o labels", "would replace the input"),
        ("wave.mp4 --labels labels -o out.xyz", "End its name in"),
        ("wave.mp4 --labels labels -o out.csv --frames 3", "takes A:B"),
        ("wave.mp4 --labels labels -o out.csv --model nope", 'no model "nope"'),
        ("wave.mp4 --labels labels -o out.csv --solver nope", 'no solver "nope"'),
        ("wave.mp4 --labels labels -o out.csv --model stretchable --solver tree", "without cycles"),
        ("wave.mp4 gone.mp4 --labels labels -o out --option nope=1", 'Error: There is no option of model "online"'),
        ("wave.mp4 wave.mp4 --labels labels -o out", "would both be written to out/wave.csv"),
        ("wave.mp4 wave.mp4 --labels labels/wave.csv -o out", "--labels is a folder"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(line, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert message in track(line)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
