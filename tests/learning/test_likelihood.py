from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

import pgmtrack as pg

WEAK = 1e9  # a cost at which the prior is nothing


def test_on_one_label_it_is_logistic_regression_whatever_the_cues_units():
    rng = np.random.default_rng(0)
    cues = rng.normal(size=(40, 3, 2))
    labels = (cues @ [1, -2] + rng.gumbel(size=(40, 3))).argmax(axis=1)
    kind = pg.Variable("kind", 3)
    model = pg.Model(pg.weight("w", 2) @ pg.Input("cues")[kind])
    examples = [pg.Example({"cues": own * (1e4, 1e-3)}, {"kind": k}) for own, k in zip(cues, labels, strict=True)]
    best = minimize(lambda w: -log_softmax(cues @ w, axis=1)[range(40), labels].sum(), [0, 0]).x
    np.testing.assert_allclose(pg.fit(model, examples, method="likelihood", cost=WEAK)["w"] * (1e4, 1e-3), best, 2e-3)


def test_unknown_frames_are_summed_over_and_bounds_hold():
    rng = np.random.default_rng(1)
    z = pg.Variable("z", ["off", "on"])
    evidence = pg.weight("cue") * pg.per_frame(pg.Input("cues"))[z] + pg.weight("bias", upper=-0.5) * (z == "on")
    model = pg.over_time(pg.Model(evidence), pg.weight("stay") * (z == z.next))
    paths, cues = np.array(list(product((0, 1), repeat=5))), rng.normal(size=(12, 5, 2))
    shared = np.column_stack([paths.sum(axis=1), (paths[:, 1:] == paths[:, :-1]).sum(axis=1)])
    rows = np.array([np.column_stack([own[range(5), paths].sum(axis=1), shared]) for own in cues])
    true = paths[(rows @ [1.5, 0.3, 1] + rng.gumbel(size=(12, 32))).argmax(axis=1)]
    hidden = rng.random(true.shape) < 0.4
    agrees = ((paths == true[:, None]) | hidden[:, None]).all(axis=-1)
    labels = np.where(hidden, None, np.array(["off", "on"], object)[true])
    examples = [pg.Example({"cues": own}, {"z": known}) for own, known in zip(cues, labels, strict=True)]

    def loss(w):
        return (logsumexp(rows @ w, axis=1) - logsumexp(rows @ w, axis=1, b=agrees)).sum()

    best = minimize(loss, [0, -1, 0], bounds=[(None, None), (None, -0.5), (None, None)])
    fitted = pg.fit(model, [*examples, pg.Example({"cues": cues[0]})], method="likelihood", cost=WEAK)
    np.testing.assert_allclose([fitted[key] for key in ("cue", "bias", "stay")], best.x, atol=5e-3)
    assert fitted.about["history"][-1]["objective"] == pytest.approx(best.fun / (~hidden).sum(), 1e-4)


spot = pg.Variable("spot", pg.Input("spots"))
BRIGHT = pg.Model(pg.weight("bright") * spot.bright)
SPOTS = {"spots": pg.States(xy=[[[0.0, 0], [10, 0]]], bright=[[1.0, 0]])}


def test_a_point_stands_for_its_nearest_state():
    examples = [pg.Example(SPOTS, {"spot": (x, 1)}) for x in (-1, 2, 4, 7)]
    assert pg.fit(BRIGHT, examples, method="likelihood", cost=WEAK)["bright"] == pytest.approx(np.log(3), 1e-3)


def test_with_a_reach_a_point_far_from_every_state_says_nothing():
    examples = [pg.Example(SPOTS, {"spot": (x, 0)}) for x in (0, 0, 0, 10, *[99] * 5)]
    stray = np.exp(-5)  # how likely a label is at the other state: 3 in 4 labels then call for this probability
    chance = (0.75 * (1 + stray) - stray) / (1 - stray)
    fitted = pg.fit(BRIGHT, examples, method="likelihood", cost=WEAK, reach=3)
    assert fitted["bright"] == pytest.approx(np.log(chance / (1 - chance)), 1e-3)


def test_alternatives_are_summed_over():
    plain = pg.Model(0 * spot.bright)
    examples = [pg.Example(SPOTS, {"spot": (x, 0)}) for x in (0, 0, 0, 10)]
    fitted = pg.fit(pg.one_of(BRIGHT, plain), examples, method="likelihood", cost=WEAK)
    assert fitted["bright"] == pytest.approx(np.log(5), 1e-3)  # (e**w + 1) / 2 is 3


def test_a_whole_path_is_true_if_it_is_nearest_over_all_frames():
    xy = np.array([[[0.0, 0], [10, 0]]] * 3)
    inputs = {"spots": pg.States(xy=xy, bright=[[1.0, 0]] * 3)}
    paths = pg.collapse(pg.over_time(BRIGHT), {spot: np.array([[0, 1]] * 3)})
    examples = [pg.Example(inputs, {"spot": xy[range(3), own]}) for own in ([0, 0, 1], [0, 0, 0], [1, 0, 1])]
    assert pg.fit(paths, examples, method="likelihood", cost=WEAK)["bright"] == pytest.approx(np.log(2) / 3, 1e-3)


def test_the_prior_keeps_separable_examples_from_infinite_weights():
    examples = [pg.Example(SPOTS, {"spot": (0, 0)})]
    loose, tight = (pg.fit(BRIGHT, examples, method="likelihood", cost=cost)["bright"] for cost in (100, 1))
    assert 1 < tight < loose < 10


def test_a_given_error_keeps_the_start_if_that_is_better():
    examples = [pg.Example(SPOTS, {"spot": (0, 0)})]
    assert pg.fit(BRIGHT, examples, method="likelihood", error=lambda w: float(w["bright"]))["bright"] == 1


def test_a_truth_that_is_forbidden_or_absent_is_refused():
    examples = [pg.Example(SPOTS, {"spot": (x, 0)}) for x in (0, 10)]
    with pytest.raises(pg.InputError, match="example 1"):
        pg.fit(BRIGHT + pg.require(spot.x < 5), examples, method="likelihood")
    with pytest.raises(pg.InputError, match='method="em"'):
        pg.fit(BRIGHT, [pg.Example(SPOTS)], method="likelihood")


def test_a_field_is_fitted_to_an_array_of_labels():
    x = pg.Field("x", (1, 3), 2)
    model = pg.Model(pg.weight("alike") * (x[:, 1:] == x[:, :-1]))
    examples = [pg.Example({}, {"x": [row]}) for row in ([0, 0, 0], [1, 1, 0], [1, 1, None])]
    assert pg.fit(model, examples, method="likelihood", cost=WEAK)["alike"] == pytest.approx(np.log(4), 1e-3)


@pytest.mark.parametrize("of_labels", [True, False])
def test_a_known_optional_variable_is_present(of_labels):
    a = pg.Variable("a", 2 if of_labels else pg.States(xy=[[[0.0, 0], [10, 0]]]), optional=True)
    model = pg.Model(pg.weight("first") * (a.state == 0))
    examples = [pg.Example({}, {"a": state if of_labels else (10 * state, 0)}) for state in (0, 0, 0, 1)]
    assert pg.fit(model, examples, method="likelihood", cost=WEAK)["first"] == pytest.approx(np.log(6), 1e-3)
