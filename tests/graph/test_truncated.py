import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph.semiring import MAX, SUM

STATES = 301
PENALTIES = {
    "Potts": lambda a, b: 2.5 * (a != b),
    "linear": lambda a, b: 0.1 * abs(a - b),
    "steep": lambda a, b: 3.0 * abs(a - b),
    "truncated linear": lambda a, b: 0.3 * np.minimum(abs(b - a), 20.5),
    "truncated quadratic": lambda a, b: np.minimum((a - b) ** 2, 30) / 7 - 1 * (a == b),
}


def bound(penalty):
    return pg.bind(pg.Model(-penalty(pg.Variable("a", STATES), pg.Variable("b", STATES))))


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("semiring", [MAX, SUM])
def test_a_penalty_on_a_distance_sends_the_messages_of_its_table(name, semiring):
    (factor,), rng = bound(PENALTIES[name]).factors, np.random.default_rng(0)
    table = -PENALTIES[name](*np.indices((STATES, STATES)))
    assert factor.kind == ("Potts" if name == "Potts" else "truncated") and np.allclose(factor.table(), table)
    scores = np.where(rng.random(STATES) < 0.5, -np.inf, 4 * rng.normal(size=STATES))
    for axis in range(2):
        assert np.allclose(
            factor.message(axis, [scores, scores], semiring), semiring.add.reduce(table + scores, axis=1)
        )


@pytest.mark.parametrize(
    "penalty", [lambda a, b: abs(a - b - 1), lambda a, b: abs(a - 2 * b), lambda a, b: a * (a != b)]
)
def test_a_term_that_only_looks_like_one_keeps_its_own_entries(penalty):
    (factor,) = bound(penalty).factors
    assert np.array_equal(factor.table(), -penalty(*np.indices((STATES, STATES))))
