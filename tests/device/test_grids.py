from functools import partial

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.compiler.peaks import peaks
from pgmtrack.device.choice import find_device, placed_factors
from pgmtrack.device.factor import OnDevice
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.spring import Spring
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.testing import check_factor


def pyramid(rng, shapes, step=1.0, frames=1, dtype=np.float32, offset=0):
    maps = tuple((offset + rng.normal(size=(frames, *shape, 3))).astype(dtype) for shape in shapes)
    steps = step * 1.3 ** np.arange(len(shapes))[:, None].repeat(2, axis=1)
    return pg.Pyramid(maps, rng.normal(size=(len(shapes), 2)), steps)


def parts(rng, types=2):
    a, b, c = (pg.Variable(name, pg.grid(pg.Input("cells"), size=(2, 3), types=types)) for name in "abc")
    terms = [pg.weight(own.name, initial=rng.normal(size=(types, 2, 3, 3)))[own.type] @ pg.patch(own) for own in (a, b)]
    terms += [pg.constant(rng.normal(size=(2, 3, 3))) @ pg.patch(c)]
    for child in (b, c):
        spring = pg.constant(rng.uniform(0.1, 0.5, (types, 4)))[child.type] @ ft.deformation(pg.offset(a, child))
        terms.append(pg.constant(rng.normal(size=(types, types)))[a.type, child.type] - spring)
    return pg.Model(*terms, 0.01 * b.xy.x, pg.weight("bias", initial=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("curves_by", [(1, 1), (2, 1), (1, 3), (2, 3)])
def test_a_spring_is_a_factor_between_any_two_pyramids(device, curves_by, dtype):
    rng = np.random.default_rng(0)
    grids = (
        Grid(pyramid(rng, [(5, 4), (3, 3), (3, 2), (2, 2)]), (1, 1)),
        Grid(pyramid(rng, [(6, 7), (4, 1), (4, 3)], 0.5), (2, 2)),
    )
    coefficients = np.broadcast_to(rng.normal(size=(*curves_by, 5)) / 3, (2, 3, 5)).copy()
    coefficients[..., 0] = [[0, -np.inf, 1], [2, -1, 0]]
    original = Spring((0, 1), grids, coefficients, np.dtype(dtype))
    (spring,) = placed_factors([original], find_device(device))
    assert isinstance(spring, OnDevice)
    check_factor(spring)

    from pgmtrack.device.tensors import upload

    for axis, table in enumerate([original.table(), original.table().T]):
        scores, states = rng.normal(size=table.shape[1]).astype(dtype), np.arange(len(table))
        partners = spring.partners(axis, states, upload(scores, spring.device))
        np.testing.assert_allclose((table + scores)[states, partners], (table + scores).max(axis=1), atol=1e-5)


def test_responses_and_springs_stay_on_the_device_and_give_the_same_answers(device, blocks):
    rng = np.random.default_rng(1)
    model, cells = parts(rng), pyramid(rng, [(9, 8), (6, 6), (1, 4)])
    plain = pg.bind(model, cells=cells)
    with pg.use_device(device):
        graph = pg.bind(model, cells=cells)
    assert graph.dtype == plain.dtype and sum(isinstance(own, OnDevice) for own in graph.factors) == 5
    assert TreeMessages(graph, span(graph)).held
    assert not any("_fetched" in vars(own) for own in graph.factors)
    assert pg.solve(graph).states.tolist() == pg.solve(plain).states.tolist()
    for own, other in zip(peaks(graph, -np.inf).best(5), peaks(plain, -np.inf).best(5), strict=True):
        np.testing.assert_allclose(own, other, atol=1e-4)
    found, expected = pg.marginals(graph), pg.marginals(plain)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
    for key, own in pg.statistics(expected).items():
        np.testing.assert_allclose(pg.statistics(found)[key], own, atol=1e-4)
    scores = [[own.score for own in pg.nbest(each, 3)] for each in (graph, plain)]
    np.testing.assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_responses_are_those_of_float64_in_every_frame_and_under_any_setting(device, offset, request):
    import torch

    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    rng = np.random.default_rng(2)
    cells, template = pyramid(rng, [(5, 6), (4, 3)], frames=3, offset=offset), rng.normal(size=(2, 3, 3))
    part = pg.Variable("part", pg.grid(pg.Input("cells"), size=(2, 3)))
    response = pg.constant(template) @ pg.patch(part)
    expected = np.einsum("fprck,rck->fp", Grid(cells, (2, 3)).all_patches().astype(float), template)
    for term, scores, setting in (response, expected, "ieee"), (-abs(response), -abs(expected), "tf32"):
        matmul.fp32_precision = setting
        with pg.use_device(device), torch.autocast(device):
            graph = pg.bind(pg.over_time(pg.Model(term)), cells=cells)
        np.testing.assert_allclose([own.table() for own in graph], scores, atol=1e-5, rtol=0)


def test_a_map_with_a_nan_is_refused_by_its_term(device):
    rng = np.random.default_rng(3)
    cells = pyramid(rng, [(5, 6)])
    cells.maps[0][0, 2, 2] = np.nan
    with pg.use_device(device), pytest.raises(pg.ModelError, match="NaN"):
        pg.bind(parts(rng), cells=cells)
