from pathlib import Path

import pytest

import pgmtrack as pg
from pgmtrack.io.pairing import files_by_video, video_of


def test_a_file_belongs_to_the_longest_stem_that_begins_its_name():
    videos = [Path("m3.mp4"), Path("m3v1mp4.mp4"), Path("other.mp4")]
    assert video_of(Path("m3v1mp4DLC_resnet50.h5"), videos) == Path("m3v1mp4.mp4")


def test_a_stem_does_not_end_inside_a_number():
    assert video_of(Path("trial10.csv"), [Path("trial1.mp4")]) is None


@pytest.mark.parametrize(
    "added",
    [
        *("", ".csv", ".labels.csv", "_labels.CSV", "_json", ".mp4.predictions.slp", ".analysis.h5", ".gt.txt"),
        "_superanimal_topviewmouse_hrnet_w32.h5",
        *("DLC_resnet50_openAug2shuffle1_300_filtered.h5", ".mp4.240131_101500.predictions.000_a1.analysis.h5"),
        ".train_frames=75.rng=0.csv",
    ],
)
def test_what_tools_add_to_a_stem_is_known(added):
    assert video_of(Path("a1" + added), [Path("a1.mp4")]) == Path("a1.mp4")


@pytest.mark.parametrize("added", ["_day2.csv", ".day2.csv", ".5.csv", "b.csv", " (copy).csv", "_day2DLC_net.h5"])
def test_anything_else_is_a_near_miss_unless_the_video_has_its_own_file(added):
    video, file = Path("mouse1.mp4"), Path("mouse1" + added)
    with pytest.raises(pg.InputError, match=r"named almost for mouse1\.mp4"):
        video_of(file, [video])
    with pytest.raises(pg.InputError, match=r"rename it to mouse1\."):
        files_by_video([video], [file])
    assert files_by_video([video], [file, Path("mouse1.labels.csv")]) == {video: Path("mouse1.labels.csv")}


def test_two_videos_of_one_stem_are_ambiguous():
    with pytest.raises(pg.InputError, match="could belong"):
        video_of(Path("a.csv"), [Path("a.mp4"), Path("a.avi")])


def test_two_files_for_one_video_are_ambiguous_unless_one_has_its_stem():
    video, files = Path("a.mp4"), [Path("a.labels.csv"), Path("a.pins.csv")]
    assert files_by_video([video], [*files, Path("a.csv")]) == {video: Path("a.csv")}
    with pytest.raises(pg.InputError, match="Both"):
        files_by_video([video], files)
