from functools import partial

import pytest

import pgmtrack as pg
from pgmtrack.solvers.sums.methods import METHODS
from pgmtrack.testing import check_marginals


@pytest.mark.parametrize("method", METHODS)
def test_it_keeps_its_promises(method):
    check_marginals(method, examples=3 if method == "gibbs" else 15, large=method in ("exact", "trw"))


@pytest.mark.parametrize(("method", "sweeps"), [("trw", 1), ("gibbs", 3)])
def test_the_bounds_hold_wherever_it_stops_on_factors_that_are_not_packed(method, sweeps, unpacked):
    check_marginals(partial(pg.marginals, method=method, sweeps=sweeps), examples=8, seed=1, error=1, large=False)
