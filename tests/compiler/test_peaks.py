import numpy as np
import pytest
from scipy.ndimage import maximum_filter

import pgmtrack as pg
from pgmtrack.compiler.peaks import peaks

SCORES = np.random.default_rng(0).normal(size=(3, 7, 9))


def star_graph():
    """A spring, a plain table, and a variable on its own."""
    root, near, other = (pg.Variable(f"v{i}", pg.grid(SCORES[i])) for i in range(3))
    looks = [pg.patch(variable).sum() for variable in (root, near, other)]
    links = -0.3 * (pg.offset(root, near) ** 2).sum(), -abs(root.x - other.x)
    return pg.bind(pg.Model(*looks, *links, pg.Variable("alone", [1, 3])))


def best_per_root():
    y, x = np.mgrid[:7, :9]
    near = [[(SCORES[1] - 0.3 * ((x - i) ** 2 + (y - j) ** 2)).max() for i in range(9)] for j in range(7)]
    return SCORES[0] + near + [(SCORES[2] - abs(x - i)).max() for i in range(9)] + 3


def test_peaks_are_the_local_maxima_above_the_floor_with_their_best_assignments():
    graph, best = star_graph(), best_per_root()
    maxima = np.sort(best[best == maximum_filter(best, 3)])[::-1]
    scores, states = peaks(graph, floor=maxima[-2] + 1e-9).best(100)
    np.testing.assert_allclose(scores, maxima[:-2])
    np.testing.assert_allclose([pg.score(graph, assignment) for assignment in states], scores)


def test_any_other_solver_gives_the_best_roots_in_order():
    scores, states = peaks(star_graph(), -np.inf, "junction_tree").best(3)
    assert states[:, 0].tolist() == np.argsort(-best_per_root().ravel())[:3].tolist()
    assert scores[0] == pytest.approx(best_per_root().max())
