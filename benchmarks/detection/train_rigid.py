"""Train `rigid` on part of INRIA Person and the three sequences: `python -m benchmarks.detection.train_rigid
OUT.npz`."""

import sys

import pgmtrack as pg
from benchmarks.detection import sequences as pedestrians
from benchmarks.detection.train_detectors import STAR_SETTINGS, inria_examples
from pgmtrack.tasks.training.stills import box_examples

EVERY = 25  # frames
SMALLEST = 0.55  # of an INRIA person's size, which is then just over the template's

if __name__ == "__main__":
    shots = [shot for name in pedestrians.SEQUENCES for shot in pedestrians.shots(name, EVERY, history=8)]
    examples = inria_examples(SMALLEST)[::2] + box_examples(shots)
    pg.write_weights(sys.argv[1], pg.fit_detector("rigid", examples, settings=STAR_SETTINGS))
