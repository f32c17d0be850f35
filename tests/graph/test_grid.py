import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.jit import threads


def pyramid(rng, shapes, frames, channels, dtype):
    maps = tuple(rng.normal(size=(frames, *shape, channels)).astype(dtype) for shape in shapes)
    return Pyramid(maps, np.zeros((len(maps), 2)), np.ones((len(maps), 2)))


def window_by_window(maps, templates):
    count, rows, columns, _ = templates.shape
    found = [
        np.einsum("nijc,fijc->nf", templates, level[:, y : y + rows, x : x + columns].astype(float))
        for level in maps
        for y, x in itertools.product(range(level.shape[1] - rows + 1), range(level.shape[2] - columns + 1))
    ]
    return np.array(found).reshape(len(found), count, len(maps[0])).transpose(1, 2, 0)


@given(
    shapes=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=3),
    size=st.tuples(st.integers(1, 15), st.integers(1, 8)),
    frames=st.integers(1, 2),
    channels=st.sampled_from([1, 3, 19, 32]),
    count=st.sampled_from([1, 5, 16, 35]),
    dtype=st.sampled_from([np.float32, np.float32, np.float64]),
)
def test_responses_match_a_product_per_window(shapes, size, frames, channels, count, dtype):
    rng = np.random.default_rng(0)
    grid = Grid(pyramid(rng, shapes, frames, channels, dtype), size)
    templates = rng.normal(size=(count, *size, channels)) / np.sqrt(np.prod(size) * channels)
    responses = grid.responses(templates)
    assert responses.dtype == dtype
    assert responses.shape == (count, frames, grid.count)
    expected = window_by_window(grid.pyramid.maps, templates)
    np.testing.assert_allclose(responses, expected, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("size", [(5, 5), (13, 7)])
def test_threads_on_a_map_of_many_tiles_give_the_same_responses(monkeypatch, size):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr(threads, "CELLS_PER_THREAD", 1)
    rng = np.random.default_rng(0)
    grid = Grid(pyramid(rng, [(31, 170), (14, 9)], 1, 8, np.float32), size)
    templates = rng.normal(size=(3, *size, 8))
    np.testing.assert_allclose(grid.responses(templates), window_by_window(grid.pyramid.maps, templates), atol=2e-3)


def test_a_response_is_the_template_times_the_patch_at_the_same_state():
    rng = np.random.default_rng(0)
    grid = Grid(pyramid(rng, [(6, 9), (1, 5), (4, 4)], 1, 2, np.float64), (2, 3))
    template = rng.normal(size=(1, 2, 3, 2))
    patches = grid.patches(np.arange(grid.count)[None])
    np.testing.assert_array_equal(grid.all_patches(), patches)
    np.testing.assert_allclose(grid.responses(template)[0], (patches * template).sum(axis=(2, 3, 4)))


def test_a_box_surrounds_the_cells_of_its_window():
    grid = Grid(Pyramid((np.zeros((1, 4, 5, 1)),), np.array([[1.5, 1.5]]), np.array([[4.0, 4.0]])), (2, 3))
    np.testing.assert_allclose(grid.box[0, 0], [-0.5, -0.5, 11.5, 7.5])
    np.testing.assert_allclose(grid.xy[0, -1], [13.5, 11.5])
