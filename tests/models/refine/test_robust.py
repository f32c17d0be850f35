import numpy as np
import pytest

from pgmtrack_models.refine.features.robust import running_median


@pytest.mark.parametrize("frames", [1, 2, 4, 30, 100])
def test_the_running_median_mirrors_a_series_of_any_length(frames):
    values = np.random.default_rng(frames).normal(size=frames)
    cycle = np.r_[values, values[-2:0:-1]]
    expected = [np.median(cycle.take(range(t - 30, t + 31), mode="wrap")) for t in range(frames)]
    assert running_median(values, 61).tolist() == expected
