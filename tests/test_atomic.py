import errno

import pytest

import pgmtrack as pg
from pgmtrack.atomic import atomic, refuse_overwrite
from pgmtrack.io.video.images import write_image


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


@pytest.mark.parametrize("name", ["picture.jpg", "picture.png", "plot.jpg", "plot.pdf", "clip.mp4"])
def test_a_picture_that_finds_no_room_leaves_the_old_file(tmp_path, name):
    resource, clip = pytest.importorskip("resource"), pg.synthetic_clip(frames=1)
    writers = {
        "picture": lambda path: write_image(path, clip.pictures[0]),
        "plot": lambda path: pg.plot_pck(path, {"truth": pg.evaluate(clip.truth, clip.truth)}),
        "clip": clip.save,
    }
    path, limits = tmp_path / name, resource.getrlimit(resource.RLIMIT_FSIZE)
    writers[path.stem](path)
    whole = path.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match=f"old file is unchanged.*{name}"):
            writers[path.stem](path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole
