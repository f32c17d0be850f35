from functools import partial

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.device.choice import find_device, placed
from pgmtrack.device.factor import OnDevice
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.testing import check_factor, check_marginals, check_solver


def chain(length, states=6):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(states, states))
    factors = [((at,), rng.normal(size=states)) for at in range(length)]
    return pg.from_tables([states] * length, factors + [((at, at + 1), table) for at in range(length - 1)])


@pytest.mark.parametrize("solver", ["auto", "conditioning"])
def test_solvers_keep_their_promises(device, solver):
    check_solver(partial(pg.solve, solver=solver, device=device), examples=25, large=False)


@pytest.mark.parametrize("method", ["exact", "bp", "trw"])
def test_marginals_keep_their_promises(device, method):
    check_marginals(
        partial(pg.marginals, method=method, device=device), examples=15 if method == "exact" else 3, large=False
    )


@pytest.mark.parametrize(("shape", "dtype"), [((20, 13), np.float32), ((6, 7, 6), np.float64)])
def test_a_table_and_its_restriction_are_factors(device, blocks, shape, dtype):
    rng = np.random.default_rng(0)
    table = np.where(rng.random(shape) < 0.2, -np.inf, rng.normal(size=shape)).astype(dtype)
    (factor,) = placed(pg.from_tables(shape, [(range(len(shape)), table)]), find_device(device)).factors
    states = [np.arange(size)[1:] for size in shape]
    assert isinstance(factor, OnDevice)
    np.testing.assert_array_equal(factor.restricted(states).table(), table[np.ix_(*states)])
    check_factor(factor)
    check_factor(factor.restricted(states))


def test_a_loop_of_large_tables_is_screened_on_the_device(device, monkeypatch):
    rng = np.random.default_rng(1)
    tables = rng.normal(size=(3, 60, 60))
    monkeypatch.setattr("pgmtrack.solvers.search.conditioning._SCREENED_CELLS", 100)
    graph = pg.from_tables([60] * 3, zip([(0, 1), (1, 2), (0, 2)], tables, strict=True))
    solution = pg.solve(graph, device=device)
    assert solution.graph is graph and solution.optimal
    assert solution.score == pytest.approx((tables[0][:, :, None] + tables[1] + tables[2][:, None]).max())


def test_a_pass_over_a_tree_uploads_a_shared_table_once_and_waits_once(device):
    from torch.overrides import TorchFunctionMode

    calls = []

    class Listing(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), options=None):
            calls.append(function.__name__)
            return function(*args, **(options or {}))

    graph = placed(chain(20), find_device(device))
    with Listing():
        messages = TreeMessages(graph, span(graph))
    assert sum(map(calls.count, ["item", "numpy", "tolist", "__bool__", "__int__", "__float__", "cpu"])) == 1
    assert len({own.rows(slice(None)).data_ptr() for own in graph.factors}) == 1
    assert messages.total() == pytest.approx(pg.solve(chain(20)).score)


def test_every_question_has_the_answer_of_the_processor(device):
    graph = chain(5)
    assert pg.log_z(graph, device=device) == pytest.approx(pg.log_z(graph))
    np.testing.assert_allclose(pg.max_marginals(graph, device=device)[2], pg.max_marginals(graph)[2])
    with pg.use_device(device):
        lists, draws = pg.nbest(graph, 4), pg.sample(graph, 2000)
    np.testing.assert_allclose([own.score for own in lists], [own.score for own in pg.nbest(graph, 4)])
    shares = np.bincount([own.states[3] for own in draws], minlength=6) / 2000
    np.testing.assert_allclose(shares, pg.marginals(graph)[3], atol=0.04)
