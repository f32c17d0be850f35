"""The studies of Tokola et al. on J-HMDB: the models, the solvers, the oracle among paths, and each term left out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import print_table
from benchmarks.tracking.clips import Case, cases
from pgmtrack.tasks.runner import LEAST_STEPS, STEPS_PER_FRAME

PATH_COUNTS = (1, 16, 100, 300, 2000)
PATHS_LEFT_OUT = {
    "nothing": [],
    "equation 7": ["steady"],
    "equation 8": ["steady hand"],
    "equation 9": ["steady limb"],
    "hand cue": ["hand"],
    "repulsion": ["hands repel", "sides repel"],
    "flow between frames": ["flow"],
    "pull to the first pass": ["first pass"],
}
ONLINE_LEFT_OUT = {
    "labelled appearance": ["look"],
    "recent appearance": ["recent"],
    "foreground and motion at the joint": ["foreground", "moving"],
    "colours along the limb": ["limb foreground", "limb end"],
    "crowding": ["crowding"],
    "labelled limb": ["direction", "length"],
    "previous limb": ["swing", "stretch"],
}
TRACKERS = {name: pg.load_tracker(name) for name in ("online", "stretchable", "paths")}

Rows = Iterator[tuple[str, str, pg.Keypoints]]  # a table's title, a row's, and the track behind it


class BestPose(pg.Tracker):
    mean = False


def without(tracker: pg.Tracker, model: pg.Model, keys: list[str]) -> pg.Weights:
    return pg.Weights({**(tracker.weights or {}), **{key: np.zeros(model.weights[key].shape) for key in keys}})


def as_track(points: dict[str, np.ndarray]) -> pg.Keypoints:
    points = {name: xy for name, xy in points.items() if name != "likelihood"}
    return pg.Keypoints.single(list(points), np.stack(list(points.values()), axis=1))


def online_rows(case: Case, frames: list[pg.Frame]) -> Rows:
    online = TRACKERS["online"]
    best = BestPose(online.file, online.weights, declared=online.declared)
    yield "Model", "`online`, best pose instead of mean", best(frames, case.given).keypoints
    for title, keys in ONLINE_LEFT_OUT.items():
        weights = without(online, online.model(pg.guess_skeleton(case.given)), keys)
        yield "`online` without", title, replace(online, weights=weights)(frames, case.given).keypoints


def window_rows(case: Case, inputs: dict[str, Any], counts: dict[str, list[bool]]) -> Rows:
    """Each of these clips fits one window."""
    skeleton, steps = pg.guess_skeleton(case.given), max(LEAST_STEPS, STEPS_PER_FRAME * len(inputs["video"]))
    stretchable, paths = TRACKERS["stretchable"], TRACKERS["paths"]
    loopy = pg.bind(stretchable.model(skeleton), weights=stretchable.weights, **inputs)
    collapsed = pg.prepare(paths.model(skeleton), **inputs)
    for title, graph, solver in (
        ("`stretchable` by `dual`", loopy, "dual"),
        ("`stretchable` by `tree_ensemble`", loopy, "tree_ensemble"),
        ("`paths`", collapsed.bind(paths.weights), "auto"),
    ):
        solution = pg.solve(graph, solver, step_limit=steps)
        counts[f"Clips proved, {title}"].append(solution.optimal)
        yield "Model", title, as_track(pg.outputs(solution))
    moved = [solution[joint].state.any() for joint in skeleton.joints]
    counts["Joints for which `paths` leaves the first pass"] += moved
    for title, keys in PATHS_LEFT_OUT.items():
        graph = collapsed.bind(without(paths, paths.model(skeleton), keys))
        sizes = zip(graph.variables.names, graph.variables.sizes, strict=True)
        sampled = pg.clamp(graph, {joint: np.arange(size) > 0 for joint, size in sizes})  # path 0 is the first pass
        yield "Sampled paths only, without", title, as_track(pg.outputs(pg.solve(sampled, step_limit=steps)))


def oracle_rows(case: Case, inputs: dict[str, Any]) -> Rows:
    """For each joint, the path with the least mean error among the first pass and some sampled ones."""
    skeleton, file = pg.guess_skeleton(case.given), TRACKERS["paths"].file
    scene = ft.scene(inputs["video"], inputs["labels"], skeleton, inputs["predictions"])
    for count in PATH_COUNTS:
        best = {}
        for joint in skeleton.joints:
            places = ft.candidates(scene, joint)
            look = np.tensordot(ft.appearance(scene, places, joint), file.module.online.LOOK)
            cues = file.weights["cues", file.module.kind(joint, skeleton)]
            xy = places.take("xy", ft.sampled_paths(scene, places, look, count, cues))
            errors = np.linalg.norm(xy - case.truth.select(joints=[joint]).xy[:, 0], axis=-1)
            best[joint] = xy[:, errors.mean(axis=0).argmin()]
        yield "Oracle among paths", f"{count:,}", as_track(best)


def of_joints(parts: list[pg.Accuracy], kind: str) -> str:
    pooled = pg.Accuracy.pooled(parts)
    errors = pooled.errors[np.char.endswith(pooled.joints, kind)]
    return " / ".join(f"{100 * (errors <= limit).mean():.1f}" for limit in (0.1, 0.2))


def main() -> None:
    tables: dict[str, dict[str, list[pg.Accuracy]]] = defaultdict(lambda: defaultdict(list))
    counts: dict[str, list[bool]] = defaultdict(list)
    for case in cases("jhmdb/val")[::3]:  # a third, which keeps this to a few minutes
        frames = list(pg.open_video(case.video))  # kept, and their optical flow with them
        first_pass = TRACKERS["online"](frames, case.given).keypoints
        inputs = {"video": frames, "labels": case.given, "predictions": first_pass}
        rows = [("Model", "`online`", first_pass), *online_rows(case, frames), *window_rows(case, inputs, counts)]
        for table, row, track in [*rows, *oracle_rows(case, inputs)]:
            tables[table][row].append(case.accuracy(track))
    for table, own in tables.items():
        figures = [[row, *(of_joints(parts, kind) for kind in ("", "elbow", "wrist"))] for row, parts in own.items()]
        print_table([table, "All joints", "Elbows", "Wrists"], figures)
    print_table(["Count", "Found"], [[title, f"{sum(own)} of {len(own)}"] for title, own in counts.items()])


if __name__ == "__main__":
    main()
