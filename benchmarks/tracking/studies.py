"""The studies of Tokola et al. on J-HMDB, without labels: the models, the oracle among paths, and each term left out.

By default it takes one clip. All of `val` takes a quarter of an hour: `python -m benchmarks.tracking.studies --step 1`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import data_folder, print_table
from pgmtrack.features.sightings.sightings import Sightings
from pgmtrack.tasks.estimates import mean_estimate
from pgmtrack.tasks.runner import Window
from pgmtrack.tasks.tracking.windowed import window_modes
from pgmtrack_models.paths.detected import PATHS, over_paths
from pgmtrack_models.stitched.model import chain
from pgmtrack_models.stitched.training import POSES, candidates
from pgmtrack_models.stretchable.detected import over_peaks
from pgmtrack_models.stretchable.training import sightings

TABLES = ("models", "oracle", "terms")
PATH_COUNTS = (1, 8, PATHS, 500)
LEFT_OUT = {
    "nothing": (),
    "equations 7 to 9": ("steady", "steady_mover", "steady_limb"),
    "the hand cue": ("hand",),
    "repulsion": ("repel",),
    "the flow between frames": ("flow",),
    "the subject's colours, and motion against the camera": ("foreground", "moving"),
}
WEIGHTS: dict[str, Any] = {name: pg.load_model(name).weights for name in ("paths", "stretchable", "stitched")}

Rows = Iterator[tuple[str, np.ndarray]]  # a row's title, and the track (frames, joints, 2) behind it


@dataclass(frozen=True)
class Study:
    """The three models on one detector, declared on its sightings so that it runs once."""

    source: pg.JointSource

    @cached_property
    def declared(self) -> dict[str, pg.Model]:
        seen = pg.Input("seen")
        return {
            "paths": over_paths(self.source, seen),
            "paper": over_paths(self.source, seen, paper=True),
            "first round": over_paths(self.source, seen, paper=True, rounds=0),
            "stretchable": over_peaks(self.source, seen),
            "stitched": chain(pg.Input("poses"), self.source.skeleton.joints),
        }

    def track(self, model: str, weights: Mapping[Any, Any], seen: Sightings) -> np.ndarray:
        window = Window(pg.Runner(weights), self.declared[model], range(len(seen.video)), {"seen": seen})
        return window_modes(window).xy

    def models(self, video: Path, seen: Sightings, sided: Sightings) -> Rows:
        yield "The detector, each frame alone", np.where(seen.somebody[:, None, None], seen.best, np.nan)
        poses = candidates(self.source, video) if self.source.close_ups else ft.sighted_poses(seen, POSES)
        yield "`stitched`", mean_estimate(pg.bind(self.declared["stitched"], WEIGHTS["stitched"], poses=poses)).xy
        for name in ("stretchable", "paths"):
            track = self.track(name, WEIGHTS[name], seen)
            yield f"`{name}`, facing the camera", track
            if self.source.by_picture:
                yield f"`{name}`, facing as found", track if sided is seen else self.track(name, WEIGHTS[name], sided)

    def oracle(self, sided: Sightings, truth: pg.Keypoints) -> Rows:
        """For each joint, the path with the least mean error."""
        for count in PATH_COUNTS:
            best = []
            for joint in self.source.skeleton.joints:
                xy = ft.detected_paths(sided, joint, count).xy
                errors = np.linalg.norm(xy - truth.select(joints=[joint]).xy[:, 0], axis=-1)
                best.append(xy[:, errors.mean(axis=0).argmin()])
            yield str(count), np.stack(best, axis=1)

    def terms(self, sided: Sightings) -> Rows:
        shipped = WEIGHTS["paths"]
        yield "resampling and splicing", self.track("first round", shipped, sided)
        for title, names in LEFT_OUT.items():
            weights = pg.Weights({key: value * (key[1] not in names) for key, value in shipped.items()})
            yield title, self.track("paper", weights, sided)


def figures(parts: list[pg.Accuracy], swapped: list[pg.Accuracy]) -> list[str]:
    pooled = pg.Accuracy.pooled(parts)
    hits = [pooled.errors[np.char.endswith(pooled.joints, kind)] <= 0.2 for kind in ("", "elbow", "wrist")]
    better = pg.Accuracy.pooled([max(pair, key=lambda own: own.pck(0.2)) for pair in zip(parts, swapped, strict=True)])
    return [f"{value:.1f}" for value in (*(100 * own.mean() for own in hits), pooled.pck(0.1), better.pck(0.2))]


def report(videos: list[Path], detector: str, wanted: list[str]) -> None:
    study, scores = Study(pg.joint_source(detector=detector)), defaultdict(lambda: defaultdict(lambda: ([], [])))
    joints, facing = study.source.skeleton.joints, [WEIGHTS["paths"][key] for key in ("seen from behind", "turn")]
    sides = joints, [*map(study.source.skeleton.mirror, joints)]
    for video in videos:
        seen, truth = sightings(study.source, video), pg.read_keypoints(video.with_suffix(".csv"))
        sided = ft.sided(seen, *facing) if study.source.by_picture else seen
        tables = zip(
            TABLES, (study.models(video, seen, sided), study.oracle(sided, truth), study.terms(sided)), strict=True
        )
        for table, row, xy in ((table, *row) for table, rows in tables if table in wanted for row in rows):
            for names, parts in zip(sides, scores[table][row], strict=True):
                parts.append(pg.evaluate(truth, pg.Keypoints.single(names, xy), limbs=True))
    for table, rows in scores.items():
        header = [f"{table}, {len(videos)} clips", "Limbs", "Elbows", "Wrists", "Limbs at 0.1", "Sides given"]
        print_table(header, [[row, *figures(*parts)] for row, parts in rows.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=61, help="take every n-th clip")
    parser.add_argument("--detector", default="moving_parts")
    parser.add_argument("--tables", nargs="+", default=TABLES, choices=TABLES)
    args = parser.parse_args()
    report(sorted((data_folder() / "jhmdb/val").glob("*.avi"))[:: args.step], args.detector, args.tables)


if __name__ == "__main__":
    main()
