import itertools

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import pgmtrack as pg
import pgmtrack.features as ft

ROWS, COLUMNS = 16, 24


def blobs(cells, deviation=1.2):
    """Gaussians (frames, joints, rows, columns) at places (frames, joints, 2) given as column and row."""
    grid = np.indices((ROWS, COLUMNS))[::-1].transpose(1, 2, 0)
    return np.exp(-np.square(grid - np.asarray(cells, float)[..., None, None, :]).sum(-1) / 2 / deviation**2)


def test_a_box_puts_each_cell_at_the_mean_of_its_pixels():
    x, y = np.meshgrid(np.arange(200.0), np.arange(150.0))
    pooled = [
        axis[30 : 30 + 5 * ROWS, 7 : 7 + 4 * COLUMNS].reshape(ROWS, 5, COLUMNS, 4).mean((1, 3)) for axis in (x, y)
    ]
    maps = ft.heat_maps([pooled], ["x", "y"], box=(7, 30, 4 * COLUMNS, 5 * ROWS))
    points = np.random.default_rng(0).uniform((10, 35), (100, 105), (1, 50, 2))
    np.testing.assert_allclose(np.dstack([ft.heat(maps, points, axis) for axis in "xy"]), points, atol=1e-3)


@pytest.mark.parametrize("scale", [lambda maps: maps, lambda maps: np.log(maps) - 3], ids=["plain", "log"])
def test_a_point_comes_back_from_its_heat_map_under_any_transform(scale):
    random = np.random.default_rng(1)
    transforms = np.dstack([4 * np.eye(2) + random.normal(size=(6, 2, 2)), random.uniform(0, 99, (6, 2, 1))])
    cells = random.uniform(2, 13, (6, 2))
    cells[0] = 4.5, 7.5  # midway between four cells
    points = np.einsum("fij,fj->fi", transforms, np.column_stack([cells, np.ones(6)]))
    maps = ft.heat_maps(scale(blobs(cells[:, None])), ["nose"], transform=transforms)
    np.testing.assert_allclose(ft.heat_peaks(maps, "nose", 1).xy[:, 0], points, atol=0.01)
    np.testing.assert_allclose(maps.to_cells(points[:, None])[:, 0], cells, atol=1e-4)


def test_heat_interpolates_as_scipy_does_and_is_least_off_the_map():
    values = np.random.default_rng(2).normal(size=(1, 1, ROWS, COLUMNS))
    maps = ft.heat_maps(values, ["nose"], transform=np.eye(2, 3))
    points = np.random.default_rng(3).uniform(0, 15, (1, 30, 2))
    expected = map_coordinates(values[0, 0], points[0].T[::-1], order=1)
    np.testing.assert_allclose(ft.heat(maps, points, "nose")[0], expected, atol=1e-5)
    np.testing.assert_allclose(ft.heat(maps, [[(-1, 3), (3, 99), (np.nan, 3)]], "nose"), values.min(), rtol=1e-6)


def test_peaks_come_best_first_and_then_other_cells_each_once():
    values = blobs([[(4, 4)]]) / 2 + blobs([[(18, 10)]])
    maps = ft.heat_maps(values, ["nose"], transform=np.eye(2, 3))
    peaks = ft.heat_peaks(maps, "nose", 6)
    np.testing.assert_allclose(peaks.xy[0, :2], [(18, 10), (4, 4)], atol=1e-3)
    assert set(map(tuple, peaks.xy[0, 2:])) == {(17, 10), (19, 10), (18, 9), (18, 11)}
    np.testing.assert_allclose(
        np.sort(ft.heat_cells(maps, "nose", 9).score[0]), np.sort(values.ravel())[-9:], rtol=1e-6
    )
    joined = ft.with_peaks(pg.States(xy=[[(1.0, 2.0)]]), maps, "nose", count=1)
    np.testing.assert_allclose(joined.xy, [[(1, 2), (18, 10)]], atol=1e-3)


def test_a_limb_on_heat_maps_scores_as_enumeration_does():
    values = np.random.default_rng(4).random((1, 3, ROWS, COLUMNS))
    maps = ft.heat_maps(pg.Input("maps"), ["a", "b", ("a", "b")], transform=np.eye(2, 3))
    a, b = (pg.Variable(name, ft.heat_cells(maps, name, 12)) for name in "ab")
    model = pg.Model(a.score, ft.heat(maps, b, "b"), ft.heat_between(maps, a, b))
    first, second, limb = values[0]
    best = [np.argwhere(own >= np.sort(own.ravel())[-12]) for own in (first, second)]
    expected = max(first[*p] + second[*q] + limb[*(p + q + 1) // 2] for p, q in itertools.product(*best))
    assert pg.solve(pg.bind(model, maps=values)).score == pytest.approx(expected, rel=1e-5)


def test_pooling_carries_a_peak_along_the_flow_to_a_frame_that_lacks_it():
    wall = np.random.default_rng(5).integers(256, size=(16, 40, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    frames = [wall[:, 20 - 4 * at :][:, : 4 * COLUMNS] for at in range(5)]  # a cell a frame
    values = blobs([[(8 + at, 8)] for at in range(5)])
    values[3] = 0
    pooled = ft.pooled_heat(ft.heat_maps(values, ["nose"], box=(0, 0, 96, 64)), frames, fading=0.5)
    peak = ft.heat_peaks(pooled, "nose", 1)
    np.testing.assert_allclose(peak.xy[3, 0], (4 * 11 + 1.5, 4 * 8 + 1.5), atol=0.5)
    others = 0.125 + 0.25 + 0.5 + 0.5
    assert peak.score[3, 0] == pytest.approx(others / (1 + others), rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": np.zeros((2, ROWS, COLUMNS, 1))}, "moveaxis"),
        ({"values": np.full((2, 1, 4, 4), -np.inf)}, "floor"),
        ({"values": [np.zeros((1, 4, 4)), np.zeros((1, 5, 4))]}, "one size"),
        ({"box": None}, "Say where"),
        ({"transform": np.eye(2, 3)}, "Say where"),
        ({"box": [(0, 0, 9, 9)] * 3}, "one for each frame"),
        ({"box": (0, 0, 0, 9)}, "over 0"),
        ({"box": None, "transform": np.ones((2, 3))}, "one line"),
        ({"joints": ["tail"]}, 'no heat map for "nose"'),
    ],
)
def test_unusable_heat_maps_are_refused_with_the_cause(change, message):
    with pytest.raises(pg.InputError, match=message):
        given = {"values": np.zeros((2, 1, 4, 4)), "joints": ["nose"], "box": (0, 0, 9, 9)} | change
        ft.heat_peaks(ft.heat_maps(**given), "nose")
