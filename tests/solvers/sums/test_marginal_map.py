import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import pgmtrack as pg
from pgmtrack.testing import graphs


@settings(max_examples=150)
@given(graphs(), st.integers(0, 2**30))
def test_marginal_map_matches_enumeration(case, mask):
    query = [name for axis, name in enumerate(case.sizes) if mask >> axis & 1]
    if case.optimum == -np.inf:
        with pytest.raises(pg.InfeasibleError):
            pg.marginal_map(case.graph, query)
        return
    sums = logsumexp(case.scores, axis=tuple(axis for axis, name in enumerate(case.sizes) if name not in query))
    found = pg.marginal_map(case.graph, query[::-1])
    assert found.score == pytest.approx(sums.max(), abs=case.tolerance)
    assert sums[tuple(found.assignment[name] for name in query)] == pytest.approx(sums.max(), abs=case.tolerance)


def test_it_is_not_a_part_of_the_best_assignment():
    graph = pg.from_tables({"a": 2, "b": 2}, [(("a", "b"), np.log([[0.35, 0.05], [0.3, 0.3]]))])
    found = pg.marginal_map(graph, ["a"])
    assert pg.solve(graph).assignment["a"] == 0
    assert found.assignment == {"a": 1} and found.score == pytest.approx(np.log(0.6))


def test_a_query_that_makes_a_tree_too_wide_is_refused():
    star = pg.from_tables([2] * 61, [((0, leaf), np.eye(2)) for leaf in range(1, 61)])
    with pytest.raises(pg.SolverError, match="too wide for an exact marginal MAP"):
        pg.marginal_map(star, range(1, 61))


@pytest.mark.parametrize(("query", "message"), [("a", "list of variables"), (["c"], 'no variable "c"')])
def test_a_bad_query_is_named(query, message):
    with pytest.raises(pg.InputError, match=message):
        pg.marginal_map(pg.from_tables({"a": 2, "b": 2}, []), query)
