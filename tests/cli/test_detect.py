import json

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main
from pgmtrack.io.video.images import write_image

MODEL = """
import pgmtrack as pg

@pg.feature
def brightness(video):
    return video[0].rgb().mean(axis=-1) / 255

def model(skeleton):
    spot = pg.Variable("spot", pg.grid(brightness(pg.Input("video")), size=(8, 4)))
    return pg.Model(pg.patch(spot).sum() / 32 - 1.5, outputs={"box": spot.box, "centre": spot})
"""


def picture(left):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[16:24, left : left + 4] = 255
    return pixels


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spot.py").write_text(MODEL)
    write_image("pictures/a.png", picture(10))
    write_image("pictures/b.png", 0 * picture(10))
    for name in ("one", "two"):
        pg.write_video(f"{name}.mp4", [picture(8), picture(24)])


def detect(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["detect", "--model", "spot.py", *arguments])
    return stop.value.code


def test_mot_counts_frames_and_pixels_from_one():
    assert detect("one.mp4", "-o", "out.txt", "--overlay") == 0
    rows = np.loadtxt("out.txt", delimiter=",")
    np.testing.assert_allclose(rows[:, :6], [[1, -1, 8.5, 16.5, 4, 8], [2, -1, 24.5, 16.5, 4, 8]])
    assert len(pg.open_video("out_overlay.mp4")) == 2


def test_coco_is_one_whole_file_that_lists_empty_pictures_too(tmp_path):
    assert detect("pictures", "-o", "out.json", "--overlay") == 0
    coco = json.loads((tmp_path / "out.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == ["pictures/a.png", "pictures/b.png"]
    (found,) = coco["annotations"]
    assert (found["image_id"], found["bbox"], found["score"]) == (1, [9.5, 15.5, 4, 8], -0.5)
    np.testing.assert_array_equal(pg.read_keypoints("out.json").xy[0, 0], [[11.5, 19.5]])
    assert sorted(path.name for path in (tmp_path / "out_overlay").iterdir()) == ["a.jpg", "b.jpg"]


def test_several_videos_get_a_file_each_in_a_folder(tmp_path):
    assert detect("one.mp4", "two.mp4", "-o", "found") == 0
    assert sorted(path.name for path in (tmp_path / "found").glob("[!.]*")) == ["one.json", "two.json"]


def test_overlays_in_a_folder_of_inputs_are_no_inputs(capsys):
    assert [detect(folder, "-o", folder, "--overlay") for folder in ("pictures", ".") * 2] == [0] * 4
    assert capsys.readouterr().out.count("Skipped 2 of 2") == 2


def test_a_bad_picture_is_reported_and_the_others_keep_their_numbers(tmp_path):
    (tmp_path / "broken.png").touch()
    assert "1 of 3 inputs gave no result.\nbroken.png: " in detect("broken.png", "pictures", "-o", "out.txt")
    assert np.loadtxt("out.txt", delimiter=",")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one.mp4 two.mp4 -o out.txt", "holds one video"),
        ("one.mp4 -o out.csv", r".txt (MOT) or .json (COCO)"),
        ("absent.png -o out.json", "no image file absent.png"),
        ("absent.png broken.png -o out.json", "broken.png can't be read"),
        ("one.mp4 -o out.txt --ground one.mp4", "uses no ground plane"),
        ("one.mp4 -o out.txt --option top=2", "belongs to the command"),
        ("one.mp4 -o out.txt --solver none", 'no solver "none"'),
        ("one.mp4 -o out.txt --option zom=2", "zom"),
        ("pictures/a.png -o out.txt --templates pictures/a.png", "would replace the input"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_no_output(tmp_path, arguments, message):
    (tmp_path / "broken.png").touch()
    assert message in detect(*arguments.split())
    assert not list(tmp_path.glob("*out*")) + list(tmp_path.glob(".partial*"))
