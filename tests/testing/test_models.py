import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.compiler import arithmetic
from pgmtrack.testing import check_model

RNG = np.random.default_rng(0)
IMAGE = RNG.random((6, 6))
a, b = (pg.Variable(name, pg.Input(name)) for name in "ab")


def candidates(frames=1, states=6):
    rng = np.random.default_rng(1)
    return {
        v: pg.States(xy=rng.uniform(0, 5, (frames, states, 2)), score=rng.normal(size=(frames, states))) for v in "ab"
    }


@pg.kernel(range=(0, 1))
def midway(image, p, q):
    return image[int((p[1] + q[1]) / 2), int((p[0] + q[0]) / 2)]


@pg.feature
def height(joint):
    return -joint.xy[..., 1]


ARM = pg.Model(a.score, pg.weight("up") * height(b), -((pg.distance(a, b) - 2) ** 2), pg.require(a.x < b.x + 2))
MOVING = pg.over_time(ARM, -pg.distance(a, a.next), pg.weight("drift", initial=[1, 2]) @ (b.next.xy - a.xy))


def on_paths():
    paths = pg.collapse(MOVING, {v: RNG.integers(6, size=(3, 9)) for v in (a, b)})
    return paths + pg.path_var(a.xy - b.xy) / (1 + pg.path_reach(b)) + pg.path_max(a.next.score), candidates(3)


def on_grids():
    maps = tuple(RNG.normal(size=(1, n, n, 2)).astype(np.float32) for n in (7, 4))
    pyramid = pg.Pyramid(maps, np.zeros((2, 2)), np.array([[1.0, 1], [2, 2]]))
    root, part = pg.Variable("root", pg.grid(pyramid, (2, 2))), pg.Variable("part", pg.grid(pyramid, (2, 2), types=2))
    filters, offset = pg.weight("filters", initial=RNG.normal(size=(2, 2, 2, 2))), pg.offset(root, part)
    return pg.Model(filters[0] @ pg.patch(root), filters[part.type] @ pg.patch(part), -(offset @ offset)), {}


def on_fields():
    x, colours = pg.Field("x", (2, 3), 3), pg.constant(RNG.normal(size=(3, 2)))
    terms = [pg.constant(RNG.normal(size=(2, 3, 3)))[..., x], -IMAGE[:2, :2] * (x[:, 1:] != x[:, :-1]), x.sum() + 1]
    terms += [pg.norm(colours[x] - RNG.normal(size=(2, 3, 2))), pg.count(x > 0, axis=0) ** 2 * IMAGE[0, :3]]
    return pg.Model(*terms, pg.all_different(x, axis=0)), {}


def ragged_and_optional():
    found = pg.States(score=[RNG.normal(size=n) for n in (2, 3)], id=[np.arange(2), np.arange(3)])
    birds = [pg.Variable(name, found, optional=True) for name in "uv"]
    rules = pg.all_different(birds, "id"), -(pg.count(v.present for v in birds) ** 2)
    return pg.over_time(pg.Model(birds[0].score * birds[1].score + birds[0].score, *rules)), {}


def continuous():
    point, seen = pg.Variable("point", pg.Real(2)), np.where(IMAGE[:, :2] < 0.2, np.nan, IMAGE[:, :2])
    near = pg.Model(-pg.nansum((point - pg.per_frame(seen)) ** 2))
    return pg.over_time(near, -pg.weight("steady") * pg.huber(pg.distance(point, point.next), 0.5)), {}


@pytest.mark.parametrize(
    "made",
    [
        lambda: (pg.one_of(ARM + midway(IMAGE, a, b), ARM), candidates(states=100)),
        lambda: (MOVING, candidates(4)),
        on_paths,
        on_grids,
        on_fields,
        continuous,
        ragged_and_optional,
    ],
)
def test_a_sound_model_passes(made):
    model, inputs = made()
    check_model(model, **inputs)


@pg.kernel(range=(0, 6.5))
def narrow(p, q):
    return abs(p[0] - q[0]) + abs(p[1] - q[1])


@pg.kernel
def outside(image, p):
    return image[0, int(p[0]) + 2]


@pg.kernel
def overflows(state):
    return 1.0 if int(state + 1) * 2**62 * 4 > 0 else 0.0


@pg.feature
def noisy(joint):
    return RNG.normal(size=joint.score.shape)


@pytest.mark.parametrize(
    ("term", "complaint"),
    [
        (narrow(a, b), "declared range"),
        (outside(IMAGE, a), "IndexError"),
        (overflows(a.state), "as written"),
        (noisy(a), "as written"),
    ],
)
def test_a_broken_plugin_is_caught(term, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_model(ARM + term, **candidates(states=200))


def test_a_fault_of_the_compiler_is_caught(monkeypatch):
    monkeypatch.setitem(arithmetic._OPERATORS, "norm", arithmetic._OPERATORS["squared_norm"])
    with pytest.raises(AssertionError, match="as written"):
        check_model(pg.Model(pg.norm(a.xy)), **candidates())
