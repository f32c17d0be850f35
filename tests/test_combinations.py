"""Features that meet: fields, constraints, optional variables and paths under gradients, fitting and N-best."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

import pgmtrack as pg

STEP = 1e-6


def enumerated_log_z(graph):
    return logsumexp([pg.score(graph, states) for states in product(*map(range, graph.variables.sizes))])


def field_models():
    x, w = pg.Field("x", (2, 3), 2, optional=True), pg.weight("w", initial=0.0)
    bias, line = pg.constant(np.arange(6).reshape(2, 3) / 4) * x, pg.Field("line", 4, 3)
    twice = w * abs(pg.count(x == 1) - 2)
    a, b = (pg.Variable(name, 2) for name in "ab")
    yield pg.Model(bias, w * (pg.count(x.present) - 2) ** 2)
    yield pg.Model(bias, w * abs(pg.count(x == 1, axis=0) - 1), pg.require(x.sum(axis=1) <= 2))
    yield pg.Model(bias, twice, twice)
    yield pg.Model(line, w * line[:1].sum() ** 2)
    yield pg.Model(0.3 * line, w * line[:, None] * (line + 1))
    yield pg.Model(line, w * line[[0, 0, 1]] * line[[0, 1, 1]] * (line[[0, 0, 2]] - 1))
    yield pg.over_time(pg.Model(pg.per_frame(np.arange(3.0)) * a, b), w * pg.count([a == 1, b == 0, a.next == 0]) ** 2)


@pytest.mark.parametrize("value", [0.0, -0.4])
@pytest.mark.parametrize("model", list(field_models()))
def test_counts_and_entries_that_meet_themselves_have_the_gradient_of_log_z(model, value):
    ahead, behind = (enumerated_log_z(pg.bind(model, {"w": value + step})) for step in (STEP, -STEP))
    found = pg.statistics(pg.marginals(pg.bind(model, {"w": value})))["w"]
    assert found == pytest.approx((ahead - behind) / (2 * STEP), abs=1e-6)


def test_a_long_count_has_the_second_moment_of_a_binomial():
    x = pg.Field("x", 60, 2)
    graph = pg.bind(pg.Model(np.log(3) * x, pg.weight("w", initial=0.0) * x.sum() ** 2))
    assert pg.statistics(pg.marginals(graph))["w"] == pytest.approx(45**2 + 60 * 0.75 * 0.25)


def models_of_candidates():
    link = pg.Field("link", None, pg.Input("found"), optional=True)
    yield pg.Model(link.score, pg.all_different(link), -pg.distance(link[1:], link[:-1]), link[[0, 0]].x)
    spot = pg.Variable("spot", pg.Input("found"), optional=True)
    moving = pg.over_time(pg.Model(spot.score), -(pg.distance(spot, spot.next) ** 2))
    yield pg.collapse(moving, {spot: np.array([[0, 1, 2, 0], [1, 1, 0, 2], [0, 2, 1, 1]])})
    path = pg.Variable("path", 1)
    yield pg.collapse(pg.Model(path.score * path.x), {path: pg.Input("found")})


@pytest.mark.parametrize("model", list(models_of_candidates()))
def test_gradients_reach_the_columns_of_fields_and_of_paths(model):
    rng = np.random.default_rng(0)
    columns = {"xy": rng.normal(size=(3, 2, 2)), "score": rng.normal(size=(3, 2))}
    graph = pg.bind(model, found=pg.States(**columns))
    for answer, value in (pg.marginals(graph), enumerated_log_z), (pg.solve(graph), lambda own: pg.solve(own).score):
        found = pg.gradients(answer, ["found"]).inputs["found"]
        for name, column in columns.items():
            change = rng.normal(size=column.shape)
            moved = pg.bind(model, found=pg.States(**columns | {name: column + STEP * change}))
            assert (found[name] * change).sum() == pytest.approx((value(moved) - value(graph)) / STEP, abs=1e-4)


def test_a_layer_trains_the_scores_of_a_matching():
    torch = pytest.importorskip("torch")
    from pgmtrack.torch import Layer

    link = pg.Field("link", None, pg.Input("pairs"))
    scores = torch.tensor([[[1.0, 0.0], [0.0, 0.5]]] * 3, requires_grad=True)
    Layer(pg.Model(link.score, pg.all_different(link))).log_z(pairs=pg.States(score=scores)).sum().backward()
    straight = 1 / (1 + np.exp(-1.5))
    assert scores.grad[2].numpy() == pytest.approx(np.where(np.eye(2), straight, 1 - straight))


SEEN = np.array([True, False, False, False] * 5)
SPOTS = pg.States(xy=np.array([[[0.0, 0], [50, 50]]]))


def examples_with_absence():
    spot, bias = pg.Variable("spot", SPOTS, optional=True), pg.weight("bias", initial=0.0)
    still, points = pg.Model(bias * spot.present), np.where(SEEN[:, None], [50.0, 50], np.nan)
    yield still, [pg.Example({}, {spot: xy}, present={spot: seen}) for xy, seen in zip(points, SEEN, strict=True)]
    yield still, [pg.Example({}, present={"spot": seen}) for seen in SEEN]
    yield pg.Model(still, outputs={"on": spot.present}), [pg.Example({}, {"on": seen}) for seen in SEEN]
    series = pg.over_time(still + 0 * pg.per_frame(SEEN))
    yield series, [pg.Example({}, {spot: np.where(SEEN, 1, -1)}, present={spot: SEEN})]
    for domain in 2, SPOTS:
        x = pg.Field("x", (4, 5), domain, optional=True)
        truth = {x: np.where(SEEN, 1, -1).reshape(4, 5)}
        yield pg.Model(bias * x.present), [pg.Example({}, truth, present={x: SEEN.reshape(4, 5)})]


@pytest.mark.parametrize(("model", "examples"), list(examples_with_absence()))
def test_likelihood_learns_how_often_a_variable_is_absent(model, examples):
    weights = pg.fit(model, examples, method="likelihood", cost=1e6)
    assert weights["bias"] == pytest.approx(np.log(1 / 3 / 2), abs=1e-2)  # odds of 1 to 3, shared by two states


def test_the_svm_learns_when_to_leave_a_variable_out():
    link = pg.Field("link", None, pg.Input("pairs"), optional=True)
    model, pairs = pg.Model(link.score, pg.weight("bias") * link.present), pg.States(score=[[3.0, 0], [0, 1], [0, 4]])
    weights = pg.fit(model, [pg.Example({"pairs": pairs}, {link: [0, -1, 1]}, present={link: [True, False, True]})])
    assert pg.solve(pg.bind(model, weights, pairs=pairs))[link].state.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (pg.Example({}, {"spot": True}), "present="),
        (pg.Example({}, {"spot": 0.5}), "the index of one"),
        (pg.Example({}, [1]), "a dictionary by variable"),
        (pg.Example({}, present={"spit": True}), "no optional variable"),
    ],
)
def test_a_truth_that_is_no_point_is_not_taken_for_one(example, message):
    spot = pg.Variable("spot", SPOTS, optional=True)
    with pytest.raises(pg.InputError, match=message):
        pg.fit(pg.Model(pg.weight("bias") * spot.present), [example], method="likelihood")


@dataclass
class Same(pg.Factor):
    scope: tuple
    shape: tuple

    dtype, kind, cost = np.dtype(float), "same", 3

    def entries(self, states):
        return 1.0 * (states[0] == states[1])

    def bound(self):
        return 1.0

    def message(self, axis, incoming):
        return np.maximum(incoming[1 - axis].max(), incoming[1 - axis] + 1)


def test_a_factor_of_your_own_goes_into_a_graph_beside_tables():
    tables = [((variable,), np.float32([0, 0.3, 0.5]) * (variable - 1)) for variable in range(3)]
    pairs = [(0, 1), (1, 2), (2, 0)]
    own = pg.from_tables([3] * 3, [*tables, *(Same(pair, (3, 3)) for pair in pairs)])
    plain = pg.from_tables([3] * 3, [*tables, *((pair, np.eye(3)) for pair in pairs)])
    assert pg.log_z(own) == pytest.approx(enumerated_log_z(plain))
    for factor, message in (
        (Same((0, 3), (3, 3)), "distinct indices below 3"),
        (Same((0, 1), (3, 2)), "needs the shape"),
    ):
        with pytest.raises(pg.InputError, match=message):
            pg.from_tables([3] * 3, [factor])


def test_nbest_takes_constraints_beside_factors_that_are_no_packed_tables():
    x = pg.Field("x", 5, 3)
    model = pg.Model(pg.Input("scores")[..., x], pg.require(pg.count(x == 0) >= 2))
    graph = pg.bind(model, scores=np.random.default_rng(0).normal(size=(5, 3)))
    graph = replace(graph, factors=(*graph.factors, Same((0, 4), (3, 3)), Same((1, 2), (3, 3))))
    scores = sorted((pg.score(graph, states) for states in product(range(3), repeat=5)), reverse=True)
    assert [found.score for found in pg.nbest(graph, 30)] == pytest.approx(scores[:30])


def test_labels_serve_as_evidence_and_variables_as_keys():
    pose, x = pg.Variable("pose", ["sit", "stand"]), pg.Field("x", 2, ["u", "v"], optional=True)
    graph = pg.bind(pg.Model(pose == "sit", x == "u"))
    held = pg.clamp(graph, {pose: "stand", x: ["v", "u"]})
    found = pg.marginal_map(held, [pose, x]).assignment
    assert found[pose] == 1 and found[x].tolist() == [1, 0]
    with pytest.raises(pg.InputError, match="stand"):
        pg.clamp(graph, {pose: "stnad"})
