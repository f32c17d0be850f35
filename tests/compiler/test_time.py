"""Models over time and collapsed to paths, against enumeration and closed forms."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmtrack as pg
from pgmtrack.compiler import factors

elbow, wrist = JOINTS = [pg.Variable(name, pg.Input(name)) for name in ("elbow", "wrist")]
POSE = pg.Model(
    *(pg.weight("look") * joint.score for joint in JOINTS),
    -pg.weight("limb") * (pg.distance(elbow, wrist) - 1) ** 2,
    pg.weight("bias"),
)
MOVING = pg.over_time(
    POSE,
    *(-pg.weight("speed") * pg.distance(joint, joint.next) ** 2 for joint in JOINTS),
    pg.weight("drift", 2) @ (wrist.next.xy - elbow.xy),
)


def clip(rng, frames, states):
    return {
        joint.name: pg.States(xy=rng.normal(size=(frames, states, 2)), score=rng.normal(size=(frames, states)))
        for joint in JOINTS
    }


def score_of(inputs, w, upper, lower):
    frames = np.arange(len(upper))
    a, b = inputs["elbow"].xy[frames, upper], inputs["wrist"].xy[frames, lower]
    look = inputs["elbow"].score[frames, upper].sum() + inputs["wrist"].score[frames, lower].sum()
    limb = ((np.linalg.norm(a - b, axis=1) - 1) ** 2).sum()
    speed = (np.diff(a, axis=0) ** 2).sum() + (np.diff(b, axis=0) ** 2).sum()
    drift = (b[1:] - a[:-1]).sum(axis=0)
    return w["look"] * look - w["limb"] * limb - w["speed"] * speed + w["drift"] @ drift + w["bias"] * len(frames)


def some_weights(rng):
    return {key: rng.normal(size=weight.shape) for key, weight in MOVING.weights.items()}


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3))
def test_collapsing_to_all_paths_keeps_the_optimum_of_the_loopy_model(seed, frames, states):
    rng = np.random.default_rng(seed)
    inputs, w = clip(rng, frames, states), some_weights(rng)
    every = np.array(list(itertools.product(range(states), repeat=frames)))
    best = max(score_of(inputs, w, upper, lower) for upper in every for lower in every)

    loopy = pg.solve(pg.bind(MOVING, weights=w, **inputs), "brute_force")
    paths = pg.solve(pg.bind(pg.collapse(MOVING, dict.fromkeys(JOINTS, every.T)), weights=w, **inputs))
    for solution in (loopy, paths):
        assert solution.score == pytest.approx(best)
        assert score_of(inputs, w, solution[elbow].state, solution[wrist].state) == pytest.approx(best)
        assert sum((w[key] * values).sum() for key, values in pg.statistics(solution).items()) == pytest.approx(best)
        np.testing.assert_array_equal(solution[wrist].xy, inputs["wrist"].xy[np.arange(frames), solution[wrist].state])


def test_generated_tables_over_time_score_any_assignment():
    rng = np.random.default_rng(0)
    inputs, w = clip(rng, 6, 12), some_weights(rng)
    states = rng.integers(12, size=(6, 2))
    assert pg.score(pg.bind(MOVING, weights=w, **inputs), states.ravel()) == pytest.approx(
        score_of(inputs, w, *states.T)
    )


def plain_shade(image, xy):
    return image[int(abs(xy[1]) * 3) % 5, int(abs(xy[0]) * 3) % 5]


shade = pg.kernel(plain_shade, range=(0, 1))


def reach(path):
    return max(np.linalg.norm(p - q) for p in path for q in path)


@pytest.mark.parametrize("interpreted", [10**9, 0], ids=["interpreted", "generated"])
def test_terms_over_whole_paths_match_their_definitions(interpreted, monkeypatch):
    monkeypatch.setattr(factors, "INTERPRETED", interpreted)
    rng = np.random.default_rng(1)
    images, a, b = rng.random((4, 5, 5)), rng.normal(size=(4, 5, 2)), rng.normal(size=(4, 6, 2))
    b[:, 0] = b[0, 0]  # a path that does not move
    image, gap = pg.per_frame(images), wrist.xy - elbow.xy
    model = pg.collapse(pg.Model(0 * elbow.x, 0 * wrist.x), {elbow: pg.States(xy=a), wrist: pg.States(xy=b)})
    model -= pg.path_var(shade(image, wrist)) / (1 + pg.path_reach(wrist) ** 2)
    model -= pg.path_var(shade(image, elbow.xy + gap / 2)) / (1 + pg.path_reach(wrist) ** 2)
    model += pg.path_reach(gap) + pg.path_max(gap.next.x) * pg.path_var(gap)
    model -= abs(pg.norm(gap) - pg.path_mean(pg.norm(gap)))
    graph = pg.bind(model, **clip(rng, 4, 1))

    for i, j in np.ndindex(5, 6):
        p, q = a[:, i], b[:, j]
        lengths = np.linalg.norm(q - p, axis=1)
        unsteady = np.var(list(map(plain_shade, images, q))) + np.var(list(map(plain_shade, images, (p + q) / 2)))
        expected = -unsteady / (1 + reach(q) ** 2) + reach(q - p) + (q - p)[1:, 0].max() * (q - p).var(axis=0).sum()
        assert pg.score(graph, [i, j]) == pytest.approx(expected - abs(lengths - lengths.mean()).sum())


def test_a_feature_of_the_next_frame_sees_that_frames_picture():
    @pg.feature
    def brightness(video, xy):
        return video[:, None] * xy[..., 0]

    video, inputs = np.array([1.0, 10.0, 100.0]), clip(np.random.default_rng(2), 3, 1)
    model = pg.over_time(pg.Model(), brightness(pg.Input("video"), wrist.next.xy))
    assert pg.solve(pg.bind(model, video=video, **inputs)).score == pytest.approx(
        video[1:] @ inputs["wrist"].xy[1:, 0, 0]
    )


def test_a_hidden_markov_model_shares_one_table_of_transitions():
    seen = np.log([[0.9, 0.1], [0.4, 0.6], [0.8, 0.2], [0.01, 0.99]])
    weather = pg.Variable("weather", ["dry", "wet"])
    stay = pg.constant(np.log([[0.8, 0.2], [0.2, 0.8]]))[weather, weather.next]
    graph = pg.bind(pg.over_time(pg.Model(pg.per_frame(pg.Input("seen"))[weather]), stay), seen=seen)
    assert pg.solve(graph)[weather].label.tolist() == ["dry", "dry", "dry", "wet"]
    assert graph.tables.values.size == seen.size + 4


@pytest.mark.parametrize("frames", [1, 5])
def test_generated_path_terms_look_ahead(frames):
    inputs = clip(np.random.default_rng(3), frames, 20)
    model = pg.over_time(pg.Model(), -pg.distance(elbow, wrist.next.next))
    paths = pg.collapse(model, {joint: pg.Input(joint.name) for joint in JOINTS}) - pg.path_var(elbow.x - wrist.next.x)
    a, b = inputs["elbow"].xy[:, 4], inputs["wrist"].xy[:, 7]
    expected = np.linalg.norm(a[:-2] - b[2:], axis=1).sum() + (np.var(a[:-1, 0] - b[1:, 0]) if frames > 1 else 0)
    assert pg.score(pg.bind(paths, **inputs), [4, 7]) == pytest.approx(-expected)


def test_a_path_through_states_scores_as_it_does_over_time():
    @pg.feature
    def share(joint):
        return joint.score - np.log(np.exp(joint.score).sum(axis=1, keepdims=True))

    inputs, path = clip(np.random.default_rng(4), 3, 5), np.array([4, 0, 2])
    model = pg.over_time(pg.Model(share(wrist)), share(wrist.next))
    collapsed = pg.solve(pg.bind(pg.collapse(model, {wrist: path[:, None]}), **inputs))
    assert collapsed.score == pytest.approx(pg.score(pg.bind(model, **inputs), path))


def test_a_whole_path_term_counts_once_however_it_is_bracketed():
    inputs = clip(np.random.default_rng(5), 4, 1)
    paths = pg.collapse(pg.Model(0 * wrist.x), {wrist: pg.Input("wrist")}) + (wrist.score + pg.path_max(wrist.score))
    scores = inputs["wrist"].score
    assert pg.solve(pg.bind(paths, **inputs)).score == pytest.approx(scores.sum() + scores.max())


def test_a_large_table_of_transitions_is_stored_once():
    state = pg.Variable("state", 300)
    for term in (pg.weight("moves", (300, 300))[state, state.next], pg.sqrt(state + 2 * state.next)):
        graph = pg.bind(pg.over_time(pg.Model(pg.per_frame(np.zeros(10_000))), term))
        assert (graph.tables.values.size, graph.factors) == (10_000 + 300**2, ())
    assert (graph.variables.names[-1], graph.variables.find(("state", 7))) == (("state", 9999), 7)


@pytest.mark.parametrize("weight", [1, 0, -1])
def test_frames_may_have_different_numbers_of_candidates(weight):
    rng = np.random.default_rng(0)
    xy, score = ([rng.normal(size=(count, *item)) for count in (3, 1, 2)] for item in ((2,), ()))
    model = pg.over_time(pg.Model(pg.weight("look") * wrist.score), -pg.distance(wrist, wrist.next))
    graph = pg.bind(model, {"look": weight}, wrist=pg.States(xy=xy, score=score))
    scores = {
        (i, 0, k): weight * (score[0][i] + score[1][0] + score[2][k])
        - np.linalg.norm(np.diff([xy[0][i], xy[1][0], xy[2][k]], axis=0), axis=1).sum()
        for i, k in np.ndindex(3, 2)
    }
    assert tuple(pg.solve(graph).states) == max(scores, key=scores.get)
    assert pg.log_z(graph) == pytest.approx(np.log(np.exp(list(scores.values())).sum()))


def test_a_frame_without_candidates_leaves_an_optional_variable_absent():
    states = pg.States(score=[[1.0, 2.0], [], [3.0]])
    for spot in (pg.Variable("spot", states, optional=True), pg.Field("spot", 3, states, optional=True)):
        model = pg.Model(spot.score)
        solution = pg.solve(pg.bind(model if isinstance(spot, pg.Field) else pg.over_time(model)))
        assert (solution.score, solution[spot].present.tolist()) == (5, [True, False, True])
    with pytest.raises(pg.InfeasibleError, match=r'"wrist" has no candidate in frame 1.*optional=True'):
        pg.solve(pg.bind(pg.over_time(pg.Model(wrist.score)), wrist=states))
