from pathlib import Path

import pytest

import pgmtrack as pg
from pgmtrack.io.pairing import companions, owner


def test_a_file_belongs_to_the_longest_stem_that_begins_its_name():
    videos = [Path("m3.mp4"), Path("m3v1mp4.mp4"), Path("other.mp4")]
    assert owner(Path("m3v1mp4DLC_resnet50.h5"), videos) == Path("m3v1mp4.mp4")


def test_a_stem_does_not_end_inside_a_number():
    assert owner(Path("trial10.csv"), [Path("trial1.mp4")]) is None


def test_a_stem_may_end_in_a_number_or_be_the_whole_name():
    assert [owner(Path(name), [Path("a1.mp4")]) for name in ("a1.csv", "a1_2.csv", "a1")] == [Path("a1.mp4")] * 3


def test_two_videos_of_one_stem_are_ambiguous():
    with pytest.raises(pg.InputError, match="could belong"):
        owner(Path("a.csv"), [Path("a.mp4"), Path("a.avi")])


def test_two_files_for_one_video_are_ambiguous_unless_one_has_its_stem():
    video, files = Path("a.mp4"), [Path("a_one.csv"), Path("a_two.csv")]
    assert companions([video], [*files, Path("a.csv")]) == {video: Path("a.csv")}
    with pytest.raises(pg.InputError, match="Both"):
        companions([video], files)
