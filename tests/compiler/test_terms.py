"""Compiled terms against the same formula in plain NumPy, one entry at a time."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.compiler import factors, kernel_cache

TABLE = np.arange(12.0).reshape(3, 4) ** 1.5


def plain_ridge(image, a, b, softness):
    x, y = int(abs(a[0] + b[0])) % image.shape[1], int(abs(a[1] - b[1])) % image.shape[0]
    return image[y, x] / (image[y, x] + softness)


ridge = pg.kernel(plain_ridge, range=(0, 1))

PLAIN = SimpleNamespace(
    distance=lambda a, b: np.linalg.norm(a.xy - b.xy),
    norm=np.linalg.norm,
    vector=lambda *entries: np.array(entries),
    where=np.where,
    require=lambda condition: 0.0 if np.all(condition) else -np.inf,
    minimum=np.minimum,
    maximum=np.maximum,
    exp=np.exp,
    log=np.log,
    sqrt=np.sqrt,
    constant=np.asarray,
    clip=np.clip,
    arccos=np.arccos,
    matmul=np.matmul,
    cross=lambda u, v: np.cross(u, v) if len(u) == 3 else np.linalg.det([u, v]),
)

TERMS = {
    "limb": lambda m, a, b: -((m.distance(a, b) - 3) ** 2) / 7,
    "capped": lambda m, a, b: -m.minimum(abs(a.xy - b.xy).sum(), 4) + m.exp(-(m.distance(a, b) ** 2) / 9),
    "hidden": lambda m, a, b: m.where(a.hidden | b.hidden, -1.5, m.log(1 + m.norm(a.gappy - b.gappy))),
    "as in NumPy": lambda m, a, b: np.where(a.hidden, np.sum(np.square(a.xy - b.xy)), np.linalg.norm(b.xy)),
    "hard": lambda m, a, b: m.require((a.xy[0] <= b.xy[0] + 2) & ~(a.kind == b.kind)),
    "exact ratio": lambda m, a, b: m.require((a.kind - b.kind) * 49 / 49 >= 1),
    "parallel": lambda m, a, b: m.require(a.xy[0] * (b.xy[1] * 0 + a.xy[1]) - a.xy[1] * (b.xy[0] * 0 + a.xy[0]) == 0),
    "steps": lambda m, a, b: (1.0 + a.kind) // (0.1 + b.kind) + 7 // (1 + a.kind + b.kind),
    "lookup": lambda m, a, b: m.constant(TABLE)[a.kind, (a.kind + b.kind) % 4],
    "descriptor": lambda m, a, b: (a.code @ b.code) / m.norm(a.code - b.code[::-1] + 0.5) ** 0.7,
    "bytes": lambda m, a, b: -abs(a.colour - 1.0 * b.colour).sum() * m.vector(a.kind, 2)[0],
    "turned": lambda m, a, b: (a.xy - b.xy)[::-1] @ m.vector(b.kind, np.cos(a.xy[0] * b.xy[1])),
    "matrices": lambda m, a, b: (
        (a.xy - b.xy) @ m.matmul(m.vector(a.xy, b.xy).T, TABLE[:2, :2]) @ (TABLE[:2, :3] @ (1.0 * b.colour))
        + (np.outer([1, -2, 3], range(20)) @ (a.code * b.code)).min()
    ),
    "angles": lambda m, a, b: (
        m.arccos(m.clip(m.cross(a.xy, b.xy), -1, 1)) + m.cross(a.code[:3], b.code[3:6])[1] + (a.code - b.code).max()
    ),
    "kernel": lambda m, a, b: -2 * ridge(TABLE + 1, a.xy, b.xy, 3.0) - 0.1 * m.distance(a, b),
}


def columns(rng, count, frames=1):
    hidden = rng.random((frames, count)) < 0.3
    xy = rng.normal(size=(frames, count, 2)) * 3
    return {
        "xy": xy,
        "hidden": hidden,
        "gappy": np.where(hidden[..., None], np.nan, xy),
        "kind": rng.integers(3, size=(frames, count)),
        "code": rng.normal(size=(frames, count, 20)),
        "colour": rng.integers(256, size=(frames, count, 3)).astype(np.uint8),
    }


def row(domain, state):
    return SimpleNamespace(**{name: column[0, state] for name, column in domain.items()})


def direct_table(term, domains):
    sizes = [len(domain["xy"][0]) for domain in domains]
    with np.errstate(all="ignore"):
        entries = [term(PLAIN, *map(row, domains, states)) for states in np.ndindex(*sizes)]
    return np.array(entries, float).reshape(sizes)


def bound(term, domains):
    variables = [pg.Variable(name, pg.States(**domain)) for name, domain in zip("abc", domains, strict=False)]
    return pg.bind(pg.Model(*(0 * v.state for v in variables), term(pg, *variables)))


def table_of(graph):
    states = np.indices(graph.variables.sizes)
    return sum(factor.table()[tuple(states[list(factor.scope)])] for factor in graph)


@pytest.mark.parametrize("sizes", [(5, 6), (19, 23)], ids=["interpreted", "generated"])
@pytest.mark.parametrize("name", TERMS)
def test_a_term_gives_the_table_of_its_formula(name, sizes):
    rng = np.random.default_rng(0)
    domains = [columns(rng, size) for size in sizes]
    np.testing.assert_allclose(table_of(bound(TERMS[name], domains)), direct_table(TERMS[name], domains), atol=1e-9)


def bend(m, a, b, c):
    return -((a.xy - b.xy) @ (c.xy - b.xy)) / (1 + m.distance(a, c)) + m.require(a.kind != c.kind)


@pytest.mark.parametrize(("term", "sizes"), [(TERMS["kernel"], (19, 23)), (bend, (7, 8, 9))], ids=["kernel", "triple"])
def test_unstored_factors_send_the_messages_of_their_tables(term, sizes, monkeypatch):
    monkeypatch.setattr(factors, "PACKED", 500)
    monkeypatch.setattr(factors, "WORTH_BOUNDING", 0)
    rng = np.random.default_rng(1)
    domains = [columns(rng, size) for size in sizes]
    graph = bound(term, domains)
    [factor] = [factor for factor in graph.factors if factor.shape == sizes]
    table = factor.table()
    incoming = [np.where(rng.random(size) < 0.2, -np.inf, rng.normal(size=size)) for size in sizes]
    for axis in range(len(sizes)):
        scores = table + sum(v for i, v in enumerate(np.ix_(*incoming)) if i != axis)
        expected = np.moveaxis(scores, axis, 0).reshape(sizes[axis], -1).max(axis=1)
        np.testing.assert_allclose(factor.message(axis, incoming), expected)
        assert scores[factor.argmax(axis, 3, incoming)] == pytest.approx(expected[3])
    np.testing.assert_allclose(factor.entries(np.ix_(*map(np.arange, sizes))), table)
    assert factor.bound() >= table.max()
    assert pg.solve(graph).score == pytest.approx(direct_table(term, domains).max())


def test_many_terms_on_one_pair_share_their_kernels():
    a, b = (pg.Variable(name, 30) for name in "ab")
    gaps, before = np.subtract.outer(range(30), range(30)), len(kernel_cache._modules)
    graph = pg.bind(pg.Model(-(i + 0.5) * abs(a - b - i / 7) for i in range(200)))
    np.testing.assert_allclose(table_of(graph), -sum((i + 0.5) * abs(gaps - i / 7) for i in range(200)))
    assert len(kernel_cache._modules) - before <= 2


def test_a_sum_under_one_weight_stays_pairwise():
    a, b, c = (pg.Variable(name, 3) for name in "abc")
    graph = pg.bind(pg.Model(pg.weight("w") * (a * b - (b - c) ** 2) / 2))
    assert sorted(factor.scope for factor in graph) == [(0, 1), (1, 2)]


def test_labels_compare_by_name_and_index_by_position():
    pose, room = pg.Variable("pose", ["sit", "stand", "lie"]), pg.Variable("room", ["lie", "sit"])
    size = pg.Variable("size", [10, 30, 20])
    model = pg.Model(pg.require(pose == room), pg.require(pose != "sit"), pg.constant([9, 8, 1])[pose], -abs(size - 22))
    solution = pg.solve(pg.bind(model))
    assert (solution[pose].label, solution[room].label, solution[size].label) == ("lie", "lie", 20)
    assert (solution.assignment[pose], solution.score) == (2, -1)


def test_precision_follows_the_data():
    for dtype in (np.float32, np.float64):
        a = pg.Variable("a", pg.States(xy=np.ones((1, 3, 2), dtype)))
        assert pg.bind(pg.Model(pg.weight("w", 2) @ a.xy)).dtype == dtype


def test_a_kernel_of_one_variable_sees_each_frame_of_its_image():
    rng = np.random.default_rng(2)
    images, points = rng.random((3, 4, 5)), rng.normal(size=(3, 6, 2)) * 3
    a = pg.Variable("a", pg.States(xy=points))
    graph = pg.bind(pg.over_time(pg.Model(ridge(pg.per_frame(pg.Input("images")), a, (1, 2), 1))), images=images)
    scores = [[plain_ridge(image, xy, (1, 2), 1) for xy in own] for image, own in zip(images, points, strict=True)]
    assert pg.solve(graph).assignment[a].tolist() == np.argmax(scores, axis=1).tolist()


def test_a_kernel_that_leaves_its_range_is_reported(monkeypatch):
    monkeypatch.setattr(factors, "WORTH_BOUNDING", 0)
    a, b = (pg.Variable(name, pg.States(**columns(np.random.default_rng(0), 20))) for name in "ab")
    liar = pg.kernel(plain_ridge, range=(0, 0.01))
    with pytest.raises(pg.ModelError, match=r"plain_ridge.*declared range"):
        pg.solve(pg.bind(pg.Model(liar(TABLE + 1, a, b, 3.0))))


def test_a_thousand_terms_added_one_by_one_bind():
    chain = [pg.Variable(f"v{i}", 2) for i in range(1200)]
    total = sum(abs(a - b) for a, b in itertools.pairwise(chain))
    assert pg.solve(pg.bind(pg.Model(total))).score == 1199


def test_a_long_sum_inside_a_function_binds():
    a = pg.Variable("a", 3)
    assert pg.solve(pg.bind(pg.Model(pg.sqrt(sum(a * i for i in range(2001)))))).score == pytest.approx(4002000**0.5)


@pytest.mark.parametrize("side", [4, 5], ids=["interpreted", "generated"])
def test_constraints_on_whole_numbers_are_exact(side):
    points = np.indices((side, side), np.float32).reshape(2, 1, -1).transpose(1, 2, 0)
    a, b = (pg.Variable(name, pg.States(xy=points, id=20_000_000 + np.arange(side**2)[None])) for name in "ab")
    gap = pg.distance(a, b)
    assert pg.solve(pg.bind(pg.Model(gap, pg.require(gap**2 <= 2)))).score == pytest.approx(2**0.5)
    assert pg.solve(pg.bind(pg.Model(gap, pg.require(a.id == b.id)))).score == 0


def test_a_kernel_gets_bytes_as_signed_numbers():
    a, b = (pg.Variable(name, pg.States(grey=np.array([[value]], np.uint8))) for name, value in (("a", 3), ("b", 5)))
    assert pg.solve(pg.bind(pg.Model(pg.kernel(lambda x, y: x - y)(a.grey, b.grey)))).score == -2


def test_a_kernel_follows_the_variables_that_it_reads_from_outside():
    a, gain = pg.Variable("a", 3), 1
    scaled = pg.kernel(lambda x: gain * x)
    assert pg.solve(pg.bind(pg.Model(scaled(a)))).score == 2
    gain = 10
    assert pg.solve(pg.bind(pg.Model(scaled(a)))).score == 20
