"""Figures 5.7 and 5.8 of Park's thesis on J-HMDB, and the accuracy of the synthesis model. About a quarter of an hour.

`python -m benchmarks.tracking.synthesis_studies [figures] [accuracy] [in_online]` runs only those parts.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import print_table
from benchmarks.tracking.clips import Case, cases, pck
from pgmtrack_models.synthesis.features.stabilising import Stabilised

ARMS = {"Elbows": ["left_elbow", "right_elbow"], "Wrists": ["left_wrist", "right_wrist"]}
COUNTS, USUAL = (1000, 4000, 17_500, 280_000), 17_500
RESOLUTIONS, BEST = (2, 4, 5.7, 8, 16), 5.7  # those above the thesis's best go no further than the usual count
DESCRIPTORS = ("luv", "lab", "rgb", "hog", "ohog")


@dataclass(frozen=True, eq=False)
class Staged:
    case: Case
    frames: Stabilised

    @classmethod
    def of(cls, case: Case, follow: bool) -> "Staged":
        first_pass = pg.track(case.video, case.given) if follow else case.given
        scene = ft.scene(pg.open_video(case.video), case.given, near=first_pass)
        return cls(case, ft.stabilised(scene, ft.puppet(scene), follow))

    def accuracy(self, xy: np.ndarray) -> pg.Accuracy:
        return self.case.accuracy(pg.Keypoints.single(self.case.given.joints, xy))

    def nearest(self, renderings: int = USUAL, **options: object) -> pg.Accuracy:
        """Equation 5.10 as it stands: blind samples, no prior, one neighbour."""
        options = {"rounds": 1, "stiffness": 0, "keep": 3} | options
        return self.accuracy(ft.neighbours(self.frames, renderings, **options).joints[:, 0])

    def oracle(self, renderings: int) -> pg.Accuracy:
        """The sample whose elbows and wrists are nearest the truth."""
        rig, truth = self.frames.puppet.rig, self.case.truth
        places = rig.forward(rig.sample(renderings, np.random.default_rng(0)))
        arms = truth.indices([*ARMS["Elbows"], *ARMS["Wrists"]])
        own, chosen = places.T[arms], []
        for motion, true in zip(self.frames.motions, truth.xy[:, 0, arms] @ [1, 1j], strict=True):
            chosen.append(motion(places[np.abs(own - np.complex64((~motion)(true))[:, None]).sum(axis=0).argmin()]))
        return self.accuracy(np.dstack([np.real(chosen), np.imag(chosen)]))


def arms(parts: list[pg.Accuracy]) -> np.ndarray:
    """(2, 2): elbows and wrists, at 0.1 and 0.2."""
    pooled = pg.Accuracy.pooled(parts)
    return np.array(
        [[np.mean([pooled.pck(at, joint) for joint in pair]) for at in (0.1, 0.2)] for pair in ARMS.values()]
    )


def cells(scores: np.ndarray) -> list[str]:
    return [f"{near:.1f} / {far:.1f}" for near, far in scores]


def figures() -> None:
    chosen = cases("jhmdb/val")[::3]
    clips = [Staged.of(case, follow=True) for case in chosen]
    grid = {
        (resolution, count): arms([clip.nearest(count, resolution=resolution) for clip in clips])
        for resolution in RESOLUTIONS
        for count in COUNTS
        if count <= USUAL or resolution <= BEST
    }
    grid |= {("oracle", count): arms([clip.oracle(count) for clip in clips]) for count in COUNTS}
    for at, name in enumerate(ARMS):
        rows = [
            [row, *(cells(grid[row, n])[at] if (row, n) in grid else "" for n in COUNTS)]
            for row in (*RESOLUTIONS, "oracle")
        ]
        print_table([f"{name}: resolution, by renderings", *(f"{count:,}" for count in COUNTS)], rows)
    kinds = {name: arms([clip.nearest(descriptor=name) for clip in clips]) for name in DESCRIPTORS}
    print_table(["Descriptor", *ARMS], ([name, *cells(scores)] for name, scores in kinds.items()))
    draw(grid, kinds).savefig("synthesis_studies.png", dpi=90)

    steps = {
        "The camera alone stabilised": [Staged.of(case, follow=False).nearest() for case in chosen],
        "The trunk followed, and only the labelled pose": [clip.nearest(1) for clip in clips],
        "The trunk followed": [clip.nearest() for clip in clips],
        "and 20 rounds": [clip.nearest(rounds=20) for clip in clips],
        "and stiffness": [clip.nearest(rounds=20, stiffness=0.003) for clip in clips],
    }
    print_table(["Search", "All joints", *ARMS], ([name, pck(own), *cells(arms(own))] for name, own in steps.items()))


def draw(grid: dict, kinds: dict) -> Figure:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    by_kind, by_resolution, by_count = figure.subplots(1, 3, sharey=True)
    by_kind.bar(list(kinds), [scores[:, 1].mean() for scores in kinds.values()])
    by_kind.set(title="5.7: descriptor", ylabel="Elbows and wrists, PCK@0.2", ylim=(30, 100))
    by_resolution.plot(list(map(str, RESOLUTIONS)), [grid[each, USUAL][:, 1].mean() for each in RESOLUTIONS], "o-")
    by_resolution.set(title="5.8a: resolution")
    for row in (*RESOLUTIONS, "oracle"):
        counts = [count for count in COUNTS if (row, count) in grid]
        by_count.semilogx(counts, [grid[row, count][:, 1].mean() for count in counts], "o-", label=row)
    by_count.set(title="5.8b: renderings, at each resolution")
    by_count.legend(ncols=3, fontsize="small")
    return figure


def tracked(clips: list[Case], tracker: pg.Tracker) -> str:
    return pck([case.accuracy(tracker(case.video, case.given, case.skeleton).keypoints) for case in clips])


def shuffled(case: Case, tracker: pg.Tracker) -> pg.Accuracy:
    """With the frames after the first in random order, as in a time-lapse."""
    pictures = np.array([frame.rgb() for frame in pg.open_video(case.video)])
    order = np.array([0, *np.random.default_rng(0).permutation(range(1, len(pictures)))])
    found = tracker(pictures[order], case.given).keypoints
    return case.accuracy(replace(found, xy=found.xy[order.argsort()]))


def accuracy() -> None:
    trackers = {
        "`online`": pg.load_tracker("online"),
        "`synthesis`": pg.load_tracker("synthesis"),
        "`trust=0`": pg.load_tracker("synthesis", trust=0),
        "`trust=0`, `follow=false`": pg.load_tracker("synthesis", trust=0, follow=False),
    }
    people = cases("jhmdb/val")[::3]
    sets = {"People": people} | {name: cases(f"animals/tracks/{name.lower()}")[::4] for name in ("Fly", "Mouse")}
    rows = [[name, *(tracked(clips, each) for each in trackers.values())] for name, clips in sets.items()]
    rows.append(["People, shuffled", *(pck([shuffled(case, each) for case in people]) for each in trackers.values())])
    print_table(["Clips", *trackers], rows)


def in_online() -> None:
    clips, model = cases("jhmdb/train")[2::4], Path(__file__).with_name("online_with_synthesis.py")
    weights = dict(pg.load_model("online").weights)
    uses = {"nothing": {}, "candidates": {"candidates": True}, "a term": {"support": 8}, "templates": {"templates": 6}}
    rows = ([name, tracked(clips, pg.load_tracker(model, weights, **options))] for name, options in uses.items())
    print_table(["`online` with", "Training clips"], rows)


def main() -> None:
    for part in (figures, accuracy, in_online):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
