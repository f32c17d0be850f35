"""`check_model`: the graph that a model binds to, and its plugins, against plain evaluation of what was written."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import inf, prod
from typing import Any

import numpy as np

from pgmtrack.compiler.batches import Layout
from pgmtrack.compiler.binding import GivenWeights, bind, prepare
from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.dsl.model import AnyModel
from pgmtrack.dsl.node import Node, outside_domains, walk
from pgmtrack.errors import InfeasibleError, ModelError, SolverError
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.scoring import score
from pgmtrack.solvers.solving import solve
from pgmtrack.testing.factors import check_factor
from pgmtrack.testing.plain import Plain
from pgmtrack.testing.trials import Broken

_ASSIGNMENTS, _FEWEST_ASSIGNMENTS, _MOST_WORK = 400, 5, 200_000
_KERNEL_CALLS, _CLIMBS = 20_000, 4
_FACTORS, _SOLVER_STEPS = 4, 1e9
_SINGLE_ERROR, _DOUBLE_ERROR = 1e-5, 1e-10  # of the sum of the terms' sizes
_SCALES = (0.01, 1, 100)  # of the points at which a continuous model is scored


def check_model(model: AnyModel, /, weights: GivenWeights = None, **inputs: Any) -> None:
    """Raise `AssertionError` if a model's graph does not score what was written, or a plugin breaks a promise.

    A kernel must stay inside its arrays and its declared range, and give the same compiled as in Python. A feature
    must give the same each time. States are sampled where there are many, so small inputs get the closest look.

    Parameters
    ----------
    model, weights, **inputs
        As for `bind`. A term under a weight of zero is hidden, so give weights that are not.
    """
    prepare(model, **inputs)  # a missing input is the caller's mistake
    try:
        bound = bind(model, weights, **inputs)
        for graph in bound.graphs if isinstance(bound, Alternatives) else [bound]:
            if isinstance(graph, GaussianGraph):
                _check_continuous(graph, np.random.default_rng(0))
            elif graph.variables.sizes.all():
                _check_graph(graph, np.random.default_rng(0))
    except (Broken, ModelError) as fault:
        raise AssertionError(f"model: {fault}") from fault.__cause__


def _afresh(bound: Any) -> Layout:
    """The same model on the same inputs, with nothing kept, so that its features run again."""
    used = bound.evaluator
    evaluator = Evaluator(used.inputs, used.weights, used.templates, {}, used.frames)
    return Layout(bound.model, evaluator, getattr(bound, "fields", {}))


def _check_continuous(graph: GaussianGraph, rng: np.random.Generator) -> None:
    layout, states = _afresh(graph.source), np.zeros(graph.frames * len(graph.shapes), np.int64)
    for scale in _SCALES:
        x = scale * rng.normal(size=len(graph.linear))
        points = {name: x[graph.find(name)].reshape(graph.frames, *shape) for name, shape in graph.shapes.items()}
        _compare(Plain(layout, states, points), graph.score(x), inf, _DOUBLE_ERROR)


def _check_graph(graph: FactorGraph, rng: np.random.Generator) -> None:
    bound, sizes = bound_model(graph), graph.variables.sizes
    plain = Plain(_afresh(bound), np.zeros(len(sizes), np.int64))
    nodes = list(walk(bound.model.terms, outside_domains))
    kernels = [node for node in nodes if node.op == "kernel" and not node.collective]
    for kernel in kernels:
        _probe(kernel, plain, sizes, _KERNEL_CALLS // len(kernels), rng)
    best, ceiling = rng.integers(sizes), inf
    with suppress(SolverError):
        try:
            solution = solve(graph, step_limit=_SOLVER_STEPS)
            best, ceiling = solution.states, solution.bound
        except InfeasibleError:
            ceiling = -inf
    is_single = graph.dtype == np.float32 or any(node.op == "patch" for node in nodes)
    most_work = plain.work + _MOST_WORK
    for count, plain.states in enumerate(_assignments(best, sizes, rng)):
        _compare(plain, score(graph, plain.states), ceiling, _SINGLE_ERROR if is_single else _DOUBLE_ERROR)
        if count >= _FEWEST_ASSIGNMENTS and plain.work > most_work:
            break
    for at in rng.permutation(len(graph.factors))[:_FACTORS]:
        check_factor(graph.factors[at], examples=3)


def _assignments(best: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """All, if they are few. Otherwise mostly near the best, since one forbidden term would hide all the others."""
    if np.log(sizes).sum() <= np.log(10 * _ASSIGNMENTS):
        yield from (np.array(states, np.int64) for states in product(*map(range, sizes)))
        return
    yield from (best, sizes - 1, 0 * sizes)
    for count in range(_ASSIGNMENTS):
        changed = rng.random(len(sizes)) < (1 / len(sizes), 3 / len(sizes), 1)[count % 3]
        others = rng.integers(sizes) if count % 2 else (best + rng.integers(-2, 3, len(sizes))) % sizes
        yield np.where(changed, others, best)


def _compare(plain: Plain, found: float, ceiling: float, error: float) -> None:
    terms = np.array(plain.terms())
    expected = -inf if -inf in terms else float(terms.sum())
    slack = error * (1 + np.abs(terms).sum(where=np.isfinite(terms)))
    if not (found == expected or abs(found - expected) <= slack):
        raise Broken(
            f"the states {plain.points or plain.states} score {found} in the graph, and {expected} as written. "
            "Look for a feature whose result varies, or a kernel that numba and Python read differently."
        )
    if expected > ceiling + slack:
        raise Broken(f"the states {plain.states} score {expected}, and the solver's bound is {ceiling}.")


def _probe(kernel: Node, plain: Plain, sizes: np.ndarray, calls: int, rng: np.random.Generator) -> None:
    """Run a kernel at all its frames and states; or at a sample, and from there towards its two extremes."""
    frames = max(plain.layout.evaluator.frames - kernel.span, 0) if kernel.timed else 1
    shape = [frames, *(int(sizes[plain.index(name, 0)]) for name, _ in kernel.scope)]

    def value(point: tuple[int, ...]) -> float:
        for (name, lag), state in zip(kernel.scope, point[1:], strict=True):
            plain.states[plain.index(name, point[0] + lag)] = state
        with np.errstate(all="ignore"):
            return plain.value(kernel, point[0])

    if prod(shape) <= calls:
        for point in product(*map(range, shape)):
            value(point)
        return
    points = sorted(map(tuple, rng.integers(shape, size=(calls // 2 + 1, len(shape))).tolist()), key=value)
    for extreme, point in (min, points[0]), (max, points[-1]):
        for axis in list(range(len(shape))) * _CLIMBS:
            tried = rng.permutation(shape[axis])[: calls // (4 * _CLIMBS * len(shape))].tolist()
            point = extreme([point, *((*point[:axis], state, *point[axis + 1 :]) for state in tried)], key=value)
