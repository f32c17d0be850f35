"""Tensors that lie on a device serve wherever arrays do."""

import numpy as np
import pytest

import pgmtrack as pg

torch = pytest.importorskip("torch")

from pgmtrack.torch import Layer  # noqa: E402

a, b = (pg.Variable(name, pg.Input(name)) for name in "ab")
part = pg.Variable("part", pg.grid(pg.Input("cells")))
MODEL = pg.Model(a.score, pg.patch(part).sum(), pg.Input("bonus")[b], -pg.weight("w", initial=1) * pg.distance(a, b))
SHAPES = {"xy": (2, 1, 3, 2), "score": (2, 1, 3), "cells": (2, 1, 2, 2, 1), "bonus": (2, 3)}
ARRAYS = {name: np.random.default_rng(0).normal(size=shape) for name, shape in SHAPES.items()}


def inputs(xy, score, cells, bonus):
    cells = pg.Pyramid((cells,), np.zeros((1, 2)), np.ones((1, 2)))
    return {"a": pg.States(xy=xy, score=score), "b": pg.States(xy=2 * xy), "cells": cells, "bonus": bonus}


def test_a_layer_and_bind_take_inputs_truth_and_weights_from_a_device(device):
    expected = pg.marginals(pg.bind(MODEL, **inputs(**{name: own[1] for name, own in ARRAYS.items()})))
    tensors = {name: torch.tensor(own, device=device, requires_grad=True) for name, own in ARRAYS.items()}
    with torch.device(device):
        layer = Layer(MODEL, {"w": torch.ones(())})
    graph = pg.bind(MODEL, layer.weights, **inputs(**{name: own[1] for name, own in tensors.items()}))
    assert pg.log_z(graph) == pytest.approx(expected.log_z)

    given = inputs(**tensors)
    results = layer.log_z(**given), layer.nll(layer.decode(**given), **given), layer(**given)[a]
    assert {own.device.type for own in results} == {device}
    results[0][1].backward()
    np.testing.assert_allclose(tensors["score"].grad[1, 0].tolist(), expected[a])
    np.testing.assert_allclose(layer.w.grad.item(), pg.statistics(expected)["w"])


def test_tables_and_ragged_columns_may_lie_on_a_device(device):
    table = torch.tensor([[0.0, 3], [1, 2]], device=device)
    assert pg.solve(pg.from_tables([2, 2], [((0, 1), table)])).score == 3
    assert pg.solve(pg.bind(pg.Model(pg.constant(table)[a, a]), a=pg.States(score=table[:1]))).score == 2
    assert pg.solve(pg.bind(pg.over_time(pg.Model(a.score)), a=pg.States(score=[table[0], table[1, :1]]))).score == 4


def test_indices_and_assignments_may_lie_on_a_device(device):
    x, states = pg.Field("x", 3, 2), torch.tensor([0, 1, 1], device=device)
    ends = torch.tensor([[0, 1], [1, 2]], device=device)
    graph = pg.bind(pg.Model(x[pg.Input("i")] != x[pg.Input("j")]), i=ends[0], j=ends[1])
    assert pg.score(graph, states) == pg.score(graph, {x: states}) == pg.solve(pg.clamp(graph, {x: states})).score == 1
    assert pg.solve(pg.clamp(graph, {x[0]: states[1]})).states.tolist() == [1, 0, 1]
    assert pg.solve(graph, start=states).score == 2
