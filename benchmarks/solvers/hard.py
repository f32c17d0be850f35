"""Harder instances of the UAI 2014 competition, beside toulbar2's default, VAC and neighbourhood searches.

By default, of those with no known proof only the first of each family runs. `python -m benchmarks.solvers.hard --all`
runs every one, in about four minutes.
"""

import csv
import shutil
import sys
import tempfile
import time
from math import inf
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.solvers import peers
from benchmarks.solvers.public import ADDED, TOLERANCE, unzipped

OUR_SECONDS, PEER_SECONDS = 2.5, 5
COMPLETE, NEIGHBOURHOODS = ({}, {"vac": 1}), {"vns": -4}  # toulbar2's settings


class Run(NamedTuple):
    states: list[int] | None
    proved: bool
    seconds: float  # of the search, without reading


def toulbar2(path: Path, setting: dict[str, int]) -> Run:
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=peers.TOULBAR2_DECIMALS, **setting)
    network.Read(str(path))
    start = time.perf_counter()
    found = network.Solve(timeLimit=PEER_SECONDS)
    return Run(found and found[0], not network.Option.limited, time.perf_counter() - start)


def contest(path: Path, known: float) -> tuple[list[object], float | None]:
    """One row and, if toulbar2 has a proof, the ratio of the times."""
    graph = pg.read_graph(path, path.with_suffix(".uai.evid"))
    pg.solve(graph, step_limit=1e8)  # which loads the kernels
    start, ours = time.perf_counter(), pg.solve(graph, time_limit=OUR_SECONDS)
    mine = time.perf_counter() - start
    runs = [peers.in_new_process(toulbar2, path, setting) for setting in COMPLETE]
    theirs = min((run.seconds for run in runs if run.proved), default=inf)
    if theirs == inf:
        runs.append(peers.in_new_process(toulbar2, path, NEIGHBOURHOODS))
    elif ours.optimal:
        (mine,) = seconds(lambda: pg.solve(graph), repeats=2, warm=False)
        theirs = min(theirs, *(peers.in_new_process(toulbar2, path, setting).seconds for setting in COMPLETE))
    score = max(pg.score(graph, run.states) if run.states else -inf for run in runs)
    assert max(score, known) <= ours.bound + 10 * TOLERANCE, f"{path.stem}: a known score beats our bound"
    ratio = (theirs + ADDED) / (mine + ADDED) if theirs < inf and ours.optimal else None
    leads = (f"{round(lead, 4) + 0:.4f}" for lead in (ours.score - score, ours.score - known, ours.bound - ours.score))
    times = f"{1e3 * mine:.1f}" if ours.optimal else "", f"{1e3 * theirs:.1f}" if theirs < inf else ""
    return [path.stem, f"{ours.score:.4f}", *leads, *times, ratio or ""], ratio


def main(everything: bool = False) -> None:
    source, results, families = data_folder() / "graphs" / "hard", [], set()
    with tempfile.TemporaryDirectory() as folder, (source / "answers.csv").open() as answers:
        for row in csv.DictReader(answers):
            name, family = row["name"], row["name"].split("_")[0]
            if everything or row["proved"] == "1" or family not in families:
                shutil.copy(source / f"{name}.uai.evid", folder)
                results.append(contest(unzipped(source / f"{name}.uai.gz", Path(folder)), float(row["best_known"])))
            families.add(family)
    scores = [
        f"Our score in {OUR_SECONDS} s",
        f"Over toulbar2's best in {PEER_SECONDS} s",
        "Over the best known",
        "Gap",
    ]
    mean = ["geometric mean", *[""] * 6, geometric_mean(ratio for _, ratio in results if ratio)]
    proofs = ["Our proof, ms", "toulbar2's, ms", "Ratio, 10 ms added"]
    print_table(["Instance", *scores, *proofs], [*(row for row, _ in results), mean])


if __name__ == "__main__":
    main("--all" in sys.argv)
