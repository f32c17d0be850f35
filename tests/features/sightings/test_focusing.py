import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.features.sightings.focusing import Focus, focused


def test_a_focused_model_is_the_whole_one_with_all_other_places_forbidden():
    rng, steps = np.random.default_rng(0), np.array([[2.0, 2], [3, 3], [4, 4]])
    cells = pg.Pyramid(tuple(rng.normal(size=(1, n, n, 1)) for n in (24, 16, 12)), 0 * steps, steps)
    a, b = (pg.Variable(name, pg.grid(pg.Input("cells"), size=(1, 1))) for name in "ab")
    model = pg.Model(pg.patch(a).sum() - pg.patch(b).sum(), -0.1 * ((pg.offset(a, b) - (1, 2)) ** 2).sum())
    rules = [pg.require((v.level == 1) & (v.x >= 9) & (v.x <= 30) & (v.y >= 15) & (v.y <= 27)) for v in (a, b)]
    expected = pg.solve(pg.bind(model + rules, cells=cells))
    found = pg.solve(pg.bind(focused(model), cells=cells, focus=Focus(np.array([1.5]), np.array([[9, 15], [30, 27]]))))
    assert found.score == pytest.approx(expected.score)
    assert [found[name].xy.tolist() for name in "ab"] == [expected[name].xy.tolist() for name in "ab"]
