"""Files damaged at random. PGMTRACK_FUZZ sets the number of trials for each, for a longer run."""

import json
import os
import random
import re

import numpy as np
import pytest

import pgmtrack as pg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRIALS = int(os.environ.get("PGMTRACK_FUZZ", "100"))
WORDS = [
    *b"0 -1 1e999 nan 1.5 99999999999 99999999999999999999999 x coords track null [] {} \" ' , ; \t".split(b" "),
    b"\n",
    b"",
]
VALUES = [None, True, -1, 0, 1.5, 1e300, 10**11, 10**30, float("nan"), float("inf"), "", "a", [], [[]], [1], ["a"], {}]

POSE = [1, 2, 0.5, 3, 4, 0.5]
DOCUMENTS = {
    "cam_0_keypoints.json": {"people": [{"person_id": [2], "pose_keypoints_2d": POSE, "face_keypoints_2d": POSE}] * 2},
    "alphapose.json": [{"image_id": f"{frame}.jpg", "keypoints": POSE, "idx": 1} for frame in range(2)],
    "mmpose.json": {
        "meta_info": {"keypoint_id2name": {"0": "a", "1": "b"}, "skeleton_links": [[0, 1]]},
        "instance_info": [
            {"frame_id": 1, "instances": [{"keypoints": [[1, 2], [3, 4]], "keypoint_scores": [1, 1], "track_id": 0}]}
        ],
    },
    "skeleton.json": {"edges": [["a", "b"], ["a", "c"]], "mirrored": [["b", "c"]]},
}
TEXTS = {
    "labels.csv": "scorer,,,me,me\nbodyparts,,,a,a\ncoords,,,x,y\ndata,v,img07.png,1.0,2.0\ndata,v,img03.png,3.0,4.0\n",
    "skeleton.yaml": "bodyparts:\n- a\n- b\nskeleton:\n- - a\n  - b\n- [bodypart1, bodypart2]\n",
}
WRITTEN = ["out.csv", "out.h5", "out.analysis.h5", "out.analysis.csv", "out.json"]


def sample(path):
    if path.name in WRITTEN:
        skeleton, xy = pg.Skeleton.from_edges([("a", "b")]), np.arange(1.0, 25).reshape(3, 2, 2, 2)
        pg.write_keypoints(path, pg.Keypoints(("a", "b"), ("f", "m"), range(3), xy, xy[..., 0], skeleton=skeleton))
    else:
        path.write_text(TEXTS.get(path.name) or json.dumps(DOCUMENTS[path.name]))
    return path.read_bytes()


def with_other_words(content, draw):
    words = re.findall(rb"[\w.]+|\W", content)
    for _ in range(draw.randint(1, 3)):
        start = draw.randrange(len(words) + 1)
        words[start : start + draw.choice([0, 1, 1, 1, 4, 1000])] = [draw.choice(draw.choice([WORDS, [*words, b""]]))]
    return b"".join(words)


def with_other_bytes(content, draw):
    damaged, used = bytearray(content), np.flatnonzero(np.frombuffer(content, np.uint8))
    for _ in range(draw.randint(1, 3)):
        damaged[draw.choice(used)] = draw.randrange(256)
    return bytes(damaged)


def with_another_value(content, draw):
    document, places = json.loads(content), []
    nodes = [document]
    for node in nodes:
        keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        places += [(node, key) for key in keys]
        nodes += [node[key] for key in keys]
    node, key = draw.choice(places)
    node[key] = draw.choice(VALUES)
    if draw.random() < 0.2:
        del node[key]
    return json.dumps(document).encode()


@pytest.mark.parametrize("name", [*WRITTEN, *DOCUMENTS, *TEXTS])
def test_a_damaged_file_gives_a_usable_result_or_a_message(tmp_path, name):
    path, draw, refused = tmp_path / name, random.Random(name), 0
    content = sample(path)
    ways = {".h5": [with_other_bytes], ".json": [with_other_words, with_another_value, with_another_value]}
    for _ in range(TRIALS):
        path.write_bytes(draw.choice(ways.get(path.suffix, [with_other_words] * 3 + [with_other_bytes]))(content, draw))
        try:
            found = pg.read_skeleton(path) if name.startswith("skeleton") else pg.read_keypoints(path)
        except pg.InputError as error:
            refused += 1
            assert name in str(error)
        else:
            assert all(isinstance(joint, str) for joint in found.joints)
            assert isinstance(found, pg.Skeleton) or np.isfinite(found.xy[found.seen]).all()
    assert 0 < refused < TRIALS
