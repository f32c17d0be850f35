"""The exact log Z and marginals of the public UAI and BIF instances, beside pyAgrum. Reading is not timed."""

import csv
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import tee
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.solvers.public import unzipped
from pgmtrack.graph.summed import add_up
from pgmtrack.jit.threads import thread_count
from pgmtrack.solvers.rewrites.evidence import slice_evidence

PEER_SECONDS, PEER_BYTES = 3, 3 * 10**9
WIDEST = 24.5  # log2 of the largest clique, as listed with the instances; pyAgrum has no room for more


def markov_field(graph: pg.FactorGraph) -> Any:
    """pyAgrum takes one factor for each set of variables, and none of one state."""
    import pyagrum

    field, by_scope = pyagrum.MarkovRandomField(), dict[frozenset[int], list[pg.Factor]]()
    for variable in np.flatnonzero(graph.variables.sizes > 1).tolist():
        field.add(str(variable), int(graph.variables.sizes[variable]))
    for factor in graph:
        by_scope.setdefault(frozenset(factor.scope), []).append(factor)
    for factor in (add_up(factors) for scope, factors in by_scope.items() if scope):
        odds = np.exp(factor.table() - factor.bound())
        field.addFactor([str(variable) for variable in factor.scope]).fillWith(odds.ravel(order="F").tolist())
    return field


def with_pyagrum(path: Path, graph: pg.FactorGraph) -> tuple[float, np.ndarray]:
    """The best time, and the marginals of the variables that have several states."""
    import pyagrum

    is_bif = path.suffix == ".bif"
    model = pyagrum.loadBN(str(path)) if is_bif else markov_field(graph)
    names = [str(name) for name, size in zip(graph.variables.names, graph.variables.sizes, strict=True) if size > 1]
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + PEER_BYTES, held + PEER_BYTES))
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.5:
        begun = time.perf_counter()
        engine = (pyagrum.LazyPropagation if is_bif else pyagrum.ShaferShenoyMRFInference)(model)
        engine.setNumberOfThreads(thread_count())
        engine.makeInference()
        found = [engine.posterior(name) for name in names]
        times.append(time.perf_counter() - begun)
    return min(times), np.concatenate([table.toarray() for table in found])


def contests(folder: Path) -> Iterator[tuple[Any, ...]]:
    source = data_folder() / "graphs"
    with (source / "answers.csv").open() as answers:
        rows = [row for row in csv.DictReader(answers) if float(row["log2_table"]) < WIDEST]
    for row in sorted(rows, key=lambda row: float(row["log2_table"])):
        path = unzipped(source / row["file"], folder)
        graph = pg.read_graph(path, source / row["evidence"] if row["evidence"] else None)
        assert abs(pg.marginals(graph).log_z - float(row["log_z"])) < 1e-6, path.name
        (ours,) = seconds(partial(pg.marginals, graph), repeats=2, warm=False)
        sliced = graph if path.suffix == ".bif" else slice_evidence(graph).graph  # pyAgrum gets that for nothing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                theirs, found = pool.apply_async(with_pyagrum, (path, sliced)).get(PEER_SECONDS + 1)
            except Exception as error:  # pyAgrum passes C++ errors on as bare exceptions
                late = isinstance(error, multiprocessing.TimeoutError)
                yield path.stem, row["log2_table"], 1e3 * ours, f"over {PEER_SECONDS} s" if late else "failed", ""
                continue
        several = (sliced.variables.sizes > 1).repeat(sliced.variables.sizes)
        assert np.allclose(found, pg.marginals(sliced).probabilities[several], atol=1e-5), path.name
        yield path.stem, row["log2_table"], 1e3 * ours, 1e3 * theirs, theirs / ours


def main() -> None:
    import pyagrum  # noqa: F401 (once, before the processes fork)

    with tempfile.TemporaryDirectory() as folder:
        shown, kept = tee(contests(Path(folder)))
        print_table(["Instance", "log2 of its largest clique", "Ours, ms", "pyAgrum, ms", "Ratio"], shown)
    ratios = [row[-1] for row in kept if row[-1]]
    print(f"Where pyAgrum finishes, the ratios' geometric mean is {geometric_mean(ratios):.3g}.")


if __name__ == "__main__":
    main()
