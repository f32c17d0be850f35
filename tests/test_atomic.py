import errno

import pytest

import pgmtrack as pg
from pgmtrack.atomic import atomic, refuse_overwrite


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_missing_folders_are_made(tmp_path):
    with atomic(tmp_path / "a" / "b" / "out.csv") as temporary:
        temporary.write_text("whole")
    assert (tmp_path / "a" / "b" / "out.csv").read_text() == "whole"


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(pg.InputError, match="folder"), atomic(tmp_path):
        pass


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    source, link = tmp_path / "in.csv", tmp_path / "link.csv"
    source.write_text("data")
    link.hardlink_to(source)
    with pytest.raises(pg.InputError, match="replace the input"):
        refuse_overwrite([link], [None, source])


def test_two_outputs_may_not_coincide(tmp_path):
    with pytest.raises(pg.InputError, match="both"):
        refuse_overwrite([tmp_path / "a.csv", tmp_path / "x" / ".." / "a.csv"], [])


def test_an_error_in_writing_names_the_output_and_one_in_reading_its_own_file(tmp_path):
    with pytest.raises(OSError, match=r"No space left.*not written.*out\.csv"), atomic(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "")
    with pytest.raises(OSError, match=r"absent\.csv"), atomic(tmp_path / "out.csv"):
        (tmp_path / "absent.csv").read_text()
