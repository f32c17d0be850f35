"""`link --individuals 2` on real flies: a file of many fragments, names swapped across gaps, and a tiny network's."""

from dataclasses import replace

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table

PLACES = range(60, 520, 50)  # rows of the part in which the flies move
RIGHT = 20  # pixels


def across_gaps(flies: pg.Keypoints, gap: int, swapped: bool) -> tuple[object, ...]:
    right = listed = 0
    for start in PLACES:
        true = flies.xy.copy()
        true[start : start + gap] = np.nan
        given = np.concatenate([true[:start], true[start:, :: -1 if swapped else 1]])
        linked = pg.link(replace(flies, xy=given), individuals=2)
        right += (same := np.array_equal(linked.tracks.xy, true, equal_nan=True))
        listed += not same and any(link.after == flies.frames[start + gap] for link in linked.doubtful)
    return gap, swapped, right, listed, len(PLACES) - right - listed


def main() -> None:
    folder = data_folder() / "animals"
    pair = pg.link(folder / "centered-pair/centered_pair_predictions.slp", individuals=2)
    row = "centered-pair", pair.count, pair.tracks.seen.any(axis=-1).all(axis=1).sum(), pair.dropped
    print_table(["File", "Tracks", "Frames with both", "Poses dropped"], [row])

    flies = replace(pg.read_keypoints(folder / "flies/clip.slp"), labelled=None).select(range(900, 1500))
    rows = (across_gaps(flies, gap, swapped) for swapped in (True, False) for gap in (5, 10, 20, 40, 60))
    print_table(["Gap", "Swapped", "Right", "Wrong and listed", "Wrong"], rows)

    tiny = pg.read_keypoints(folder / "flies/clip.predictions.slp")
    truth = pg.read_keypoints(folder / "flies/clip.2node.slp").aligned(tiny)
    untracked = replace(tiny, individuals=("individual_0", "individual_1"))
    found = [tiny, *(pg.link(own, individuals=2).tracks for own in (tiny, untracked))]
    shares = (100 * np.mean(np.linalg.norm(own.xy - truth, axis=-1) < RIGHT) for own in found)
    print_table(["Tiny network, % of points right", "As given", "Linked", "Linked without its names"], [("", *shares)])


if __name__ == "__main__":
    main()
