import numba
import numpy as np

from pgmtrack.graph.kernels.sum_product import PADDING, exponentiate, take_logs


@numba.njit
def both(x, odds, logs):
    exponentiate(x, 0, len(x), 0.0, odds, 0)
    return take_logs(odds, 0, len(x), 0.0, 1e-320, logs, 0)


def test_exp_and_log_match_numpy_to_a_few_units_in_the_last_place():
    x = np.concatenate([np.linspace(-707, 709, 10_001), np.random.default_rng(0).normal(size=1000), [0, -709, -np.inf]])
    odds, logs = np.empty(len(x) + PADDING), np.empty(len(x))
    assert not both(x, odds, logs)
    np.testing.assert_allclose(odds[: len(x)], [*np.exp(x[:-2]), 0, 0], rtol=1e-15)
    np.testing.assert_allclose(logs, [*np.log(odds[: len(x) - 2]), -np.inf, -np.inf], rtol=1e-15)
