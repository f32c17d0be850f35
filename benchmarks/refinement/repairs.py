"""The accuracy of `refine`, with its default settings, beside the filters that labs use.

The peers' settings are chosen on the J-HMDB training clips; on the flies, each peer gets its best setting there.
For Anipose, set ANIPOSE_PYTHON to a Python that has `anipose`.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from benchmarks.refinement.refine import anipose
from pgmtrack.data.pose import body_sizes
from pgmtrack.io.pairing import videos_in
from pgmtrack_models.refine import finishing

Filter = Callable[[pg.Keypoints], pg.Keypoints]


def median(keypoints: pg.Keypoints, window: int) -> pg.Keypoints:
    columns = pd.DataFrame(keypoints.xy.reshape(len(keypoints.xy), -1))
    filtered = columns.rolling(window, center=True, min_periods=1).median().to_numpy()
    return replace(keypoints, xy=filtered.reshape(keypoints.xy.shape))


def savitzky_golay(keypoints: pg.Keypoints, window: int) -> pg.Keypoints:
    """A straight line through each window, weighted by the squared likelihood."""
    lags, padding = np.arange(window) - window // 2, [(window // 2, window // 2), (0, 0), (0, 0), (0, 0)]
    weights, xy = (
        np.lib.stride_tricks.sliding_window_view(np.pad(values, padding), window, axis=0)
        for values in (keypoints.likelihood[..., None] ** 2, np.nan_to_num(keypoints.xy))
    )
    s0, s1, s2 = (weights @ lags**power for power in range(3))
    s2 = s2 + 1e-6
    with np.errstate(invalid="ignore"):
        return replace(keypoints, xy=(s2 * (weights * xy).sum(-1) - s1 * ((weights * xy) @ lags)) / (s0 * s2 - s1**2))


def settings(peer: Callable[..., pg.Keypoints]) -> list[Filter]:
    return [partial(peer, window=window) for window in (3, 5, 7, 9, 13, 21, 31, 61)]


def read_all(folder: Path) -> list[pg.Keypoints]:
    return [pg.read_keypoints(path) for path in sorted(folder.glob("*.csv"))]


def scored(truths: list[pg.Keypoints], results: list[pg.Keypoints], limbs: bool, first: int = 0) -> pg.Accuracy:
    pairs = zip(truths, results, strict=True)
    return pg.Accuracy.pooled([pg.evaluate(t.select(t.frames[first:]), result, limbs=limbs) for t, result in pairs])


def people(folder: Path) -> Iterator[list[object]]:
    truths, videos, pins = read_all(folder / "val"), videos_in(folder / "val"), read_all(folder / "given/first/val")
    one, five, pose = (
        read_all(folder / "predictions" / name / "val")
        for name in ("movenet_lightning", "movenet_lightning_top5", "mediapipe_pose")
    )

    def row(name: str, given: list[pg.Keypoints], results: list[pg.Keypoints], first: int = 0) -> list[object]:
        before, after = scored(truths, given, True, first), scored(truths, results, True, first)
        return [name, f"{after.pck(0.1):.1f}", f"{after.pck(0.2):.1f}", f"{after.damaged(before):.1f}"]

    yield row("MoveNet", one, one)
    training = read_all(folder / "train"), read_all(folder / "predictions/movenet_lightning/train")
    for peer in (median, savitzky_golay):
        best = max(settings(peer), key=lambda f: scored(training[0], list(map(f, training[1])), True).pck(0.2))
        yield row(peer.__name__, one, list(map(best, one)))
    if filtered := anipose(one):
        yield row("Anipose's Viterbi, its defaults", one, filtered[0])
    yield row("refine", one, [pg.refine(file).keypoints for file in one])
    yield row("refine, five candidates", one, [pg.refine(file).keypoints for file in five])
    yield row(
        "refine, five candidates, video", one, [pg.refine(*pair).keypoints for pair in zip(five, videos, strict=True)]
    )
    pinned = [
        pg.refine(f, v, pins=p.select(joints=f.joints)).keypoints for f, v, p in zip(one, videos, pins, strict=True)
    ]
    yield row("refine, video, first frame pinned", one, pinned, first=1)
    yield row("MediaPipe", pose, pose)
    yield row("refine on MediaPipe", pose, [pg.refine(file).keypoints for file in pose])


def refined(keypoints: pg.Keypoints) -> pg.Keypoints:
    """A table without scores would pass for labels, and stay as it is."""
    return pg.refine(replace(keypoints, labelled=None)).keypoints


def animals(folder: Path) -> Iterator[list[object]]:
    clean, damaged = read_all(folder / "damaged/clean"), read_all(folder / "damaged/input")
    before = scored(clean, damaged, False)
    methods: dict[str, Filter] = {"31-frame median": partial(median, window=31), "refine": refined}
    for name, run in methods.items():
        after = scored(clean, list(map(run, damaged)), False)
        yield ["damaged: % repaired, % damaged", name, f"{after.repaired(before):.1f}, {after.damaged(before):.2f}"]
    yield ["clean: median move, pixels", "refine", scored(clean, list(map(refined, clean)), False).median_pixels]

    mouse = pg.read_keypoints(next((folder / "golden-mouse").glob("*.h5")))
    for name, result in {"as predicted": mouse, "refine": refined(mouse)}.items():
        yield [
            "golden mouse: median error, pixels",
            name,
            pg.evaluate(folder / "golden-mouse/labels.csv", result).median_pixels,
        ]

    flies, reference = (pg.read_keypoints(folder / f"flies/clip.{name}.slp") for name in ("predictions", "2node"))
    results = {"as predicted": [flies], "refine": [refined(flies)]}
    results |= {peer.__name__: [run(flies) for run in settings(peer)] for peer in (median, savitzky_golay)}
    if filtered := anipose([flies]):
        results["Anipose's Viterbi, its defaults"] = filtered[0]
    for name, tried in results.items():
        errors = [pg.evaluate(reference, result).pixels for result in tried]
        far, missing = min((np.mean((e > 20) & np.isfinite(e)), np.isinf(e).mean()) for e in errors)
        yield ["flies: % over 20 pixels off, % missing", name, f"{100 * far:.1f}, {100 * missing:.1f}"]


def area_under_roc(scores: np.ndarray, right: np.ndarray) -> float:
    return float(mannwhitneyu(scores[right], scores[~right]).statistic / (right.sum() * (~right).sum()))


def review(folder: Path) -> Iterator[list[object]]:
    """The tiny model's flies: how well the likelihood tells right from wrong, and what 20 frames of pins mend."""
    flies, reference = (pg.read_keypoints(folder / f"flies/clip.{name}.slp") for name in ("predictions", "2node"))
    first, even = pg.refine(flies), flies.frames[len(flies.frames) // 40 :: len(flies.frames) // 20]
    results = {"as predicted": flies, "refine": first.keypoints}
    for name, frames in {
        "20 evenly spaced pins": even.tolist(),
        "20 review pins": sorted(first.doubtful_frames(20)),
    }.items():
        results[name] = pg.refine(flies, pins=reference.select(frames)).keypoints
    for name, result in results.items():
        right, seen = np.linalg.norm(result.xy - reference.aligned(result), axis=-1) <= 20, result.seen
        yield [name, f"{100 - 100 * right.mean():.1f}", f"{area_under_roc(result.likelihood[seen], right[seen]):.3f}"]


def calibration(truths: list[pg.Keypoints], results: list[pg.Refinement]) -> Iterator[list[object]]:
    """In each band of likelihood, the points that are right, and those whose truth is within their error bar."""
    columns = []
    for truth, result in zip(truths, results, strict=True):
        found = result.keypoints
        misses = np.linalg.norm(found.xy - truth.aligned(found), axis=-1)
        right = misses <= 0.2 * body_sizes(truth.select(found.frames).xy)[..., None]
        columns.append(np.stack([found.likelihood, right, misses <= result.errors])[:, ~np.isnan(misses)])
    points = np.hstack(columns)
    for low, high in pairwise((0, 0.2, 0.4, 0.6, 0.8, 0.9, 1)):
        own = points[:, (points[0] >= low) & (points[0] < high)]
        yield [f"{low} to {high}", own.shape[1], *(f"{100 * share:.0f}" for share in own.mean(axis=1))]


def left_out(folder: Path) -> Iterator[list[object]]:
    """What each model earns, on MoveNet's people and on the damaged animals."""
    shipped = dict(pg.load_model("refine").weights or {})
    only_own = pg.Weights({**shipped, ("select", "source"): np.array([0, 1e3, 1e3, 1e3, 1e3])})
    people = read_all(folder / "jhmdb/val"), read_all(folder / "jhmdb/predictions/movenet_lightning/val"), True
    beasts = read_all(folder / "animals/damaged/clean"), read_all(folder / "animals/damaged/input"), False
    both = finishing.ROUNDS
    variants = {"selection": (only_own, both), "the second round": (None, both[:1]), "smoothing": (None, ())}
    for name, (weights, rounds) in variants.items():
        row: list[object] = [name]
        for truths, given, limbs in (people, beasts):
            with patch.object(finishing, "ROUNDS", rounds):
                results = [pg.refine(replace(file, labelled=None), weights=weights).keypoints for file in given]
            before, after = scored(truths, given, limbs), scored(truths, results, limbs)
            row += [f"{after.pck(0.2) if limbs else after.repaired(before):.1f}", f"{after.damaged(before):.2f}"]
        yield row


def main() -> None:
    folder = data_folder()
    warnings.filterwarnings("ignore", "No individual is seen")  # MediaPipe finds nobody in some clips
    warnings.filterwarnings("ignore", "In places the video")
    print_table(["Measure", "Method", "Result"], animals(folder / "animals"))
    print_table(["The same flies", "% wrong or missing", "Likelihood's area under ROC"], review(folder / "animals"))
    results = list(map(pg.refine, read_all(folder / "jhmdb/predictions/movenet_lightning/val")))
    rows = calibration(read_all(folder / "jhmdb/val"), results)
    print_table(["Likelihood on MoveNet", "Points", "Its mean, %", "% right", "% within the error bar"], rows)
    print_table(["Left out", "MoveNet, PCK@0.2", "% damaged", "Animals, % repaired", "% damaged"], left_out(folder))
    print_table(["J-HMDB val, arms and legs", "PCK@0.1", "PCK@0.2", "% damaged"], people(folder / "jhmdb"))


if __name__ == "__main__":
    main()
