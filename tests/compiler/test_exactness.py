"""A term has the value that NumPy gives it in float64, whichever way the compiler takes."""

import pickle
import random
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.compiler import factors, generated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FORMULAS = 100


class Plain:
    """The DSL's words in NumPy. Entries come first, so that `xy[0]` is x, and then one axis per variable."""

    where, minimum, maximum, exp, log, sqrt = np.where, np.minimum, np.maximum, np.exp, np.log, np.sqrt

    def total(value):
        return sum(value)

    def norm(value):
        return np.sqrt(sum(value * value))

    def require(condition):
        return np.where(condition, 0, -np.inf)


class Declared:
    where, minimum, maximum, exp, log, sqrt = pg.where, pg.minimum, pg.maximum, pg.exp, pg.log, pg.sqrt
    norm, require = pg.norm, pg.require

    def total(value):
        return value.sum()


def candidates(rng, count, dtype, offset=300.0):
    """The same points for both variables, so that differences are zero on the diagonal."""
    shared = {"xy": offset + rng.uniform(-200, 200, (1, count, 2)), "code": rng.normal(size=(1, count, 20))}
    return [
        {name: column.astype(dtype) for name, column in (shared | {"score": rng.normal(size=(1, count))}).items()}
        for _ in "ab"
    ]


def expected_table(term, domains):
    a, b = (
        SimpleNamespace(**{name: np.expand_dims(column[0].T, axis).astype(float) for name, column in own.items()})
        for own, axis in zip(domains, (-1, -2), strict=True)
    )
    return a.score + b.score + term(Plain, a, b)


def bound(term, domains):
    a, b = (pg.Variable(name, pg.States(**own)) for name, own in zip("ab", domains, strict=True))
    return pg.bind(pg.Model(a.score, b.score, term(Declared, a, b)))


def table_of(graph):
    states = np.indices(graph.variables.sizes)
    return sum(factor.table()[tuple(states[list(factor.scope)])].astype(float) for factor in graph)


def check(term, domains, relative=1e-14):
    expected = expected_table(term, domains)
    if not (expected < np.inf).all():
        with pytest.raises(pg.ModelError, match="NaN"):
            table_of(bound(term, domains))
        return
    graph, allowed = bound(term, domains), expected > -np.inf
    found = table_of(graph)
    np.testing.assert_array_equal(found > -np.inf, allowed)
    # The differences between the scores of states are about 3. A far lower entry may be off in proportion.
    below = expected.max() - expected[allowed]
    assert (abs(found - expected)[allowed] <= 1e-5 * (3 + below) + relative * abs(expected[allowed])).all()
    for factor in (factor for factor in graph.factors if factor.kind == "generated"):
        table, incoming = factor.table(), [own["score"][0] for own in domains]
        np.testing.assert_allclose(factor.message(0, incoming), (table + incoming[1]).max(axis=1), 1e-6, 1e-6)
        np.testing.assert_array_equal(factor.entries(np.diag_indices(len(table))), table.diagonal())


LEAVES = [
    lambda m, a, b: a.xy[0],
    lambda m, a, b: b.xy[0],
    lambda m, a, b: b.xy[1] - a.xy[1],
    lambda m, a, b: b.xy[1] - a.xy[1] + 1e-6,
    lambda m, a, b: m.norm(a.xy - b.xy) * 1,
    lambda m, a, b: m.norm(a.xy - b.xy - 0.1) - 35,
    lambda m, a, b: m.total(a.xy - b.xy),
    lambda m, a, b: m.total(a.code * b.code) - m.total(a.code * a.code),
    lambda m, a, b: 0.1 * a.score + 0.3,
]
COMBINATIONS = [
    lambda m, x, y: x + y,
    lambda m, x, y: x - y,
    lambda m, x, y: -3 * (x - y),
    lambda m, x, y: x * y,
    lambda m, x, y: x / y,
    lambda m, x, y: -(x**2 - 2 * x * y + y**2),
    lambda m, x, y: -((x - y) ** 2) / 7,
    lambda m, x, y: 1e7 + x,
    lambda m, x, y: m.minimum(x, y),
    lambda m, x, y: -m.maximum(abs(x), y),
    lambda m, x, y: m.sqrt(x) ** 2,
    lambda m, x, y: m.sqrt(1 - m.minimum(abs(x), abs(y)) / m.maximum(abs(x), abs(y) + 1e-9)),
    lambda m, x, y: m.where(x / 49 * 49 < y, x, 2 * y),
    lambda m, x, y: m.where(x**3 == y**3, -1e8, x),
    lambda m, x, y: x % 0.1 - y // 0.3,
    lambda m, x, y: m.exp(-abs(x)) * m.log(2 + abs(y)),
]


def formula(rng, depth):
    if not depth:
        return rng.choice(LEAVES)
    combine, left, right = rng.choice(COMBINATIONS), formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    return lambda m, a, b: combine(m, left(m, a, b), right(m, a, b))


# The thresholds that send a term of 36 entries each of the compiler's ways.
WAYS = {
    "interpreted": {},
    "stored": {"INTERPRETED": 0},
    "unstored": {"INTERPRETED": 0, "PACKED": 1, "STORED": 0, "PACKED_UNARY": 0},
    "float32 if harmless": {"INTERPRETED": 0, "WORTH_FLOAT32": 0},
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("way", WAYS)
def test_random_terms_have_numpys_values(way, dtype, monkeypatch):
    compiled = generated.compiled

    def as_python(*key):  # numba would take a second for each
        return SimpleNamespace(**{name: getattr(f, "py_func", f) for name, f in vars(compiled(*key)).items()})

    monkeypatch.setattr(generated, "compiled", as_python)
    for name, value in WAYS[way].items():
        monkeypatch.setattr(factors, name, value)
    for seed in range(FORMULAS):
        rng = random.Random(seed)
        value, limit = formula(rng, rng.randrange(3)), rng.choice(LEAVES)
        term = value if seed % 4 else lambda m, a, b: m.require(value(m, a, b) >= limit(m, a, b))  # noqa: B023
        check(term, candidates(np.random.default_rng(seed), 6, dtype, rng.choice([0, 300, 1e6])))


FRAGILE = {
    "margin": lambda m, a, b: m.require(b.xy[1] - a.xy[1] + 1e-6 > 0) + m.require(m.total(a.xy - b.xy) >= 0),
    "quotient and root": lambda m, a, b: (
        (a.xy[1] - b.xy[1]) / (a.xy[0] - b.xy[0] + 1e-6)
        + m.sqrt(1 - m.minimum(a.xy[0], b.xy[0]) / m.maximum(a.xy[0], b.xy[0]))
    ),
    "true NaN": lambda m, a, b: m.sqrt(a.xy[0] - b.xy[0]) ** 2,
}


@pytest.mark.parametrize("count", [16, 17, 257, 1024])
@pytest.mark.parametrize("name", FRAGILE)
def test_compiled_terms_keep_the_order_of_their_operations(name, count):
    check(FRAGILE[name], candidates(np.random.default_rng(0), count, np.float32), relative=1e-7)


def test_float32_serves_a_plain_limb_but_not_its_expanded_square():
    domains = candidates(np.random.default_rng(0), 1024, np.float32)
    terms = {
        np.float32: lambda m, a, b: -0.01 * (m.norm(a.xy - b.xy) - 35) ** 2,
        np.float64: lambda m, a, b: -0.01 * abs(a.xy[0] ** 2 - 2 * a.xy[0] * b.xy[0] + b.xy[0] ** 2),
    }
    for dtype, term in terms.items():
        [factor] = bound(term, domains).factors
        assert (factor.dtype, factor.filled.dtype) == (np.float32, dtype)
        check(term, domains)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1e15)])
def test_an_offset_cancels_in_a_difference(dtype, offset):
    for seed in range(20):
        domains = candidates(np.random.default_rng(seed), 8, dtype, offset)
        expected = expected_table(term := lambda m, a, b: -0.03 * (a.xy[0] - b.xy[0]), domains)
        solution = pg.solve(bound(term, domains))
        assert expected[tuple(solution.states)] == expected.max() == pytest.approx(solution.score, abs=1e-9)


@pytest.mark.parametrize("large", [1e8, -1e8 * (1 - np.eye(9)[::-1]), -1e300], ids=["offset", "penalty", "overflow"])
def test_a_float32_column_does_not_round_a_constant_table(large):
    table = large + np.random.default_rng(0).normal(size=(9, 9))
    a, b = (pg.Variable(name, pg.States(score=np.arange(9, dtype=np.float32)[None])) for name in "ab")
    np.testing.assert_array_equal(pg.bind(pg.Model(a.score, pg.constant(table)[a, b])).factor(1).table(), table)


@pytest.mark.parametrize("penalty", [1e4, 1e8])
@pytest.mark.parametrize("way", ["table", "computed", "unstored", "one frame", "steps", "spring"])
def test_a_penalty_that_no_sample_would_meet_takes_the_graph_to_float64(way, penalty, monkeypatch):
    score = np.random.default_rng(0).normal(size=(1, 40)).astype(np.float32)
    a, b = (pg.Variable(name, pg.States(score=score)) for name in "ab")
    table = np.random.default_rng(1).normal(size=(40, 40))
    table[1, 1:3] = -penalty + np.array(
        [0, 1e-4]
    )  # constraints may leave only these two, which float32 can't tell apart
    if way == "unstored":
        monkeypatch.setattr(factors, "PACKED", 1)
    if way == "spring":
        cells = pg.grid(score.reshape(5, 8))
        c, d = pg.Variable("c", cells, types=40), pg.Variable("d", cells, types=40)
        term = np.ones((1, 1, 1)) @ pg.patch(c) + pg.constant(table)[c.type, d.type] - pg.norm(pg.offset(c, d)) ** 2
    elif way == "one frame":
        term = pg.per_frame(np.where(np.arange(20)[:, None] == 1, table[1], table[0]).astype(np.float32))[a.state]
    elif way == "steps":
        term = -penalty * abs(a.state - b.state)
    else:
        term = pg.constant(table)[a.state, b.state] * 1 if way != "table" else pg.constant(table)[a.state, b.state]
    model = pg.Model(a.score, b.score, term)
    assert pg.bind(pg.over_time(model) if way == "one frame" else model).dtype == np.float64


def test_a_spring_that_masks_stretch_far_leaves_the_small_differences():
    for seed in range(30):
        maps = np.random.default_rng(seed).normal(size=(2, 8, 400)).astype(np.float32)
        maps[0, :, 150:] = maps[1, :, :250] = -np.inf
        a, b = (pg.Variable(name, pg.grid(own)) for name, own in zip("ab", maps, strict=True))
        model = pg.Model(pg.patch(a).sum(), pg.patch(b).sum(), -500 * pg.norm(pg.offset(a, b)) ** 2)
        assert pg.solve(pg.bind(model))[a].row == (maps[0, :, 149] + maps[1, :, 250]).argmax()


@pytest.mark.parametrize("outlier", [-1e9, -np.inf])
def test_an_outlier_in_a_map_does_not_swamp_its_neighbours(outlier):
    cells = np.random.default_rng(0).normal(size=(40, 40, 8)).astype(np.float32)
    cells[21, 21], template = outlier, np.random.default_rng(1).uniform(size=(3, 3, 8))
    graph = pg.bind(pg.Model(template @ pg.patch(pg.Variable("a", pg.grid(cells, size=(3, 3))))))
    windows = np.lib.stride_tricks.sliding_window_view(cells, (3, 3, 8))
    np.testing.assert_allclose(table_of(graph), (windows * template).sum(axis=(2, 3, 4, 5)).ravel(), 1e-9, 1e-4)


def test_a_template_is_not_swamped_by_the_offset_of_its_map():
    rng = np.random.default_rng(0)
    cells, template = (1e6 + rng.normal(size=(6, 7, 1))).astype(np.float32), np.array([[[0.3], [-0.1], [-0.2]]])
    graph = pg.bind(pg.Model(template @ pg.patch(pg.Variable("a", pg.grid(cells, size=(1, 3))))))
    expected = [np.correlate(row.astype(float), template.ravel()) for row in cells[..., 0]]
    np.testing.assert_allclose(table_of(graph), np.ravel(expected), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [3, 12])
def test_a_paths_variance_ignores_its_offset(count, dtype):
    first, second = np.random.default_rng(0).normal(size=(2, 7, count)).astype(dtype)
    first += 1e6
    a, b = pg.Variable("a", 1), pg.Variable("b", 1)
    paths = pg.collapse(
        pg.Model(a, b), {a: pg.States(v=first, label=0 * first), b: pg.States(v=second, label=0 * first)}
    )
    expected = (first.astype(float)[:, :, None] - second[:, None]).var(axis=0)
    np.testing.assert_allclose(table_of(pg.bind(paths + pg.path_var(a.v - b.v))), expected, rtol=1e-6)


MODEL_FILE = """
import numpy as np
import pgmtrack as pg
import pgmtrack.features as ft

@pg.kernel
def gap(a, b):
    return abs(a - b)

def model(skeleton):
    a, b = pg.Variable("a", 300), pg.Variable("b", 300)
    return pg.Model(gap(a, b) + ft.deformation(pg.vector(a, b))[1], pg.feature(lambda v: -v.label / 2)(b))
"""


def test_a_graph_with_generated_factors_loads_in_another_process(tmp_path):
    (tmp_path / "mine.py").write_text(MODEL_FILE)
    graph = pg.bind(pg.load_model(tmp_path / "mine.py").model())
    assert (graph.factors[0].kind, pg.solve(graph).score) == ("generated", 598)
    program = "import pickle, sys, pgmtrack as pg; print(pg.solve(pickle.load(sys.stdin.buffer))['a'].label)"
    assert subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(graph)).split() == [b"299"]


def test_ctrl_c_gets_through_before_a_long_message_ends(monkeypatch):
    a, b, c = (pg.Variable(name, 2500) for name in "abc")
    [factor] = pg.bind(pg.Model(a * b * c)).factors
    rows = []

    def interrupted(out, start, stop, *rest):
        rows.append(stop - start)
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr(generated, "compiled", lambda *key: SimpleNamespace(message0=interrupted))
    with pytest.raises(KeyboardInterrupt):
        factor.message(0, [np.zeros(2500)] * 3)
    assert sum(rows) < 2500**2 / 50


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_a_missing_point_is_reported_where_float32_would_otherwise_serve(missing, monkeypatch):
    monkeypatch.setattr(factors, "WORTH_FLOAT32", 0)
    domains = candidates(np.random.default_rng(0), 20, np.float32)
    domains[0]["xy"][0, 3] = missing
    with pytest.raises(pg.ModelError, match="NaN"):
        bound(lambda m, a, b: 0 * (m.norm(a.xy - b.xy) - 35) ** 2, domains)
