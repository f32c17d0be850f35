"""Accuracy of the shipped `parts` and `moving_parts` on the arms and legs of J-HMDB `val`, in every eighth frame."""

from dataclasses import replace

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from pgmtrack.io.video.shots import shots_at
from pgmtrack_models.moving_parts.training import SPAN, ZOOM

EVERY = 8


def limb_accuracy(detector: pg.Detector, still: bool = False) -> tuple[float, float, float]:
    """PCK@0.1, PCK@0.2 and PCP of each frame's best pose. The clips begin at different frames, the first among them."""
    clips = []
    for number, path in enumerate(sorted((data_folder() / "jhmdb/val").glob("*.avi"))):
        truth = pg.read_keypoints(path.with_suffix(".csv"))
        truth = truth.select(truth.frames[number % EVERY :: EVERY])
        shots = shots_at(pg.open_video(path), truth.frames, 0 if still else SPAN)
        found = pg.Keypoints.single(detector.skeleton.joints, np.array([detector(own, top=1).xy[0] for own in shots]))
        clips.append(pg.evaluate(truth, replace(found, frames=truth.frames), limbs=True))
    pooled = pg.Accuracy.pooled(clips)
    return pooled.pck(0.1), pooled.pck(0.2), pooled.pcp


def main() -> None:
    rows = ((name, *limb_accuracy(pg.load_detector(name, zoom=ZOOM))) for name in ("parts", "moving_parts"))
    print_table(["Model", "PCK@0.1", "PCK@0.2", "PCP"], rows)


if __name__ == "__main__":
    main()
