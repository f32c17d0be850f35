import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import app

ROWS = "".join(f"{t + 1},-1,{x + 2 * t},50,40,100,0.9,-1,-1,-1\n" for t in range(30) for x in (10, 300))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def link(*arguments):
    return app(["link", *arguments, "--jobs", "1"], standalone_mode=False)


def test_a_folder_of_boxes_gives_tracks_and_each_file_its_own_pins():
    for name in ("boxes", "pins"):
        Path(name).mkdir()
    Path("boxes/a.det.txt.gz").write_bytes(gzip.compress(ROWS.encode()))
    Path("boxes/b.txt").write_text(ROWS)
    Path("pins/a.txt").write_text("1,9,300,50,40,100,1,1,1\n")
    assert not link("boxes", "--pins", "pins", "-o", "out")
    assert Path("out/b.txt").read_text().splitlines()[0].startswith("1,1,10")
    np.testing.assert_array_equal(pg.read_mot("out/a.txt").ids, [1, 9] * 30)
    np.testing.assert_array_equal(pg.read_mot("out/b.txt").boxes, pg.read_mot("boxes/b.txt").boxes)
    assert Path("out/b.review.csv").read_text().split() == ["individual,before,after,probability"]


def test_poses_come_out_in_their_own_format():
    truth = pg.synthetic_clip(frames=8).truth
    pg.write_keypoints("poses.csv", truth)
    assert not link("poses.csv", "--individuals", "1", "-o", "linked.csv")
    np.testing.assert_allclose(pg.read_keypoints("linked.csv").xy, truth.xy, atol=0.01)


def people():
    """Three in changing order as COCO results, of whom the first leaves for a while. Gives their true poses."""
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 100, (17, 2)) + np.arange(40)[:, None, None, None] + np.array([0, 250, 500])[:, None, None]
    xy[15:20, 0] = np.nan
    records = [
        {"image_id": frame, "score": 0.9, "keypoints": np.c_[pose, np.full(17, 0.8)].ravel().tolist()}
        for frame, poses in enumerate(xy)
        for pose in (rng.permutation(poses) if frame else poses)
        if not np.isnan(pose).any()
    ]
    Path("people.json").write_text(json.dumps(records))
    return replace(pg.read_keypoints("people.json"), xy=xy, origin=None)


@pytest.mark.parametrize("name", ["out.json", "out.slp", "out.analysis.csv", "out.analysis.h5", "out.csv"])
def test_every_format_keeps_the_tracks_of_untracked_poses(name):
    if name.endswith(".slp"):
        pytest.importorskip("sleap_io")
    truth = people()
    assert not link("people.json", "-o", name)
    assert pg.read_keypoints(name).tracks == ("track_0", "track_1", "track_2")
    np.testing.assert_allclose(pg.read_keypoints(name).xy, truth.xy, atol=0.01)


def test_convert_and_eval_do_not_take_a_place_in_a_list_for_an_individual():
    truth = people()
    app(["convert", "people.json", "out.csv"], standalone_mode=False)
    np.testing.assert_allclose(pg.read_keypoints("out.csv").xy, truth.xy, atol=0.01)
    assert pg.evaluate(truth, "people.json").pck() == pg.evaluate("people.json", truth).pck() == 100


def test_an_empty_file_hides_no_others_in_its_folder():
    Path("boxes").mkdir()
    Path("boxes/a.txt").write_text(ROWS)
    Path("boxes/empty.txt").touch()
    assert not link("boxes", "-o", "out")
    assert [len(pg.read_mot(f"out/{name}.txt")) for name in ("a", "empty")] == [60, 0]


def test_a_table_of_keypoints_may_be_named_txt():
    pg.write_keypoints("poses.txt", pg.synthetic_clip(frames=8).truth)
    assert not link("poses.txt", "-o", "out")
    assert pg.read_keypoints("out/poses.csv").individuals == pg.read_keypoints("poses.txt").individuals
