"""A fit by likelihood for a model whose terms are costly and whose weights are few.

The score is linear in the weights, so each weight's tables are computed once. A step of L-BFGS is then their weighted
sum and one run of marginals. The truth is a distribution for each variable, which makes the objective convex.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

import pgmtrack as pg
from pgmtrack.dsl.node import walk
from pgmtrack.tasks.estimates import state_positions

Scope = tuple[int, ...]

SWEEPS = 6  # of belief propagation, where marginals are not exact


@dataclass(frozen=True, eq=False)
class Tabulated:
    """One example: for each weight, the scopes that it has a term on, and their tables (scopes, entries)."""

    names: Sequence[Any]  # of the variables
    states: int  # of each
    tables: Mapping[Any, tuple[list[Scope], np.ndarray]]

    def renamed(self, keys: Mapping[Any, Any]) -> "Tabulated":
        """With only these weights, under their new keys."""
        return replace(self, tables={keys[key]: own for key, own in self.tables.items() if key in keys})

    def marginals(self, weights: Mapping[Any, float], method: str) -> pg.Marginals:
        sums: dict[Scope, Any] = defaultdict(float)
        for key, (scopes, tables) in self.tables.items():
            for scope, table in zip(scopes, float(weights.get(key, 1)) * tables, strict=True):
                sums[scope] += table
        factors = [(scope, table.reshape([self.states] * len(scope))) for scope, table in sums.items()]
        graph = pg.from_tables([self.states] * len(self.names), factors)
        return pg.marginals(graph, method, sweeps=None if method == "exact" else SWEEPS)

    def statistics(self, keys: Sequence[Any], joints: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Each weight's expected term, given the probabilities of any scopes (n, variables)."""
        known: dict[tuple[Scope, ...], np.ndarray] = {}
        for scopes, _ in (self.tables[key] for key in keys):
            if tuple(scopes) not in known:
                known[tuple(scopes)] = joints(np.array(scopes)).astype(np.float32).ravel()
        return np.array([self.tables[key][1].ravel() @ known[tuple(self.tables[key][0])] for key in keys], float)


def by_weight(model: pg.Model) -> dict[Any, pg.Model]:
    """Models of the terms of each weight, and under None of those that have none."""
    terms = defaultdict(list)
    for term in model.terms:
        keys = (node.data.key for node in walk([term]) if node.op == "weight" and node.data.optimised)
        terms[next(keys, None)].append(term)
    return {key: model.retimed(model.time, own, model.paths) for key, own in terms.items()}


def tabulate(model: pg.Model, parts: Mapping[Any, pg.Model], **inputs: Any) -> tuple[Tabulated, dict[str, np.ndarray]]:
    """The example, and the places of its variables' states. `parts` is `by_weight(model)`."""
    problem, tables = pg.prepare(model, **inputs), {}
    first: pg.FactorGraph | None = None
    for key, part in parts.items():
        graph = replace(problem, model=part).bind()  # they share the features' results
        assert isinstance(graph, pg.FactorGraph)
        first = first or graph
        order = {name: at for at, name in enumerate(first.variables.names)}
        numbers, own = [order[name] for name in graph.variables.names], {}
        for factor in (factor for factor in graph if factor.scope):
            scope = [numbers[at] for at in factor.scope]
            own[tuple(sorted(scope))] = factor.table().transpose(np.argsort(scope)).ravel()
        widest = sorted(scope for scope in own if len(scope) == max(map(len, own)))
        values = np.array([own[scope] for scope in widest], np.float32)
        tables[key] = widest, values if key is None else values - values.mean(axis=1, keepdims=True)
    assert first is not None
    return Tabulated(list(order), int(first.variables.sizes[0]), tables), state_positions(first)


def fit_tabulated(examples: Sequence[tuple[Tabulated, np.ndarray]], method: str, rounds: int) -> dict[Any, float]:
    """Each example comes with its true probabilities (variables, states). `method` is that of the marginals."""
    keys = [key for key in examples[0][0].tables if key is not None]
    spread = [sum(example.tables[key][1][:, ::7].var(axis=1).sum() for example, _ in examples) for key in keys]
    units = 1 / np.sqrt(np.add(spread, 1e-9))

    def true_statistics(example: Tabulated, truth: np.ndarray) -> np.ndarray:
        return example.statistics(
            keys, lambda s: truth[s[:, 0], :, None] * (truth[s[:, 1], None] if s.shape[1] > 1 else 1)
        )

    wanted = sum(true_statistics(*example) for example in examples)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = units * point
        value, slope = point @ point / 2 - weights @ wanted, point - units * wanted
        for example, _ in examples:
            found = example.marginals(dict(zip(keys, weights, strict=True)), method)
            expected = example.statistics(keys, found.joints)
            value += found.log_z if found.exact else weights @ expected + _bethe_entropy(found)
            slope += units * expected
        return value / len(examples), slope / len(examples)

    best = minimize(objective, np.zeros(len(keys)), jac=True, method="L-BFGS-B", options={"maxfun": rounds}).x
    return dict(zip(keys, (units * best).tolist(), strict=True))


def _bethe_entropy(found: pg.Marginals) -> float:
    """`found.log_z` would give the same estimate, but works out its bounds first."""
    starts, variables = found.graph.scopes
    pairs = variables[starts[:-1][np.diff(starts) == 2, None] + np.arange(2)]
    own = entr(found.probabilities.reshape(len(found), -1)).sum(axis=1)
    return float(own.sum() + entr(found.joints(pairs)).sum() - own[pairs].sum())
