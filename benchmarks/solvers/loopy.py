"""Generated graphs with cycles, beside toulbar2, pgmpy and pyAgrum. The peers run on one thread."""

import tracemalloc
from collections.abc import Sequence

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.solvers import instances, peers

SEED = 1000  # no constant was tuned on a seed from here up
PEER_LIMIT = 10  # seconds
HEADER = ["Graph", "Solver", "Ours, ms", "Proved", "Our memory, MB", "toulbar2, ms", "It falls short by", "Ratio"]


def contest(name: str, instance: instances.Instance, settings: Sequence[tuple[int, bool]] = ()) -> list[object]:
    """One row. `settings` are toulbar2's (vac, preprocessing), of which the best counts."""
    graph = pg.from_tables(*instance)
    (ours,) = seconds(lambda: pg.solve(graph, time_limit=60), repeats=3 if settings else 1)
    tracemalloc.start()
    solution = pg.solve(graph, time_limit=60)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    row = [name, pg.explain(graph).solver, f"{1e3 * ours:.1f}", solution.optimal, megabytes]
    if not settings:
        return [*row, "", "", ""]
    runs = [peers.in_new_process(peers.toulbar2_solve, instance, *setting, PEER_LIMIT) for setting in settings]
    theirs = min(time for time, _ in runs)
    short = solution.score - max(-np.inf if states is None else pg.score(graph, states) for _, states in runs)
    assert short > -1e-6, "toulbar2 found a better assignment"
    stopped = "over " * (theirs >= 0.9 * PEER_LIMIT)  # its clock includes building the network
    return [*row, f"{stopped}{1e3 * theirs:.0f}", round(short, 3), f"{stopped}{theirs / ours:.0f}"]


def main() -> None:
    plain, either = [(0, False)], [(0, True), (1, True)]
    print_table(
        HEADER,
        [
            contest("figure-eight, random", instances.figure_eight(SEED, geometric=False), plain),
            contest("figure-eight, geometric", instances.figure_eight(SEED, geometric=True), plain),
            contest("over time, 4,200 variables, clean", instances.spatiotemporal(SEED, noisy=False), either),
            contest("the same, 42,000", instances.spatiotemporal(SEED, noisy=False, frames=3000)),
            contest("over time, 4,200 variables, noisy", instances.spatiotemporal(SEED, noisy=True), either),
        ],
    )
    loop = instances.loop(SEED)
    assert pg.solve(pg.from_tables(*loop)).states.tolist() == peers.pgmpy_map(loop)
    runs = {"pgmtrack": lambda: pg.solve(pg.from_tables(*loop))}
    runs |= {"pgmpy": lambda: peers.pgmpy_map(loop), "pyAgrum (marginals)": lambda: peers.pyagrum_loop(loop)}
    times = {name: seconds(run, repeats=50)[0] for name, run in runs.items()}
    rows = [(name, 1e3 * time, time / times["pgmtrack"]) for name, time in times.items()]
    print_table(["A loop of 10 x 3: build and solve", "ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
