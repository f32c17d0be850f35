import json

import cv2
import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.io.video.images import write_image

JOINTS = ["nose", "left_ear", "right_ear"]


def scene(rng):
    """A triangle on noise, and its corners."""
    picture = rng.integers(90, 130, (90, 110, 3), np.uint8)
    corners = rng.uniform(38, 52, 2) + np.array([[0, 22], [22, -18], [-22, -18]]) + rng.uniform(-2, 2, (3, 2))
    cv2.fillPoly(picture, [corners.round().astype(np.int32)], (250, 240, 200), cv2.LINE_AA)
    return picture, corners


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The same pictures labelled three ways, and negatives."""
    folder, rng = tmp_path_factory.mktemp("triangles"), np.random.default_rng(0)
    images, boxes, poses = [], [], []
    for index in range(6):
        picture, corners = scene(rng)
        write_image(folder / f"img{index}.png", picture)
        write_image(
            folder / f"negatives/{index}.png", cv2.resize(rng.integers(256, size=(9, 9, 3), dtype=np.uint8), (80, 80))
        )
        images.append({"id": index, "file_name": f"img{index}.png"})
        boxes.append({"image_id": index, "category_id": 1, "bbox": [*corners.min(axis=0), *np.ptp(corners, axis=0)]})
        poses.append(corners)
    (folder / "boxes.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    posed = [box | {"keypoints": [n for xy in pose for n in (*xy, 2)]} for box, pose in zip(boxes, poses, strict=True)]
    coco = {"images": images, "annotations": posed, "categories": [{"id": 1, "keypoints": JOINTS}]}
    (folder / "poses.json").write_text(json.dumps(coco))
    poses[0][1] = np.nan
    header = ["scorer" + ",me" * 6, "bodyparts" + "".join(f",{j},{j}" for j in JOINTS), "coords" + ",x,y" * 3]
    rows = [f"labeled-data/clip/img{i}.png," + ",".join(map(str, pose.ravel())) for i, pose in enumerate(poses)]
    (folder / "CollectedData_me.csv").write_text("\n".join(header + rows).replace("nan", ""))
    return folder


@pytest.mark.parametrize("labels", ["poses.json", "CollectedData_me.csv"])
def test_parts_trained_on_keypoints_finds_a_new_pose(folder, tmp_path, labels):
    options, settings = {"types": 2, "extent": 10}, pg.Settings(rounds=2)
    weights = pg.train_detector("parts", [folder / labels], folder / "negatives", options=options, settings=settings)
    pg.write_weights(tmp_path / "weights.npz", weights)
    picture, corners = scene(np.random.default_rng(1))
    found = pg.detect(picture, "parts", tmp_path / "weights.npz", top=1)
    assert found.joints == tuple(JOINTS)
    np.testing.assert_allclose(found.xy[0], corners, atol=5)


@pytest.mark.parametrize("labels", ["boxes.json", "poses.json"])
def test_star_trained_on_boxes_or_keypoints_finds_a_new_box(folder, labels):
    options, settings = {"parts": 2, "cells": 25}, pg.Settings(rounds=2)
    weights = pg.train_detector("star", [folder / labels], folder / "negatives", options=options, settings=settings)
    picture, corners = scene(np.random.default_rng(1))
    found = pg.detect(picture, "star", weights, top=1)
    np.testing.assert_allclose(found.boxes[0], [*corners.min(axis=0), *corners.max(axis=0)], atol=8)


@pytest.mark.parametrize(("options", "message"), [({"typs": 2}, 'Did you mean "types"'), ({"types": 0}, "1 or more")])
def test_a_bad_option_is_named(folder, options, message):
    with pytest.raises(pg.InputError, match=message):
        pg.train_detector("parts", [folder / "poses.json"], options=options)


def test_parts_refuses_boxes(folder):
    with pytest.raises(pg.InputError, match="keypoints"):
        pg.train_detector("parts", [folder / "boxes.json"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"category_id": 2}, "2 categories"),
        ({"bbox": [1, 2, 3]}, "not a whole COCO file"),
        ({"image_id": 99}, "not a whole COCO file"),
        ({"bbox": [500, 500, 20, 20]}, "outside its picture"),
    ],
)
def test_a_bad_box_is_reported(folder, change, message):
    document = json.loads((folder / "boxes.json").read_text())
    document["annotations"][0] |= change
    (folder / "changed.json").write_text(json.dumps(document))
    with pytest.raises(pg.InputError, match=message):
        pg.train_detector("star", [folder / "changed.json"])


def test_a_missing_picture_is_named(folder, tmp_path):
    (tmp_path / "boxes.json").write_bytes((folder / "boxes.json").read_bytes())
    with pytest.raises(pg.InputError, match=r"img0\.png"):
        pg.train_detector("star", [tmp_path / "boxes.json"])


SELF_TRAINING = """
import numpy as np
import pgmtrack as pg

def model(skeleton):
    return pg.Model(pg.Variable("a", pg.Input("earlier")).x)

def fit(shots, scale=1):
    return pg.Weights({"seen": scale * np.array([[s.frame.index, len(s.earlier), len(s.boxes)] for s in shots])})
"""


def test_a_model_with_its_own_fit_gets_the_labelled_frames_and_those_before(tmp_path):
    pg.write_video(tmp_path / "clip.mp4", np.zeros((5, 32, 32, 3), np.uint8))
    (tmp_path / "clip.gt.txt").write_text("1,1,2,2,8,20\n4,1,2,2,8,20\n4,2,12,2,8,20\n")
    (tmp_path / "mine.py").write_text(SELF_TRAINING)
    weights = pg.train_detector(tmp_path / "mine.py", [tmp_path / "clip.gt.txt"], options={"scale": 2})
    assert (weights["seen"].tolist(), weights.about["model"]) == ([[0, 0, 2], [6, 6, 4]], "mine")
