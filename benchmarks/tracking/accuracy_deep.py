"""PCK@0.1 / PCK@0.2 of the model "deep": `python -m benchmarks.tracking.accuracy_deep [ROW ...]`.

A row takes some minutes.
"""

import argparse
from pathlib import Path

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from benchmarks.tracking.clips import Case, cases, pck
from pgmtrack_models.deep.training import held_out

ROWS = {  # the folder, the model's options, and whether the first frame is given
    "people": ("jhmdb/val", {}, True),
    "likeness": ("jhmdb/val", {"templates": False}, True),
    "unlabelled": ("jhmdb/val", {}, False),
    "flies": ("animals/tracks/fly", {}, True),
    "mouse": ("animals/tracks/mouse", {}, True),
}


def accuracy(tracker: pg.Tracker, case: Case, labelled: bool) -> pg.Accuracy:
    """Without labels, that of the twelve joints of arms and legs."""
    if labelled:
        return case.accuracy(tracker(case.video, case.given, case.skeleton).keypoints)
    return pg.evaluate(case.truth, tracker(case.video).keypoints, limbs=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=[*ROWS, []], metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--held-out", type=Path, metavar="WEIGHTS", help="from the recipe, with hold_out=true")
    args = parser.parse_args()
    online, rows = pg.load_tracker(), []
    for name in args.rows or ROWS:
        folder, options, labelled = ROWS[name]
        clips = cases(folder)
        if args.held_out and folder == "jhmdb/val":
            clips = [case for case in cases("jhmdb/train") if case.video.stem in held_out(data_folder())]
        tracker = pg.load_tracker("deep", args.held_out, **options)
        rival = pck([accuracy(online, case, True) for case in clips]) if labelled else "-"
        rows.append([name, rival, pck([accuracy(tracker, case, labelled) for case in clips])])
    print_table(["Row", "`online`", "`deep`"], rows)


if __name__ == "__main__":
    main()
