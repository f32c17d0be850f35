import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.spring import Spring
from pgmtrack.jit import threads


def grid(shapes, step=1.0, origin=0.0):
    maps = tuple(np.zeros((1, rows, columns, 1)) for rows, columns in shapes)
    scales = 2.0 ** np.arange(len(shapes))[:, None] * np.ones(2)
    return Grid(Pyramid(maps, origin * scales + (0, 0.25), step * scales), (1, 1))


def places(grid):
    """Each place's level, x and y, from the pyramid alone."""
    pyramid = grid.pyramid
    found = [
        (level, *(pyramid.origins[level] + pyramid.steps[level] * (column, row)))
        for level, features in enumerate(pyramid.maps)
        for row, column in itertools.product(*map(range, features.shape[1:3]))
    ]
    return np.array(found).reshape(-1, 3)


def enumerated(spring):
    a, b = (places(grid) for grid in spring.grids)
    dx, dy = np.moveaxis((b[None, :, 1:] - a[:, None, 1:]) / spring.grids[1].pyramid.steps[b[:, 0].astype(int)], -1, 0)
    same_level = a[:, None, 0] == b[None, :, 0]
    return np.block(
        [
            [np.where(same_level, c[0] + c[1] * dx + c[2] * dx**2 + c[3] * dy + c[4] * dy**2, -np.inf) for c in row]
            for row in spring.coefficients
        ]
    )


@st.composite
def cases(draw, longest=7, most_levels=3, most_types=3):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shapes = st.lists(st.tuples(st.integers(0, longest), st.integers(0, longest)), min_size=1, max_size=most_levels)
    step = draw(st.sampled_from([1.0, 2.0, 0.5, 3.0, 1.3, 20.0]))
    grids = grid(draw(shapes), step, draw(st.sampled_from([0.0, 0.5, -3.2, 40.0]))), grid(draw(shapes))
    types = draw(st.integers(1, most_types)), draw(st.integers(1, most_types))
    varying = draw(st.sampled_from([(1, 1), (types[0], 1), (1, types[1]), types]))
    coefficients = np.empty((*types, 5))
    coefficients[..., 0] = rng.choice([-np.inf, -1, 0, 0, 2], types)
    coefficients[..., 1::2] = rng.choice([-2, 0, 0, 0.5, 1], (*varying, 2))
    coefficients[..., 2::2] = rng.choice([-4, -1, -1, -0.125, -0.001, -1e-300, 0, 0.25], (*varying, 2))
    spring = Spring((0, 1), grids, coefficients, np.dtype(draw(st.sampled_from([np.float32, np.float64]))))
    spread, forbidden = draw(st.sampled_from([0, 2, 1000])), draw(st.sampled_from([0, 0.3, 0.95, 1]))
    incoming = [np.round(spread * rng.normal(size=n)).astype(spring.dtype) for n in spring.shape]
    for scores in incoming:
        scores[rng.random(len(scores)) < forbidden] = -np.inf
    return spring, incoming


def assert_close(found, expected, table, dtype):
    scale = 1000 + np.abs(table[np.isfinite(table)]).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=20 * np.finfo(dtype).eps * scale)


def check_messages(spring, incoming):
    table = enumerated(spring)
    for axis in (0, 1):
        totals = (table.T if axis else table) + incoming[1 - axis]
        best = totals.max(axis=1, initial=-np.inf)
        message = spring.message(axis, incoming)
        assert message.dtype == spring.dtype
        assert_close(message, best, table, spring.dtype)
        states = np.flatnonzero(best > -np.inf)[::3]
        pairs = np.array([spring.argmax(axis, state, incoming) for state in states], int).reshape(-1, 2)
        assert (pairs[:, axis] == states).all()
        assert_close(totals[states, pairs[:, 1 - axis]], best[states], table, spring.dtype)


@settings(max_examples=300)
@given(cases())
def test_messages_and_their_argmax_match_enumeration(case):
    check_messages(*case)


@settings(max_examples=40)
@given(cases(longest=37, most_levels=1, most_types=1))
def test_maps_wider_than_a_vector_match_enumeration(case):
    check_messages(*case)


@given(cases())
def test_entries_match_the_formula_and_stay_under_the_bound(case):
    spring, _ = case
    table = enumerated(spring)
    assert_close(spring.table(), table, table, spring.dtype)
    assert (spring.table() <= spring.bound()).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("forbidden", [0, 0.999])
def test_long_walks_that_give_way_to_the_envelope_match_enumeration(dtype, forbidden):
    rng = np.random.default_rng(0)
    column = grid([(900, 2)])
    spring = Spring((0, 1), (column, column), np.array([[[0, 0, -1, 0.01, -0.001]]]), np.dtype(dtype))
    scores = np.where(rng.random(1800) < forbidden, -np.inf, 300 * rng.normal(size=1800)).astype(dtype)
    check_messages(spring, [scores, scores])


def test_the_bound_of_a_concave_spring_is_its_peak():
    square = grid([(9, 9)])
    spring = Spring((0, 1), (square, square), np.array([[[1.0, 4, -1, 0, -1]]]), np.dtype(float))
    assert spring.bound() == pytest.approx(1 + 4 * 2 - 2**2)


def test_threads_give_the_same_message(monkeypatch):
    rng = np.random.default_rng(0)
    pyramid = grid([(50, 70), (25, 35), (3, 4)])
    spring = Spring((0, 1), (pyramid, pyramid), -rng.random((2, 3, 5)), np.dtype(np.float32))
    incoming = [rng.normal(size=n).astype(np.float32) for n in spring.shape]
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    alone = spring.message(0, incoming)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr(threads, "CELLS_PER_THREAD", 1)
    np.testing.assert_array_equal(spring.message(0, incoming), alone)


@settings(max_examples=150)
@given(st.one_of(cases(), cases(longest=30, most_levels=1, most_types=1)))
def test_every_entry_of_a_sum_message_is_exact_however_far_below_the_others(case):
    spring, incoming = case
    table = enumerated(spring)
    for axis in (0, 1):
        expected = logsumexp((table.T if axis else table) + incoming[1 - axis], axis=1) if table.size else -np.inf
        assert_close(spring.message(axis, incoming, SUM), expected, table, np.float64)


@settings(max_examples=60)
@given(cases())
def test_moments_are_the_expectations_of_what_the_coefficients_multiply(case):
    spring, incoming = case
    scores = enumerated(spring) + np.add.outer(*(own.astype(float) for own in incoming))
    if scores.max(initial=-np.inf) > -np.inf:
        joint = softmax(scores).reshape(len(spring.coefficients), spring.grids[0].count, -1, spring.grids[1].count)
        values = [enumerated(replace(spring, coefficients=unit[None, None])) for unit in np.eye(5)]
        expected = np.einsum("sitj,kij->stk", joint, np.nan_to_num(values, neginf=0))
        np.testing.assert_allclose(spring.moments(incoming), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("axis", [0, 1])
def test_draws_follow_the_conditional_distribution(axis):
    rng, grids = np.random.default_rng(0), (grid([(3, 4), (2, 3)]), grid([(4, 3), (3, 2)], origin=0.5))
    spring = Spring((0, 1), grids, rng.normal(size=(2, 2, 5)) / 8, np.dtype(float))
    incoming, table = [rng.normal(size=n) / 2 for n in spring.shape], enumerated(spring)
    given_states = np.repeat([5, spring.shape[axis] - 2], 4000)
    drawn = spring.draw(axis, given_states, incoming, rng)
    assert (drawn[axis] == given_states).all()
    for state, partners in zip(given_states[::4000], drawn[1 - axis].reshape(2, -1), strict=True):
        odds, counts = softmax(table.take(state, axis) + incoming[1 - axis]), np.bincount(partners, minlength=36)
        assert chisquare(counts[odds > 0], 4000 * odds[odds > 0]).pvalue > 1e-3
