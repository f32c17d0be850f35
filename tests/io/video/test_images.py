import numpy as np
import pytest
from PIL import Image

import pgmtrack as pg
from pgmtrack.io.video.images import images_in

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        (GREY, "grey.png"),
        (GREY.astype(np.uint16) * 257, "16 bits.png"),
        (GREY.astype(np.uint16) * 16, "12 bits in 16.tif"),
        (GREY.astype(np.float32), "float.TIF"),
    ],
)
def test_grey_of_any_depth_becomes_the_same_rgb(tmp_path, stored, name):
    Image.fromarray(stored).save(tmp_path / name)
    np.testing.assert_array_equal(pg.read_image(tmp_path / name).rgb(), np.dstack([GREY] * 3))


def test_transparency_is_dropped(tmp_path):
    Image.fromarray(np.dstack([RGB, GREY])).save(tmp_path / "a.png")
    np.testing.assert_array_equal(pg.read_image(tmp_path / "a.png").rgb(), RGB)


def test_a_rotation_tag_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.png", exif=exif)
    frame = pg.read_image(tmp_path / "a.png")
    assert (frame.width, frame.height) == (9, 6)
    np.testing.assert_array_equal(frame.rgb(), RGB)


@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_cut_off_file_is_named(tmp_path, kept):
    path = tmp_path / "a.png"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(pg.InputError, match=r"a\.png can't be read"):
        pg.read_image(path)


def test_a_folder_lists_its_pictures_only_in_the_order_of_their_numbers(tmp_path):
    for name in ("f10.JPG", "f2.png", "._f2.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in images_in(tmp_path)] == ["f2.png", "f10.JPG"]
