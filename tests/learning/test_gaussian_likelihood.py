import numpy as np
import pytest
from scipy import optimize, stats

import pgmtrack as pg

x, y = pg.Variable("x", pg.Real()), pg.Variable("y", pg.Real())


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_a_precision_and_a_mean_have_their_closed_forms_in_any_unit(unit):
    values = np.random.default_rng(0).normal(-3, 2, 200) * unit
    model = pg.over_time(pg.Model(-pg.weight("precision") * x**2 / 2, pg.weight("pull") * x, 0 * pg.per_frame(values)))
    start = {"precision": 30 / unit**2, "pull": 1 / unit}
    found = pg.fit(model, [pg.Example({}, {"x": values})], start, "likelihood", cost=1e9)
    assert found["precision"] == pytest.approx(1 / values.var(), rel=1e-3)
    assert found["pull"] == pytest.approx(values.mean() / values.var(), rel=1e-3)


def test_observations_alone_give_the_noises_of_a_hidden_walk():
    rng, frames = np.random.default_rng(1), np.arange(120)
    seen = 30 * (rng.normal(size=120).cumsum() + rng.normal(0, 2, 120))
    seen[40:50] = np.nan
    model = pg.over_time(
        pg.Model(-pg.weight("noise") * (y - x) ** 2 / 2, -(pg.per_frame(frames) == 0) * x**2 / 2),
        -pg.weight("step") * (x.next - x) ** 2 / 2,
    )
    found, kept = pg.fit(model, [pg.Example({}, {"y": seen})], method="likelihood", cost=1e9), ~np.isnan(seen)

    def surprise(logs):
        covariance = 1 + np.exp(logs[0]) * np.eye(120) + np.exp(logs[1]) * np.minimum.outer(frames, frames)
        return -stats.multivariate_normal(cov=covariance[kept][:, kept]).logpdf(seen[kept])

    expected = np.exp(-optimize.minimize(surprise, [8, 7]).x)
    np.testing.assert_allclose([found["noise"], found["step"]], expected, rtol=1e-2)


def test_a_precision_matrix_stays_definite():
    point = pg.Variable("point", pg.Real(2))
    values = np.random.default_rng(2).multivariate_normal([0, 0], [[4, 3.5], [3.5, 4]], 300)
    term = -point @ pg.weight("precision", initial=np.eye(2)) @ point / 2
    model = pg.over_time(pg.Model(term, 0 * pg.per_frame(values[:, 0])))
    found = pg.fit(model, [pg.Example({}, {"point": values})], method="likelihood", cost=1e9)["precision"]
    np.testing.assert_allclose((found + found.T) / 2, np.linalg.inv(values.T @ values / 300), rtol=1e-3)


@pytest.mark.parametrize(
    ("loss", "truth", "method", "message"),
    [
        (pg.huber(x), 1.0, "likelihood", "robust term"),
        (x**2, np.nan, "likelihood", "known"),
        (x**2, 1.0, "svm", "likelihood"),
    ],
)
def test_what_cannot_be_fitted_is_refused(loss, truth, method, message):
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.fit(pg.Model(-pg.weight("w") * loss), [pg.Example({}, {"x": truth})], method=method)
