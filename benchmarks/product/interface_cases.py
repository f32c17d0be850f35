"""The cases of `interfaces`. Each function makes its input at a size, in the working folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import pgmtrack as pg
from pgmtrack.compiler.bound import bound_model
from pgmtrack.io.video.images import read_image, write_image

STATES = 5
PLUGIN = """
import math
import pgmtrack as pg

@pg.feature
def redness(video):
    rgb = video[0].rgb()
    return (rgb[..., 0].astype("float32") - rgb[..., 1]) / 255

def model(skeleton):
    red = redness(pg.Input("video"))
    a, b = (pg.Variable(name, pg.grid(red)) for name in "ab")
    step = pg.offset(a, b)
    return pg.Model(pg.patch(a).sum() - pg.patch(b).sum(), -0.01 * ((step.x - 9) ** 2 + step.y**2))
"""


class Case(NamedTuple):
    input: str
    python: Callable[[], object]
    peer: Callable[[], object]
    command: str | None = None
    compiles: bool = False  # kernels that the small input does not need


class Feature(NamedTuple):
    name: str
    peer: str
    case: Callable[[int], Case]
    small: int
    large: int


def _tables(count: int) -> np.ndarray:
    return np.random.default_rng(count).normal(size=(count, STATES, STATES))


def _chain(tables: np.ndarray) -> pg.FactorGraph:
    factors = []
    for at, table in enumerate(tables):
        factors.append(((at, at + 1), table))
    return pg.from_tables([STATES] * (len(tables) + 1), factors)


def _forward(tables: np.ndarray, reduce: Callable[..., np.ndarray] = np.max) -> np.ndarray:
    scores = np.zeros(STATES)
    for table in tables:
        scores = reduce(scores[:, None] + table, axis=0)
    return scores


def tables(count: int) -> Case:
    own = _tables(count)
    pg.write_graph("chain.uai", _chain(own))
    return Case(
        f"{count:,} factors, one by one", lambda: pg.solve(_chain(own)), lambda: _forward(own), "solve chain.uai"
    )


def marginals(count: int) -> Case:
    graph = _chain(own := _tables(count))
    pg.write_graph("chain.uai", graph)
    peer = partial(_forward, own, np.logaddexp.reduce)
    return Case(f"{count:,} factors", lambda: pg.marginals(graph), peer, "solve chain.uai --task mar")


def samples(count: int) -> Case:
    graph = _chain(own := _tables(count))
    return Case(f"{count:,} factors", lambda: pg.sample(graph, 10), partial(_forward, own, np.logaddexp.reduce))


def nbest(count: int) -> Case:
    graph = _chain(own := _tables(count))
    return Case(f"{count:,} factors", lambda: pg.nbest(graph, 10), partial(_forward, own))


def reading(count: int) -> Case:
    pg.write_graph("chain.uai", _chain(_tables(count)))
    return Case(
        f"{count:,} factors",
        lambda: pg.read_graph("chain.uai"),
        lambda: np.fromstring(Path("chain.uai").read_text().removeprefix("MARKOV"), sep=" "),
    )


def terms(count: int) -> Case:
    own = _tables(count)

    def declared() -> pg.Solution:
        model = pg.Model()
        for table, (a, b) in zip(own, pairwise(pg.Variable(f"v{n}", STATES) for n in range(count + 1)), strict=True):
            model += pg.constant(table)[a, b]
        return pg.solve(pg.bind(model))

    return Case(f"{count:,} terms, one by one", declared, lambda: _forward(own))


def _points(names: str, count: int) -> tuple[list[pg.Variable], dict[str, pg.States], np.ndarray]:
    xy = np.random.default_rng(count).uniform(0, 100, (len(names), count, 2))
    states = {name: pg.States(xy=own[None]) for name, own in zip(names, xy, strict=True)}
    return [pg.Variable(name, pg.Input(name)) for name in names], states, xy @ [1, 1j]


def triple(cells: int) -> Case:
    (a, b, c), states, (x, y, z) = _points("abc", count := round(cells ** (1 / 3)))
    model = pg.Model(-pg.norm(a.xy - 2 * b.xy + c.xy))
    return Case(
        f"{count} states each",
        lambda: pg.solve(pg.bind(model, **states)),
        lambda: min(np.abs(first - 2 * y[:, None] + z).min() for first in x),
        compiles=True,
    )


@pg.kernel
def _huber(a: tuple[float, float], b: tuple[float, float]) -> float:
    stretch = abs(((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) ** 0.5 - 30)
    return -0.5 * stretch**2 if stretch < 1 else 0.5 - stretch


def kernel(cells: int) -> Case:
    (a, b), states, (x, y) = _points("ab", count := round(cells**0.5))
    model = pg.Model(_huber(a, b))

    def by_hand() -> float:
        stretches = (np.abs(np.abs(first - y) - 30) for first in x)
        return max(np.where(own < 1, -0.5 * own**2, 0.5 - own).max() for own in stretches)

    return Case(f"{count:,} states each", lambda: pg.solve(pg.bind(model, **states)), by_hand, compiles=True)


def _enlarged(pixels: int, frames: int) -> tuple[list[np.ndarray], pg.Keypoints, str]:
    """The synthetic clip at 16:9, with noise as of a sensor."""
    clip, height = pg.synthetic_clip(frames, seed=7), 2 * round((pixels * 9 / 16) ** 0.5 / 2)
    size = (2 * round(height * 8 / 9), height)
    noise = np.random.default_rng(0).integers(0, 6, (*size[::-1], 3), np.uint8)
    pictures = [cv2.add(cv2.resize(picture, size), noise) for picture in clip.pictures]
    return pictures, replace(clip.labels, xy=clip.labels.xy * size / (320, 240)), "{} x {}".format(*size)


def _decode_and_flow() -> None:
    """The least that a tracker on dense flow must do, at 320 x 180."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = (cv2.cvtColor(cv2.resize(frame.rgb(), (320, 180)), cv2.COLOR_RGB2GRAY) for frame in pg.open_video("v.mp4"))
    for before, after in pairwise(greys):
        flow.calc(before, after, None)


def _tracking(title: str, pictures: list[np.ndarray], labels: pg.Keypoints) -> Case:
    pg.write_video("v.mp4", pictures)
    pg.write_keypoints("v.csv", labels)
    line = "track v.mp4 --labels v.csv -o out.csv --force"
    return Case(title, lambda: pg.track("v.mp4", "v.csv"), _decode_and_flow, line)


def video(pixels: int) -> Case:
    pictures, labels, size = _enlarged(pixels, 30)
    return _tracking(f"30 frames of {size}", pictures, labels)


def _many_joints(truth: pg.Keypoints, count: int) -> pg.Keypoints:
    """Points on and between the figure's joints."""
    at = np.linspace(0, len(truth.joints) - 1, count)
    xy, share = truth.xy[:, 0], (at % 1)[:, None]
    between = (1 - share) * xy[:, np.floor(at).astype(int)] + share * xy[:, np.ceil(at).astype(int)]
    return pg.Keypoints.single([f"point{n}" for n in range(count)], between)


def joints(count: int) -> Case:
    clip = pg.synthetic_clip(100, seed=7)
    return _tracking(f"100 frames, {count} joints", list(clip.pictures), _many_joints(clip.labels, count))


def training(frames: int) -> Case:
    clip = pg.synthetic_clip(frames, seed=7)
    clip.save("t.mp4")
    pg.write_keypoints("t.csv", clip.truth)
    fit = partial(pg.train_tracker, "online", ["t.mp4"], rounds=1)
    return Case(f"{frames} frames", fit, lambda: pg.track("t.mp4", clip.labels), "train t.mp4 -o w.npz --rounds 1")


def _detecting(model: str, pixels: int) -> Case:
    (picture,), _, size = _enlarged(pixels, 1)
    write_image("p.jpg", picture)
    detector = pg.load_detector(model)
    line = f"detect p.jpg -o out.json --model {model} --top 5 --force"
    products, matrix = round(_template_work(detector) / 256**3), np.ones((256, 256), np.float32)

    def least() -> None:
        read_image("p.jpg")
        for _ in range(products):
            matrix @ matrix

    return Case(size, lambda: detector("p.jpg", top=5), least, line)


def _template_work(detector: pg.Detector) -> int:
    """The multiply-adds of trying every template at every place."""
    work = {}
    graph = pg.bind(detector.model, detector.weights, **pg.Shot(read_image("p.jpg")).inputs)
    for own in getattr(graph, "graphs", [graph]):
        evaluator = bound_model(own).evaluator
        for node, (variable, weights) in evaluator.templates.items():
            work[node] = evaluator.domain(variable).count * evaluator.array(weights).size
    return sum(work.values())


def poses(pixels: int) -> Case:
    return _detecting("parts", pixels)


def boxes(pixels: int) -> Case:
    return _detecting("star", pixels)


def plugin(pixels: int) -> Case:
    Path("mine.py").write_text(PLUGIN)
    return _detecting("mine.py", pixels)


def _table(frames: int, count: int) -> Callable[[], pd.DataFrame]:
    """Write a noisy DeepLabCut file, and return pandas' reading of it."""
    rng, loop = np.random.default_rng(frames), _many_joints(pg.synthetic_clip(60, seed=7).truth, count)
    xy = np.concatenate([loop.xy[:, 0], loop.xy[::-1, 0]])[np.arange(frames) % 120]
    xy += rng.normal(size=xy.shape) * np.where(rng.random((*xy.shape[:2], 1)) < 0.02, 40, 1)
    pg.write_keypoints("k.csv", pg.Keypoints.single(loop.joints, xy.round(3)))
    return partial(pd.read_csv, "k.csv", header=[0, 1, 2], index_col=0)


def repair(frames: int) -> Case:
    read = _table(frames, 40)
    return Case(
        f"{frames:,} frames, 40 joints",
        lambda: pg.write_keypoints("out.csv", pg.refine("k.csv").keypoints),
        lambda: read().rolling(5, center=True, min_periods=1).median().to_csv("peer.csv"),
        "refine k.csv -o out.csv --force",
    )


def linking(frames: int) -> Case:
    poses = pg.synthetic_rig(cameras=2, people=4, frames=frames, seed=7).predictions["cam0"]
    pg.write_keypoints("p.csv", poses)

    def paired() -> None:
        table = pd.read_csv("p.csv", header=[0, 1, 2, 3], index_col=0)
        for before, after in pairwise(np.nan_to_num(poses.xy).mean(axis=2)):
            linear_sum_assignment(np.linalg.norm(before[:, None] - after, axis=-1))
        table.to_csv("peer.csv")

    title, line = f"{frames:,} frames of 4 people", "link p.csv --individuals 4 -o out.csv --force"
    return Case(title, lambda: pg.link("p.csv", individuals=4).write("out.csv"), paired, line)


def cameras(frames: int) -> Case:
    files = pg.synthetic_rig(cameras=4, people=2, frames=frames, seed=7).save("rig")
    equations = np.random.default_rng(0).normal(size=(frames * 2 * 15, 8, 4))

    def linear() -> None:
        for file in files:
            pd.read_csv(file, header=[0, 1, 2, 3], index_col=0)
        np.linalg.svd(equations, full_matrices=False)

    return Case(
        f"{frames:,} frames, 4 cameras, 2 people",
        lambda: pg.write_keypoints("out.csv", pg.triangulate(files, "rig/calibration.toml").keypoints),
        linear,
        "triangulate rig --calibration rig/calibration.toml -o out.csv --force",
    )


def conversion(frames: int) -> Case:
    read = _table(frames, 4)
    return Case(
        f"{frames:,} rows, 4 joints",
        lambda: pg.write_keypoints("out.h5", pg.read_keypoints("k.csv")),
        lambda: read().to_hdf("peer.h5", key="points", format="table", mode="w"),
        "convert k.csv out.h5",
    )


def scoring(frames: int) -> Case:
    read = _table(frames, 4)
    title = f"{frames:,} rows, 4 joints"
    return Case(title, lambda: pg.evaluate("k.csv", "k.csv").pck(0.1), lambda: (read(), read()), "eval k.csv k.csv")


SMALL, FOUR_K = 320 * 180, 3840 * 2160
FEATURES = [
    Feature("Build and solve a chain", "NumPy loop, forward only", tables, 2, 100_000),
    Feature("Marginals", "NumPy loop, forward only", marginals, 2, 100_000),
    Feature("10 samples", "NumPy loop, forward only", samples, 2, 100_000),
    Feature("The 10 best", "NumPy loop, forward only", nbest, 2, 100_000),
    Feature("Read a UAI file", "NumPy parsing its numbers", reading, 2, 100_000),
    Feature("Declare, bind and solve", "NumPy loop, forward only", terms, 2, 100_000),
    Feature("A term of three variables", "NumPy", triple, 10**3, 500**3),
    Feature("A user's kernel", "NumPy", kernel, 20**2, 6000**2),
    Feature("`detect`, a user's model and feature", "Decoding alone", plugin, SMALL, FOUR_K),
    Feature("`detect`, `parts`", "Decoding, and its templates' arithmetic in BLAS", poses, SMALL, FOUR_K),
    Feature("`detect`, `star`", "Decoding, and its templates' arithmetic in BLAS", boxes, SMALL, FOUR_K),
    Feature("`track`", "Decoding and one flow", video, SMALL, FOUR_K),
    Feature("`track`", "Decoding and one flow", joints, 4, 40),
    Feature("`train`, one round", "Tracking the clip", training, 10, 100),
    Feature("`refine`", "pandas: read, median filter, write", repair, 100, 10_000),
    Feature("`link`", "pandas and SciPy: read, pair frame by frame, write", linking, 100, 10_000),
    Feature("`triangulate`", "Reading, and an SVD for each point", cameras, 100, 10_000),
    Feature("`convert`, CSV to HDF5", "pandas", conversion, 100, 1_000_000),
    Feature("`eval`", "pandas reading both files", scoring, 100, 1_000_000),
]
