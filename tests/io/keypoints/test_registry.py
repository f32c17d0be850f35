import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg
from pgmtrack.io.keypoints.registry import keypoint_files

WRITTEN = {
    "out.csv": "deeplabcut-csv",
    "out.h5": "deeplabcut-hdf5",
    "out.slp": "sleap",
    "out.analysis.h5": "sleap-hdf5",
    "out.analysis.csv": "sleap-csv",
    "out.json": "coco",
}


@pytest.fixture
def pair():
    random = np.random.default_rng(0)
    xy = random.uniform(1, 99, (4, 2, 3, 2))
    xy[1, 0, 2] = xy[2, 1] = np.nan
    skeleton = pg.Skeleton.from_edges([("head", "thorax"), ("thorax", "tail")])
    likelihood = random.uniform(0.1, 1.1, (4, 2, 3))
    return pg.Keypoints(skeleton.joints, ("female", "male"), np.arange(4), xy, likelihood, skeleton=skeleton)


@pytest.mark.parametrize(("name", "format"), WRITTEN.items())
def test_each_format_keeps_points_that_are_written_anew_and_then_changed(tmp_path, pair, name, format):
    if format == "sleap":
        pytest.importorskip("sleap_io")
    changed = np.roll(pair.xy, 1, axis=0)
    for expected in (pair.xy, changed):
        written = replace(pair, xy=expected)
        pg.write_keypoints(tmp_path / name, written)
        pair = pg.read_keypoints(tmp_path / name)
        assert (pair.origin.format, pair.layout) == (format, written.layout)
        np.testing.assert_array_equal(pair.xy, expected)
        np.testing.assert_array_equal(pair.likelihood, written.likelihood)


@pytest.mark.parametrize("name", ["out.slp", "out.analysis.h5", "out.analysis.csv"])
def test_sleap_io_opens_what_is_written(tmp_path, pair, name):
    sio = pytest.importorskip("sleap_io")
    pg.write_keypoints(tmp_path / name, pair)
    load = {"slp": sio.load_slp, "h5": sio.load_analysis_h5, "csv": sio.load_csv}[name.rpartition(".")[2]]
    labels = load(str(tmp_path / name))
    assert [track.name for track in labels.tracks] == ["female", "male"]
    np.testing.assert_allclose(labels.numpy(), pair.select(joints=labels.skeleton.node_names).xy, rtol=1e-6)


def test_pandas_opens_what_is_written(tmp_path, pair):
    pg.write_keypoints(tmp_path / "out.csv", pair)
    table = pd.read_csv(tmp_path / "out.csv", header=[0, 1, 2, 3], index_col=0)
    np.testing.assert_allclose(table["pgmtrack", "male", "tail", "y"], pair.xy[:, 1, 2, 1])


@pytest.mark.parametrize("name", ["out.csv", "out.h5", "out.slp", "out.analysis.h5"])
def test_movement_opens_what_is_written(tmp_path, pair, name):
    poses = pytest.importorskip("movement.io.load_poses", reason="needs movement: see docs/formats.md")
    pg.write_keypoints(tmp_path / name, pair)
    load = poses.from_dlc_file if name in ("out.csv", "out.h5") else poses.from_sleap_file
    np.testing.assert_allclose(load(tmp_path / name).position.values.transpose(0, 3, 2, 1), pair.xy, rtol=1e-6)


def test_a_correction_in_a_sleap_project_replaces_its_prediction(tmp_path, pair):
    sio = pytest.importorskip("sleap_io")
    pg.write_keypoints(tmp_path / "in.slp", pair)
    labels = sio.load_slp(str(tmp_path / "in.slp"), open_videos=False)
    guess = labels[3].instances[1]
    labels[3].instances.append(sio.Instance.from_numpy(np.ones((3, 2)), labels.skeleton, track=guess.track))
    labels.save(str(tmp_path / "corrected.slp"))
    keypoints = pg.read_keypoints(tmp_path / "corrected.slp")
    assert (keypoints.xy[3, 1] == 1).all()
    assert np.argwhere(keypoints.corrected).tolist() == [[3, 1]]


def test_a_subset_is_written_as_a_new_file(tmp_path, pair):
    pg.write_keypoints(tmp_path / "all.csv", pair)
    pg.write_keypoints(tmp_path / "part.csv", pg.read_keypoints(tmp_path / "all.csv").select([3], ["male"], ["tail"]))
    assert pg.read_keypoints(tmp_path / "part.csv").xy.ravel().tolist() == pair.xy[3, 1, 2].tolist()


def test_an_unknown_suffix_is_refused_with_the_known_ones(tmp_path, pair):
    with pytest.raises(pg.InputError, match=r"\.csv or \.h5"):
        pg.write_keypoints(tmp_path / "out.xlsx", pair)


def test_a_dense_file_of_absurd_length_is_refused_at_once(tmp_path):
    with pytest.raises(pg.InputError, match="at most"):
        pg.write_keypoints(tmp_path / "out.analysis.h5", pg.Keypoints.single("a", [[[1, 2]]], frames=[10**10]))


@pytest.mark.filterwarnings("ignore:.*3-D")
def test_real_files_hold_their_expected_values(data):
    pytest.importorskip("sleap_io")
    with (data / "formats" / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["n_keypoints"] != "0"]
    for row in rows:
        keypoints = pg.read_keypoints(data / "formats" / row["file"])
        counts = tuple(int(row[name]) for name in ("n_frames", "n_individuals", "n_keypoints"))
        joint = int(row["keypoint"]) if row["keypoint"].isdecimal() else keypoints.joints.index(row["keypoint"])
        assert keypoints.likelihood.shape == counts, row["file"]
        assert np.nanmin(np.abs(keypoints.xy[:, :, joint] - (float(row["x"]), float(row["y"]))).max(-1)) < 1e-3


@pytest.mark.parametrize("name", ["out.slp", "out.analysis.h5"])
def test_a_reassigned_sleap_pose_keeps_its_instance_score(tmp_path, pair, name):
    sio = pytest.importorskip("sleap_io")
    load, path = sio.load_slp if name == "out.slp" else sio.load_analysis_h5, tmp_path / name
    pg.write_keypoints(tmp_path / "in.slp", pair)
    labels = sio.load_slp(str(tmp_path / "in.slp"), open_videos=False)
    scores = [pose.score for pose in labels[0].instances]
    (sio.save_slp if name == "out.slp" else sio.save_analysis_h5)(labels, str(path))
    pg.write_keypoints(path, pg.read_keypoints(path).reordered(np.tile([1, 0], (4, 1))))
    found = {pose.track.name: pose.score for pose in load(str(path))[0].instances}
    assert [found["male"], found["female"]] == pytest.approx(scores)


def test_a_folder_lists_its_damaged_files_but_not_other_tables(tmp_path, pair):
    pg.write_keypoints(tmp_path / "a.h5", pair)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "a.h5").read_bytes()[:900])
    (tmp_path / "empty.csv").touch()
    (tmp_path / "index.csv").write_text("clip,mouse\n")
    assert [path.name for path in keypoint_files(tmp_path)] == ["a.h5", "cut.h5", "empty.csv"]
