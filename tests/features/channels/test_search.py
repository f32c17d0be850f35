from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.graph.grid import Grid

SIZE = (4, 3)


def random_trees(rng, count=12, depth=3, entries=24):
    nodes = 2**depth - 1
    read = np.stack([rng.integers(entries, size=(count, nodes)), rng.integers(-8, entries, (count, nodes))], -1)
    return ft.Trees(
        read.clip(-1), rng.normal(size=(count, nodes)), rng.normal(size=(count, nodes + 1)), np.full(count, -1.0)
    )


def running_sums(trees, window):
    values, added = np.append(window, 0), []
    for read, thresholds, leaves in zip(trees.entries, trees.thresholds, trees.leaves, strict=True):
        node = 0
        while node < len(read):
            node = 2 * node + 1 + (values[read[node, 0]] - values[read[node, 1]] > thresholds[node])
        added.append(leaves[node - len(read)])
    return np.cumsum(added)


@pytest.fixture
def pyramid():
    rng = np.random.default_rng(1)
    maps = tuple(rng.normal(size=(1, *shape, 2)).astype(np.float32) for shape in ((30, 25), (9, 8), (3, 2)))
    return pg.Pyramid(maps, np.zeros((3, 2)), np.array([[1.0, 1], [3, 3], [9, 9]]))


@pytest.mark.parametrize("stride", [1, 2])
def test_the_cascade_keeps_just_the_windows_that_stay_over_every_floor(pyramid, stride):
    trees, grid = random_trees(np.random.default_rng(0)), Grid(pyramid, SIZE)
    sums = np.array([running_sums(trees, window) for window in grid.all_patches()[0]])
    kept = (sums >= -1).all(axis=1) & (grid["row"][0] % stride == 0) & (grid["column"][0] % stride == 0)
    found = ft.cascade(pyramid, trees, SIZE, stride)
    assert 10 < found.count == kept.sum() < len(kept) / 1.2
    expected = dict(zip(map(tuple, grid["box"][0, kept]), sums[kept, -1], strict=True))
    np.testing.assert_allclose(found.score[0], [expected[tuple(box)] for box in found.box[0]], atol=1e-5)
    np.testing.assert_allclose(ft.tree_scores(grid.all_patches(), trees)[0], sums[:, -1], atol=1e-5)
    np.testing.assert_allclose(
        ft.cascade(pyramid, trees, SIZE, stride, most=5).score[0], np.sort(sums[kept, -1])[:-6:-1], atol=1e-5
    )


def test_a_box_that_is_a_little_off_gets_the_nearest_window(pyramid):
    grid = Grid(pyramid, SIZE)
    np.testing.assert_array_equal(
        ft.nearest_windows(pyramid, grid["box"] + (0.3, -0.4, 0.2, 0.1), SIZE), grid.all_patches()
    )


@pytest.mark.parametrize("entry", [24, -2, np.nan])
def test_trees_that_read_outside_the_window_are_refused(pyramid, entry):
    trees = random_trees(np.random.default_rng(0))
    with pytest.raises(pg.ModelError, match="trained on"):
        ft.cascade(pyramid, replace(trees, entries=np.full(trees.entries.shape, entry)), SIZE)


def test_boxes_vote_with_those_like_them_by_their_scores():
    boxes = np.array([[[0.0, 0, 40, 100], [4, 0, 44, 100], [200, 0, 240, 100]]])
    found = ft.voted(boxes, 2 * np.log([[3.0, 1, 1]]), temperature=2)
    np.testing.assert_allclose(found[0], [[1, 0, 41, 100], [1, 0, 41, 100], boxes[0, 2]])
