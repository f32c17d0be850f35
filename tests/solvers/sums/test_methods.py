import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from scipy.special import comb, logsumexp, softmax

import pgmtrack as pg
from pgmtrack.graph.dense import Dense
from pgmtrack.solvers.sums import exact, gibbs, methods, propagation
from pgmtrack.testing import Case, graphs

METHODS = ["bp", "trw", "gibbs"]


def complete(count, states, strength, seed=0):
    rng = np.random.default_rng(seed)
    pairs = [(pair, strength * rng.normal(size=(states, states))) for pair in combinations(range(count), 2)]
    return Case(dict.fromkeys(range(count), states), (*(((v,), rng.normal(size=states)) for v in range(count)), *pairs))


def enumerated(case, *scope):
    return np.einsum(softmax(case.scores), range(case.scores.ndim), scope)


def assert_bounded(case, method, sweeps):
    assume(case.optimum > -np.inf)
    found = pg.marginals(case.graph, method, sweeps=sweeps)
    lower, upper = found.log_z_bounds
    assert not found.exact and found.method == method
    assert -np.inf < lower <= logsumexp(case.scores) <= upper < np.inf and lower <= found.log_z <= upper
    for axis, name in enumerate(case.sizes):
        possible = np.moveaxis(case.scores, axis, 0).reshape(case.sizes[name], -1).max(axis=1) > -np.inf
        assert found[name].sum() == pytest.approx(1) and (method != "gibbs" or not found[name][~possible].any())


@pytest.mark.parametrize(("method", "sweeps"), [("bp", None), ("trw", 1), ("gibbs", 3)])
@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(case=graphs())
def test_the_bounds_hold_log_z_wherever_a_method_stops(case, method, sweeps):
    assert_bounded(case, method, sweeps)


@pytest.mark.parametrize("method", METHODS)
def test_on_a_tree_every_method_finds_the_true_marginals_and_the_bounds_meet(method):
    rng, sizes = np.random.default_rng(0), dict(enumerate([2, 3, 2, 4]))
    case = Case(sizes, tuple((s, rng.normal(size=[sizes[v] for v in s])) for s in [(3, 0), (3, 1, 2), (1, 2), (0,)]))
    found = pg.marginals(case.graph, method)
    assert found.converged and found[1] == pytest.approx(enumerated(case, 1))
    assert found.log_z_bounds == pytest.approx((logsumexp(case.scores),) * 2)


@pytest.mark.parametrize(("method", "error"), [("bp", 0.02), ("trw", 0.08), ("gibbs", 0.03)])
def test_with_weak_couplings_marginals_and_joints_come_near_the_truth(method, error):
    case = complete(6, 3, 0.3)
    found = pickle.loads(pickle.dumps(pg.marginals(case.graph, method)))
    assert found.converged and "approximate" in repr(found)
    assert np.array(list(found.values())) == pytest.approx(np.array([enumerated(case, v) for v in range(6)]), abs=error)
    assert found.joint(4, 1) == pytest.approx(enumerated(case, 4, 1), abs=2 * error)
    assert found.log_z == pytest.approx(logsumexp(case.scores), abs=0.05 if method != "trw" else 1)


@pytest.mark.parametrize("method", ["bp", "trw"])
def test_at_rest_the_joints_are_the_gradient_of_the_estimate(method):
    case = complete(5, 2, 0.5)
    *others, (scope, table) = case.factors

    def run(change):
        changed = Case(case.sizes, (*others, (scope, table + change * np.eye(2))))
        return pg.marginals(changed.graph, method, tolerance=1e-12)

    assert np.trace(run(0).joint(*scope)) == pytest.approx((run(1e-4).log_z - run(-1e-4).log_z) / 2e-4, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [{"sweeps": 1}, {"time_limit": 0}])
def test_a_method_that_is_stopped_early_says_so(method, limit):
    assert not pg.marginals(complete(6, 3, 1).graph, method, **limit).converged


def test_chains_that_are_stuck_in_different_modes_have_not_converged():
    graph = pg.from_tables([8] * 6, [(pair, np.where(np.eye(8), 0, -np.inf)) for pair in combinations(range(6), 2)])
    assert not pg.marginals(graph, "gibbs", sweeps=20).converged


class Mine(pg.Factor):
    """A kind that was written before there were semirings."""

    scope = shape = dtype = cost = None
    kind = "mine"

    def __init__(self, scope, values):
        self.scope, self.shape, self.dtype, self.cost, self.values = scope, values.shape, values.dtype, 1, values

    def entries(self, states):
        return self.values[tuple(states)]

    def message(self, axis, incoming):
        return Dense(self.scope, self.values).message(axis, incoming)

    def bound(self):
        return self.values.max()


class MineWithSums(Mine):
    semirings = (pg.Semiring.MAX, pg.Semiring.SUM)

    def message(self, axis, incoming, semiring=pg.Semiring.MAX):
        return semiring.total(np.moveaxis(self.values, axis, 0) + incoming[1 - axis], axis=1)


@pytest.mark.parametrize("kind", [Mine, MineWithSums])
@pytest.mark.parametrize("method", ["exact", "bp", "gibbs"])
def test_a_kind_of_ones_own_works_in_every_method(kind, method):
    case = complete(3, 3, 0.3)
    graph = replace(pg.from_tables([3] * 3, case.factors[:3]), factors=tuple(kind(*f) for f in case.factors[3:]))
    found = pg.marginals(graph, method, **({} if method == "exact" else {"sweeps": 60}))
    assert found[0] == pytest.approx(enumerated(case, 0), abs=0.03)
    assert found.log_z_bounds[0] - 1e-12 <= logsumexp(case.scores) <= found.log_z_bounds[1] + 1e-12


def test_the_default_refuses_a_wide_graph_and_names_the_method_that_takes_it():
    wide = complete(40, 4, 0.05).graph
    with pytest.raises(pg.SolverError, match='method="approximate"'):
        pg.marginals(wide)
    found = pg.marginals(wide, "approximate")
    assert not found.exact and found.converged
    assert pg.marginals(complete(5, 3, 1).graph, "approximate").exact


@pytest.mark.parametrize("method", ["approximate", *METHODS])
def test_a_graph_that_messages_show_to_be_infeasible_is_refused(method):
    graph = pg.from_tables([2] * 3, [(pair, np.where(np.eye(2), 0, -np.inf)) for pair in combinations(range(3), 2)])
    with pytest.raises(pg.InfeasibleError):
        pg.marginals(pg.clamp(graph, {0: 0, 2: 1}), method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gibs"}, 'Did you mean "gibbs"'),
        ({"method": "bp", "sweeps": 0}, "sweeps must be"),
        ({"method": "bp", "tolerance": -1}, "tolerance must be"),
        ({"method": "gibbs", "seed": -1}, "seed must be"),
        ({"time_limit": 1}, "run to the end"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pg.InputError, match=message):
        pg.marginals(complete(3, 2, 1).graph, **options)


def test_approximate_weighs_two_modes_where_plain_messages_rest_in_one():
    """A complete graph of like variables, where log Z and the marginals follow from how many are in state 1."""
    count, coupling, field = 40, 0.3, 0.03
    pairs = [(pair, coupling * np.eye(2)) for pair in combinations(range(count), 2)]
    unaries = [((0,), [count * field + 1, 0])] + [((v,), [0, field]) for v in range(1, count)]
    ones = np.arange(count)  # among all but the first
    ways = np.log(comb(count - 1, ones)) + field * ones + coupling * (comb(ones, 2) + comb(count - 1 - ones, 2))
    scores = np.array([ways + count * field + 1 + coupling * (count - 1 - ones), ways + coupling * ones])
    graph, expected = pg.from_tables([2] * count, unaries + pairs), softmax(scores).sum(axis=1)
    found = pg.marginals(graph, "approximate")
    assert abs(pg.marginals(graph, "bp")[0] - expected).max() > 0.2
    assert found.converged and found[0] == pytest.approx(expected, abs=1e-3)
    assert np.diag(found.joint(0, 1)) == pytest.approx(expected, abs=1e-3)
    assert found.log_z == pytest.approx(logsumexp(scores), abs=1e-3)


def test_approximate_samples_where_messages_never_rest_and_claims_no_convergence(monkeypatch):
    monkeypatch.setattr(methods, "_EXACT_STEPS", 1)
    monkeypatch.setattr(methods, "_EXACT_SWEEPS", 0)
    monkeypatch.setattr(propagation, "SWEEPS", 2)
    monkeypatch.setattr(gibbs, "_SWEEPS", (200, 200))
    case = complete(5, 3, 0.5)
    found = pg.marginals(case.graph, "approximate")
    assert found.method == "gibbs" and not found.converged
    assert found[0] == pytest.approx(enumerated(case, 0), abs=0.05)


def test_a_large_graph_is_refused_by_a_part_of_it_but_a_long_narrow_one_is_not(monkeypatch):
    def lattice(rows, columns):
        cells, table = np.arange(rows * columns).reshape(rows, columns), np.zeros((8, 8))
        pairs = [zip(side[:-1].flat, side[1:].flat, strict=True) for side in (cells, cells.T)]
        return pg.from_tables([8] * cells.size, [(pair, table) for side in pairs for pair in side])

    monkeypatch.setattr(exact, "_PART", 900)
    assert pg.log_z(lattice(2, 2000)) == pytest.approx(4000 * np.log(8))
    with pytest.raises(pg.SolverError, match="too wide"):
        exact.way_up(exact.find_route(lattice(64, 64), ordering=None), pg.Budget(), pg.Semiring.SUM)
