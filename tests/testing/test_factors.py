import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph.all_different import AllDifferent
from pgmtrack.graph.count import Count
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.graph.restriction import Restricted
from pgmtrack.graph.semiring import MAX, SUM, pick
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.summed import Summed
from pgmtrack.graph.truncated import Truncated
from pgmtrack.testing import check_factor


class Slope(pg.Factor):
    """A sound kind, which offers everything. Each of its subclasses has one bug."""

    semirings, scope, shape, dtype, kind, cost = (MAX, SUM), (0, 1), (5, 300), np.dtype(float), "slope", 1

    def __init__(self, weight=0.01):
        self.weight = weight

    def entries(self, states):
        return np.where(states[0] == states[1], -np.inf, self.weight * (states[1] - states[0]) * (states[0] - 1.5))

    def bound(self):
        return self.table().max()

    def times(self, power):
        return Slope(power * self.weight)

    def rows(self, axis, incoming):
        return np.moveaxis(self.table(), axis, 0) + incoming[1 - axis]

    def message(self, axis, incoming, semiring=MAX):
        return semiring.total(self.rows(axis, incoming), axis=1)

    def draw(self, axis, given, incoming, rng):
        return np.array([given, pick(self.rows(axis, incoming)[given], rng)])[:: 1 - 2 * axis]


def with_incoming(change):
    return {
        "message": lambda self, axis, incoming, ring=MAX: Slope.message(self, axis, list(map(change, incoming)), ring)
    }


def underflows(self, axis, incoming, semiring=MAX):
    rows = self.rows(axis, incoming)
    with np.errstate(all="ignore"):
        return rows.max(axis=1) if semiring is MAX else np.log(np.exp(rows).sum(axis=1))


def overwrites(self, axis, incoming, semiring=MAX):
    message = Slope.message(self, axis, incoming, semiring)
    incoming[axis][:] = message
    return message


def reuses_its_result(self, axis, incoming, semiring=MAX):
    out = vars(self).setdefault(f"out{axis}", np.empty(self.shape[axis]))
    out[:] = Slope.message(self, axis, incoming, semiring)
    return out


BUGS = {
    "a maximum for a sum": (
        {"message": lambda self, axis, scores, _=MAX: Slope.message(self, axis, scores)},
        "sum message",
    ),
    "underflow": ({"message": underflows}, "sum message"),
    "float32": (with_incoming(lambda scores: scores.astype(np.float32)), "max message"),
    "a number for -inf": (with_incoming(lambda scores: np.maximum(scores, -1e30)), "max message"),
    "reads its own axis": (
        {"message": lambda self, axis, s, ring=MAX: Slope.message(self, axis, s, ring) + s[axis]},
        "max",
    ),
    "writes to its input": ({"message": overwrites}, "changed the incoming"),
    "reuses its result": ({"message": reuses_its_result}, "overwrote"),
    "argmax in a byte": ({"argmax": lambda self, *given: tuple(s % 256 for s in Slope.argmax(self, *given))}, "argmax"),
    "a low bound": ({"bound": lambda self: Slope.bound(self) - 1e-6}, "bound"),
    "a table that differs": ({"table": lambda self: Slope().table()[::-1]}, "its table"),
    "cold samples": ({"draw": lambda self, axis, given, s, rng: Slope(0.02).draw(axis, given, s, rng)}, "samples"),
    "times does nothing": ({"times": lambda self, power: self}, "times"),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_broken_kind_is_caught(bug):
    methods, complaint = BUGS[bug]
    with pytest.raises(AssertionError, match=complaint):
        check_factor(type("Broken", (Slope,), methods)())


def dense(rng):
    shape = rng.choice([1, 2, 3, 7, 18], rng.integers(1, 5))
    table = np.where(rng.random(shape) < 0.3, -np.inf, rng.choice([1, 2000]) * rng.normal(size=shape))
    return Dense(range(len(shape)), table.astype(rng.choice([np.float32, np.float64]), order=rng.choice(["C", "F"])))


def summed(rng):
    whole = dense(rng)
    return Summed([whole, Dense(whole.scope[:0:-1], rng.normal(size=whole.shape[:0:-1]).astype(whole.dtype))])


def spring(rng, longest=9):
    def grid(step):
        maps = tuple(np.zeros((1, *rng.integers(longest // 3, longest, 2), 1)) for _ in range(2))
        return Grid(Pyramid(maps, rng.normal(size=(2, 2)), step * np.array([[1.0, 1], [2, 2]])), (1, 1))

    coefficients = rng.normal(size=(*rng.integers(1, 3, 2), 5)) * [1, 0.3, 0.1, 0.3, 0.1] - [0, 0, 0.2, 0, 0.2]
    return Spring((0, 1), (grid(rng.choice([1, 2])), grid(1)), coefficients, np.dtype(rng.choice(["f", "d"])))


def restricted(rng):
    whole = spring(rng)
    return Restricted(whole, [np.sort(rng.permutation(size)[:10]) for size in whole.shape])


def all_different(rng, variables):
    sizes = rng.integers(1, 5, variables)
    return AllDifferent(np.arange(variables), sizes, rng.integers(-1, 1 + variables**2 // 3, sizes.sum()))


def count(rng, variables):
    scores = np.where(np.arange(variables + 1) > rng.integers(variables // 2, variables + 1), -np.inf, 0)
    conditions = FactorGroup.of(np.arange(variables)[:, None], rng.integers(2, size=(variables, 3)))
    return Count(np.arange(variables), np.full(variables, 3), (conditions,), scores + rng.normal(size=len(scores)))


def truncated(rng):
    slope = -rng.choice([0.25, 2]) * np.minimum(np.arange(300), rng.choice([1, 3, 300]))
    return Truncated.of((0, 1), slope.astype(rng.choice(["f", "d"])))


def generated(rng):
    a, b = (pg.Variable(name, pg.States(xy=rng.normal(size=(1, 1500, 2)))) for name in "ab")
    (factor,) = pg.bind(pg.Model(-pg.distance(a, b))).factors
    assert factor.kind == "generated"
    return factor


@pytest.mark.parametrize("kind", [lambda rng: Slope(), dense, summed, spring, restricted, truncated])
def test_a_sound_kind_passes(kind):
    check_factor(kind, examples=12)


@pytest.mark.parametrize(
    "kind", [generated, lambda rng: spring(rng, 40), lambda rng: all_different(rng, 40), lambda rng: count(rng, 80)]
)
def test_it_passes_with_too_many_entries_to_enumerate(kind):
    check_factor(kind(np.random.default_rng(0)), examples=2)
