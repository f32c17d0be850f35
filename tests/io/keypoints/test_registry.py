import csv
import gzip
import json
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg
from pgmtrack.io.keypoints.registry import keypoint_files
from pgmtrack.io.video.images import write_image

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


@pytest.mark.parametrize(("name", "format"), [("out.csv", None), ("out.h5", None), ("out.csv", "anipose")])
def test_movement_opens_3_d_points(tmp_path, pair, name, format):
    poses = pytest.importorskip("movement.io.load_poses", reason="needs movement: see docs/formats.md")
    solid = replace(pair, z=pair.xy.sum(axis=-1)).select(individuals=["male"] if format else None)
    pg.write_keypoints(tmp_path / name, solid, format)
    loaded = (poses.from_anipose_file if format else poses.from_dlc_file)(tmp_path / name)
    points = loaded.position.sel(keypoints=list(pair.joints)).values.transpose(0, 3, 2, 1)
    np.testing.assert_allclose(points, solid.points, rtol=1e-6)


def test_a_new_table_of_anipose_has_the_columns_that_its_tools_look_for(tmp_path, pair):
    solid = replace(pair, z=pair.xy.sum(axis=-1)).select(individuals=["male"])
    pg.write_keypoints(tmp_path / "out.csv", solid, "anipose")
    table = pd.read_csv(tmp_path / "out.csv")
    assert {f"tail_{name}" for name in ("x", "y", "z", "score", "error", "ncams")} | {"fnum"} < set(table)
    assert table.filter(regex="^M_").iloc[0].tolist() == np.eye(3).ravel().tolist()
    assert table.filter(regex="^center_").iloc[0].tolist() == [0, 0, 0]
    np.testing.assert_array_equal(pg.read_keypoints(tmp_path / "out.csv").points, solid.points)


@pytest.mark.parametrize("name", ["a.csv", "a.h5", "a.json"])
def test_a_gzipped_file_is_read_and_listed_as_a_plain_one(tmp_path, pair, name):
    pg.write_keypoints(plain := tmp_path / name, pair)
    (zipped := tmp_path / f"{name}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    np.testing.assert_array_equal(pg.read_keypoints(zipped).xy, pair.xy)
    assert keypoint_files(tmp_path) == [plain]
    plain.unlink()
    for plan in (pg.refine_tasks, pg.link_tasks):
        assert [task.output.name for task in plan(tmp_path, tmp_path / "out")] == [name]
    zipped.write_bytes(gzip.compress(b"nothing"))
    with pytest.raises(pg.InputError, match=f"{name}.gz: It is none of the known kinds"):
        pg.read_keypoints(zipped)


def test_error_bars_are_not_among_a_folder_s_keypoints(tmp_path, pair):
    for name in ("walk.csv", "walk.errors.csv"):
        pg.write_keypoints(tmp_path / name, pair)
    assert keypoint_files(tmp_path) == [tmp_path / "walk.csv"]


def test_coco_results_whose_ids_are_text_keep_their_visibility_flags(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([{"image_id": "7", "keypoints": [1, 2, 2, 3, 4, 0], "score": 0.5}]))
    keypoints = pg.read_keypoints(tmp_path / "in.json")
    assert (keypoints.frames.tolist(), keypoints.seen.ravel().tolist()) == ([7], [True, False])


def test_a_correction_in_a_sleap_project_replaces_its_prediction(tmp_path, pair):
    sio = pytest.importorskip("sleap_io")
    pg.write_keypoints(tmp_path / "in.slp", pair)
    labels = sio.load_slp(str(tmp_path / "in.slp"), open_videos=False)
    guess = labels[3].instances[1]
    labels[3].instances.append(sio.Instance.from_numpy(np.ones((3, 2)), labels.skeleton, track=guess.track))
    labels.save(str(tmp_path / "corrected.slp"))
    keypoints = pg.read_keypoints(tmp_path / "corrected.slp")
    assert (keypoints.xy[3, 1] == 1).all()
    assert np.argwhere(keypoints.labelled.any(axis=-1)).tolist() == [[3, 1]]


def test_a_subset_is_written_as_a_new_file(tmp_path, pair):
    pg.write_keypoints(tmp_path / "all.csv", pair)
    pg.write_keypoints(tmp_path / "part.csv", pg.read_keypoints(tmp_path / "all.csv").select([3], ["male"], ["tail"]))
    assert pg.read_keypoints(tmp_path / "part.csv").xy[3].ravel().tolist() == pair.xy[3, 1, 2].tolist()


def test_an_unknown_suffix_is_refused_with_the_known_ones(tmp_path, pair):
    with pytest.raises(pg.InputError, match=r"\.csv or \.h5"):
        pg.write_keypoints(tmp_path / "out.xlsx", pair)


def test_a_dense_file_of_absurd_length_is_refused_at_once(tmp_path):
    with pytest.raises(pg.InputError, match="at most"):
        pg.write_keypoints(tmp_path / "out.analysis.h5", pg.Keypoints.single("a", [[[1, 2]]], frames=[10**10]))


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


def written(tmp_path, name, keypoints):
    if name.endswith(".slp"):
        pytest.importorskip("sleap_io")
    pg.write_keypoints(tmp_path / name, keypoints)
    return pg.read_keypoints(tmp_path / name)


@pytest.mark.parametrize("name", WRITTEN)
def test_labels_stay_labels_until_they_are_estimated(tmp_path, pair, name):
    labels = written(tmp_path, name, replace(pair, likelihood=pair.seen, labelled=pair.seen))
    assert labels.labelled[pair.seen].all()
    estimates = written(tmp_path, name, replace(labels, xy=pair.xy + 1, likelihood=pair.likelihood))
    assert not estimates.labelled[pair.seen].any()
    np.testing.assert_array_equal(estimates.likelihood, pair.likelihood)


@pytest.mark.parametrize("name", ["out.slp", "out.analysis.h5", "out.analysis.csv", "out.json"])
def test_each_pose_keeps_its_kind_among_the_others(tmp_path, pair, name):
    labelled = np.zeros_like(pair.seen)
    labelled[3, 1] = True
    mixed = written(tmp_path, name, replace(pair, likelihood=np.where(labelled, 1, pair.likelihood), labelled=labelled))
    moved = written(tmp_path, name, replace(mixed, xy=pair.xy + ~labelled[..., None]))
    np.testing.assert_array_equal(moved.labelled, labelled)
    np.testing.assert_array_equal(moved.likelihood, np.where(labelled, 1, pair.likelihood))


@pytest.mark.parametrize("name", WRITTEN)
def test_z_is_written_or_refused(tmp_path, pair, name):
    solid = replace(pair, z=pair.xy.sum(axis=-1))
    if name in ("out.csv", "out.h5"):
        moved = written(tmp_path, name, solid).with_points(solid.points + 1)
        np.testing.assert_array_equal(written(tmp_path, name, moved).points, solid.points + 1)
    else:
        with pytest.raises(pg.InputError, match="no place for z"):
            pg.write_keypoints(tmp_path / name, solid)


def test_anipose_keeps_its_other_columns_and_gives_its_z_to_deeplabcut(tmp_path):
    header = "left_paw_x,left_paw_y,left_paw_z,left_paw_error,left_paw_score,M_00,fnum,note\n"
    (tmp_path / "in.csv").write_text(header + "1.5,2.5,3.5,0.25,0.75,1.0,0,wet\n,,,,,1.0,1,\n")
    keypoints = pg.read_keypoints(tmp_path / "in.csv")
    assert (keypoints.joints, keypoints.likelihood.ravel().tolist()) == (("left_paw",), [0.75, 0])
    assert written(tmp_path, "out.h5", keypoints).points[0].ravel().tolist() == [1.5, 2.5, 3.5]
    pg.write_keypoints(tmp_path / "out.csv", replace(keypoints, z=keypoints.z + 1))
    assert (tmp_path / "out.csv").read_text() == header + "1.5,2.5,4.5,0.25,0.75,1.0,0,wet\n,,,,,1.0,1,\n"


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_predictions_get_a_row_for_every_frame_and_labels_do_not(tmp_path, pair, name):
    predictions = written(tmp_path, name, pair.select([1, 3]))
    assert predictions.seen.any(axis=(1, 2)).tolist() == [False, True, False, True]
    assert written(tmp_path, name, pg.Keypoints.single("a", [[[1, 2]]], frames=[3])).frames.tolist() == [3]


def test_a_new_project_has_the_symmetries(tmp_path, pair):
    skeleton = replace(pair.skeleton, mirrored=[("head", "tail")])
    (mirrored,) = written(tmp_path, "out.slp", replace(pair, skeleton=skeleton)).skeleton.mirrored
    assert set(mirrored) == {"head", "tail"}


@pytest.mark.parametrize("name", ["in.pkg.slp", "out.pkg.slp"])
def test_a_package_keeps_its_embedded_frames(tmp_path, pair, name):
    sio = pytest.importorskip("sleap_io")
    pictures = [str(tmp_path / f"{frame}.png") for frame in range(4)]
    for frame, picture in enumerate(pictures):
        write_image(picture, np.full((8, 8, 3), 50 * frame, np.uint8))
    pg.write_keypoints(tmp_path / "plain.slp", pair)
    labels = sio.load_slp(str(tmp_path / "plain.slp"), open_videos=False)
    labels.replace_videos(labels.videos, [sio.Video.from_filename(pictures)])
    sio.save_slp(labels, str(tmp_path / "in.pkg.slp"), embed="all", verbose=False)
    keypoints = pg.read_keypoints(tmp_path / "in.pkg.slp")
    pg.write_keypoints(tmp_path / name, replace(keypoints, xy=keypoints.xy + 1))
    for other in set(tmp_path.iterdir()) - {tmp_path / name}:
        other.unlink()
    assert (sio.load_slp(str(tmp_path / name))[3].image == 150).all()


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("joints", [["head", "tail"], ["head", "thorax", "tail"]])
def test_an_analysis_file_that_was_not_transposed_is_read_and_written(tmp_path, pair, joints, stated):
    pair = pair.select(joints=joints)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["tracks"], file["point_scores"] = pair.xy.transpose(0, 2, 3, 1), pair.likelihood.transpose(0, 2, 1)
        file["track_occupancy"] = pair.seen.any(axis=-1).T.astype(np.uint8)
        file["node_names"], file["track_names"] = np.array(joints, "S"), np.array(pair.individuals, "S")
        file.attrs.update({"transpose": False} if stated else {})
    again = written(tmp_path, "out.h5", pg.read_keypoints(tmp_path / "in.h5"))
    np.testing.assert_array_equal(again.xy, pair.xy)
    np.testing.assert_array_equal(again.likelihood, pair.likelihood)


def test_a_table_that_deeplabcut_saved_twice_is_listed_once(tmp_path, pair):
    for name in ("a.h5", "a.csv", "b.h5"):
        pg.write_keypoints(tmp_path / name, pair)
    pg.write_keypoints(tmp_path / "b.csv", replace(pair, xy=pair.xy + 1))
    assert [path.name for path in keypoint_files(tmp_path)] == ["a.h5", "b.csv", "b.h5"]


FULL_DISK = """
import json, resource, sys
import numpy as np, pgmtrack as pg
xy = np.random.default_rng(0).random((300, 1, 4, 2))
keypoints = pg.Keypoints(tuple("abcd"), ("f",), range(300), xy, xy[..., 0])
for limit in (500, 5000, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for name in sys.argv[1:]:
        try:
            pg.write_keypoints(name, keypoints)
        except OSError as error:
            print(json.dumps(error.filename))
"""


def test_a_write_that_finds_no_room_names_the_file_and_leaves_the_old_one(tmp_path):
    pytest.importorskip("resource"), pytest.importorskip("sleap_io")
    for name in WRITTEN:
        (tmp_path / name).write_text("old")
    done = subprocess.run([sys.executable, "-Bc", FULL_DISK, *WRITTEN], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(json.loads, done.stdout.splitlines())) == 3 * list(WRITTEN)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(WRITTEN, "old")
