import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.tasks.estimates import mode_estimate


def test_the_mode_is_amid_the_heavier_cluster_and_its_variance_counts_the_other():
    xy, odds = np.array([[[100.0, 0], [101, 0], [0, 0]]]), np.array([[0.3, 0.3, 0.4]])
    spot = pg.Variable("spot", pg.States(xy=xy, score=np.log(odds)))
    found = mode_estimate(pg.marginals(pg.bind(pg.Model(spot.score))))
    assert found.xy[0, 0] == pytest.approx([100.5, 0], abs=0.01)
    assert found.variance[0, 0] == pytest.approx(0.6 * 0.5**2 + 0.4 * 100.5**2, rel=1e-3)
