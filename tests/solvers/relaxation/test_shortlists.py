from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph.factor import Factor
from pgmtrack.solvers.relaxation import shortlists
from pgmtrack.testing import check_solver

ARMS = [(0, 2), (1, 3), (2, 4), (3, 5), (0, 1)]


class Costly(Factor):
    """Counts the entries that it is asked for."""

    scope = shape = dtype = cost = None
    kind = "costly"

    def __init__(self, scope, values, ceiling):
        self.scope, self.shape, self.dtype, self.cost = scope, values.shape, values.dtype, 1e3 * values.size
        self.values, self.ceiling, self.asked = values, ceiling, 0

    def entries(self, states):
        entries = self.values[tuple(states)]
        self.asked += np.size(entries)
        return entries

    def bound(self):
        return self.ceiling


def path_graph(edges, states):
    """The graph with a cheap table and a costly factor on every edge, and the same with both as tables."""
    rng = np.random.default_rng(0)
    places = rng.normal(size=(6, states))
    cheap = [((v,), 2 * rng.normal(size=states)) for v in range(6)]
    cheap += [((a, b), -np.abs(places[a][:, None] - places[b])) for a, b in edges]
    costly = [(edge, -rng.random((states, states))) for edge in edges]
    graph = pg.from_tables([states] * 6, cheap)
    lazy = replace(graph, factors=(*graph.factors, *(Costly(edge, table, 0.0) for edge, table in costly)))
    return lazy, pg.from_tables([states] * 6, cheap + costly)


@pytest.mark.parametrize("states", [200, 300])  # packed, and not
@pytest.mark.parametrize("solver", ["auto", "tree", "junction_tree", "conditioning", "dual"])
def test_only_the_pairs_that_bounds_leave_are_evaluated(solver, states):
    lazy, full = path_graph(ARMS if solver == "tree" else [*ARMS, (2, 3), (4, 5)], states)
    solution = pg.solve(lazy, solver)
    assert solution.optimal and solution.score == pytest.approx(pg.solve(full).score, abs=1e-9)
    assert max(factor.asked for factor in lazy.factors if isinstance(factor, Costly)) < 0.05 * states**2


def test_costly_factors_of_any_order_give_the_optimum(monkeypatch):
    monkeypatch.setattr(shortlists, "_FIRST_STATES", 1)

    def lazily(graph):
        chosen = [index for index, factor in enumerate(graph) if len(factor.scope) > 1 and index % 3]
        costly = [Costly(f.scope, f.table(), max(f.bound(), -1e7) + 0.5) for f in map(graph.factor, chosen)]
        others = graph.tables.take(np.setdiff1d(np.arange(len(graph.tables)), chosen))
        return pg.solve(replace(graph, tables=others, factors=tuple(costly)))

    check_solver(lazily, examples=50, large=False)


def test_a_step_limit_keeps_a_true_bound():
    lazy, full = path_graph([*ARMS, (2, 3), (4, 5)], 200)
    cut = pg.solve(lazy, step_limit=0)
    assert cut.score <= pg.solve(full).score + 1e-9 <= cut.bound + 2e-9


def test_explain_mentions_them_and_evaluates_none():
    lazy, _ = path_graph(ARMS, 200)
    assert "Costly factors: 5" in str(pg.explain(lazy))
    assert not any(factor.asked for factor in lazy.factors)
