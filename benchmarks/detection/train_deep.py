"""Fit the joint templates of the model "deep": `python -m benchmarks.detection.train_deep CACHE OUT.npz`.

The network's maps of the training crops take 2.5 GB in the folder CACHE, and are reused. `--hold-out` leaves out the
clips of every fourth source video; `python -m benchmarks.tracking.accuracy_deep --held-out OUT.npz` then scores on
those.
"""

import argparse
import csv
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from pgmtrack_models.deep.training import TrainingCrop, empty_crop, fit_readout, training_crops

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import data_folder
from pgmtrack.atomic import atomic
from pgmtrack.io.video.images import images_in, read_image
from pgmtrack.tasks.training.clips import labelled_videos, read_clips


def held_out() -> list[str]:
    """The names of training clips. Those cut from one video show one person, so they stay together."""
    with (data_folder() / "jhmdb/index.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["part"] == "train"]
    sources = {row["name"]: row["original"].rsplit("_", 7)[0] for row in rows}
    chosen = list(dict.fromkeys(sources.values()))[1::4]
    return [name for name, source in sources.items() if source in chosen]


def cached(path: Path, compute: Callable[[], Iterable[TrainingCrop]]) -> list[TrainingCrop]:
    if not path.exists():
        cells, xy, whole = zip(*((crop.cells, crop.xy, crop.whole) for crop in compute()), strict=True)
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, *cells, xy=xy, whole=whole)
    with np.load(path) as saved:
        rows = enumerate(zip(saved["xy"], saved["whole"].tolist(), strict=True))
        return [TrainingCrop(saved[f"arr_{at}"], xy, whole) for at, (xy, whole) in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--hold-out", action="store_true")
    args = parser.parse_args()
    file = pg.load_model("deep")
    skeleton, backbone = file.module.PERSON, ft.load_backbone()
    left_out, crops, names = held_out() if args.hold_out else [], [], []
    for seed, clip in enumerate(read_clips(labelled_videos([data_folder() / "jhmdb/train"], None))):
        if Path(clip.name).stem not in left_out:
            crops += cached(args.cache / f"{clip.name}.npz", partial(training_crops, clip, skeleton, backbone, seed))
            names.append(clip.name)
    pictures = enumerate(map(read_image, images_in(data_folder() / "negatives")[::3]))
    empty = (empty_crop(picture, backbone, len(skeleton.joints), seed) for seed, picture in pictures)
    arrays = fit_readout(crops + cached(args.cache / "negatives.npz", lambda: empty), skeleton)
    about = {"model": "deep", "skeleton": asdict(skeleton), "backbone": backbone.name, "trained": names}
    stored = {("readout", key): array.astype(np.float16) for key, array in arrays.items()}
    declared = file.model(skeleton).weights | file.module.unlabelled(skeleton).weights
    terms = {key: weight.initial for key, weight in declared.items() if weight.optimised}
    pg.write_weights(args.output, pg.Weights(terms | stored, about))


if __name__ == "__main__":
    main()
