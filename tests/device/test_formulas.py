"""The expected values are NumPy's, from the interpreter, which shares no code with generated terms."""

from functools import partial

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.compiler.bound import bound_model
from pgmtrack.device.factor import OnDevice

a, b = (pg.Variable(name, pg.Input(name)) for name in "ab")
gap, d = pg.distance(a, b), a.xy - b.xy
TABLE = pg.constant(np.random.default_rng(0).normal(size=(20, 20)))
SHAPE = 18, 17

STILL = {
    "limb": -((gap - 1) ** 2),
    "functions": pg.exp(-gap) + pg.log(1 + gap) * np.arctan2(d.x, d.y) + gap**1.5 - abs(d.x) / (1 + gap),
    "branches": pg.where((d.x > 0) & ~(d.y == 0), pg.minimum(gap, 1), pg.maximum(d.y, 0)) + np.floor(d.x * d.y),
    "forbidding": pg.require(gap < 2),
    "lookup": TABLE[a, b] * gap + TABLE[pg.minimum(np.floor(gap), 3), b],
    "long vectors": -pg.norm(a.look - b.look) + (a.look * b.look).max(),
}
PATHS = {
    "sum": pg.path_sum(-((gap - 1) ** 2)),
    "mean of steps": pg.path_mean(pg.norm(a.next.xy - b.xy)),
    "variance": -pg.path_var(d),
    "reach": pg.path_reach(d) - pg.path_max(pg.norm(a.look - b.look)),
    "forbidding": pg.require(pg.path_max(gap) < 3),
}


def inputs(frames):
    rng = np.random.default_rng(1)
    return {
        name: pg.States(xy=rng.normal(size=(frames, count, 2)), look=rng.normal(size=(frames, count, 20)))
        for name, count in zip("ab", SHAPE, strict=True)
    }


def on_paths(term):
    return pg.collapse(pg.Model(0 * a.xy.x, 0 * b.xy.x), {a: pg.Input("a"), b: pg.Input("b")}) + term


def interpreted(graph):
    """The last term in each frame."""
    bound, states = bound_model(graph), np.indices(SHAPE).reshape(2, -1).T
    selection = bound.selection(np.tile(states, len(graph.variables) // 2))
    with np.errstate(all="ignore"):
        return selection.array(bound.model.terms[-1]).reshape(-1, *SHAPE)


def compare(model, frames, device):
    with pg.use_device(device):
        graph = pg.bind(model, **inputs(frames))
    assert graph.factors and all(isinstance(own, OnDevice) for own in graph.factors)
    expected = interpreted(graph)
    for factor, table in zip(graph.factors, expected, strict=True):
        np.testing.assert_allclose(factor.entries([np.arange(5), np.array(2)]), table[:5, 2], atol=1e-12)
        np.testing.assert_allclose(factor.table(), table, atol=1e-12)
    assert pg.solve(graph).score == pytest.approx(expected.max(axis=(1, 2)).sum())


@pytest.mark.parametrize("name", STILL)
def test_a_term_has_numpys_value_in_every_frame(device, blocks, name):
    compare(pg.over_time(pg.Model(STILL[name])), 2, device)


@pytest.mark.parametrize("frames", [1, 4])
@pytest.mark.parametrize("name", PATHS)
def test_a_term_on_paths_has_numpys_value(device, name, frames):
    compare(on_paths(PATHS[name]), frames, device)


def test_terms_compile_whole(device, monkeypatch):
    """On the CPU they are only traced, since building each kernel would take many seconds."""
    import torch

    monkeypatch.setattr("pgmtrack.device.tensors.EAGER_CELLS", 0)
    if device == "cpu":
        traced = partial(torch.compile, dynamic=True, fullgraph=True, backend="eager")
        monkeypatch.setattr("pgmtrack.device.tensors.compiled", traced)
    compare(on_paths(pg.minimum(PATHS["variance"], pg.path_mean(STILL["lookup"] * STILL["branches"]))), 4, device)


def test_a_branch_on_a_root_is_numpys(device):
    given = inputs(1)
    gaps = np.sqrt(np.square(given["a"]["xy"][0, :, None] - given["b"]["xy"][0]).sum(axis=-1))
    with pg.use_device(device):
        (factor,) = pg.bind(pg.Model(pg.require(gap == pg.constant(gaps)[a, b])), **given).factors
    assert isinstance(factor, OnDevice) and not factor.table().any()


def test_torch_knows_the_compilers_options(device):
    from pgmtrack.device.tensors import compiled

    assert compiled(lambda values: values).get_compiler_config()["eager_numerics.division_rounding"]


def test_a_branch_on_a_sum_that_torch_would_reorder_stays_on_the_processor(device):
    with pg.use_device(device):
        graph = pg.bind(on_paths(pg.require(pg.path_sum(gap) < 7)), **inputs(4))
    assert not any(isinstance(own, OnDevice) for own in graph.factors)


@pytest.mark.parametrize("term", [pg.sqrt(d.x), TABLE[np.floor(d.x), b]])
def test_a_score_that_is_nan_names_its_term(device, term):
    with pg.use_device(device), pytest.raises(pg.ModelError, match="NaN or \\+inf"):
        pg.solve(pg.bind(pg.Model(term), **inputs(1)))
