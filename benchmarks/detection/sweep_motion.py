"""The sweeps of the thesis's figure 3.4: `python -m benchmarks.detection.sweep_motion FOLDER`.

`boosted`, trained on INRIA Person alone and kept in the folder, proposes the windows of the scored frames. Each has
two static scores: that of the trees, and that of the HOG template. For each setting and sequence, trees and a linear
SVM are trained on the motion in the other two sequences' windows, and rescore this one's. It takes about five minutes.
"""

import argparse
from dataclasses import dataclass
from math import inf
from pathlib import Path

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.detection.studies import false_positives, trained
from benchmarks.measure import data_folder, print_table
from pgmtrack.features.channels.framing import usual_shape, window_around
from pgmtrack.features.motion.relative import CELLS
from pgmtrack.graph.kernels.boxes import suppress, touched
from pgmtrack.tasks.training.datasets import STREETS, Street, streets
from pgmtrack.tasks.training.sampling import is_background

WINDOWS, TRUE, OVERLAP = 60, 0.6, 0.7  # in a frame; a positive's overlap with a label; and that of suppression
TREES, DEPTH, TREE_WEIGHT = 64, 3, 1.0  # the last is against the static trees' sum
COST, STATIC_UNIT = 0.001, 10  # the SVM's C on features of unit spread, and the static score's scale among them


@dataclass(frozen=True)
class Setting:
    """Span and step are in frames at 30 a second. A slower video keeps their ratio, with a step of 1 or more."""

    radius: float | None = 16
    span: int = 8
    step: int = 4
    reference: str = "current"
    rectify: str = "absolute"
    colour: bool = False
    normalise: str = "blocks"

    def features(self, shot: pg.Shot, boxes: np.ndarray) -> np.ndarray:
        step, steps = ft.frames_in(shot.fps, self.step / 30), self.span // self.step
        frames = ft.weakly_stabilised([shot.frame], shot.earlier, step, steps, self.radius, self.colour)
        if self.normalise == "contrast":
            return ft.relative_motion(frames, boxes[None])[0]
        changes = ft.differences(frames, self.reference, self.rectify)
        return ft.motion_windows(changes, window_around(boxes)[None], CELLS, self.normalise == "blocks")[0]


BASE = Setting()
SETTINGS = {
    "Base": BASE,
    "No stabilisation": Setting(radius=None),
    "Global: a homography": Setting(radius=inf),
    **{f"Radius {radius}": Setting(radius=radius) for radius in (32, 4)},
    **{f"Span {n}, step {m}": Setting(span=n, step=m) for n, m in ((1, 1), (4, 4), (8, 8), (8, 2))},
    "D1": Setting(reference="previous"),
    "DM": Setting(reference="mean"),
    "Signed": Setting(rectify="signed"),
    "Split": Setting(rectify="split"),
    "Strongest of LUV": Setting(colour=True, rectify="strongest"),
    "Not normalised": Setting(normalise="none"),
    "Relative to contrast": Setting(normalise="contrast"),
}


def pool(street: Street, weights: pg.Weights) -> dict[str, np.ndarray]:
    """For every window: its frame, box, label (1, 0, or -1 for neither), static scores and each setting's features."""
    first, close, rows = ft.Trees.stored(weights, "cascade"), ft.Trees.stored(weights, "close"), []
    for shot in street.shots(history=BASE.span):
        channels = ft.channel_pyramid(shot.frame)
        found = ft.tightened(ft.cascade(channels, first), channels, weights["sides"])
        boxes = found.box[0, :WINDOWS]
        pictures, true = (
            ft.close_ups(shot.frame, boxes[None]),
            touched(usual_shape(boxes), usual_shape(shot.boxes), TRUE, inf),
        )
        row = {
            "frame": np.full(len(boxes), shot.frame.index),
            "box": boxes,
            "label": np.where(true, 1, is_background(window_around(boxes), shot) - 1),
            "trees": found.score[0, :WINDOWS] + ft.tree_scores(ft.close_channels(pictures), close)[0],
            "svm": np.tensordot(ft.close_hog(pictures)[0], weights["template"], 3) + weights["template bias"],
        }
        rows.append(row | {key: setting.features(shot, boxes) for key, setting in SETTINGS.items()})
    return {column: np.concatenate([row[column] for row in rows]) for column in rows[0]}


def rescored(pools: dict[str, dict[str, np.ndarray]], name: str, key: str, learner: str) -> np.ndarray:
    """A first frame keeps its static scores."""
    label, frame, static, cells = (
        np.concatenate([pools[other][column] for other in pools if other != name])
        for column in ("label", "frame", learner, key)
    )
    used, own = (label >= 0) & (frame > 0), pools[name]
    cells, wanted = cells[used], label[used] == 1
    cells[::2] = cells[::2, :, ::-1]
    if learner == "trees":
        trees = pg.boost(cells, wanted, np.zeros(len(cells)), TREES, DEPTH, np.random.default_rng(0))
        added = TREE_WEIGHT * ft.tree_scores(own[key][None], trees)[0]
    else:
        mean, spread = cells.mean(axis=0), cells.std(axis=0).mean()
        table = np.column_stack([(cells - mean).reshape(len(cells), -1) / spread, STATIC_UNIT * static[used]])
        template, _ = pg.fit_template(table, wanted, COST)
        added = (own[key] - mean).reshape(len(own[key]), -1) / spread @ template[:-1] / (STATIC_UNIT * template[-1])
    return own[learner] + added * (own["frame"] > 0)


def misses(name: str, windows: dict[str, np.ndarray], scores: np.ndarray) -> pg.Misses:
    order, found = np.argsort(-scores), {}
    ranked = pg.Detections(scores[order], windows["box"][order], np.empty((len(order), 0, 2)), ())
    for frame in np.unique(windows["frame"]).tolist():
        own = ranked[windows["frame"][order] == frame]
        found[frame] = own[suppress(own.boxes, OVERLAP)]
    return streets(data_folder())[name].misses(found)


def sweep() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    weights = trained(parser.parse_args().folder, "boosted", without=",".join(STREETS))
    pools = {name: pool(street, weights) for name, street in streets(data_folder()).items()}
    results = {}
    for learner in ("trees", "svm"):
        results["No motion", learner] = [misses(name, own, own[learner]) for name, own in pools.items()]
        for key in SETTINGS:
            results[key, learner] = [misses(n, own, rescored(pools, n, key, learner)) for n, own in pools.items()]

    def cell(key: str, learner: str) -> str:
        rates = [own.log_average for own in results[key, learner]]
        return f"{np.mean(rates):.1f} ({' / '.join(f'{rate:.0f}' for rate in rates)})"

    rows = [(key, cell(key, "trees"), cell(key, "svm")) for key in ("No motion", *SETTINGS)]
    print_table(["Miss rate, %", "Channels and trees", "HOG and SVM"], rows)
    pairs = [(key, learner) for learner in ("trees", "svm") for key in ("Base", "Relative to contrast")]
    rows = [(", ".join(pair), *map(false_positives, results["No motion", pair[1]], results[pair])) for pair in pairs]
    print_table(["False positives at equal recall", *pools], rows)


if __name__ == "__main__":
    sweep()
