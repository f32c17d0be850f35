import cv2
import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.learning.agreement import TRUE

MODEL = "multiresolution"
OPTIONS = {"cells": 25, "parts": 2, "zoom": 1}


def scene(rng, sizes):
    """Triangles on noise, side by side, and their boxes."""
    picture, boxes, left = rng.integers(90, 130, (110, 150, 3), np.uint8), [], 12
    for size in sizes:
        top = int(rng.integers(10, 100 - size))
        corners = np.array([[size // 2, 0], [size, size], [0, size]]) + np.array([left, top])
        cv2.fillPoly(picture, [corners], (250, 240, 200), cv2.LINE_AA)
        boxes.append([left, top, left + size, top + size])
        left += size + 20
    return picture, np.array(boxes, float)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From a video with MOT labels, and no other negatives than its background."""
    folder, rng = tmp_path_factory.mktemp("triangles"), np.random.default_rng(0)
    scenes = [scene(rng, (int(rng.integers(21, 34)), int(rng.integers(44, 64)))) for _ in range(6)]
    pg.write_video(folder / "clip.mp4", [picture for picture, _ in scenes])
    rows = [(n + 1, 1, *box[:2] + 1, *box[2:] - box[:2]) for n, (_, boxes) in enumerate(scenes) for box in boxes]
    np.savetxt(folder / "clip.gt.txt", rows, "%g", ",")
    return pg.train_detector(MODEL, [folder / "clip.gt.txt"], options=OPTIONS, settings=pg.Settings(0.02, rounds=2))


def test_it_finds_a_small_and_a_large_instance(trained):
    picture, boxes = scene(np.random.default_rng(1), (24, 56))
    found = pg.detect(picture, MODEL, trained, top=2).boxes
    assert all(iou(box, found).max() >= TRUE for box in boxes)


@pytest.mark.parametrize(("size", "variables"), [(24, 1), (60, 3)])
def test_only_a_large_instance_is_given_parts(trained, size, variables):
    picture, (box,) = scene(np.random.default_rng(2), (size,))
    example = pg.Example(pg.Shot(pg.Frame.of(picture)).inputs, {"box": box})
    assert len(pg.complete(pg.load_detector(MODEL, trained).model, example, trained).states) == variables


@pytest.mark.parametrize(
    ("options", "roots", "biases", "grounds"),
    [
        ({}, 1, 2, 1),
        ({"resolutions": "apart", "plane": "each"}, 2, 2, 2),
        ({"resolutions": "low", "plane": "none"}, 1, 1, 0),
        ({"resolutions": "high"}, 1, 1, 1),
    ],
)
def test_the_options_choose_what_the_resolutions_share(options, roots, biases, grounds):
    keys = [str(key) for key in pg.load_model(MODEL).model(**options).weights]
    assert [sum(word in key for key in keys) for word in ("root", "bias", "ground")] == [roots, biases, grounds]


def test_a_wrong_option_is_refused():
    with pytest.raises(pg.InputError, match="Choose resolutions"):
        pg.load_model(MODEL).model(resolutions="medium")
