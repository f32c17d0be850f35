from functools import reduce

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import chisquare

import pgmtrack as pg
from pgmtrack.graph import dense, messages
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.semiring import SUM


class EntriesOnly:
    """A kind that knows nothing of semirings, and doesn't subclass the protocol."""

    kind = "mine"

    def __init__(self, scope, values):
        self.scope, self.shape, self.dtype, self.cost = tuple(scope), values.shape, values.dtype, values.size
        self.entries = lambda states: values[tuple(states)]

    def table(self):
        raise AssertionError("a sum needs no table")


def problem(shape, spread):
    rng = np.random.default_rng(0)
    table, *incoming = (spread * rng.normal(size=size) for size in (shape, *shape))
    table[rng.random(shape) < 0.3] = table[1] = incoming[-1][0] = -np.inf
    return table, incoming


@pytest.mark.parametrize("kind", [Dense, EntriesOnly])
@pytest.mark.parametrize("shape", [(7, 18), (5, 6, 3), (2, 1, 9, 4)])
@pytest.mark.parametrize("spread", [1, 2000])
def test_sum_messages_are_log_sums_also_where_the_exponentials_underflow(kind, shape, spread, monkeypatch):
    monkeypatch.setattr(messages, "_BLOCK_CELLS", 40)
    monkeypatch.setattr(dense, "_BLOCK_CELLS", 40)
    table, incoming = problem(shape, spread)
    for axis in range(len(shape)):
        others = reduce(np.add.outer, [np.zeros(1) if i == axis else own for i, own in enumerate(incoming)])
        expected = logsumexp(table + others, axis=tuple(i for i in range(len(shape)) if i != axis))
        found = messages.send(kind(range(len(shape)), table), axis, incoming, SUM)
        np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("block", [4, 1000])
def test_draws_follow_the_conditional_distribution(block, monkeypatch):
    monkeypatch.setattr(messages, "_BLOCK_CELLS", block)
    table, incoming = problem((4, 3, 5), 0.5)
    states = messages.draw(EntriesOnly(range(3), table), 1, np.full(5000, 2), incoming, np.random.default_rng(0))
    odds = np.exp(table[:, 2] + np.add.outer(incoming[0], incoming[2])).ravel()
    counts = np.bincount(states[0] * 5 + states[2], minlength=20)
    assert (states[1] == 2).all() and not counts[odds == 0].any()
    assert chisquare(counts[odds > 0], 5000 * odds[odds > 0] / odds.sum()).pvalue > 1e-3


def test_a_sum_over_too_many_entries_is_refused_at_once():
    factor = EntriesOnly(range(50), np.broadcast_to(0.0, (2,) * 50))
    with pytest.raises(pg.SolverError, match="offers no sum message"):
        messages.send(factor, 0, [np.zeros(2)] * 50, SUM)
