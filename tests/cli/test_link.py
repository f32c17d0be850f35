import gzip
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
