"""What motion features add to `parts`, on the arms and legs of J-HMDB `val`.

`--train FOLDER` first trains both sides on `train`, in about 15 minutes; `moving.npz` there is what ships.
Without it, the shipped `moving_parts` is compared with the shipped `parts`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from benchmarks.detection.train_detectors import PARSE_EXTENT, SMALLEST_EXTENT, as_in_parse, with_options
from benchmarks.measure import data_folder, print_table
from pgmtrack.io.video.shots import shots_at
from pgmtrack.tasks.training.stills import box_examples, cut_out, negative_shots

FRAMES, SPAN = 5, 8  # examples from each clip, and the earlier frames that each keeps
STILL_SHARE = 0.1  # of the examples lose their earlier frames, so that the templates also work alone
NEGATIVE_STEP = 5
ZOOM = 1.2  # that of `stitched`


def scaled(frame: pg.Frame, scale: float) -> pg.Frame:
    resize = partial(cv2.resize, dsize=None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return pg.Frame.of(resize(frame.rgb()), frame.index)


def examples(skeleton: pg.Skeleton) -> Iterator[pg.Example]:
    """Frames from all along each training clip, with the person at the size of Image Parse's."""
    rng = np.random.default_rng(0)
    for path in sorted((data_folder() / "jhmdb/train").glob("*.avi")):
        labels = pg.read_keypoints(path.with_suffix(".csv"))
        for shot in shots_at(pg.open_video(path), np.linspace(2, len(labels.frames) - 1, FRAMES).round(), SPAN):
            pose = as_in_parse(dict(zip(labels.joints, labels.xy[shot.frame.index, 0], strict=True)), skeleton)
            scale = PARSE_EXTENT / np.ptp(list(pose.values()), axis=0).max()
            if scale <= PARSE_EXTENT / SMALLEST_EXTENT:
                earlier = [scaled(frame, scale) for frame in shot.earlier] if rng.random() > STILL_SHARE else []
                larger = replace(shot, frame=scaled(shot.frame, scale), earlier=earlier)
                yield from cut_out(larger, [{joint: (xy + 0.5) * scale - 0.5 for joint, xy in pose.items()}])


def train(motion: bool) -> pg.Weights:
    skeleton = pg.Skeleton(**pg.load_model("parts").weights.about["skeleton"])
    negatives = box_examples(negative_shots(data_folder() / "negatives")[::NEGATIVE_STEP])
    weights = pg.fit_detector("moving_parts", [*examples(skeleton), *negatives], skeleton, {"motion": motion})
    return with_options(weights, {"zoom": ZOOM})


def accuracy(detector: pg.Detector, every: int, still: bool = False) -> list[pg.Accuracy]:
    """Of the best pose in every n-th frame of each clip. They begin at different frames, the first among them."""
    clips = []
    for number, path in enumerate(sorted((data_folder() / "jhmdb/val").glob("*.avi"))):
        video = pg.open_video(path)
        truth = pg.read_keypoints(path.with_suffix(".csv"))
        truth = truth.select(truth.frames[number % every :: every])
        poses = [detector(shot, top=1).xy[0] for shot in shots_at(video, truth.frames, 0 if still else SPAN)]
        found = replace(pg.Keypoints.single(detector.skeleton.joints, np.array(poses)), frames=truth.frames)
        clips.append(pg.evaluate(truth, found, limbs=True))
    return clips


def row(name: str, clips: list[pg.Accuracy]) -> tuple[object, ...]:
    pooled = pg.Accuracy.pooled(clips)
    return name, pooled.pck(0.1), pooled.pck(0.2), pooled.pcp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, metavar="FOLDER", help="weights that are there already are kept")
    parser.add_argument("--every", type=int, default=8, help="score every n-th frame")
    arguments = parser.parse_args()
    detectors = {"parts": pg.load_detector("parts", zoom=ZOOM)}
    for name in ("static", "moving") if arguments.train else ():
        if not (file := arguments.train / f"{name}.npz").exists():
            pg.write_weights(file, train(name == "moving"))
        detectors[name] = pg.load_detector("moving_parts", file)
    moving = detectors["moving"] = detectors.get("moving") or pg.load_detector("moving_parts")
    rows = [row(name, accuracy(detector, arguments.every)) for name, detector in detectors.items()]
    rows.append(row("moving, on stills", accuracy(moving, arguments.every, still=True)))
    print_table(["Weights", "PCK@0.1", "PCK@0.2", "PCP"], rows)


if __name__ == "__main__":
    main()
