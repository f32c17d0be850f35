import gzip

import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg
from pgmtrack.cli import main
from pgmtrack_models.triangulate.training import joint_errors

RIG = pg.synthetic_rig(cameras=3, frames=30)


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["triangulate", "--calibration", "walk/calibration.toml", "-j", "1", *map(str, arguments)])
    return stopped.value.code


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RIG.save("walk")


def test_coco_results_become_deeplabcut_s_table_with_trc_error_bars_and_a_picture(tmp_path, capsys):
    for name, own in RIG.predictions.items():
        pg.write_keypoints(f"{name}.json", own.select(range(5, 30)))
    assert run("cam2.json", "cam0.json", "cam1.json", "-o", "out.csv", "--fps", 25) == 0
    table = pd.read_csv("out.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert table.columns.unique("coords").tolist() == ["x", "y", "z", "likelihood"]
    assert table.dropna(how="all").index.tolist() == list(range(5, 30))
    found = pg.read_keypoints("out.csv")
    assert np.nanmedian(joint_errors(found, RIG.truth)) < 0.015
    assert 0.001 < np.nanmedian(pg.read_keypoints("out.errors.csv").points) < 0.015
    np.testing.assert_allclose(np.loadtxt("out.trc", skiprows=6)[:, 2:], found.points[5:].reshape(25, -1), atol=1e-6)
    assert (tmp_path / "out.views.png").stat().st_size > 10_000
    assert "2 individuals in 25 frames" in capsys.readouterr().out


def test_recordings_are_grouped_by_name_with_their_pins_and_skipped_when_done(tmp_path, capsys):
    for recording in ("first", "second"):
        for name, own in RIG.predictions.items():
            pg.write_keypoints(f"day/{recording}-{name}.csv", own)
    pin = RIG.cameras[0].project(RIG.truth.points[9, 0, 0]) + 12
    pg.write_keypoints("pins/second-cam0.csv", pg.Keypoints.single(["nose"], pin[None, None], [9]))
    assert run("day", "-o", "out", "--pins", "pins", "--no-plot") == 0
    noses = [
        RIG.cameras[0].project(pg.read_keypoints(f"out/{name}.csv").points[9, :, 0]) for name in ("first", "second")
    ]
    first, second = (np.linalg.norm(own - pin, axis=-1).min() for own in noses)
    assert second < 0.05 < 10 < first
    assert run("day", "-o", "out", "--pins", "pins", "--no-plot") == 0
    assert "Skipped 2 of 2" in capsys.readouterr().out


def test_a_result_among_the_inputs_is_left_out_of_the_next_run(capsys):
    assert run("walk", "-o", "walk/out.csv", "--no-plot") == 0
    assert run("walk", "-o", "walk/out.csv", "--no-plot") == 0
    assert "named for no camera: out.csv" in capsys.readouterr().err


def test_a_folder_s_gzipped_files_count_unless_they_lie_there_unpacked_too(files, capsys):
    for file in files[1:]:
        file.with_suffix(".csv.gz").write_bytes(gzip.compress(file.read_bytes()))
    files[2].unlink()
    assert run("walk", "-o", "out.csv", "--no-plot") == 0
    assert capsys.readouterr().out.count("of its poses used") == 3


@pytest.mark.parametrize(("names", "outputs"), [(["poses"], ["day"]), (["run", "walk"], ["run", "walk"])])
def test_a_folder_may_hold_one_for_each_camera(tmp_path, names, outputs):
    for camera, own in RIG.predictions.items():
        for name in names:
            pg.write_keypoints(f"day/{camera}/{name}.csv", own)
    (tmp_path / "out").mkdir()
    tasks = pg.triangulate_tasks("day", "out", "walk/calibration.toml")
    assert [task.output.stem for task in tasks] == outputs
    for task, name in zip(tasks, names, strict=True):
        assert [(file.parent.name, file.stem) for file in task.steps[0].reads] == [
            (own, name) for own in RIG.predictions
        ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "out.trc"], "--fps"),
        (["-o", "out.trc", "--fps", 25, "--unit", "feet"], "--unit mm"),
        (["-o", "out.slp", "--shift", "cam0=900"], "no place for z"),  # before the work, which would fail too
        (["-o", "out.xlsx"], "End its name in .csv or .h5."),
        (["-o", "out.csv", "--calibration", "walk"], "walk is a folder"),
        (["-o", "walk/cam0.csv"], "would replace the input"),
        (["-o", "out.csv", "--shift", "cam0"], "whole number of frames"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(files, arguments, cause):
    assert cause in run(*files, *arguments)
