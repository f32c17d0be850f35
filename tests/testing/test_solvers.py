from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.testing import check_solver, large_case, trials


def rebuilt(graph, factors):
    """The best assignment of other factors on the same variables, claimed as optimal for the graph."""
    return pg.answer(graph, pg.solve(pg.from_tables(graph.variables.sizes, factors), "auto").states, None)


def argmax_of_each_marginal(graph):
    return pg.answer(graph, [row.argmax() for row in pg.marginals(graph).values()], None)


def breaks_ties_per_variable(graph):
    return pg.answer(graph, [row.argmax() for row in pg.max_marginals(graph).values()], None)


def keeps_one_factor_per_scope(graph):
    return rebuilt(graph, {factor.scope: factor.table() for factor in graph}.items())


def ignores_higher_orders(graph):
    return rebuilt(graph, [(factor.scope, factor.table()) for factor in graph if len(factor.scope) < 3])


def clips_forbidden_scores(graph):
    clipped = pg.from_tables(graph.variables.sizes, [(f.scope, np.maximum(f.table(), -1e6)) for f in graph])
    return replace(pg.solve(clipped, "brute_force"), graph=graph)


def rounds_scores(graph):
    return rebuilt(graph, [(factor.scope, factor.table().round(2)) for factor in graph])


def forgets_constants(graph):
    solution = pg.solve(graph, "brute_force")
    return replace(solution, score=solution.score - sum(float(f.table()) for f in graph if not f.scope))


def understates_its_bound(graph):
    solution = pg.solve(graph, "brute_force")
    return replace(solution, bound=solution.bound - 0.01)


def claims_a_proof_with_a_gap(graph):
    solution = pg.solve(graph, "brute_force")
    return replace(solution, bound=solution.bound + 1)


def takes_names_for_indices(graph):
    return pg.answer(graph, pg.solve(graph, "brute_force").states[list(graph.variables.names)], None)


def writes_to_the_tables(graph):
    solution = pg.solve(graph, "brute_force")
    graph.tables.values[:] = 7
    return solution


def breaks_ties_at_random(graph, calls=count()):  # noqa: B008
    rng = np.random.default_rng(next(calls))
    wide = [(f.scope, f.table().astype(float)) for f in graph]
    return rebuilt(graph, wide + [((v,), 1e-8 * rng.random(size)) for v, size in enumerate(graph.variables.sizes)])


def takes_close_scores_for_ties(graph, within=1e-6):
    grids = np.indices(graph.variables.sizes, sparse=True)
    scores = sum((f.entries([grids[v] for v in f.scope]) for f in graph), np.zeros(graph.variables.sizes))
    return pg.answer(graph, np.unravel_index((scores >= scores.max() - within).argmax(), scores.shape), None)


def takes_very_close_scores_for_ties(graph):
    return takes_close_scores_for_ties(graph, 5e-8)


def works_in_float32(graph):
    return rebuilt(graph, [(f.scope, f.table().astype(np.float32)) for f in graph])


def takes_very_low_scores_for_forbidden(graph):
    return rebuilt(graph, [(f.scope, np.where(f.table() < -1e12, -np.inf, f.table())) for f in graph])


def sorts_scopes_but_not_axes(graph):
    return rebuilt(graph, [(sorted(f.scope) if len(set(f.shape)) == 1 else f.scope, f.table()) for f in graph])


def claims_a_proof_when_stopped(graph, budget):
    return pg.answer(graph, 0 * graph.variables.sizes, None) if 0 < budget.steps < 1e4 else pg.solve(graph)


def trusts_its_start(graph, start=None):
    return pg.solve(graph) if start is None else pg.answer(graph, start, None)


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        (argmax_of_each_marginal, "not optimal|InfeasibleError"),
        (breaks_ties_per_variable, "not optimal|InfeasibleError"),
        (keeps_one_factor_per_scope, "not optimal|InfeasibleError"),
        (ignores_higher_orders, "not optimal|InfeasibleError"),
        (clips_forbidden_scores, "forbidden|reported the score"),
        (rounds_scores, "not optimal"),
        (forgets_constants, "reported the score"),
        (understates_its_bound, "below the optimum"),
        (claims_a_proof_with_a_gap, "does not meet"),
        (takes_names_for_indices, "after renaming"),
        (writes_to_the_tables, "changed the graph"),
        (breaks_ties_at_random, "the same way every time"),
        (takes_close_scores_for_ties, "not optimal"),
        (takes_very_close_scores_for_ties, "not optimal"),
        (works_in_float32, "not optimal"),
        (takes_very_low_scores_for_forbidden, "making scores huge"),
        (sorts_scopes_but_not_axes, "not optimal|InfeasibleError"),
        (claims_a_proof_when_stopped, "with step_limit"),
        (trusts_its_start, "with start"),
    ],
)
def test_a_broken_solver_is_caught(broken, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_solver(broken, large=False)


def changing_states(change):
    return lambda graph: pg.answer(graph, change(pg.solve(graph).states), None)


def keeping_factors(keep):
    return lambda graph: rebuilt(graph, [(f.scope, f.table()) for at, f in enumerate(graph) if keep(at, f)])


def keeps_a_beam(graph):
    unaries = [(f.scope, f.table()) for f in graph if len(f.scope) == 1 and f.shape[0] > 100]
    beams = [(scope, np.where(table < np.sort(table)[-100], -np.inf, 0)) for scope, table in unaries]
    return rebuilt(graph, [(f.scope, f.table()) for f in graph] + beams)


def trusts_a_heuristic_on_large_graphs(graph):
    return pg.answer(
        graph, pg.solve(graph, "cut" if len(graph.variables) > 30 else "auto", step_limit=1e9).states, None
    )


def ignores_constraints(graph):
    return pg.answer(graph, pg.solve(replace(graph, factors=()) if graph.constraints else graph).states, None)


ONLY_WHEN_LARGE = {
    "stops after 12 variables": (changing_states(lambda s: s * (np.arange(len(s)) < 12)), "chain"),
    "stops after 1,024 variables": (changing_states(lambda s: s * (np.arange(len(s)) < 1024)), "chain"),
    "back-pointers in 8 bits": (changing_states(lambda s: s.astype(np.uint8)), "states"),
    "back-pointers in 16 bits": (changing_states(lambda s: s.astype(np.uint16)), "states"),
    "ignores factors of five": (keeping_factors(lambda at, f: len(f.scope) != 5), "arity"),
    "ignores factors past 256": (keeping_factors(lambda at, f: at < 256), "chain"),
    "ignores tables that are not packed": (keeping_factors(lambda at, f: np.prod(f.shape) <= 2**16), "states"),
    "keeps a beam": (keeps_a_beam, "states"),
    "a false proof": (
        pg.Solver(trusts_a_heuristic_on_large_graphs, "heuristic", max_arity=2, forbidden=False),
        "cycles",
    ),
    "ignores constraints": (pg.Solver(ignores_constraints, "free", constraints=True), "all different"),
}


@pytest.mark.parametrize("bug", ONLY_WHEN_LARGE)
def test_a_solver_that_breaks_only_on_large_graphs_is_caught(bug, monkeypatch):
    broken, family = ONLY_WHEN_LARGE[bug]
    monkeypatch.setattr(trials, "SIZES", [name for name in trials.SIZES if name.startswith(family)])  # to be quick
    with pytest.raises(AssertionError, match=f"graph = large_case..{family}"):
        check_solver(broken, examples=1)


@pytest.mark.parametrize("family", ["chain", "star", "forest", "cycles", "lattice", "repeats", "tables"])
@pytest.mark.parametrize("seed", range(4))
def test_a_planted_optimum_is_the_best_of_all_assignments(family, seed):
    case = large_case(family, 3 if family == "lattice" else 12, seed)
    assert case.optimum == pytest.approx(case.scores.max(), abs=case.slack)


def test_a_solver_that_is_slow_is_spared_larger_graphs_and_a_warning_names_them(monkeypatch):
    monkeypatch.setattr(trials, "PATIENCE", -1)
    with pytest.warns(UserWarning, match="chain from 16"):
        check_solver(lambda graph: takes_close_scores_for_ties(graph, 0), examples=1)


def test_a_failure_is_a_small_graph_that_can_be_pasted():
    with pytest.raises(AssertionError) as failure:
        check_solver(keeps_one_factor_per_scope, forbidden=False)
    names = {"pg": pg, "np": np}
    exec(str(failure.value).split("\n\n")[1], names)
    graph = names["graph"]
    assert len(graph.variables) <= 3
    assert keeps_one_factor_per_scope(graph).score < pg.solve(graph, "brute_force").score


def test_only_what_a_solver_declares_is_asked_of_it():
    check_solver(ignores_higher_orders, examples=30, max_arity=2, large=False)
    check_solver(
        lambda graph: pg.answer(graph, np.zeros(len(graph.variables), int)), examples=30, exact=False, large=False
    )
    with pytest.raises(AssertionError, match="without cycles"):
        check_solver("tree", loops=True)
