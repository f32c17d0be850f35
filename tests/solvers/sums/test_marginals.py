import pickle
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from scipy.special import softmax

import pgmtrack as pg
from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.spring import Spring
from pgmtrack.solvers.sums import joints
from pgmtrack.testing import Case, graphs


def enumerated(case, scope):
    return np.einsum(softmax(case.scores), range(case.scores.ndim), list(scope))


def assert_joints_match(case):
    assume(case.optimum > -np.inf)
    found, names = pg.marginals(case.graph), list(case.sizes)
    assert found.exact and found.converged and found.log_z_bounds == (found.log_z, found.log_z)
    for scope in [factor.scope for factor in case.graph] + list(permutations(range(min(len(names), 3)), 2)):
        expected = enumerated(case, scope)
        assert np.exp(found.log_joint(scope).table()) == pytest.approx(expected, abs=1e-6)
        assert not scope or found.joint(*(names[v] for v in scope[::-1])) == pytest.approx(expected.T, abs=1e-6)


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(graphs())
def test_joints_match_enumeration(case):
    assert_joints_match(case)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(case=graphs())
def test_they_match_on_factors_that_are_not_packed_and_messages_that_are_not_kept(case, unpacked, monkeypatch):
    monkeypatch.setattr(joints, "_HELD_BYTES", 0)
    assert_joints_match(case)


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize("spread", [1, 1000])
def test_pooled_joints_are_the_expected_counts_of_a_shared_table(ring, spread):
    rng, scopes = np.random.default_rng(0), [(1, 0), (1, 2), (2, 3), (4, 3)] + [(4, 0)] * ring
    step = spread * rng.normal(size=(5, 5))
    unaries = [((v,), spread * rng.normal(size=5)) for v in range(5)]
    case = Case(dict.fromkeys(range(5), 5), (*unaries, *((scope, step) for scope in scopes)))
    found, expected = pg.marginals(case.graph), np.array([enumerated(case, scope) for scope in scopes])
    assert found.joints(scopes) == pytest.approx(expected, abs=1e-10)
    assert found.joints(scopes, pooled=True) == pytest.approx(expected.sum(axis=0), abs=1e-10)
    mixed = found.joints([scopes[0], scopes[1][::-1]], pooled=True)
    assert mixed == pytest.approx(expected[0] + expected[1].T, abs=1e-10)


def springs(edges, size):
    rng, places = (
        np.random.default_rng(0),
        Grid(Pyramid((np.zeros((1, size, size, 1)),), np.zeros((1, 2)), np.ones((1, 2))), (1, 1)),
    )
    graph = pg.from_tables([size**2] * 3, [((v,), rng.normal(size=size**2)) for v in range(3)])
    curve = np.array([[[0.5, 0.2, -0.3, -0.1, -0.2]]])
    return replace(graph, factors=graph.factors + tuple(Spring(e, (places, places), curve, graph.dtype) for e in edges))


@pytest.mark.parametrize("edges", [[(0, 1), (2, 1)], [(0, 1), (1, 2), (2, 0)]], ids=["tree", "loop"])
def test_a_springs_moments_are_the_gradient_of_log_z(edges):
    graph = springs(edges, 4)
    first, *others = graph.factors

    def log_z(change):
        changed = replace(first, coefficients=first.coefficients + change)
        return pg.log_z(replace(graph, factors=(changed, *others)))

    expected = [(log_z(1e-6 * unit) - log_z(-1e-6 * unit)) / 2e-6 for unit in np.eye(5)]
    assert pg.marginals(graph).moments(first)[0, 0] == pytest.approx(expected, abs=1e-6)


def test_springs_too_large_for_a_table_give_marginals_and_samples():
    graph = springs(list(pairwise(range(3))), 300)
    found, draws = pg.marginals(graph, memory_limit=1e8), pg.sample(graph, 200, memory_limit=1e8)
    moments = found.moments(graph.factors[-1])[0, 0]
    dx = np.array([draw.states[2] % 300 - draw.states[1] % 300 for draw in draws])
    assert moments[0] == pytest.approx(1) and moments[1] == pytest.approx(0.2 / 0.6, abs=0.05)
    assert dx.mean() == pytest.approx(moments[1], abs=0.35) and dx.var() == pytest.approx(1 / 0.6, rel=0.35)


def test_marginals_keep_their_joints_through_a_pickle():
    found = pg.marginals(springs([(0, 1), (1, 2)], 3))
    assert pickle.loads(pickle.dumps(found)).joint(0, 2) == pytest.approx(found.joint(0, 2))


@pytest.mark.parametrize(("variables", "message"), [((), "takes the variables"), ((0, 0), "each variable once")])
def test_a_joint_of_nothing_or_of_one_variable_twice_is_refused(variables, message):
    with pytest.raises(pg.InputError, match=message):
        pg.marginals(pg.from_tables([2, 2], [])).joint(*variables)


def test_a_variable_and_its_next_give_the_joint_of_every_step():
    state, step = pg.Variable("state", 2), np.array([[0.9, 0.1], [0.3, 0.7]])
    model = pg.over_time(pg.Model(pg.per_frame(np.zeros((4, 2)))[state]), pg.constant(np.log(step))[state, state.next])
    found = pg.marginals(pg.bind(model))
    expected = [(np.linalg.matrix_power(step, frame).mean(axis=0) * step.T).T for frame in range(3)]
    assert found.joint(state, state.next) == pytest.approx(np.array(expected))
    assert found.joint(("state", 2), ("state", 1)) == pytest.approx(expected[1].T)


def test_one_frame_has_no_step_to_give_a_joint_of():
    state = pg.Variable("state", 3)
    model = pg.over_time(pg.Model(pg.per_frame(np.zeros((1, 3)))[state]), pg.constant(np.eye(3))[state, state.next])
    assert pg.marginals(pg.bind(model)).joint(state, state.next).shape == (0, 3, 3)
