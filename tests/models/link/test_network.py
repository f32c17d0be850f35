from itertools import product

import numpy as np
from scipy.special import expit

from pgmtrack_models.link.fitting import Batch, Fit
from pgmtrack_models.link.network import activations, among_rivals


def test_the_odds_of_links_that_share_an_end_are_those_of_all_matchings():
    a, b, scores = np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 3, 3]), np.array([1.0, 2, -1, 0.5, 3])
    sets = np.array(list(product([False, True], repeat=5)))
    sets = sets[[len(set(a[own])) == len(set(b[own])) == own.sum() for own in sets]]
    weights = np.exp(sets @ scores)
    np.testing.assert_allclose(expit(among_rivals(scores, a, b)), weights @ sets / weights.sum())


def test_a_fit_finds_the_cue_that_matters_whatever_its_unit():
    cues, own = np.random.default_rng(0).normal(50, 10, (400, 3)).astype(np.float32), np.arange(400)
    truth = abs(cues[:, 1] - 50) > 7
    fit = Fit((3, 8, 8), cues)
    fit.descend([Batch(cues, np.zeros(400), own, own, truth, np.ones(400))], 600)
    scores = activations(cues, [fit.weights("net")["net", layer] for layer in "012"])[-1]
    assert np.mean((scores > 0) == truth) > 0.9
