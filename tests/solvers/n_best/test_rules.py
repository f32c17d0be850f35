import itertools

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.solvers.n_best import widening
from pgmtrack.testing import Case
from pgmtrack.testing.lists import list_fault


def as_case(graph):
    names = graph.variables.names
    factors = tuple((tuple(names[v] for v in factor.scope), np.asarray(factor.table())) for factor in graph)
    return Case(dict(zip(names, graph.variables.sizes.tolist(), strict=True)), factors)


def near(xy, radius):
    return np.linalg.norm(xy[:, None] - xy, axis=-1) <= radius


def ratios(boxes):
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    shared, areas = sides.clip(0).prod(axis=-1), (boxes[:, 2:] - boxes[:, :2]).prod(axis=-1)
    return shared / (areas[:, None] + areas - shared)


def pyramid_graph(seed, dtype=np.float32, child_first=False):
    """Two typed parts on three levels; and each state's box, from the pyramid alone."""
    rng, steps = np.random.default_rng(seed), np.array([1.0, 1.5, 2.25])
    maps = tuple(rng.normal(size=(1, *shape, 3)).astype(dtype) for shape in [(7, 9), (5, 6), (3, 4)])
    pyramid = pg.Pyramid(maps, np.zeros((3, 2)), steps[:, None].repeat(2, axis=1))
    a, b = (pg.Variable(name, pg.grid(pg.Input("maps"), size=(2, 2), types=2)) for name in "ab")
    looks = [
        pg.weight(v.name, (2, 2, 2, 3), initial=rng.normal(size=(2, 2, 2, 3)))[v.type] @ pg.patch(v) for v in (a, b)
    ]
    d = pg.offset(a, b) - pg.constant(np.array([[1.0, 0], [-1, 2]]))[b.type]
    model = pg.Model(*looks[:: -1 if child_first else 1], -0.4 * d.x**2 - 0.7 * d.y**2)
    boxes = [
        step * np.array([column - 0.5, row - 0.5, column + 1.5, row + 1.5])
        for step, level in zip(steps, maps, strict=True)
        for row, column in itertools.product(range(level.shape[1] - 1), range(level.shape[2] - 1))
    ]
    return pg.bind(model, maps=pyramid), np.array(boxes * 2)


def candidates(seed, frames=1, count=6):
    rng = np.random.default_rng(seed)
    return pg.States(xy=rng.uniform(0, 10, (frames, count, 2)), score=rng.normal(size=(frames, count)))


def arm():
    a, b = (pg.Variable(name, pg.Input(name)) for name in "ab")
    return a, b, pg.Model(a.score + b.score - 0.05 * pg.distance(a, b) ** 2)


@pytest.mark.parametrize("child_first", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["intersect", "iou", "radius", "equal", "predicate"])
def test_rules_hold_across_the_levels_of_a_pyramid(monkeypatch, name, dtype, child_first):
    monkeypatch.setattr(widening, "FIRST_STATES", 10)
    graph, boxes = pyramid_graph(0, dtype, child_first)
    xy = (boxes[:, :2] + boxes[:, 2:]) / 2
    rule, table = {
        "intersect": (pg.Intersect(), ratios(boxes) > 0),
        "iou": (pg.IoU(0.3), ratios(boxes) > 0.3),
        "radius": (pg.Within(2), near(xy, 2)),
        "equal": (pg.Equal(), np.eye(len(xy), dtype=bool)),
        "predicate": (pg.Predicate(lambda p, q: abs(p[0] - q[0]) < 2, "xy"), np.abs(xy[:, :1] - xy[:, 0]) < 2),
    }[name]
    assert "spring" in [factor.kind for factor in graph]
    assert list_fault(as_case(graph), pg.nbest(graph, 150, rule), 150, {"a": table, "b": table}) is None
    assert list_fault(as_case(graph), pg.nbest(graph, 150, {"b": rule}), 150, {"b": table}) is None


@pytest.mark.parametrize("child_first", [False, True])
def test_baselines_work_on_a_pyramid(child_first):
    graph, boxes = pyramid_graph(1, child_first=child_first)
    case, root = as_case(graph), graph.variables.names[0]
    found = pg.nbest(graph, 50, pg.Intersect(), decoder="root_nms")
    assert list_fault(case, found, 50, {root: ratios(boxes) > 0}) is None
    draws = np.array([s.states for s in pg.nbest(graph, 8000, decoder="sampling", temperature=1.5)])
    odds = np.exp(case.scores / 1.5)
    expected = odds.max(axis=1) / odds.max(axis=1).sum() @ (odds / odds.sum(axis=1, keepdims=True))
    assert np.bincount(draws[:, 1], minlength=len(boxes)) / len(draws) == pytest.approx(expected, abs=0.015)


def test_a_rule_on_a_variable_over_time_gives_other_whole_tracks():
    a, b, model = arm()
    inputs = {"a": candidates(0, 3, 4), "b": candidates(1, 3, 4)}
    graph = pg.bind(pg.over_time(model, *(-0.1 * pg.distance(v, v.next) for v in (a, b))), **inputs)
    found = pg.nbest(graph, 12, {b: pg.Within(4)})
    tables = {("b", frame): near(inputs["b"].xy[frame], 4) for frame in range(3)}
    assert list_fault(as_case(graph), found, 12, tables) is None
    assert found[1][b].xy.shape == (3, 2)


def test_paths_overlap_if_they_do_in_every_frame():
    a, b, model = arm()
    inputs, paths = {"a": candidates(2, 3), "b": candidates(3, 3)}, np.random.default_rng(0).integers(6, size=(3, 20))
    graph = pg.bind(pg.collapse(pg.over_time(model), {a: paths, b: paths}), **inputs)
    tables = {v: np.all([near(inputs[v].xy[t, paths[t]], 6) for t in range(3)], axis=0) for v in "ab"}
    assert list_fault(as_case(graph), pg.nbest(graph, 25, pg.Within(6)), 25, tables) is None


@pytest.mark.parametrize("rule", [None, pg.Within(3), pg.Predicate(lambda p, q: np.hypot(*(p - q)) <= 3, "xy")])
def test_alternatives_merge_and_overlap_in_the_variables_that_they_share(rule):
    *_, both = arm()
    alone, apart = pg.Variable("b", pg.Input("other")), pg.Variable("c", pg.Input("b"))
    inputs = {"a": candidates(4), "b": candidates(5), "other": candidates(6, count=9)}
    graphs = pg.bind(pg.one_of(both, pg.Model(alone.score - 1), pg.Model(apart.score - 2)), **inputs)
    xy = {name: states.xy[0] for name, states in inputs.items()}
    scores = as_case(graphs.graphs[0]).scores
    poses = [(scores[i, j], 0, {"a": xy["a"][i], "b": xy["b"][j]}) for i, j in np.ndindex(6, 6)]
    poses += [(score - 1, 1, {"b": point}) for score, point in zip(inputs["other"].score[0], xy["other"], strict=True)]
    poses += [(score - 2, 2, {"c": point}) for score, point in zip(inputs["b"].score[0], xy["b"], strict=True)]
    kept = []
    for pose in sorted(poses, key=lambda pose: -pose[0]):
        gaps = [[np.hypot(*(pose[2][v] - other[v])) for v in pose[2] if v in other] for *_, other in kept]
        if rule is None or not any(each and max(each) <= 3 for each in gaps):
            kept.append(pose)
    found = pg.nbest(graphs, 100, rule)
    assert [s.alternative for s in found] == [pose[1] for pose in kept]
    assert [s.score for s in found] == pytest.approx([pose[0] for pose in kept])


def test_points_that_are_nan_overlap_only_each_other():
    spot = pg.Variable("spot", pg.States(xy=[[[np.nan] * 2, [0, 0], [np.nan] * 2, [1, 0]]], score=[[4.0, 3, 2, 1]]))
    assert [s.score for s in pg.nbest(pg.bind(pg.Model(spot.score)), 4, pg.Within(5))] == [4, 3]


def test_a_table_may_be_nested_lists():
    graph = pg.from_tables({"v": 3}, [(("v",), [3, 2, 1])])
    assert [s.score for s in pg.nbest(graph, 3, {"v": [[1, 1, 0], [1, 1, 0], [0, 0, 1]]})] == [3, 1]


@pytest.mark.parametrize(
    ("overlap", "message"),
    [
        ({"few": np.triu(np.ones((3, 3), bool))}, r"'few' is not symmetric.*\(0, 1\)"),
        ({"few": np.zeros((3, 3), bool)}, "'few' is not reflexive"),
        ({"few": lambda a, b: a <= b}, "not symmetric"),
        ({"few": lambda a, b: a != b}, "not reflexive"),
        ({"many": lambda a, b: a <= b}, "not symmetric"),
        ({"many": lambda a, b: a != b}, "not reflexive"),
        ({"few": lambda a, b: a / 0}, "ZeroDivisionError"),
        ({"few": np.eye(4, dtype=bool)}, "3 x 3 array"),
        ({"few": np.full((3, 3), 0.5)}, "array of booleans"),
        ({"few": 5}, "Within"),
        ({"few": pg.Intersect}, r"pg.Intersect\(...\)"),
        ({"few": pg.Within(1)}, "bare tables"),
        ({"mnay": pg.Equal()}, 'Did you mean "many"'),
    ],
)
def test_bad_rules_are_refused_with_the_reason(overlap, message):
    graph = pg.from_tables({"few": 3, "many": 400}, [(("few",), [0, 1, 2]), (("many",), np.arange(400) / 400)])
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.nbest(graph, 5, overlap)


def test_geometry_under_which_a_state_would_not_overlap_itself_is_refused():
    for make in (lambda: pg.Within(-1), lambda: pg.Within(np.nan), lambda: pg.IoU(1)):
        with pytest.raises(pg.InputError, match="not reflexive"):
            make()
    spot = pg.Variable("spot", pg.States(xy=np.zeros((1, 2, 2)), box=np.ones((1, 2, 4)), score=[[1.0, 2.0]]))
    graph = pg.bind(pg.Model(spot.score))
    with pytest.raises(pg.InputError, match=r"not reflexive.*no area"):
        pg.nbest(graph, 2, pg.Intersect())
    with pytest.raises(pg.InputError, match="left, top, right and bottom"):
        pg.nbest(graph, 2, pg.IoU(column="xy"))
