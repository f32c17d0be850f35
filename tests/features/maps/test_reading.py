import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft


def plane(stride, frames=2):
    """Maps whose value at the pixel (x, y) of frame t is x + 100 y + 1000 t."""
    y, x = (np.mgrid[:6, :8] + 0.5) * stride - 0.5
    return x + 100 * y + 1000 * np.arange(frames)[:, None, None]


@pytest.mark.parametrize("stride", [1, 4])
def test_a_cell_is_read_at_its_centre_and_between_cells_in_proportion(stride):
    xy = np.random.default_rng(0).uniform(1.5, 5, (2, 7, 2))
    assert ft.at(plane(stride), xy, stride) == pytest.approx(xy @ (1, 100) + [[0], [1000]], rel=1e-5)


def test_a_point_outside_takes_the_edge_and_an_unknown_one_no_value():
    found = ft.at(plane(1, frames=1), np.array([[[-5, 2], [50, 50], [np.nan, 0], [np.inf, 0]]]))
    np.testing.assert_array_equal(found, [[200, 507, np.nan, 7]])


def test_one_map_serves_all_frames_and_one_set_of_points_all_maps():
    coloured = plane(1)[..., None] * (1, 2)
    assert ft.at(coloured[:1], np.array([[[1, 0]], [[2, 0]]])).tolist() == [[[1, 2]], [[2, 4]]]
    assert ft.at(coloured, np.array([[[1, 0]]])).tolist() == [[[1, 2]], [[1001, 2002]]]


def test_a_model_picks_the_candidate_on_the_highest_value():
    spot = pg.Variable("spot", pg.States(xy=[[[1, 1], [2, 3], [7, 0]]]))
    graph = pg.bind(pg.Model(ft.at(pg.Input("heat"), spot)), heat=plane(1, frames=1))
    assert pg.solve(graph)[spot].xy.tolist() == [2, 3]


@pytest.mark.parametrize(("maps", "xy"), [((6, 8), (1, 1, 2)), ((1, 1, 8), (1, 1, 2)), ((2, 6, 8), (3, 1, 2))])
def test_maps_that_do_not_fit_are_refused(maps, xy):
    with pytest.raises(pg.InputError, match=r"ft\.at"):
        ft.at(np.zeros(maps), np.zeros(xy))
