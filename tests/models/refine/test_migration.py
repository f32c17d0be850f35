from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

TRUTH = pg.synthetic_clip(frames=40).truth
RELEASED = {  # the starting weights of 0.1
    "source": [0, 1.4, 0.24, 1.0, 1.5, -0.3],
    "confidence": [5.7, 2.7],
    "support": 1.1,
    "refuted": 6.5,
    "misfit": [2.0, 2.9],
    "jump": [1.8, 1.6],
    "unseen": 0.22,
    "switch": 0.68,
    "steady": [2.3, 6.9],
    "long": 1.5,
    "short": 0.18,
    "half swap": 4.1,
    "limb swap": 0.64,
}


def refined(weights, path):
    given = replace(TRUTH)
    given.xy[20:24, 0, 3] += 90
    if weights is None:
        return pg.refine(given)
    pg.write_weights(path / "old.npz", weights)
    with pytest.warns(UserWarning, match="no longer reads: refuted"):
        return pg.refine(given, weights=path / "old.npz")


def test_the_released_starting_weights_become_the_shipped_ones(tmp_path):
    np.testing.assert_allclose(
        refined(RELEASED, tmp_path).keypoints.xy, refined(None, tmp_path).keypoints.xy, atol=0.01
    )


def test_released_weights_that_forbid_hiding_still_do(tmp_path):
    never = RELEASED | {"source": [0, 1.4, 0.24, 1.0, 1.5, 500]}
    assert [refined(weights, tmp_path).counts()["hidden"] for weights in (RELEASED, never)] == [4, 0]
