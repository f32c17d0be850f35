import pickle
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import pgmtrack as pg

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
def test_a_long_file_is_read_exactly_and_its_lines_are_counted_past_an_odd_one(tmp_path, odd):
    xy = np.random.default_rng(0).lognormal(0, 9, (30_000, 2, 2))
    xy[::7, 1] = np.nan
    pg.write_keypoints(tmp_path / "out.csv", pg.Keypoints.single("ab", xy))
    content = (tmp_path / "out.csv").read_text().replace("\n25000,", f"\n{odd}25000,")
    np.testing.assert_array_equal(read(tmp_path, content).xy[:, 0], xy)
    with pytest.raises(pg.InputError, match=f"Line {29_004 + len(odd[:1])} "):
        read(tmp_path, content.replace("\n29000,", "\n29000,?"))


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
