import numpy as np
import pytest

import pgmtrack as pg

PATTERN = np.array([[1.0, -1, 1], [-1, 2, -1], [1, -1, 1]])


@pg.feature
def as_map(video):
    return video


def star():
    """A root that must learn the pattern, and a part whose place is never labelled."""
    scores = as_map(pg.Input("video"))
    root, part = pg.Variable("root", pg.grid(scores, (3, 3))), pg.Variable("part", pg.grid(scores))
    return pg.Model(
        pg.weight("root", (3, 3, 1)) @ pg.patch(root),
        pg.weight("part", (1, 1, 1), initial=0.5) @ pg.patch(part),
        -pg.weight("spring", initial=0.1, lower=0.05) * ((pg.offset(root, part) - (4, 0)) ** 2).sum(),
        10 * pg.weight("bias", initial=0),
        3,  # a term without a weight, which the margins must allow for
        outputs={"box": root.box},
    )


def examples(seed, count=20):
    rng, made = np.random.default_rng(seed), []
    for index in range(count):
        picture, (x, y) = rng.normal(size=(12, 16)) / 3, rng.integers(1, 8, 2)
        if index % 2:
            picture[y : y + 3, x : x + 3] += PATTERN
            picture[y + 1 + rng.integers(-1, 2), x + 5] += 3
        made.append(
            pg.Example({"video": picture}, {"box": np.array([x, y, x + 3, y + 3]) - 0.5} if index % 2 else None)
        )
    return made


def best(weights, example):
    return pg.solve(pg.bind(star(), weights, **example.inputs))


def test_with_a_high_cost_positives_and_negatives_reach_their_margins():
    weights = pg.fit_latent(star(), examples(0), settings=pg.Settings(cost=100, rounds=6))
    for example in examples(0):
        assert best(weights, example).score * (1 if example.truth else -1) > 0.95
    assert weights["spring"] >= 0.05


def test_unseen_instances_are_found_and_told_from_negatives():
    weights = pg.fit_latent(star(), examples(0), settings=pg.Settings(cost=1))
    for example in examples(1):
        solution = best(weights, example)
        assert (solution.score > 0) == bool(example.truth)
        if example.truth:
            np.testing.assert_allclose(pg.outputs(solution)["box"], example.truth["box"])


def test_an_interrupted_run_goes_on_to_the_same_weights(tmp_path):
    checkpoint, shares = tmp_path / "run.npz", []

    def interrupt(share, objective):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pg.fit_latent(star(), examples(0), checkpoint=checkpoint, progress=interrupt)
    resumed = pg.fit_latent(star(), examples(0), checkpoint=checkpoint, progress=lambda share, _: shares.append(share))
    assert shares[0] == 16 / 50  # the rounds have 15, 15 and 20 examples, and the first is not repeated
    for key, value in pg.fit_latent(star(), examples(0)).items():
        np.testing.assert_array_equal(resumed[key], value)
    with pytest.raises(pg.InputError, match="other labels"):
        pg.fit_latent(star(), examples(1), checkpoint=checkpoint)


def test_a_completion_keeps_to_the_labelled_types_and_points():
    scores = np.random.default_rng(0).normal(size=(30, 30))
    a, b, free = (pg.Variable(name, pg.grid(scores, types=3)) for name in ("a", "b", "free"))
    model = pg.Model(*(pg.patch(v).sum() + v.type for v in (a, b, free)))
    truth = {"a": np.array([3.0, 4]), "b": np.array([13.0, 4]), "free": np.full(2, np.nan)}
    solution = pg.complete(model, pg.Example({}, truth, {"a": 1}))
    assert (solution[a].type, solution[b].type) == (1, 2)
    np.testing.assert_array_equal([solution[a].xy, solution[b].xy], [truth["a"], truth["b"]])
    assert solution.score == pytest.approx(scores[4, 3] + 1 + scores[4, 13] + 2 + scores.max() + 2)


def test_labels_that_no_assignment_agrees_with_are_reported():
    tiny = pg.Example({"video": np.zeros((12, 16))}, {"box": np.array([1.0, 1, 2, 2])})
    with pytest.raises(pg.InputError, match="raise its zoom"):
        pg.fit_latent(star(), [tiny])
