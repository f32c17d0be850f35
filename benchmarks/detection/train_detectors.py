"""Train the shipped weights: `python -m benchmarks.detection.train_detectors MODEL OUT.npz`. It takes some minutes.

`parts-jhmdb` adds J-HMDB's training clips to Image Parse. It does worse on the latter, and is not shipped.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from benchmarks.detection.low_bias import best_shift, by_shift, shifted
from benchmarks.detection.sequences import SEQUENCES, inria_backgrounds, inria_people
from benchmarks.detection.train_boosted import train_boosted
from benchmarks.measure import data_folder
from pgmtrack.tasks.training.stills import box_examples, cut_out, negative_shots, pose_examples

PARSE_EXTENT = 140  # pixels, the usual length of a pose
SMALLEST_EXTENT = 80  # a smaller J-HMDB person is too blurred once enlarged
FRAMES_PER_CLIP = 1
STAR_OPTIONS = {"zoom": 2.0, "levels": 8}  # in use
PARTS_OPTIONS = {"zoom": 0.8}  # in use; chosen on held-out training pictures of Image Parse
MULTIRESOLUTION_OPTIONS = {"zoom": 1.0, "levels": 8}  # in use: it finds the same sizes as `star` does
STAR_SETTINGS = pg.Settings(cost=0.004)  # chosen on held-out crops and negatives
STAR_ZOOM = 2.3  # in training, so that a person in a halved crop is a little above the finest level


def as_in_parse(pose: dict[str, np.ndarray], skeleton: pg.Skeleton) -> dict[str, np.ndarray]:
    """A J-HMDB pose in Image Parse's conventions. The factors make the two training sets' median proportions agree."""
    shoulders, hips = ((pose[f"left_{joint}"] + pose[f"right_{joint}"]) / 2 for joint in ("shoulder", "hip"))
    moved = pose | {"head": pose["head"] + 0.65 * (pose["head"] - pose["neck"])}  # from the face to the crown
    for hip in ("left_hip", "right_hip"):
        moved[hip] = pose[hip] + 0.1 * (pose[hip] - hips) + 0.08 * (shoulders - hips)
    across, down = pose["left_shoulder"] - pose["right_shoulder"], hips - shoulders
    if across[0] * down[1] < across[1] * down[0]:  # seen from behind
        moved = {joint: moved[skeleton.mirror(joint)] for joint in skeleton.joints}
    return {joint: moved[joint] for joint in skeleton.joints}


def jhmdb_examples(folder: Path, skeleton: pg.Skeleton) -> list[pg.Example]:
    """A few frames of each clip, scaled to the size of Image Parse's people."""
    examples = []
    for path in sorted(folder.glob("*.csv")):
        labels, video = pg.read_keypoints(path), pg.open_video(path.with_suffix(".avi"))
        for row in ((np.arange(FRAMES_PER_CLIP) + 0.5) / FRAMES_PER_CLIP * len(labels.frames)).astype(int):
            pose = as_in_parse(dict(zip(labels.joints, labels.xy[row, 0], strict=True)), skeleton)
            extent = np.ptp(list(pose.values()), axis=0).max()
            if extent >= SMALLEST_EXTENT:
                scale = PARSE_EXTENT / extent
                frame = video[int(labels.frames[row])].rgb()
                picture = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
                truth = {joint: (xy + 0.5) * scale - 0.5 for joint, xy in pose.items()}
                examples += cut_out(pg.Shot(pg.Frame.of(picture)), [truth])
    return examples


def with_options(weights: pg.Weights, options: dict[str, float]) -> pg.Weights:
    return pg.Weights(weights.arrays, {**weights.about, "options": weights.about["options"] | options})


def train_parts(with_jhmdb: bool = False) -> pg.Weights:
    data = data_folder()
    path = data / "parse/train.json"
    labels = pg.read_keypoints(path)
    skeleton = pg.guess_skeleton(labels)
    examples = pose_examples(path, labels)
    examples += jhmdb_examples(data / "jhmdb/train", skeleton) if with_jhmdb else []
    weights = pg.fit_detector("parts", examples + box_examples(negative_shots(data / "negatives")), skeleton)
    return with_options(weights, PARTS_OPTIONS)


def inria_examples(smallest: float, backgrounds: int = 1) -> list[pg.Example]:
    """Every n-th of the `backgrounds`, and the people, shrunk at random to no less than `smallest` of their size.

    That gives them the blur of small people, and lets them fall on the cells in every way.
    """
    examples, rng = box_examples(inria_backgrounds()[::backgrounds]), np.random.default_rng(0)
    for shot in inria_people():
        scale = smallest ** rng.random()
        picture = cv2.resize(shot.frame.rgb(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        examples.append(pg.Example({"video": [pg.Frame.of(picture)]}, {"box": (shot.boxes[0] + 0.5) * scale - 0.5}))
    return examples


def train_star() -> pg.Weights:
    weights = pg.fit_detector("star", inria_examples(0.5), options={"zoom": STAR_ZOOM}, settings=STAR_SETTINGS)
    return with_options(weights, STAR_OPTIONS)


def train_multiresolution(resolutions: str = "joint") -> pg.Weights:
    """Half of the people are too small for parts."""
    options = {"zoom": STAR_ZOOM, "resolutions": resolutions}
    weights = pg.fit_detector("multiresolution", inria_examples(0.25, 2), None, options, STAR_SETTINGS)
    return with_options(weights, MULTIRESOLUTION_OPTIONS)


def ship_multiresolution() -> pg.Weights:
    weights = train_multiresolution()
    return shifted(weights, best_shift([by_shift(weights, name, zoom=1) for name in SEQUENCES]))


def train_pedestrian() -> pg.Weights:
    return pg.load_model("pedestrian").module.linking(train_boosted(list(SEQUENCES)))


def main() -> None:
    recipes: dict[str, Callable[[], pg.Weights]] = {
        "parts": train_parts,
        "parts-jhmdb": partial(train_parts, with_jhmdb=True),
        "star": train_star,
        "multiresolution": ship_multiresolution,
        "pedestrian": train_pedestrian,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=recipes)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    pg.write_weights(arguments.output, recipes[arguments.model]())
    print(f"Wrote {arguments.output} after {time.process_time():.0f} s of processor time.")


if __name__ == "__main__":
    main()
