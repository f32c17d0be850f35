"""Train the shipped weights: `python -m benchmarks.train_detectors MODEL OUT.npz`. It takes some minutes.

`parts-jhmdb` adds J-HMDB's training clips to Image Parse. It does worse on the latter, and is not shipped.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from benchmarks import pedestrians
from benchmarks.measure import data_folder
from pgmtrack.kernels.boxes import suppress
from pgmtrack.learning.stills import box_examples, cut_out, negative_shots, pose_examples
from pgmtrack.tracking.detection import BOX_OVERLAP

PARSE_EXTENT = 140  # pixels, the usual length of a pose
SMALLEST_EXTENT = 80  # a smaller J-HMDB person is too blurred once enlarged
FRAMES_PER_CLIP = 1
STAR_OPTIONS = {"zoom": 2.0, "levels": 8}  # in use
PARTS_OPTIONS = {"zoom": 0.8}  # in use; chosen on held-out training pictures of Image Parse
LOW_BIAS, LOW_SHIFTS = "bias of the low resolution", np.linspace(-1.5, 0, 7)  # its key, and the changes of score tried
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
    examples, rng = box_examples(pedestrians.inria_backgrounds()[::backgrounds]), np.random.default_rng(0)
    for shot in pedestrians.inria_people():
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
    return with_options(weights, STAR_OPTIONS)


def misses_by_shift(weights: pg.Weights, name: str) -> list[pg.Misses]:
    """A sequence of mixed sizes under each of `LOW_SHIFTS`, which are added to the low resolution's scores."""
    detector = pg.load_detector("multiresolution", weights, ground="none")
    peaks = pedestrians.mixed_detections(replace(detector, overlap=1), name)
    levels = STAR_OPTIONS["levels"]
    limit = pg.Boxes.of(peaks[1.0]).heights.min() * 2 ** ((levels - 0.5) / levels)  # between the two resolutions

    def shifted(found: pg.Detections, shift: float) -> pg.Detections:
        found = replace(found, scores=found.scores + shift * (found.boxes[:, 3] - found.boxes[:, 1] < limit))
        found = found[np.argsort(-found.scores, kind="stable")]
        return found[suppress(found.boxes, BOX_OVERLAP)]

    return [
        pedestrians.score_mixed(name, {s: {f: shifted(own, shift) for f, own in peaks[s].items()} for s in peaks})
        for shift in LOW_SHIFTS
    ]


def best_shift(results: Sequence[list[pg.Misses]]) -> int:
    return int(np.mean([[misses.log_average for misses in own] for own in results], axis=0).argmin())


def with_shift(weights: pg.Weights, index: int) -> pg.Weights:
    bias = weights[LOW_BIAS] + LOW_SHIFTS[index] / pg.load_model("star").module.BIAS_UNIT
    return pg.Weights({**weights.arrays, LOW_BIAS: np.float32(bias)}, weights.about)


def ship_multiresolution() -> pg.Weights:
    """INRIA's crops can't tell how common small people are, so that one bias is set on the three sequences."""
    weights = train_multiresolution()
    return with_shift(weights, best_shift([misses_by_shift(weights, name) for name in pedestrians.SEQUENCES]))


def main() -> None:
    recipes: dict[str, Callable[[], pg.Weights]] = {
        "parts": train_parts,
        "parts-jhmdb": partial(train_parts, with_jhmdb=True),
        "star": train_star,
        "multiresolution": ship_multiresolution,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=recipes)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    pg.write_weights(arguments.output, recipes[arguments.model]())
    print(f"Wrote {arguments.output} after {time.process_time():.0f} s of processor time.")


if __name__ == "__main__":
    main()
