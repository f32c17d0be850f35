"""Approximate marginals of the noisy figure over time: their error where exact ones exist, and their speed at length.

The peer is PGMax if `PGMAX_PYTHON` names the Python of an environment that has it, and otherwise vectorised NumPy.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.solvers.instances import Instance, spatiotemporal

SEEDS = range(1000, 1005)
AGREEMENT = 1e-3  # in mean total variation: each side stops once it is this near the resting point


def variation(a: np.ndarray, b: np.ndarray, variables: int) -> float:
    return float(np.abs(a.ravel() - b.ravel()).sum() / 2 / variables)


def accuracy() -> Iterator[tuple[object, ...]]:
    graphs = [pg.from_tables(*spatiotemporal(seed, noisy=True, frames=4)) for seed in SEEDS]
    exact = [pg.marginals(graph) for graph in graphs]
    for method in ("approximate", "bp", "trw", "gibbs"):
        rows = []
        for graph, truth in zip(graphs, exact, strict=True):
            found = pg.marginals(graph, method)
            (taken,) = seconds(partial(pg.marginals, graph, method), repeats=1, warm=False)
            logs = np.array([found.log_z, *found.log_z_bounds]) - truth.log_z
            assert logs[1] <= 1e-9 and logs[2] >= -1e-9
            error = variation(found.probabilities, truth.probabilities, len(found))
            rows.append((error, found.converged, *logs, 1e3 * taken))
        error, converged, *rest = np.mean(rows, axis=0).tolist()
        name = method if method == found.method else f"{method}, which chose {found.method}"
        yield name, error, max(row[0] for row in rows), f"{converged:.0%}", *rest


def arrays(instance: Instance) -> dict[str, np.ndarray]:
    unaries, pairs = ([factor for factor in instance[1] if len(factor[0]) == arity] for arity in (1, 2))
    edges, tables = map(np.array, zip(*pairs, strict=True))
    return {"unaries": np.array([table for _, table in unaries]), "edges": edges, "tables": tables}


def numpy_sweeps(unaries: np.ndarray, edges: np.ndarray, tables: np.ndarray) -> Iterator[np.ndarray]:
    """The marginals after each round of damped messages, all sent at once."""
    odds, messages, beliefs = np.exp(tables), np.zeros((2, len(edges), unaries.shape[1])), unaries
    gather = csr_array((np.ones(edges.size), (edges.T.ravel(), np.arange(edges.size))), (len(unaries), edges.size))
    while True:
        first, second = softmax(beliefs[edges.T] - messages, axis=-1)
        sent = np.log([(odds @ second[..., None])[..., 0], (first[:, None] @ odds)[:, 0]])
        messages += 0.75 * (sent - messages)
        beliefs = unaries + gather @ messages.reshape(edges.size, -1)
        yield softmax(beliefs, axis=-1)


def with_numpy(given: dict[str, np.ndarray], expected: np.ndarray) -> tuple[np.ndarray, float, int]:
    begun = time.perf_counter()
    for iterations, found in enumerate(numpy_sweeps(**given), 1):
        if variation(found, expected, len(found)) < AGREEMENT or iterations == 300:
            break
    return found, time.perf_counter() - begun, iterations


def with_pgmax(given: dict[str, np.ndarray], expected: np.ndarray) -> tuple[np.ndarray, float, int]:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "graph.npz"), Path(folder, "result.npz")
        np.savez(source, expected=expected, error=AGREEMENT, **given)
        script = Path(__file__).with_name("pgmax_peer.py")
        flags = {"XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false"}  # JAX's newer runtime is far slower at scatters
        subprocess.run([os.environ["PGMAX_PYTHON"], script, source, result], check=True, env=os.environ | flags)
        with np.load(result) as found:
            return found["marginals"], float(found["seconds"]), int(found["iterations"])


def speed(frames: int) -> Iterator[tuple[object, ...]]:
    instance = spatiotemporal(SEEDS[0], noisy=True, frames=frames)
    graph = pg.from_tables(*instance)
    bp, best = (partial(pg.marginals, graph, method) for method in ("bp", "approximate"))
    expected = bp().probabilities.reshape(len(graph.variables), -1)
    assert variation(best().probabilities, expected, len(expected)) < AGREEMENT
    fewest = next(n for n in count(1) if variation(bp(sweeps=n).probabilities, expected, len(expected)) < AGREEMENT)
    ours = seconds(partial(bp, sweeps=fewest), best, lambda: bp().log_z_bounds, repeats=2)
    for name, peer in {"NumPy": with_numpy, **({"PGMax": with_pgmax} if "PGMAX_PYTHON" in os.environ else {})}.items():
        found, theirs, iterations = peer(arrays(instance), expected)
        assert variation(found, expected, len(expected)) < AGREEMENT
        times = [1e3 * taken for taken in (*ours, theirs)]
        yield f"{len(expected):,}", f"{name}, {iterations} rounds", *times, theirs / ours[0], theirs / ours[1]


def main() -> None:
    header = [
        "4 frames",
        "Mean total variation",
        "Worst graph",
        "Converged",
        "log Z less the truth",
        "Lower",
        "Upper",
        "ms",
    ]
    print_table(header, accuracy())
    header = [
        "Variables",
        "Peer",
        "bp stopped alike, ms",
        "approximate, by default",
        "bp with bounds",
        "Peer",
        "Ratio, bp",
        "approximate",
    ]
    print_table(header, [row for frames in (30, 300) for row in speed(frames)])


if __name__ == "__main__":
    main()
