"""A tracker's PCK@0.1 / PCK@0.2 on people and animals, and whether its likelihood finds its errors.

`python -m benchmarks.tracking.accuracy [--model NAME] [ROW ...]` runs some rows only, or another model.
"""

import argparse
from collections.abc import Callable, Sequence

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table
from benchmarks.tracking.clips import Case, cases, chained_flow, holding_still, long_flies, pck
from pgmtrack.data.pose import body_sizes

ROWS: dict[str, Callable[[], list[Case]]] = {
    "people": lambda: cases("jhmdb/val"),
    "people-both-ends": lambda: cases("jhmdb/val", both_ends=True),
    "flies": lambda: cases("animals/tracks/fly"),
    "mouse": lambda: cases("animals/tracks/mouse"),
    "long-forward": lambda: [long_flies(backward=False)],
    "long-backward": lambda: [long_flies(backward=True)],
}
RIVALLED = ("people", "flies", "mouse")  # one individual, given its first frame
TRUSTED = 0.6  # the usual cut-off of a likelihood


def scored_likelihoods(case: Case, found: pg.Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood and the error, in body sizes, of each true point that was tracked."""
    truth = case.truth.select(np.setdiff1d(case.truth.frames, case.given.frames))
    found = found.select(truth.frames, joints=truth.joints)
    counted = truth.seen & found.seen & (truth.seen.sum(axis=2, keepdims=True) > 1)
    sizes = np.broadcast_to(body_sizes(truth.xy)[..., None], counted.shape)
    return found.likelihood[counted], np.linalg.norm(found.xy - truth.xy, axis=-1)[counted] / sizes[counted]


def doubts(likelihood: np.ndarray, error: np.ndarray) -> list[str]:
    wrong, trusted = error > 0.2, likelihood > TRUSTED
    lowest = wrong[np.argsort(likelihood, kind="stable")[: len(error) // 10]]
    return [f"{own.mean():.0%}" for own in (likelihood, lowest, wrong[trusted], trusted[wrong], trusted[~wrong])]


def main(rows: Sequence[str] = (), model: str = "online", rivals: bool = True) -> None:
    tracker, accuracies, likelihoods = pg.load_tracker(model), [], []
    for name in rows or ROWS:
        clips = ROWS[name]()
        tracks = {case: case.track(tracker) for case in clips}
        plain = [
            pck([case.accuracy(rival(case)) for case in clips]) if rivals and name in RIVALLED else "-"
            for rival in (holding_still, chained_flow)
        ]
        ours = pck([case.accuracy(own.keypoints) for case, own in tracks.items()])
        accuracies.append([name, *plain, ours, sum(bool(own.lost) for own in tracks.values())])
        scored = [scored_likelihoods(case, own.keypoints) for case, own in tracks.items()]
        likelihoods.append([name, *doubts(*np.concatenate(scored, axis=1))])
    print_table(["Clips", "Holding still", "Chained DIS flow", f"`{model}`", "Clips with a loss"], accuracies)
    shares = ["Least likely tenth: wrong", f"Over {TRUSTED}: wrong", f"Wrong: over {TRUSTED}", f"Right: over {TRUSTED}"]
    print_table(["Clips", "Mean likelihood", *shares], likelihoods)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=[*ROWS, []], metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--model", default="online")
    parser.add_argument("--no-rivals", dest="rivals", action="store_false")
    main(**vars(parser.parse_args()))
