"""Gradients against central differences of log Z, summed over every assignment, and of a solution's score."""

import numpy as np
import pytest
from scipy.special import logsumexp

import pgmtrack as pg
from pgmtrack.compiler import expectations, factors

a, b, c = (pg.Variable(name, pg.Input(name)) for name in "abc")
w, table = pg.weight("w"), pg.weight("table", (3, 3))


def points(rng, frames=1, names="ab"):
    return {n: {"xy": rng.normal(size=(frames, 3, 2)), "score": rng.normal(size=(frames, 3))} for n in names}


def chain(rng):
    z, first = pg.Variable("z", 3), pg.per_frame(np.arange(5) == 0)
    seen = pg.weight("emits", (3, 2))[z, pg.per_frame(np.array([0, 1, 1, 0, 1]))] + w * pg.per_frame(pg.Input("u"))[z]
    start = pg.where(first, pg.weight("start", 3)[z], 0)
    return pg.over_time(pg.Model(seen, start, w), table[z, z.next]), {"u": rng.normal(size=(5, 3))}


def loops(rng):
    limb = -w * (pg.distance(a, b) - pg.Input("rest")["arm"]) ** 2 + pg.require(a.state != b.state)
    moves = pg.weight("drift", 2) @ (a.next.xy - b.xy), table[b, b.next] * b.next.score
    return pg.over_time(pg.Model(w * a.score, limb), *moves), points(rng, 3) | {"rest": {"arm": np.array(0.7)}}


def algebra(rng):
    u, v, turn = a.xy - b.xy, c.xy - b.xy, pg.Input("turn")
    angle = pg.arccos(pg.clip(u @ v / pg.norm(u) / pg.norm(v), -0.9, 0.9)) + np.arctan2(u.y, v.x)
    shape = pg.cross(u, v) + (turn @ u).max() - (v @ pg.matmul(turn, turn.T)).min() + abs(u.x) ** 1.5
    rest = pg.log(1 + pg.exp(u.x)) * pg.sqrt(2 + np.sin(v.y)) + np.tanh(a.score * np.cos(c.score)) + u.y % 0.7
    model = pg.Model(w * angle + shape + rest, pg.weight("mix", (3, 2)) @ u @ pg.vector(a.score, b.score, 1))
    return model, points(rng, names="abc") | {"turn": rng.normal(size=(2, 2))}


def parts(rng, cross=False):
    p, q = (pg.Variable(name, pg.grid(pg.Input("cells"), size=(2, 1), types=2)) for name in "pq")
    d = pg.offset(q, p) - pg.Input("anchor")[p.type]
    spring = pg.weight("spring", (2, 4))[p.type] @ pg.vector(d.x**2, d.x, d.y**2, d.y)
    spring += w * (pg.distance(p, q) / 2) ** 2 + (pg.weight("shear", initial=0) * d.x * d.y if cross else 0)
    looks = [pg.weight("look", (2, 2, 1, 2))[v.type] @ pg.patch(v) for v in (p, q)]
    inputs = {"cells": rng.normal(size=(3, 3, 2)), "anchor": rng.normal(size=(2, 2))}
    return pg.Model(looks, table[p.type, q.type] - spring), inputs


def paths(rng):
    fixed = {name: pg.States(**columns) for name, columns in points(rng, 4).items()}
    p, q = (pg.Variable(name, domain) for name, domain in fixed.items())
    gap = (p.xy - q.xy) * pg.per_frame(pg.Input("scale"))
    model = pg.collapse(pg.Model(w * pg.norm(gap)), fixed) + pg.path_var(gap) * pg.path_max(gap.next.x)
    return model + pg.path_reach(gap) + w * pg.path_mean(gap.y), {"scale": rng.normal(size=4)}


def lattice(rng):
    x = pg.Field("x", (2, 2), 3)
    terms = pg.Input("unary")[..., x], table[x[:, 1:], x[:, :-1]], w * pg.Input("edges") * (x[1:] != x[:-1])
    return pg.Model(*terms), {"unary": rng.normal(size=(2, 2, 3)), "edges": rng.normal(size=2)}


CASES = [chain, loops, algebra, parts, lambda rng: parts(rng, cross=True), paths, lattice]


def enumerated(graph):
    states = np.indices(graph.variables.sizes, sparse=True)
    return logsumexp(sum(factor.table()[tuple(states[v] for v in factor.scope)] for factor in graph))


def combined(function, *trees):
    """Of the arrays at the same place in nested dictionaries, in a list."""
    if not isinstance(trees[0], dict):
        return [function(*trees)]
    return [
        each
        for key in trees[0]
        if all(key in t for t in trees)
        for each in combined(function, *(t[key] for t in trees))
    ]


@pytest.mark.parametrize("way", ["log Z", "log Z in blocks", "score"])
@pytest.mark.parametrize("case", CASES, ids=["chain", "loops", "algebra", "parts", "shear", "paths", "lattice"])
def test_gradients_by_weights_and_inputs_are_the_slopes(case, way, monkeypatch):
    monkeypatch.setattr(factors, "INTERPRETED", 10**6)
    if way == "log Z in blocks":
        monkeypatch.setattr(expectations, "_WHOLE", 0)
        monkeypatch.setattr(expectations, "_BLOCK", 7)
    rng = np.random.default_rng(0)
    model, inputs = case(rng)
    weights = {key: np.array(rng.normal(size=own.shape) * (key != "shear")) for key, own in model.weights.items()}

    def bound():
        given = {name: pg.States(**own) if name in "abc" else own for name, own in inputs.items()}
        return pg.bind(model, weights, **given)

    answer = pg.solve(bound()) if way == "score" else pg.marginals(bound())
    found = pg.gradients(answer, list(inputs))

    def check(array, gradient):
        direction, original, ends = rng.normal(size=array.shape), array.copy(), []
        for step in (1e-6, -1e-6, 0):
            array[...] = original + step * direction
            ends.append(pg.score(bound(), answer.states) if way == "score" else enumerated(bound()))
        assert gradient.shape == array.shape
        assert (gradient * direction).sum() == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=1e-5)

    assert (found.weights.keys(), found.inputs.keys()) == (weights.keys(), inputs.keys())
    assert len(combined(check, weights | inputs, found.weights | found.inputs)) >= len(weights) + len(inputs)
    assert all(combined(np.allclose, pg.statistics(answer), found.weights))


def test_a_gradient_that_would_pass_through_a_feature_is_refused():
    @pg.feature
    def exp(scores):
        return np.exp(scores)

    graph = pg.bind(pg.Model(exp(a.score)), a=pg.States(score=np.zeros((1, 2))))
    with pytest.raises(pg.ModelError, match=r"No gradient passes through exp\(a.score\)"):
        pg.gradients(pg.marginals(graph), ["a"])


def test_a_state_that_scores_minus_infinity_stays_forbidden_under_a_zero_weight():
    graph = pg.bind(pg.Model(w * a.score), {"w": 0}, a=pg.States(score=[[1, 3, -np.inf]]))
    assert pg.marginals(graph)[a].tolist() == [0.5, 0.5, 0]
    assert pg.statistics(pg.marginals(graph))["w"] == pytest.approx(2)


@pytest.mark.parametrize("ask", [pg.solve, pg.marginals])
def test_a_single_frame_has_no_transitions(ask):
    graph = pg.bind(pg.over_time(pg.Model(w * a.score), table[a, a.next]), a=pg.States(score=np.ones((1, 3))))
    found = pg.statistics(ask(graph))
    assert found["w"] == pytest.approx(1) and np.array_equal(found["table"], np.zeros((3, 3)))
