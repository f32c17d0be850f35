import numpy as np
import pytest

import pgmtrack as pg

ARM = pg.Skeleton.from_edges([("shoulder", "elbow"), ("elbow", "wrist")])


def test_extra_parts_are_evenly_spaced_along_their_limb():
    tree = pg.part_tree(ARM, [2, 0])
    assert tree.edges == (
        ("shoulder", "elbow 1/3"),
        ("elbow 1/3", "elbow 2/3"),
        ("elbow 2/3", "elbow"),
        ("elbow", "wrist"),
    )
    points = tree.locate({"shoulder": np.zeros(2), "elbow": np.array([3.0, 6]), "wrist": np.full(2, np.nan)})
    np.testing.assert_allclose(list(points.values()), [[0, 0], [1, 2], [2, 4], [3, 6], [np.nan, np.nan]])


def test_a_skeleton_with_a_cycle_is_refused():
    with pytest.raises(pg.InputError, match="wrist - shoulder does not extend a tree"):
        pg.part_tree(pg.Skeleton.from_edges([*ARM.edges, ("wrist", "shoulder")]))
