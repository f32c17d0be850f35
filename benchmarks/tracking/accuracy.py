"""The default tracker's PCK@0.1 / PCK@0.2 on people and animals, and whether its likelihood finds its errors."""

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table
from benchmarks.tracking.clips import Case, cases, chained_flow, holding_still, pck

SETS = {
    "People, first frame given": ("jhmdb/val", False),
    "People, first and last": ("jhmdb/val", True),
    "Flies, first frame": ("animals/tracks/fly", False),
    "Mouse, first frame": ("animals/tracks/mouse", False),
}


def scored_likelihoods(case: Case, found: pg.Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood and the error, in body sizes, of each true point that was tracked."""
    truth = case.truth.select(np.setdiff1d(case.truth.frames, case.given.frames))
    truth = truth.select(truth.frames[truth.seen[:, 0].sum(axis=1) > 1])
    found = found.select(truth.frames, joints=truth.joints)
    sizes = 0.6 * np.linalg.norm(np.nanmax(truth.xy, axis=2) - np.nanmin(truth.xy, axis=2), axis=-1, keepdims=True)
    counted = truth.seen & found.seen
    return found.likelihood[counted], (np.linalg.norm(found.xy - truth.xy, axis=-1) / sizes)[counted]


def main() -> None:
    tracker, accuracies, doubts = pg.load_tracker(), [], []
    for name, (folder, both_ends) in SETS.items():
        clips = cases(folder, both_ends)
        tracks = {case: tracker(case.video, case.given, case.skeleton).keypoints for case in clips}
        plain = [
            "-" if both_ends else pck([case.accuracy(rival(case)) for case in clips])
            for rival in (holding_still, chained_flow)
        ]
        accuracies.append([name, *plain, pck([case.accuracy(found) for case, found in tracks.items()])])
        likelihood, error = np.concatenate([scored_likelihoods(*pair) for pair in tracks.items()], axis=1)
        lowest = error[np.argsort(likelihood, kind="stable")[: len(error) // 10]]
        shares = [f"{(lowest > limit).mean():.0%} against {(error > limit).mean():.0%}" for limit in (0.1, 0.2)]
        doubts.append([name, *shares])
    print_table(["Clips", "Holding still", "Chained DIS flow", "`online`"], accuracies)
    print_table(["Least likely tenth against all points", "Off by over 0.1", "Off by over 0.2"], doubts)


if __name__ == "__main__":
    main()
