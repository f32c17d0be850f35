from functools import reduce

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import pgmtrack as pg
from pgmtrack.testing import check_marginals, large_case, trials
from pgmtrack.testing.posterior import Posterior


class Result(dict):
    def __init__(self, probabilities, **claims):
        super().__init__(probabilities)
        vars(self).update(claims)


def of_factors(graph, keep):
    return list(
        pg.marginals(pg.from_tables(graph.variables.sizes, [(f.scope, f.table()) for f in graph if keep(f)])).values()
    )


def takes_maxima_for_sums(graph):
    return [softmax(row) for row in pg.max_marginals(graph).values()]


def multiplies_probabilities(graph):
    found = pg.marginals(graph)
    with np.errstate(all="ignore"):
        return Result(found, log_z=np.log(np.exp(found.log_z)))


def calls_propagation_exact(graph):
    pg.log_z(graph)
    return dict(pg.marginals(graph, "bp"))


def takes_variables_for_independent(graph):
    found = pg.marginals(graph)
    return Result(found, joint=lambda *names: reduce(np.multiply.outer, map(found.get, names)))


def gives_an_estimate_as_a_bound(graph):
    found = pg.marginals(graph, "bp")
    return Result(found, exact=False, log_z_bounds=(-np.inf, found.log_z))


def approximates_by_the_unaries(graph):
    return Result(zip(graph.variables.names, of_factors(graph, lambda f: len(f.scope) == 1), strict=True), exact=False)


def does_not_normalise(graph):
    return Result({name: 1.01 * row for name, row in pg.marginals(graph).items()}, exact=False)


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        (takes_maxima_for_sums, "the truth is"),
        (multiplies_probabilities, "gave log Z"),
        (calls_propagation_exact, "the truth is"),
        (takes_variables_for_independent, "joint"),
        (gives_an_estimate_as_a_bound, "leave out log Z"),
        (approximates_by_the_unaries, "weakly_coupled"),
        (does_not_normalise, "no distribution"),
    ],
)
def test_a_broken_method_is_caught(broken, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_marginals(broken)


def test_one_that_breaks_only_on_large_graphs_is_caught(monkeypatch):
    monkeypatch.setattr(trials, "SIZES", ["arity"])
    with pytest.raises(AssertionError, match="large_case"):
        check_marginals(lambda graph: of_factors(graph, lambda f: len(f.scope) < 5), examples=1)


def test_a_function_is_held_to_what_it_declares():
    check_marginals(calls_propagation_exact, examples=10, loops=False, error=1e-4, large=False)


@pytest.mark.parametrize("family", ["cycles", "forest", "clique"])
def test_the_true_probabilities_are_those_of_enumeration(family):
    case = large_case(family, 10)
    truth, names = Posterior(case), list(case.sizes)
    assert truth.log_z == pytest.approx(logsumexp(case.scores), abs=1e-8)
    for scope, _ in case.factors:
        assert truth.joint(scope) == pytest.approx(np.einsum(softmax(case.scores), names, scope), abs=1e-8)
