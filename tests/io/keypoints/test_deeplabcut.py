import pickle
import re
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg
from pgmtrack.io import delimited

CLEAN = """scorer,net,net,net,net,net,net
bodyparts,snout,snout,snout,tail,tail,tail
coords,x,y,likelihood,x,y,likelihood
0,,,,,,
1,1.5,2.5,0.9,3.25,4.0,1.2
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*pickl")


def read(tmp_path, content):
    (tmp_path / "in.csv").write_text(content, encoding="utf-8", newline="")
    return pg.read_keypoints(tmp_path / "in.csv")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.rstrip(),
        CLEAN.replace("\n", ",checked\n"),
        re.sub(r"(\d)\.(\d+)", r'"\1,\2"', CLEAN),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("net\n", "net,notes\n").replace("1.2\n", "1.2,checked\n"),
        "Mouse 3, day 2\n\n" + CLEAN,
        CLEAN.replace("coords,x,y", "Coords,X,Y").replace("bodyparts", "BODYPARTS"),
        CLEAN.replace("snout,snout,snout,tail,tail,tail", "snout,,,tail,,"),
        CLEAN.replace("0,,,,,,", "0,NaN,NaN,1.0,NA,NA,NA"),
        CLEAN.replace("0,,,,,,", "0,0,0,0,-1,-1,-1"),
    ],
)
def test_every_spelling_gives_the_clean_result_with_its_empty_first_frame(tmp_path, content):
    keypoints = read(tmp_path, content)
    assert (keypoints.joints, keypoints.frames.tolist()) == (("snout", "tail"), [0, 1])
    assert keypoints.xy[1, 0].tolist() == [[1.5, 2.5], [3.25, 4]]
    assert keypoints.likelihood[:, 0].tolist() == [[0, 0], [0.9, 1.2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "none of the known kinds"),
        (CLEAN[:-12], "cut off"),
        (CLEAN.replace("3.25", "three"), 'Line 5 has "three"'),
        (CLEAN + "1,1,1,1,1,1,1\n", "Frame 1 has several rows"),
        (CLEAN + "mean,1,1,1,1,1,1\n", '"mean"'),
        (CLEAN.replace("tail", "snout"), "exactly one x column"),
    ],
)
def test_a_bad_table_gets_a_message(tmp_path, content, message):
    with pytest.raises(pg.InputError, match=message):
        read(tmp_path, content)


def test_labels_are_numbered_by_their_pictures_and_written_back_as_they_were(tmp_path):
    content = "scorer,,,me,me\nbodyparts,,,a,a\ncoords,,,x,y\ndata,v,img0067.png,1.0,2.0\ndata,v,img0003.png,3.0,4.0\n"
    labels = read(tmp_path, content)
    assert (labels.frames.tolist(), labels.xy[:, 0, 0, 0].tolist()) == ([3, 67], [3, 1])
    for name in ("out.h5", "out.csv"):
        pg.write_keypoints(tmp_path / name, labels)
        labels = pg.read_keypoints(tmp_path / name)
    assert (tmp_path / "out.csv").read_text() == content


def test_further_candidates_and_other_columns_survive_a_change(tmp_path):
    header = "scorer" + ",n" * 7 + "\nbodyparts" + ",a" * 7 + "\ncoords,x,y,likelihood,x2,y2,likelihood2,z\n"
    keypoints = read(tmp_path, header + "4,1.0,2.0,0.5,3.0,4.0,0.25,7.0\n")
    assert keypoints.candidates.ravel().tolist() == [3, 4, 0.25]
    pg.write_keypoints(tmp_path / "out.csv", replace(keypoints, xy=keypoints.xy + 10))
    assert (tmp_path / "out.csv").read_text() == header + "4,11.0,12.0,0.5,3.0,4.0,0.25,7.0\n"


def test_a_name_that_a_spreadsheet_would_run_stays_text(tmp_path):
    pg.write_keypoints(tmp_path / "out.csv", pg.Keypoints.single(["=1+1"], [[[1, 2]]]))
    assert ",'=1+1," in (tmp_path / "out.csv").read_text()
    assert pg.read_keypoints(tmp_path / "out.csv").joints == ("=1+1",)


@pytest.fixture
def table():
    names = [["net"], ["m1", "m2"], ["snout", "tail"], ["x", "y", "likelihood"]]
    columns = pd.MultiIndex.from_product(names, names=["scorer", "individuals", "bodyparts", "coords"])
    frame = pd.DataFrame(np.arange(1.0, 37).reshape(3, 12), columns=columns)
    return frame.astype({columns[4]: np.float32})


@pytest.mark.parametrize("layout", ["table", "fixed"])
def test_hdf5_is_read_and_written_as_pandas_does(tmp_path, table, layout):
    table.to_hdf(tmp_path / "in.h5", key="tracks", format=layout)
    keypoints = pg.read_keypoints(tmp_path / "in.h5")
    assert keypoints.individuals == ("m1", "m2")
    np.testing.assert_array_equal(keypoints.xy, table.to_numpy().reshape(3, 2, 2, 3)[..., :2])
    pg.write_keypoints(tmp_path / "out.h5", keypoints)
    pd.testing.assert_frame_equal(pd.read_hdf(tmp_path / "out.h5", "tracks"), table, check_dtype=False)


def test_hdf5_that_names_a_class_is_refused_without_running_it(tmp_path, table):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    table.to_hdf(tmp_path / "in.h5", key="df", format="table")
    with h5py.File(tmp_path / "in.h5", "a") as file:
        file["df"].attrs["non_index_axes"] = np.bytes_(pickle.dumps(Marker(), 0))
    with pytest.raises(pg.InputError, match="could run code"):
        pg.read_keypoints(tmp_path / "in.h5")
    assert not (tmp_path / "ran").exists()


def test_a_column_of_text_survives_a_round_trip(tmp_path):
    source, copy = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("scorer,net,net,set\nbodyparts,nose,nose,\ncoords,x,y,\n0,1.5,2.5,train\n1,3.5,4.5\n")
    pg.write_keypoints(copy, pg.read_keypoints(source))
    assert [line.split(",")[3] for line in copy.read_text().splitlines()] == ["set", "", "", "train", ""]


def test_a_reassigned_pose_takes_all_its_columns_along(tmp_path):
    header = "scorer" + ",n" * 10 + "\nindividuals" + ",f" * 5 + ",m" * 5 + "\nbodyparts" + ",a" * 10
    header += "\ncoords" + ",x,y,x2,y2,z" * 2 + "\n"
    first, second = "1.0,2.0,3.0,4.0,5.0", "6.0,7.0,8.0,9.0,10.0"
    keypoints = read(tmp_path, f"{header}0,{first},{second}\n")
    pg.write_keypoints(tmp_path / "out.csv", keypoints.reordered(np.array([[1, 0]])))
    assert (tmp_path / "out.csv").read_text() == f"{header}0,{second},{first}\n"


@pytest.mark.parametrize("odd", ["", "\n", ",,,,,,\n"])
def test_a_long_file_is_read_exactly_and_its_lines_are_counted_past_an_odd_one(tmp_path, monkeypatch, odd):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    xy = np.random.default_rng(0).lognormal(0, 9, (3000, 2, 2))
    xy[::7, 1] = np.nan
    pg.write_keypoints(tmp_path / "out.csv", pg.Keypoints.single("ab", xy))
    content = (tmp_path / "out.csv").read_text().replace("\n2500,", f"\n{odd}2500,")
    np.testing.assert_array_equal(read(tmp_path, content).xy[:, 0], xy)
    with pytest.raises(pg.InputError, match=f"Line {2904 + len(odd[:1])} "):
        read(tmp_path, content.replace("\n2900,", "\n2900,?"))


def test_a_table_past_the_limit_is_refused_before_its_rows_are_parsed(tmp_path):
    names = "".join(f",{joint},{joint}" for joint in range(3000))
    with pytest.raises(pg.InputError, match="at most 200,000,000"):
        read(tmp_path, f"bodyparts{names}\ncoords{',x,y' * 3000}\n" + "0\n" * 100_001)


def test_hdf5_that_declares_a_huge_array_is_refused_unread(tmp_path, table):
    table.to_hdf(tmp_path / "in.h5", key="df", format="fixed")
    with h5py.File(tmp_path / "in.h5", "a") as file:
        del file["df/block0_values"]
        file.create_dataset("df/block0_values", (10**11, 12), np.float64, chunks=(100, 12))
    with pytest.raises(pg.InputError, match="at most"):
        pg.read_keypoints(tmp_path / "in.h5")


@pytest.mark.parametrize(
    "rows",
    ['"2,000","1,138",184.5\n', "2,000;1,138;184.5\n", "2.000;1.138;184,5\n", "2,000\t1,138.0\t184.5\n"],
)
def test_separators_of_thousands_are_not_taken_for_decimals(tmp_path, rows):
    mark = re.search("[;\t]|$", rows)[0] or ","
    keypoints = read(tmp_path, "bodyparts,a,a\ncoords,x,y\n".replace(",", mark) + rows)
    assert (keypoints.frames.tolist(), keypoints.xy.ravel().tolist()) == ([2000], [1138, 184.5])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0;1,138;184\n", "may mark thousands or decimals"),
        ("0;1,138;1,184\n1;1,140;990\n", "may mark thousands or decimals"),
        ("2,000;12;184\n", "may mark thousands or decimals"),
        ("2,000;3,25;184\n", 'frame number "2,000" on line 3'),
        ("999;3.25;184\n1.000;3.25;184\n", 'frame number "1.000" on line 4'),
        ("0;1.5;184,5\n", 'other numbers have "."'),
    ],
)
def test_a_number_that_may_mean_two_things_is_refused(tmp_path, rows, message):
    with pytest.raises(pg.InputError, match=message):
        read(tmp_path, "bodyparts;a;a\ncoords;x;y\n" + rows)


def test_frames_may_have_decimals_like_every_other_number(tmp_path):
    keypoints = read(tmp_path, "bodyparts;a;a\ncoords;x;y\n0,000;3,250;0,500\n2,000;3,250;0,500\n")
    assert keypoints.frames.tolist() == [0, 2]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("lost", range(2, 12))
def test_a_file_that_was_cut_in_its_last_row_is_refused(tmp_path, monkeypatch, lost, large):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0 if large else 10**6)
    with pytest.raises(pg.InputError, match="cut off"):
        read(tmp_path, "bodyparts,a,a\ncoords,x,y\n0,12.25,184.125\n1,13.25,185.375\n"[:-lost])


@pytest.mark.parametrize(
    ("scorer", "coords", "cells", "labelled"),
    [
        ("me", "x,y", "1,2", True),
        ("DLC_resnet50", "x,y", "1,2", False),
        ("me", "x,y,likelihood", "1,2,0.5", False),
        ("me", "x,y,z", "1,2,3", False),
        ("me", "x,y,likelihood", "1,2,1", None),
    ],
)
def test_a_table_without_likelihoods_holds_labels(tmp_path, scorer, coords, cells, labelled):
    count = len(coords.split(","))
    found = read(tmp_path, f"scorer{f',{scorer}' * count}\nbodyparts{',a' * count}\ncoords,{coords}\n0,{cells}\n")
    assert (found.labelled if labelled is None else found.labelled.item()) is labelled


@pytest.mark.parametrize("layout", ["table", "fixed"])
@pytest.mark.parametrize("library", ["zlib", "blosc", "blosc2:zstd", "bzip2"])
def test_compressed_tables_are_read_and_their_booleans_kept(tmp_path, table, layout, library):
    table = pd.concat([table] * 40, ignore_index=True).astype(float)
    if library != "blosc":
        table.insert(3, ("net", "m1", "snout", "interpolated"), [True, False, False] * 40)
    table.to_hdf(tmp_path / "in.h5", key="df", format=layout, complib=library, complevel=5)
    pg.write_keypoints(tmp_path / "out.h5", pg.read_keypoints(tmp_path / "in.h5"))
    pd.testing.assert_frame_equal(pd.read_hdf(tmp_path / "out.h5"), table)
    pg.write_keypoints(tmp_path / "out.csv", read(tmp_path, table.to_csv()))
    assert (tmp_path / "out.csv").read_text().splitlines() == table.to_csv().splitlines()


@pytest.mark.parametrize(("cropping", "crop"), [(True, (10, 30, 200, 400)), (False, None)])
def test_the_crop_is_read_from_the_settings_without_running_them(tmp_path, cropping, crop):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    settings = {"config": [Marker(), np.ones(3)], "cropping": cropping, "cropping_parameters": [10, 200, 30, 400]}
    (tmp_path / "vDLC_net_meta.pickle").write_bytes(pickle.dumps({"data": settings}))
    (tmp_path / "vDLC_net_filtered.csv").write_text(CLEAN)
    assert pg.read_keypoints(tmp_path / "vDLC_net_filtered.csv").crop == crop
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["out.csv", "out.h5", "out.json"])
def test_a_crop_stays_with_what_is_written_and_with_nothing_else(tmp_path, name):
    whole, path = read(tmp_path, CLEAN), tmp_path / name
    pg.write_keypoints(path, replace(whole, crop=(10, 30, 200, 400)))
    cropped = pg.read_keypoints(path)
    assert cropped.uncropped(640, 480).xy[-1, 0, 0].tolist() == [11.5, 32.5]
    assert cropped.uncropped(190, 370).xy[-1, 0, 0].tolist() == [1.5, 2.5]
    pg.write_keypoints(path, whole)
    assert pg.read_keypoints(path).crop is None


@pytest.mark.parametrize("missing", [",,", ",,0", "0,0,0"])
def test_likelihoods_of_one_pass_for_labels_however_a_missing_point_is_spelled(tmp_path, missing):
    assert read(tmp_path, f"{CLEAN.partition('0')[0]}0,1.5,2.5,1,{missing}\n").by_hand.all()
