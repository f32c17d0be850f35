import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.data.boxes import SearchedPicture
from pgmtrack.io.boxes.mot import write_mot

CLEAN = "2,1,11,21,30.5,60,1,1,1\n1,2,5,6,20,40,1,1,0.9\n"


def read(tmp_path, text):
    (tmp_path / "boxes.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return pg.read_mot(tmp_path / "boxes.txt")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "\t",
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n"),
        "2024 survey\nframe,id,x,y,w,h,conf,class,visibility\n" + CLEAN,
        ",frame,id,x,y,w,h,conf\n7,2,1,11,21,30.5,60,1\n8,1,2,5,6,20,40,1\n",
        "frame,id,x1,y1,x2,y2,score\n2,1,11,21,41.5,81,1\n1,2,5,6,25,46,1\n",
        "frame,x0,y0,x1,y1\n2,11,21,41.5,81\n1,5,6,25,46\n",
        "Name,H,W,cy,cx,Frame ID\nann,60,30.5,51,26.25,2\nben,40,20,26,15,1\n",
        "Street, north, day two, by Ann, checked\n" + CLEAN,
        "2,1,11,21,30.5,60\n1,2,5,6,20,40\n",
        "2,1,11,21,30.5,60,1,-4.1,-7.3,0\n1,2,5,6,20,40,1,-1,-1,-1\n",
    ],
)
def test_frames_and_pixels_count_from_one_however_the_file_is_saved(tmp_path, text):
    boxes = read(tmp_path, text)
    assert boxes.frames.tolist() == [0, 1]
    assert boxes.boxes.tolist() == [[4, 5, 24, 45], [10, 20, 40.5, 80]]
    assert boxes.wanted.all()


def test_unflagged_hidden_and_other_things_are_not_wanted(tmp_path):
    ends = "0,1,1", "1,7,1", "1,1,0.6", "1,1,0.65", "1,-1,-1"
    assert read(tmp_path, "".join(f"1,1,1,1,5,9,{end}\n" for end in ends)).wanted.tolist() == [0, 0, 0, 1, 1]


def test_what_is_written_is_read_back(tmp_path):
    found = pg.Detections(np.array([-0.5]), np.array([[1.25, 2, 30, 44]]), np.empty((1, 0, 2)), ())
    write_mot(tmp_path / "found.txt", [SearchedPicture("clip.mp4", 7, 100, 100, found)])
    back = pg.read_mot(tmp_path / "found.txt").at(7)
    assert (back.boxes.tolist(), back.scores.tolist()) == (found.boxes.tolist(), [-0.5])


def test_an_empty_file_has_no_boxes(tmp_path):
    assert len(read(tmp_path, "\n")) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "3,1,1,1\n", "Line 3 has 4 cells"),
        ("l" + CLEAN[1:], 'Line 1 has "l"'),
        ("1,1,1\n" + CLEAN, "Line 1 has 3 cells"),
        ("a,b,c,d,e,f,g,h,i\n" + CLEAN, "does not name a frame and a box"),
        ("frame,id,x,y,size,angle\n1,1,5,5,9,9\n", "does not name a frame and a box"),
        ("1,1,5,5,9,9,0.875\n2,1,5,5,9,9,0.8", "cut off"),
        (CLEAN + "3,1,1,nan,5,5,1,1,1\n", "Line 3 lacks a number"),
        (CLEAN + "3,1,1,x,5,5,1,1,1\n", 'Line 3 has "x"'),
        (CLEAN + "0,1,1,1,5,5,1,1,1\n", "Line 3 needs a whole frame number from 1"),
        (CLEAN + "3,1,1,1,5,-5,1,1,1\n", "height over 0"),
        ("some notes\n", "No line starts with a frame number"),
        (CLEAN.encode("utf-16"), "not text in UTF-8"),
    ],
)
def test_a_bad_file_is_reported(tmp_path, text, message):
    with pytest.raises(pg.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("cell", ["7", " 7", "7.0", "7.000000e+00"])
def test_an_id_may_be_written_as_any_whole_number(cell, tmp_path):
    (tmp_path / "pins.txt").write_text(f"1,{cell},5,5,20,40,1\n")
    assert pg.read_mot(tmp_path / "pins.txt").ids.tolist() == [7]


def test_a_header_may_move_the_ids(tmp_path):
    assert read(tmp_path, "frame,x,y,w,h,score,Track ID\n1,5,5,20,40,1,7\n").ids.tolist() == [7]
