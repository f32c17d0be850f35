"""Continuous models against dense linear algebra, on the same score written in NumPy."""

import numpy as np
import pytest
from scipy import optimize, special

import pgmtrack as pg

FRAMES = 6
rng = np.random.default_rng(0)
SEEN, TRUST = rng.normal(size=(FRAMES, 2)), rng.uniform(1, 2, FRAMES)
GAPPY = np.where([[0, 0], [1, 1], [0, 1], [0, 0], [0, 0], [0, 0]], np.nan, SEEN)
TURN, VIEWS, METRIC = rng.normal(size=(2, 2)), rng.normal(size=(FRAMES, 3, 2)), np.array([[2, 0.5], [0.3, 1]])

a, b, s = pg.Variable("a", pg.Real(2)), pg.Variable("b", pg.Real(2)), pg.Variable("s", pg.Real())
seen, trust, views = (pg.per_frame(pg.Input(name)) for name in ("seen", "trust", "views"))
ANCHOR = -pg.nansum((a - seen) ** 2) - pg.norm(b - 1) ** 2 - (s + 2) ** 2 - 0.1 * a @ a
SMOOTHER = pg.over_time(pg.Model(-pg.nansum((a - seen) ** 2)), -4 * pg.norm(a.next.next - 2 * a.next + a) ** 2)


def bound(model, weights=None, seen=GAPPY):
    return pg.bind(model, weights, seen=seen, trust=TRUST, views=VIEWS)


def anchored(term):
    """The score of x, which is (frames, 5), with the anchor's."""

    def score(x):
        a, b, s = np.split(x.reshape(FRAMES, 5), [2, 4], axis=1)
        own = -np.nansum((a - GAPPY) ** 2) - np.sum((b - 1) ** 2) - np.sum((s + 2) ** 2) - 0.1 * np.sum(a * a)
        return own + np.sum(term(a, b, s[:, 0]))

    return score


def dense(score, size=5 * FRAMES):
    """The mean, covariance and log Z of a quadratic score, by differences."""
    units, origin = np.eye(size), score(np.zeros(size))
    singles = np.array([score(unit) for unit in units])
    precision = np.array([[-score(u + v) for v in units] for u in units]) + singles + singles[:, None] - origin
    mean = np.linalg.solve(precision, singles - origin + precision.diagonal() / 2)
    return mean, np.linalg.inv(precision), score(mean) - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2


TERMS = {
    "acceleration": (-(pg.norm(a.next.next - 2 * a.next + a) ** 2), lambda a, b, s: -(np.diff(a, 2, axis=0) ** 2)),
    "dynamics": (-((a.next - TURN @ a - b) ** 2).sum(), lambda a, b, s: -((a[1:] - a[:-1] @ TURN.T - b[:-1]) ** 2)),
    "views": (
        -trust * pg.norm(views @ b - s) ** 2,
        lambda a, b, s: -TRUST[:, None] * (np.einsum("tvd,td->tv", VIEWS, b) - s[:, None]) ** 2,
    ),
    "metric": (-(a - b) @ METRIC @ (a - b), lambda a, b, s: -np.einsum("ti,ij,tj->t", a - b, METRIC, a - b)),
    "not concave alone": (0.2 * a.x * b.y + 3 * s - trust, lambda a, b, s: 0.2 * a[:, 0] * b[:, 1] + 3 * s - TRUST),
    "next of a square": (-(trust * (s - 1) ** 2).next.next, lambda a, b, s: -(TRUST * (s - 1) ** 2)[2:]),
    "scaled distance": (-((pg.distance(a, b) / trust) ** 2), lambda a, b, s: -(((a - b) / TRUST[:, None]) ** 2)),
    "vectors": (
        -(pg.norm(pg.vector(s.next - a.y, 2, pg.cross(a, [1, 2]))[::-1]) ** 2),
        lambda a, b, s: -((s[1:] - a[:-1, 1]) ** 2) - 4 - (2 * a[:-1, 0] - a[:-1, 1]) ** 2,
    ),
    "matrices": (
        -(pg.matmul(pg.vector(a, b).T, TURN) ** 2).sum(),
        lambda a, b, s: -((np.stack([a, b], axis=-1) @ TURN) ** 2),
    ),
    "branches": (
        pg.where(trust > 1.5, -((s - a.x) ** 2), b.y),
        lambda a, b, s: np.where(TRUST > 1.5, -((s - a[:, 0]) ** 2), b[:, 1]),
    ),
}


@pytest.mark.parametrize("name", TERMS)
def test_a_quadratic_model_has_the_answers_of_dense_algebra(name):
    term, plain = TERMS[name]
    graph, (mean, covariance, log_z) = bound(pg.over_time(pg.Model(ANCHOR), term)), dense(anchored(plain))
    solution, marginals = pg.solve(graph), pg.marginals(graph)
    assert solution.optimal and marginals.exact
    assert solution.score == pytest.approx(anchored(plain)(mean))
    assert marginals.log_z == pg.log_z(graph) == pytest.approx(log_z)
    np.testing.assert_allclose(np.column_stack([solution[v] for v in (a, b, s)]).ravel(), mean, atol=1e-9)
    np.testing.assert_allclose(marginals[s].variance, covariance.diagonal()[4::5])
    blocks = covariance.reshape(FRAMES, 5, FRAMES, 5)
    np.testing.assert_allclose(marginals.joint(a, b, s).covariance, np.einsum("titj->tij", blocks), atol=1e-9)
    np.testing.assert_allclose(marginals.joint((a, 0), (b, 5)).covariance[:2, 2:], blocks[0, :2, 5, 2:4], atol=1e-9)
    np.testing.assert_allclose(
        marginals.joint(s, s.next).covariance[:, 0, 1], blocks[:, 4, :, 4].diagonal(1), atol=1e-9
    )


def test_clamping_conditions_the_distribution():
    term, plain = TERMS["dynamics"]
    mean, covariance, _ = dense(anchored(plain))
    graph = pg.clamp(bound(pg.over_time(pg.Model(ANCHOR), term)), {(a, 1): [7, np.nan]})
    marginals, gain = pg.marginals(graph), covariance[5] / covariance[5, 5]
    assert pg.solve(graph)[a][1, 0] == 7
    np.testing.assert_allclose(marginals.joint(a, b, s).mean.ravel(), mean + gain * (7 - mean[5]))
    left = (covariance - np.outer(gain, covariance[5])).diagonal()
    np.testing.assert_allclose(marginals.joint(a, b, s).variance.ravel(), left, atol=1e-12)


def test_samples_have_the_covariance():
    term, plain = TERMS["dynamics"]
    mean, covariance, _ = dense(anchored(plain))
    draws = np.array([draw.states for draw in pg.sample(bound(pg.over_time(pg.Model(ANCHOR), term)), 3000)])
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.06)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.06)


def test_expected_statistics_are_the_gradient_of_log_z():
    weights = {"pull": np.array(0.0), "metric": METRIC}
    metric = pg.weight("metric", (2, 2))
    model = pg.over_time(pg.Model(ANCHOR), -pg.weight("pull") * (a.next - b) @ (a.next - b) + s, -a @ (metric @ a))
    found, best = pg.statistics(pg.marginals(bound(model, weights))), pg.solve(bound(model, weights))
    for key, value in weights.items():
        for index in np.ndindex(value.shape):
            (step := np.zeros(value.shape))[index] = 1e-6
            above, below = (pg.log_z(bound(model, weights | {key: value + sign * step})) for sign in (1, -1))
            assert found[key][index] == pytest.approx((above - below) / 2e-6, rel=1e-5)
    assert pg.statistics(best)["pull"] == pytest.approx(-np.sum((best[a][1:] - best[b][:-1]) ** 2))


@pytest.mark.parametrize(
    ("loss", "plain"),
    [(pg.huber, lambda r: special.huber(0.5, r)), (pg.cauchy, lambda r: np.log1p(4 * r * r) / 8)],
)
def test_reweighting_reaches_a_maximum_and_does_not_claim_it(loss, plain):
    term = -3 * loss(pg.distance(a.next, a), 0.5) - pg.nansum(loss(b - seen, 0.5))
    score = anchored(
        lambda a, b, s: -3 * plain(np.hypot(*np.diff(a, axis=0).T)).sum() - np.nansum(plain(b - GAPPY)[:-1])
    )
    graph = bound(pg.over_time(pg.Model(ANCHOR), term))
    solution, marginals = pg.solve(graph), pg.marginals(graph, "approximate")
    assert not solution.optimal and not marginals.exact and marginals.converged
    assert solution.score == pytest.approx(score(solution.states)) == pg.score(graph, solution.assignment)
    assert solution.score == pytest.approx(-optimize.minimize(lambda x: -score(x), np.zeros(5 * FRAMES)).fun)
    assert pg.solve(graph, start=solution, rounds=1).score >= solution.score
    with pytest.raises(pg.SolverError, match="approximate"):
        pg.marginals(graph)


def test_a_far_origin_changes_nothing():
    near, far = pg.solve(bound(SMOOTHER)), pg.solve(bound(SMOOTHER, seen=GAPPY + 1e9))
    np.testing.assert_allclose(far[a] - 1e9, near[a], atol=1e-6)
    assert far.score == pytest.approx(near.score, rel=1e-5)


@pytest.mark.parametrize("frames", [1, 2])
def test_a_term_that_reaches_past_the_end_counts_nowhere(frames):
    solution = pg.solve(bound(SMOOTHER, seen=SEEN[:frames]))
    np.testing.assert_allclose(pg.outputs(solution)["a"], SEEN[:frames])


def test_a_wide_still_is_reordered_to_a_narrow_band():
    x, order = pg.Variable("x", pg.Real(3000)), np.random.default_rng(0).permutation(3000)
    graph = pg.bind(pg.Model(-((x[order[1:]] - x[order[:-1]] - 1) ** 2).sum(), -(x[int(order[0])] ** 2)))
    assert pg.explain(graph).memory < 1e6
    np.testing.assert_allclose(pg.marginals(graph)[x].mean[order], np.arange(3000), atol=1e-9)
    np.testing.assert_allclose(pg.marginals(graph)[x].variance[order], np.arange(1, 3001) / 2)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (-(s**4), r"-s\*\*4 is not quadratic"),
        (-((pg.distance(a, b) - 1) ** 2), r"because of \|a - b\|"),
        (pg.require(s > 0), "because of s > 0"),
        (-(pg.norm(b - seen) ** 2), "NaN or infinity in frame 1"),
        (-(a**2), "Make it one number"),
        (5 * s**2, r'"s" in frame 0.* 5 \* s\*\*2'),
        (pg.cauchy(s), "Subtract the loss"),
        (pg.Variable("free", pg.Real(2)).y, r'does not determine "free"\[0\] in frame 0'),
        (pg.Variable("mood", 3) == 1, '"mood" is discrete'),
    ],
)
def test_what_has_no_exact_answer_is_refused_by_name(term, message):
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.solve(bound(pg.over_time(pg.Model(ANCHOR), term)))


@pytest.mark.parametrize("frames", [5, 300, 20_000])
def test_one_observation_does_not_determine_a_velocity(frames):
    once = np.full((frames, 2), np.nan)
    once[frames // 3] = 1
    stiff = SMOOTHER - 0.37 * pg.norm(a.next.next - 2 * a.next + a) ** 2
    with pytest.raises(pg.SolverError, match='does not determine "a"'):
        pg.solve(bound(stiff, seen=once))


def test_what_needs_states_says_so():
    for use in (pg.max_marginals, lambda graph: pg.nbest(graph, 2), lambda graph: pg.solve(graph, "tree")):
        with pytest.raises(pg.PgmtrackError, match="for discrete variables"):
            use(bound(SMOOTHER))


def test_a_wide_skeleton_over_a_few_frames_costs_far_less_than_its_band():
    pose, parents = pg.Variable("pose", pg.Real(200)), np.arange(199) // 2
    limbs, given = pose[1:] - pose[parents], np.random.default_rng(0).normal(size=(4, 200))
    graph = bound(pg.over_time(pg.Model(-(pg.norm(pose - seen) ** 2)), -(pg.norm(limbs.next - limbs) ** 2)), seen=given)
    moves = np.kron(np.diff(np.eye(4), axis=0), np.eye(200)[1:] - np.eye(200)[parents])
    expected = np.linalg.solve(np.eye(800) + moves.T @ moves, given.ravel())
    np.testing.assert_allclose(pg.solve(graph)[pose].ravel(), expected, atol=1e-9)
    assert pg.explain(graph).memory < 16 * 800 * 40


def test_an_infinite_observation_is_not_taken_for_a_missing_one():
    with pytest.raises(pg.ModelError, match="infinity in frame 1"):
        bound(SMOOTHER, seen=np.nan_to_num(GAPPY, nan=np.inf))


def test_a_weak_pull_bridges_a_gap_that_rounding_would_blur():
    line = np.outer(np.arange(4000.0), [1, 2]) / 4000
    gappy = np.where(abs(np.arange(4000) - 2000)[:, None] < 1900, np.nan, line)
    blurred = pg.marginals(bound(SMOOTHER - 0.37 * pg.norm(a.next.next - 2 * a.next + a) ** 2, seen=gappy))
    np.testing.assert_allclose(blurred[a].mean, line, atol=1e-8)
    assert not blurred.exact
    assert pg.marginals(bound(SMOOTHER - 1e-6 * pg.norm(a) ** 2, seen=gappy)).exact


def test_one_frame_has_no_step_to_give_a_joint_of():
    joint = pg.marginals(pg.bind(SMOOTHER, seen=SEEN[:1])).joint(a, a.next)
    assert (joint.mean.shape, joint.variance.shape, joint.covariance.shape) == ((0, 4), (0, 4), (0, 4, 4))
