import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

lightgbm = pytest.importorskip("lightgbm")


def task(seed):
    """Not linear, and decided by a difference of two cells."""
    windows = np.random.default_rng(seed).normal(size=(1500, 3, 3, 2)).astype(np.float32)
    return windows, (windows[:, 0, 0, 0] > windows[:, 1, 1, 0]) & (np.abs(windows[:, 2, 2, 1]) > 0.4)


def test_our_arrays_give_lightgbms_own_scores_and_learn_the_rule(monkeypatch):
    seen, train = {}, lightgbm.train

    def recording(settings, data, count):
        table, booster = data.data, train(settings, data, count)
        seen["scores"] = booster.predict(table)
        return booster

    monkeypatch.setattr(lightgbm, "train", recording)
    (windows, wanted), (fresh, truth) = task(0), task(1)
    trees = pg.boost(windows, wanted, np.zeros(len(wanted)), 30, 3, np.random.default_rng(0))
    assert np.isclose(ft.tree_scores(windows[None], trees)[0], seen["scores"], atol=1e-4).mean() > 0.995
    assert np.mean((ft.tree_scores(fresh[None], trees)[0] > 0) == truth) > 0.96


def test_examples_of_one_kind_are_refused():
    with pytest.raises(pg.InputError, match="both instances and background"):
        pg.boost(task(0)[0], np.ones(1500, bool), np.zeros(1500), 5, 2, np.random.default_rng(0))


def test_a_template_is_the_widest_margin_between_two_points():
    template, bias = pg.fit_template(np.array([[3.0, 1], [1, 1]]), np.array([True, False]), cost=100)
    np.testing.assert_allclose([*template, bias], [1, 0, -2], atol=0.05)
