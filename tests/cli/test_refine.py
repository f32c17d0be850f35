import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main

CLIP = pg.synthetic_clip(frames=30)


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["refine", *map(str, arguments)])
    return stopped.value.code


@pytest.fixture
def damaged():
    keypoints = replace(CLIP.truth, likelihood=0.9 * CLIP.truth.likelihood)
    keypoints.xy[12, 0, keypoints.joints.index("head")] += 90
    return keypoints


@pytest.mark.parametrize("suffix", [".csv", ".h5", ".analysis.h5", ".analysis.csv", ".json", ".slp"])
def test_the_output_is_in_the_format_of_the_input(tmp_path, damaged, suffix):
    if suffix == ".slp":
        pytest.importorskip("sleap_io")
    pg.write_keypoints(tmp_path / f"in{suffix}", damaged)
    assert run(tmp_path / f"in{suffix}", "-o", tmp_path / "out", "--no-plot") == 0
    before, after = (pg.read_keypoints(folder / f"in{suffix}") for folder in (tmp_path, tmp_path / "out"))
    assert (after.origin.format, after.layout) == (before.origin.format, before.layout)
    assert pg.evaluate(CLIP.truth, after).pck(0.05) == 100


def test_changes_and_doubts_are_written_beside_it(tmp_path, damaged, capsys):
    pg.write_keypoints(tmp_path / "in.csv", damaged)
    assert run(tmp_path / "in.csv", "-o", tmp_path / "out.csv") == 0
    changes = list(csv.DictReader((tmp_path / "out.changes.csv").read_text().splitlines()))
    assert [(row["frame"], row["joint"]) for row in changes] == [("12", "head")]
    assert (tmp_path / "out.review.csv").read_text().startswith("frame,doubt\n12,")
    assert (tmp_path / "out.review.png").read_bytes().startswith(b"\x89PNG")
    assert "most in doubt: 12" in capsys.readouterr().out


def test_videos_and_pins_are_found_in_folders_by_name(tmp_path, damaged):
    for name in ("a", "ab"):
        pg.write_keypoints(tmp_path / "in" / f"{name}DLC_resnet50.csv", damaged)
        CLIP.save(tmp_path / "videos" / f"{name}.mp4")
    pg.write_keypoints(tmp_path / "pins" / "ab.labels.csv", pg.Keypoints.single(["neck"], [[[150, 70]]], frames=[3]))
    folders = ["--video", tmp_path / "videos", "--pins", tmp_path / "pins", "-o", tmp_path / "out", "--no-plot"]
    assert run(*sorted((tmp_path / "in").iterdir()), *folders) == 0
    necks = [
        pg.read_keypoints(tmp_path / "out" / f"{n}DLC_resnet50.csv").select([3], joints=["neck"]) for n in ("a", "ab")
    ]
    assert [neck.xy.ravel().tolist() == [150, 70] for neck in necks] == [False, True]


def test_an_openpose_folder_comes_out_as_csv(tmp_path):
    (tmp_path / "cam1").mkdir()
    for frame, pose in enumerate(CLIP.truth.xy[:, 0, :4]):
        people = [{"pose_keypoints_2d": np.column_stack([pose, np.ones(4)]).ravel().tolist()}]
        (tmp_path / "cam1" / f"cam1_{frame}_keypoints.json").write_text(json.dumps({"people": people}))
    assert run(tmp_path / "cam1", "-o", tmp_path / "out", "--no-plot") == 0
    np.testing.assert_allclose(pg.read_keypoints(tmp_path / "out" / "cam1.csv").xy, CLIP.truth.xy[:, :, :4], atol=1)


def test_a_table_of_labelled_pictures_is_left_as_it_is(tmp_path):
    rows = "".join(f"data/img{n}.png,{x}.0,1.0,5.0,9.0\n" for n, x in enumerate([1, 2, 90, 3, 1, 2]))
    content = "scorer,me,me,me,me\nbodyparts,a,a,b,b\ncoords,x,y,x,y\n" + rows
    (tmp_path / "in.csv").write_text(content)
    assert run(tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--no-plot") == 0
    assert (tmp_path / "out.csv").read_text() == content


def test_several_files_need_a_folder_unless_they_are_an_ensemble(tmp_path, damaged):
    files = [tmp_path / "one.csv", tmp_path / "two.csv"]
    for file in files:
        pg.write_keypoints(file, damaged)
    assert "--ensemble" in run(*files, "-o", tmp_path / "out.csv")
    assert run(*files, "--ensemble", "-o", tmp_path / "out.csv", "--no-plot") == 0
    assert "replace the input" in run(*files, "-o", tmp_path)


def test_the_bad_files_of_a_folder_are_named_and_the_rest_is_refined(tmp_path, damaged, capsys):
    pg.write_keypoints(tmp_path / "in" / "whole.csv", damaged)
    (tmp_path / "in" / "empty.csv").touch()
    (tmp_path / "in" / "notes.csv").write_text("animal,weight\n")
    assert "1 of 2 inputs gave no result" in run(tmp_path / "in", "-o", tmp_path / "out", "--no-plot")
    assert "no known kind of keypoints: notes.csv." in capsys.readouterr().err
    assert pg.read_keypoints(tmp_path / "out" / "whole.csv").layout == damaged.layout


@pytest.mark.parametrize(("named", "pinned"), [("mouse", "mouse_day2"), ("mouse_day2", "mouse")])
def test_the_pins_of_another_video_are_not_taken(tmp_path, monkeypatch, named, pinned):
    monkeypatch.chdir(tmp_path)
    for name in (named, pinned):
        pg.write_keypoints(f"in/{name}.csv", CLIP.truth)
        CLIP.save(f"videos/{name}.mp4")
    pg.write_keypoints(f"pins/{pinned}.csv", CLIP.labels)
    assert "No file in pins is named for" in run(f"in/{named}.csv", "--video", "videos", "--pins", "pins", "-o", "out")
    if pinned == "mouse":
        assert "named almost for" in run("in", "--pins", "pins", "-o", "out")


def test_a_batch_has_a_row_of_quality_for_each_file_also_when_skipped_or_failed(tmp_path, damaged):
    pg.write_keypoints(tmp_path / "in" / "a.csv", damaged)
    pg.write_keypoints(tmp_path / "in" / "b.csv", replace(damaged, xy=CLIP.truth.xy))
    (tmp_path / "in" / "c.csv").touch()
    for _ in range(2):
        assert "1 of 3" in run(tmp_path / "in", "-o", tmp_path / "out", "--no-plot", "-j", 1)
        rows = list(csv.DictReader((tmp_path / "out" / "refine.quality.csv").read_text().splitlines()))
        found = [(row["file"], row["frames"], row["hidden"], bool(row["error"])) for row in rows]
        assert found == [("a.csv", "30", "1", False), ("b.csv", "30", "0", False), ("c.csv", "", "", True)]


def test_error_bars_and_an_overlay_of_before_and_after_are_written_on_request(tmp_path, damaged):
    pg.write_keypoints(tmp_path / "in.csv", damaged)
    arguments = [tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--no-plot", "--error-bars", "--overlay"]
    assert "--video" in run(*arguments)
    assert run(*arguments, "--video", CLIP.save(tmp_path / "clip.mp4")) == 0
    bars = np.loadtxt(tmp_path / "out.errors.csv", delimiter=",", skiprows=2)[:, 1:]
    assert bars[12, damaged.joints.index("head")] > np.median(bars) > 0
    drawn = pg.open_video(tmp_path / "out.overlay.mp4")
    differences = [np.abs(np.subtract(*np.hsplit(drawn[frame].rgb().astype(int), 2))) > 100 for frame in (5, 12)]
    assert differences[1].sum() > 50 + 2 * differences[0].sum()


def test_the_options_that_limit_the_repair_reach_it(tmp_path, damaged):
    pg.write_keypoints(tmp_path / "in.csv", damaged)
    heads = []
    for options in (["--keep", "head"], ["--identities-only"], ["--max-gap", "0"]):
        assert run(tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--no-plot", *options) == 0
        heads.append(pg.read_keypoints(tmp_path / "out.csv").select([12], joints=["head"]).xy.ravel())
    np.testing.assert_allclose(heads, [*[damaged.select([12], joints=["head"]).xy.ravel()] * 2, [np.nan] * 2])
