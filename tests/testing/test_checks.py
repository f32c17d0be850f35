from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.testing import check_solver


def rebuilt(graph, factors):
    """The best assignment of other factors on the same variables, claimed as optimal for the graph."""
    return pg.answer(graph, pg.solve(pg.from_tables(graph.variables.sizes, factors), "brute_force").states, None)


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
    ],
)
def test_a_broken_solver_is_caught(broken, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_solver(broken)


def test_a_failure_is_a_small_graph_that_can_be_pasted():
    with pytest.raises(AssertionError) as failure:
        check_solver(keeps_one_factor_per_scope, forbidden=False)
    names = {"pg": pg, "np": np}
    exec(str(failure.value).split("\n\n")[1], names)
    graph = names["graph"]
    assert len(graph.variables) <= 3
    assert keeps_one_factor_per_scope(graph).score < pg.solve(graph, "brute_force").score


def test_only_what_a_solver_declares_is_asked_of_it():
    check_solver(ignores_higher_orders, examples=30, max_arity=2)
    check_solver(lambda graph: pg.answer(graph, np.zeros(len(graph.variables), int)), examples=30, exact=False)
    with pytest.raises(AssertionError, match="without cycles"):
        check_solver("tree", loops=True)
