import numpy as np
import pytest
from scipy.optimize import minimize

import pgmtrack as pg
from pgmtrack.learning.loss import scored
from pgmtrack.learning.structured import structured_svm

elbow, wrist = JOINTS = [pg.Variable(name, pg.Input(name)) for name in ("elbow", "wrist")]
ARM = pg.Model(
    *(pg.weight("cue") * joint.cue + pg.weight("decoy", lower=0) * joint.decoy for joint in JOINTS),
    -pg.weight("limb", initial=1e-4, lower=0) * (pg.distance(elbow, wrist) - 40) ** 2,
)
MOVING = pg.over_time(ARM, *(-pg.weight("speed", initial=1e-5, lower=0) * pg.distance(j, j.next) ** 2 for j in JOINTS))


def example(rng, frames=None):
    """State 0 is true. `cue` favours it a little, and `decoy` misleads."""
    count = frames or 1
    angle = rng.uniform(0, 6) + 0.1 * np.arange(count)
    truth = {"elbow": np.tile(rng.uniform(50, 150, 2), (count, 1))}
    truth["wrist"] = truth["elbow"] + 40 * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    inputs, is_true = {}, np.arange(5) == 0
    for name, xy in truth.items():
        points = np.where(is_true[:, None], xy[:, None], rng.uniform(0, 200, (count, 5, 2)))
        noise = rng.normal(size=(2, count, 5))
        inputs[name] = pg.States(xy=points, cue=noise[0] + 1.5 * is_true, decoy=2 * noise[1] - is_true)
    return pg.Example(inputs, truth if frames else {name: xy[0] for name, xy in truth.items()})


def share_right(model, examples, weights):
    return np.mean([pg.solve(pg.bind(model, weights, **e.inputs))[wrist].state == 0 for e in examples])


@pytest.mark.parametrize("method", ["svm", "grid"])
@pytest.mark.parametrize(("model", "frames", "count"), [(ARM, None, 40), (MOVING, 4, 10)], ids=["still", "over time"])
def test_fitted_weights_do_better_on_new_examples_and_keep_their_signs(model, frames, count, method):
    rng = np.random.default_rng(0)
    train, test = ([example(rng, frames) for _ in range(count)] for _ in range(2))
    weights = pg.fit(model, train, method=method, rounds=10)
    assert share_right(model, test, weights) > max(0.6, share_right(model, test, None) + 0.25)
    assert 0 <= weights["decoy"] < 0.3 * weights["cue"]


def test_a_collapsed_model_is_fitted_like_any_other():
    rng = np.random.default_rng(1)
    paths = pg.collapse(MOVING, dict.fromkeys(JOINTS, np.tile(np.arange(5), (3, 1))))
    train, test = ([example(rng, 3) for _ in range(30)] for _ in range(2))
    assert share_right(paths, test, pg.fit(paths, train)) > 0.9 > share_right(paths, test, {"limb": 0, "speed": 0})


def test_the_svm_reaches_the_optimum_of_its_objective():
    rng = np.random.default_rng(2)
    cues = rng.normal(size=(12, 3, 2)) + np.array([[1, -1], [0, 0], [0, 0]])
    kind = pg.Variable("kind", ["cat", "dog", "eel"])
    model = pg.Model(pg.weight("w", 2, lower=(None, 0)) @ pg.Input("cues")[kind])
    examples = scored(model, [pg.Example({"cues": own}, {"kind": "cat"}) for own in cues], None)
    *_, (weights, _) = structured_svm(model.weights, examples, {"w": np.zeros(2)}, 5.0, "auto")

    unit = np.sqrt(np.mean(np.square(cues[:, 0] - cues[:, 1]).sum(axis=1)))  # the first rival of each is "dog"

    def objective(w):
        slack = (cues @ w + [0, 1, 1]).max(axis=1) - cues[:, 0] @ w
        return (w * unit) @ (w * unit) / 2 + 5 * slack.mean()

    best = minimize(objective, [0.5, 0.5], method="Powell", bounds=[(-5, 5), (0, 5)])
    assert objective(weights["w"]) == pytest.approx(best.fun, rel=5e-3)


def test_a_given_grid_is_searched_in_full_within_bounds_for_any_error():
    model = pg.Model(pg.weight("a", lower=0), pg.fitted("b") ** 2)
    grid = {"a": [-1, 0.5, 2], "b": [1, 2, 3]}
    weights = pg.fit(model, method="grid", grid=grid, error=lambda w: (w["a"] + 1) ** 2 + (w["b"] - 2) ** 2)
    assert (weights["a"], weights["b"], len(weights.about["history"])) == (0.5, 2, 7)


def test_unknown_points_are_left_latent():
    rng = np.random.default_rng(3)
    partial = [pg.Example(e.inputs, e.truth | {"elbow": [np.nan, np.nan]}) for e in (example(rng) for _ in range(40))]
    test = [example(rng) for _ in range(40)]
    assert share_right(ARM, test, pg.fit(ARM, partial, reach=10)) > share_right(ARM, test, None) + 0.2


@pytest.mark.parametrize(
    ("truth", "message"), [({"wrst": [1, 2]}, 'Did you mean "wrist"'), ({}, "nothing to fit to"), (None, "negatives")]
)
def test_examples_that_cannot_train_are_refused(truth, message):
    with pytest.raises(pg.InputError, match=message):
        pg.fit(ARM, [pg.Example(example(np.random.default_rng(0)).inputs, truth)])


def test_a_start_at_which_everything_ties_does_not_pass_for_perfect():
    rng = np.random.default_rng(4)
    model = pg.Model(pg.weight("w", 2) @ pg.vector(wrist.cue, wrist.decoy))
    examples = (pg.Example(e.inputs, {wrist: e.truth["wrist"]}) for e in (example(rng) for _ in range(30)))
    assert pg.fit(model, examples, reach=5)["w"][0] > 0
