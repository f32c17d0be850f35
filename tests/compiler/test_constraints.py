"""Optional variables, `all_different` and counts, against enumeration."""

from itertools import permutations, product

import numpy as np
import pytest

import pgmtrack as pg

RNG = np.random.default_rng(0)
XY, SCORE, ID = RNG.normal(size=(2, 3, 2)), RNG.normal(size=(2, 3)), np.array([[7, 7, 900], [1, 2, 3]])
FOUND = pg.States(xy=XY[:1], score=SCORE[:1], id=ID[:1])
ABSENT = 3


def optional(*names, domain=FOUND):
    return [pg.Variable(name, domain, optional=True) for name in names]


def gap(i, j):
    return np.linalg.norm(XY[0, i] - XY[0, j])


def require(holds):
    return 0 if holds else -np.inf


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (lambda a, b: a.score - 0.5, lambda i, j: SCORE[0, i] - 0.5 if i != ABSENT else 0),
        (lambda a, b: 2 * (a.score + b.score), lambda i, j: 2 * sum(SCORE[0, k] for k in (i, j) if k != ABSENT)),
        (lambda a, b: 1 - pg.distance(a, b), lambda i, j: 0 if ABSENT in (i, j) else 1 - gap(i, j)),
        (
            lambda a, b: pg.where(a.present, pg.constant(SCORE[1])[a], -4),
            lambda i, j: -4 if i == ABSENT else SCORE[1, i],
        ),
        (lambda a, b: pg.where(a.present, pg.distance(a, b), -4), lambda i, j: -4 if i == 3 else j != 3 and gap(i, j)),
        (lambda a, b: 3 * (a.present != b.present), lambda i, j: 3 * ((i == ABSENT) != (j == ABSENT))),
        (lambda a, b: pg.require(a.present & (a.id > 7)), lambda i, j: require(i == 2)),
        (lambda a, b: pg.require(a.id > 7), lambda i, j: require(i >= 2)),
        (lambda a, b: pg.all_different([a, b]), lambda i, j: require(i != j or i == ABSENT)),
        (lambda a, b: pg.all_different([a, b], "id"), lambda i, j: require(max(i, j) > 1 and (i, j) != (2, 2))),
        (lambda a, b: pg.all_different([a.xy, b.xy]), lambda i, j: require(i != j or i == ABSENT)),
        (lambda a, b: pg.require(pg.count(v.id == 7 for v in (a, b)) == 1), lambda i, j: require((i < 2) != (j < 2))),
        (lambda a, b: pg.require(pg.count([a.present]) >= 1), lambda i, j: require(i != ABSENT)),
        (lambda a, b: pg.count([a.present]) * pg.count([b.id == 7]), lambda i, j: i != ABSENT and j < 2),
    ],
)
def test_what_reads_an_absent_variable_adds_nothing(term, expected):
    a, b = optional("a", "b")
    graph = pg.bind(pg.Model(0 * a.present, 0 * b.present, term(a, b)))
    for states in product(range(4), repeat=2):
        assert pg.score(graph, states) == pytest.approx(float(expected(*states)))


def test_an_absent_variable_reads_as_missing():
    a, b = optional("a", "b")
    solution = pg.solve(pg.bind(pg.Model(a.id, -1 * b.present)))
    assert (solution[a].present, solution[a].id, solution[a].state) == (True, 900, 2)
    assert (solution[b].present, solution[b].id, solution[b].state) == (False, -1, -1)
    assert np.isnan(solution[b].xy).all() and np.isnan(pg.outputs(solution)["b"]).all()


def test_a_variable_without_candidates_is_absent():
    (a,) = optional("a", domain=pg.States(score=np.zeros((1, 0))))
    assert not pg.solve(pg.bind(pg.Model(a.score)))[a].present


def test_variables_with_different_labels_clash_by_label():
    a, b = pg.Variable("a", ["red", "blue"]), pg.Variable("b", ["green", "red"])
    solution = pg.solve(pg.bind(pg.Model(2 * (a == "red"), 3 * (b == "red"), pg.all_different([a, b]))))
    assert (solution[a].label, solution[b].label) == ("blue", "red")


def test_over_time_a_constraint_holds_in_each_frame_and_on_paths():
    a, b = optional("a", "b", domain=pg.States(xy=XY, score=SCORE + 2, id=ID))
    limit = pg.require(pg.count([a.present, b.present]) <= pg.per_frame(np.array([2, 1])))
    model = pg.over_time(pg.Model(a.score, 2 * b.score, pg.all_different([a, b], "id"), limit), -pg.distance(a, a.next))

    def total(a0, b0, a1, b1):
        scores = np.pad(SCORE + 2, [(0, 0), (0, 1)])
        clash = ABSENT not in (a0, b0) and ID[0, a0] == ID[0, b0]
        step = 0 if ABSENT in (a0, a1) else np.linalg.norm(XY[0, a0] - XY[1, a1])
        return (
            scores[0, a0]
            + scores[1, a1]
            + 2 * (scores[0, b0] + scores[1, b1])
            - step
            + require(not clash and ABSENT in (a1, b1))
        )

    graph, every = pg.bind(model), list(product(range(4), repeat=4))
    assert np.allclose([pg.score(graph, states) for states in every], [total(*states) for states in every])
    paths = np.array(list(product(range(4), repeat=2))).T
    collapsed = pg.bind(pg.collapse(model, {a: paths, b: paths}))
    assert pg.solve(collapsed).score == pytest.approx(max(total(*states) for states in every))


@pytest.fixture(params=["alone", "with a chain", "with a count"])
def puzzle(request):
    """Six variables that all differ, whose table would be too large to be written whole; and all feasible scores."""
    unary, table = np.random.default_rng(1).normal(size=(2, 6, 6))
    variables = [pg.Variable(f"v{i}", 6) for i in range(6)]
    model = pg.Model(
        [pg.constant(row)[v] for row, v in zip(unary, variables, strict=True)], pg.all_different(variables)
    )
    orders = np.array(list(permutations(range(6))))
    scores = unary[range(6), orders].sum(axis=1)
    if request.param == "with a chain":
        model += [pg.constant(table)[variables[i], variables[i + 1]] for i in range(5)]
        scores += table[orders[:, :-1], orders[:, 1:]].sum(axis=1)
    elif request.param == "with a count":
        model += pg.require(pg.count(v < 3 for v in variables[:3]) == 2)
        scores[(orders[:, :3] < 3).sum(axis=1) != 2] = -np.inf
    return pg.bind(model), orders, scores


@pytest.mark.parametrize("solver", ["auto", "brute_force", "junction_tree", "conditioning", "dual"])
def test_every_exact_solver_keeps_constraints(puzzle, solver):
    graph, orders, scores = puzzle
    solution = pg.solve(graph, solver)
    assert solution.optimal and solution.states.tolist() == orders[scores.argmax()].tolist()


def test_lists_and_marginals_keep_constraints(puzzle):
    graph, orders, scores = puzzle
    assert [found.score for found in pg.nbest(graph, 6)] == pytest.approx(np.sort(scores)[:-7:-1])
    found, weights = pg.marginals(graph), np.exp(scores)
    assert found.log_z == pytest.approx(np.log(weights.sum()))
    assert np.allclose(found["v2"], np.bincount(orders[:, 2], weights) / weights.sum())
    assert np.allclose(pg.max_marginals(graph)["v1"], [scores[orders[:, 1] == state].max() for state in range(6)])
    assert all(sorted(drawn.states) == list(range(6)) for drawn in pg.sample(graph, 5))


def test_a_count_of_hundreds_on_a_chain_is_solved_without_its_table():
    x, scores = pg.Field("x", 300, 2), np.random.default_rng(2).normal(size=300)
    graph = pg.bind(pg.Model(scores * x, pg.require(pg.count(x[1:] != x[:-1]) <= 1)))
    heads = np.append(0, scores.cumsum())
    assert pg.solve(graph).score == pytest.approx(max(heads.max(), (scores.sum() - heads).max()))


@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_a_search_that_is_stopped_at_once_keeps_a_large_constraint(solver):
    x, scores = pg.Field("x", 14, 14), np.random.default_rng(3).normal(size=(14, 14))
    graph = pg.bind(pg.Model(pg.constant(scores)[..., x], pg.constant(scores)[x[1:], x[:-1]], pg.all_different(x)))
    assert sorted(pg.solve(graph, solver, step_limit=0).states) == list(range(14))


@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_too_few_states_to_differ_are_found_infeasible_without_a_search(solver):
    x = pg.Field("x", 30, 40)
    model = pg.Model(-abs(x[1:] - x[:-1]), pg.all_different(x), pg.require(x[5:] < 20))
    with pytest.raises(pg.InfeasibleError):
        pg.solve(pg.bind(model), solver, step_limit=1e6)
