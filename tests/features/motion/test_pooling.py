from itertools import product

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

CHANGES = np.random.default_rng(0).normal(0, 20, (48, 64, 3, 2)).astype(np.float32)
PICTURE = np.zeros((48, 64, 3), np.uint8)


def test_cells_are_means_of_pixels_and_of_parts_of_them():
    box = np.array([3, 5, 18, 15]) - 0.5
    doubled = CHANGES.repeat(2, 0).repeat(2, 1)[10:30, 6:36]
    expected = doubled.reshape(4, 5, 6, 5, 6).mean(axis=(1, 3))
    found = ft.motion_windows(CHANGES, box[None, None], (4, 6), normalise=False)
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-4)


def test_a_cell_is_normalised_by_its_eight_blocks():
    box = np.array([[[0, 0, 16, 16]]]) - 0.5
    plain, found = (ft.motion_windows(CHANGES, box, (4, 4), on).reshape(4, 4, 3, 2) for on in (False, True))
    norms = [np.abs(plain[y : y + 2, x : x + 2, t : t + 2]).sum() for y, x, t in product((0, 1), (1, 2), (0, 1))]
    np.testing.assert_allclose(found[1, 2, 1], sum(plain[1, 2, 1] / (n + 12.75) for n in norms) / 2, rtol=1e-5)


def test_motion_lands_in_the_cells_of_the_map_that_it_stacks_with():
    changes = np.zeros((48, 64, 1, 1), np.float32)
    changes[20:24, 32:36] = 7
    hog = ft.hog_pyramid(PICTURE, cell=4, interval=1)
    both = ft.stacked(hog, ft.motion_pyramid(changes, like=hog, normalise=False))
    for cells, plain, origin, step in zip(both.maps, hog.maps, both.origins, both.steps, strict=True):
        np.testing.assert_array_equal(cells[..., :32], plain)
        (row,), (column,) = np.nonzero(cells[0, ..., 32] > 1e-4)
        assert (np.abs(origin + step * (column, row) - (33.5, 21.5)) < step / 2).all()
        assert cells[0, row, column, 32] == pytest.approx(7 * 16 / step.prod())


def test_pyramids_with_other_cells_are_refused():
    with pytest.raises(pg.ModelError, match="same cells"):
        ft.stacked(ft.hog_pyramid(PICTURE), ft.channel_pyramid(PICTURE))
