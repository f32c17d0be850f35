"""Other solvers on our instances, each with its best settings."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.solvers.instances import Instance

TOULBAR2_DECIMALS = 9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """toulbar2 keeps settings from one problem to the next, and a peer may run out of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _toulbar2_network(instance: Instance, vac: int, preprocess: bool, most_cost: float | None = None) -> Any:
    import pytoulbar2

    network = pytoulbar2.CFN(most_cost, resolution=6, vac=vac)
    if not preprocess:
        network.NoPreprocessing()
    for variable, size in enumerate(instance[0]):
        network.AddVariable(f"v{variable}", range(size))
    for scope, table in instance[1]:
        network.AddFunction(list(scope), (table.max() - table).ravel().tolist())
    return network


def toulbar2_solve(instance: Instance, vac: int, preprocess: bool, limit: int) -> tuple[float, list[int] | None]:
    """The seconds of the search alone, and the assignment."""
    network = _toulbar2_network(instance, vac, preprocess)
    start = time.perf_counter()
    found = network.Solve(timeLimit=limit)
    return time.perf_counter() - start, found[0] if found else None


def toulbar2_list(instance: Instance, floor: float, preprocess: bool) -> tuple[float, int]:
    """The seconds of the search alone for every assignment above a floor that it is told, and their number."""
    ceiling = sum(table.max() for _, table in instance[1])
    network = _toulbar2_network(instance, 0, preprocess, ceiling - floor)  # virtual arc consistency is far slower here
    start = time.perf_counter()
    found = network.Solve(allSolutions=10**6)
    return time.perf_counter() - start, found[2]


def toulbar2_file(path: Path, vac: int, limit: int) -> float:
    """The seconds to read a UAI file, with the evidence beside it, and to solve it."""
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=TOULBAR2_DECIMALS, vac=vac)
    start = time.perf_counter()
    network.Read(str(path))
    network.Solve(timeLimit=limit)
    return time.perf_counter() - start


def numpy_tree(instance: Instance) -> np.ndarray:
    """Max-sum on a tree whose edges are (parent, child), listed with parents first."""
    beliefs = [table.copy() for scope, table in instance[1] if len(scope) == 1]
    edges = [(scope, table) for scope, table in instance[1] if len(scope) == 2]
    for (parent, child), table in reversed(edges):
        beliefs[parent] += (table + beliefs[child]).max(axis=1)
    states = np.full(len(beliefs), beliefs[0].argmax())
    for (parent, child), table in edges:
        states[child] = (table[states[parent]] + beliefs[child]).argmax()
    return states


def hmmlearn_chain(instance: Instance) -> tuple[Callable[[], np.ndarray], Callable[[], np.ndarray]]:
    """Viterbi, and the marginals by scaling, on hmmlearn's compiled core without its checks."""
    from hmmlearn import _hmmc

    unaries = np.array([table for scope, table in instance[1] if len(scope) == 1])
    start, transition = np.ones(unaries.shape[1]), np.exp(instance[1][-1][1])

    def marginals() -> np.ndarray:
        emissions = np.exp(unaries)
        _, forward, scales = _hmmc.forward_scaling(start, transition, emissions)
        joint = forward * _hmmc.backward_scaling(start, transition, emissions, scales)
        return joint / joint.sum(axis=1, keepdims=True)

    return lambda: _hmmc.viterbi(start, transition, unaries)[1], marginals


def pgmpy_map(instance: Instance) -> list[int]:
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteMarkovNetwork

    model = DiscreteMarkovNetwork([scope for scope, _ in instance[1] if len(scope) == 2])
    model.add_factors(*(DiscreteFactor(list(scope), table.shape, np.exp(table)) for scope, table in instance[1]))
    found = VariableElimination(model).map_query(show_progress=False)
    return [found[variable] for variable in range(len(instance[0]))]


def pyagrum_loop(instance: Instance) -> list[Any]:
    """Build a Markov field and pass its messages. pyAgrum has no MAP for these, so it gives the marginals."""
    import pyagrum

    field = pyagrum.MarkovRandomField()
    for variable, size in enumerate(instance[0]):
        field.add(f"v{variable}", size)
    for scope, table in instance[1]:
        field.addFactor([f"v{variable}" for variable in scope]).fillWith(np.exp(table).ravel(order="F").tolist())
    engine = pyagrum.ShaferShenoyMRFInference(field)
    engine.setNumberOfThreads(1)
    engine.makeInference()
    return [engine.posterior(variable) for variable in range(len(instance[0]))]
