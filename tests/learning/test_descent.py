import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.learning.descent import descend, error_gradient

spot = pg.Variable("spot", pg.Input("spots"))
MODEL = pg.Model(pg.weight("helpful", lower=0) * spot.helpful, pg.weight("misleading", upper=3) * spot.misleading)
XY = np.array([[[0.0, 0], [1, 0], [0.5, 0]]])
SPOTS = pg.States(xy=XY, helpful=[[1.0, 0, 0]], misleading=[[0, 1.0, 0]])
EXAMPLE = pg.Example({"spots": SPOTS}, {"spot": XY[0, 0]})


def miss(weights):
    odds = np.exp([weights["helpful"], weights["misleading"], 0])
    return float(odds @ XY[0, :, 0] / odds.sum())


def test_the_gradient_points_the_way_of_the_closed_forms():
    weights = {"helpful": 0.3, "misleading": 1.2}
    slopes = np.array([miss(weights | {key: value + 1e-5}) - miss(weights) for key, value in weights.items()])
    found = [error_gradient(MODEL, weights, EXAMPLE, seed) for seed in range(20)]
    mean = np.mean([[each[key] for key in weights] for each in found], axis=0)
    assert mean / np.linalg.norm(mean) == pytest.approx(slopes / np.linalg.norm(slopes), abs=0.03)


def test_descent_raises_what_helps_and_lowers_what_misleads():
    def gradients(weights, batch):
        return [error_gradient(MODEL, weights, EXAMPLE, batch)]

    fitted = descend(MODEL.weights, {"helpful": 1.0, "misleading": 1.0}, gradients, 10, 3, miss, None)
    assert fitted["helpful"] > 2
    assert fitted["misleading"] < 0.6
