"""The lists that Park 2014 (section 4.8) compares with. Each takes one way up a tree, and traces back from its root.

The root is the graph's first variable. A pose is the best one with its root state, so two poses never share that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf

import numpy as np

from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.backtracking import best_states, first_scores, trace_from
from pgmtrack.solvers.elimination.forest import TreeMessages
from pgmtrack.solvers.n_best.kernels.spring_pairs import pairs_above
from pgmtrack.solvers.n_best.partition import candidates
from pgmtrack.solvers.n_best.regions import Regions, Taken
from pgmtrack.solvers.n_best.rules import Rules
from pgmtrack.solvers.n_best.splits import exact
from pgmtrack.solvers.n_best.widening import spaces
from pgmtrack.solvers.planner import auto

UNLIKELY = 14  # temperatures below the best: a state so far down is drawn less than once in a million times


def no_nms(messages: TreeMessages, batch: int) -> Iterator[np.ndarray]:
    """Batches of poses (n, variables), from every root state in turn."""
    beliefs = first_scores(messages)[0]
    order = np.argsort(-beliefs, kind="stable")[: np.count_nonzero(beliefs > -inf)]
    for start in range(0, len(order), batch):
        yield trace_from(messages, order[start : start + batch])


def root_nms(messages: TreeMessages, batch: int, rules: Rules) -> Iterator[np.ndarray]:
    """From the root states that overlap no better one: the exact list of a graph of the root alone."""
    graph, beliefs = messages.graph, first_scores(messages)[0]
    variables = Variables(graph.variables.names[:1], graph.variables.sizes[:1])
    root = FactorGraph(variables, Tables.blank([], graph.dtype), (Dense((0,), beliefs),), graph.source)
    columns = {variable: name for variable, name in rules.columns.items() if variable == 0}
    listed = {variable: rule for variable, rule in rules.listed.items() if variable == 0}
    own = replace(rules, graph=root, kinds=rules.kinds[:1], limits=rules.limits[:1], columns=columns, listed=listed)
    found = candidates([(own, spaces(root, auto, Budget(), -inf, batch, ()))], exact)
    roots = (candidate.states[0] for candidate in found if candidate.is_taken)
    while chosen := list(islice(roots, batch)):
        yield trace_from(messages, np.array(chosen))


def part_nms(poses: np.ndarray, rules: Rules, taken: list[Taken]) -> np.ndarray:
    """Which of a batch of `no_nms` overlap no pose taken before them. Those are added to `taken`."""
    starts = rules.graph.variables.starts
    used, numbers = np.unique(poses + starts[:-1], return_inverse=True)
    firsts = used.searchsorted(starts)
    regions = Regions(rules, used - starts[:-1].repeat(np.diff(firsts)), firsts, taken)
    fresh = np.zeros(len(poses), bool)
    for index, candidate in enumerate(numbers.reshape(poses.shape).astype(np.uint32)):
        if not regions.find(candidate):
            regions.take(candidate)
            fresh[index] = True
    return fresh


def sampling(messages: TreeMessages, batch: int, temperature: float, seed: int | None) -> Iterator[np.ndarray]:
    """Draws from the root down, each state in proportion to exp(its best completion / temperature)."""
    rng, beliefs = np.random.default_rng(seed), first_scores(messages)[0]
    while True:
        yield trace_from(messages, _draw(beliefs, batch, temperature, rng), partial(_draw_states, temperature, rng))


def _draw(scores: np.ndarray, count: int, temperature: float, rng: np.random.Generator) -> np.ndarray:
    odds = np.exp((scores.astype(np.float64) - scores.max()) / temperature)
    return rng.choice(len(odds), count, p=odds / odds.sum())


def _draw_states(
    temperature: float,
    rng: np.random.Generator,
    factor: Factor,
    axis: int,
    given: np.ndarray,
    incoming: Sequence[np.ndarray],
) -> np.ndarray:
    if isinstance(factor, Spring):
        return _draw_partners(temperature, rng, factor, axis, given, incoming)
    states = np.empty((len(factor.scope), len(given)), np.int64)
    for state in np.unique(given):
        mesh = np.ix_(*(np.array([state]) if i == axis else np.arange(n) for i, n in enumerate(factor.shape)))
        scores = factor.entries(mesh) + sum(incoming[i][mesh[i]] for i in range(len(mesh)) if i != axis)
        drawn = _draw(scores.ravel(), int((given == state).sum()), temperature, rng)
        states[:, given == state] = np.unravel_index(drawn, scores.shape)
    states[axis] = given
    return states


def _draw_partners(
    temperature: float,
    rng: np.random.Generator,
    spring: Spring,
    axis: int,
    given: np.ndarray,
    incoming: Sequence[np.ndarray],
) -> np.ndarray:
    """Of a grid's many states, only those near the best for some given state are scored."""
    scores, states = incoming[1 - axis], best_states(spring, axis, given, incoming)
    needs = spring.entries(list(states)) + scores[states[1 - axis]].astype(np.float64) - UNLIKELY * temperature
    others = np.flatnonzero(scores >= needs.min() - spring.bound())
    arrays = spring.view(axis).arrays
    draws, at = pairs_above(
        given, needs, others, scores[others].astype(np.float64), len(given) * len(others), *arrays
    ).T
    pairs = [given[draws], others[at]]
    noisy = spring.entries(pairs[::-1] if axis else pairs) + scores[pairs[1]] + temperature * rng.gumbel(size=len(at))
    tops = np.full(len(given), -inf)
    np.maximum.at(tops, draws, noisy)
    won = noisy == tops[draws]
    states[1 - axis, draws[won]] = pairs[1][won]
    return states
