"""Models over fields, against the same scores written in NumPy, for every assignment."""

import pickle
from itertools import product

import numpy as np
import pytest

import pgmtrack as pg

RNG = np.random.default_rng(0)
SHAPE, LABELS = (2, 3), 3
IMAGE, ACROSS = RNG.uniform(0, 2, SHAPE), RNG.normal(size=(2, 2))
UNARY, TABLE, PAIRS = RNG.normal(size=(*SHAPE, 3)), RNG.normal(size=(3, 3)), RNG.normal(size=(3, 3, 3))
PALETTE, COLOURS = RNG.normal(size=(3, 2)), RNG.normal(size=(*SHAPE, 2))
ROWS, COLUMNS = np.indices(SHAPE)
FROM, TO = np.array([0, 1, 2, 2]), np.array([1, 1, 0, 1])
ASSIGNMENTS = np.array(list(product(range(LABELS), repeat=6)))[::7]
c = pg.constant

# Each term as the DSL has it and, where that differs, as NumPy does.
TERMS = {
    "unary": (lambda x: -((x - IMAGE) ** 2),),
    "potts": (lambda x: -2 * (x[:, 1:] != x[:, :-1]),),
    "weighted": (lambda x: ACROSS * np.minimum(abs(x[:, 1:] - x[:, :-1]), 1.5) / 3,),
    "sums": (lambda x: 2 * ((x[1:] == x[:-1]).sum() - (x * IMAGE + 1).sum()) + 1,),
    "broadcast": (lambda x: x[:, :1] * x * IMAGE[0],),
    "index arrays": (lambda x: x[0, FROM] * (x[0][TO] - 0.5),),
    "mask": (lambda x: x[IMAGE > 1] ** 2,),
    "one entry": (lambda x: x[0, 1] * x[-1, 2],),
    "three": (lambda x: x[:, 0] * x[:, 1] * x[:, 2],),
    "own rows": (lambda x: -c(UNARY)[..., x], lambda x: -UNARY[ROWS, COLUMNS, x]),
    "rows by index": (lambda x: c(UNARY)[ROWS, COLUMNS, x], lambda x: UNARY[ROWS, COLUMNS, x]),
    "shared table": (lambda x: c(TABLE)[x[1], x[0]], lambda x: TABLE[x[1], x[0]]),
    "own tables": (lambda x: c(PAIRS)[..., x[1], x[0]], lambda x: PAIRS[range(3), x[1], x[0]]),
    "vectors": (lambda x: pg.norm(c(PALETTE)[x] - COLOURS), lambda x: np.linalg.norm(PALETTE[x] - COLOURS, axis=-1)),
    "summed vectors": (lambda x: abs(c(PALETTE)[x] - COLOURS).sum(), lambda x: abs(PALETTE[x] - COLOURS)),
    "hard": (lambda x: 2 * pg.require(x[0] <= x[1]), lambda x: np.where(x[0] <= x[1], 0, -np.inf)),
    "count": (lambda x: -abs(pg.count(x == 1) - 2), lambda x: -abs((x == 1).sum() - 2)),
    "count of pairs": (lambda x: pg.count(x[0] != x[1]) ** 2, lambda x: (x[0] != x[1]).sum() ** 2),
    "counts": (lambda x: pg.count(x > 0, axis=0) ** 2 * IMAGE[0], lambda x: (x > 0).sum(axis=0) ** 2 * IMAGE[0]),
    "linear count": (lambda x: 3 * pg.count(x == 1), lambda x: 3 * (x == 1)),
    "function of a sum": (lambda x: -((x.sum() - 4) ** 2),),
    "sums of lines": (lambda x: (x.sum(axis=1) - 2) ** 2 * IMAGE[:, 0],),
    "linear in sums of lines": (lambda x: x.sum(axis=1) * IMAGE[:, 0],),
    "a number for each line": (lambda x: 2 * (pg.count(x > 0, axis=1) - 3), lambda x: 2 * ((x > 0).sum(axis=1) - 3)),
    "an array beside lines": (lambda x: IMAGE[0] + x.sum(axis=0),),
    "summed lines": (lambda x: 2 * (x.sum(axis=1) ** 2).sum() + x.sum() - 3,),
    "required": (lambda x: pg.require(pg.all_different(x[:, 0])), lambda x: -np.inf if x[0, 0] == x[1, 0] else 0),
    "lines": (lambda x: pg.all_different(x, axis=0), lambda x: np.where(x[0] != x[1], 0, -np.inf)),
}


@pytest.mark.parametrize("name", TERMS)
def test_a_term_over_a_field_scores_as_in_numpy(name):
    graph = pg.bind(pg.Model(TERMS[name][0](pg.Field("x", SHAPE, LABELS))))
    expected = [np.sum(TERMS[name][-1](states.reshape(SHAPE))) for states in ASSIGNMENTS]
    assert np.allclose([pg.score(graph, states) for states in ASSIGNMENTS], expected)
    written_out = sum(factor.entries(list(ASSIGNMENTS.T[list(factor.scope)])) for factor in graph)
    assert np.allclose(written_out, expected)


def smoothing(shape=SHAPE):
    x = pg.Field("x", shape, LABELS)
    across, down = x[:, 1:] != x[:, :-1], x[1:] != x[:-1]
    return x, pg.Model(
        pg.Input("unary")[..., x], -pg.weight("across", initial=ACROSS) * across, -pg.weight("down") * down
    )


def test_solutions_and_marginals_are_arrays_in_the_shape_of_the_field():
    x, model = smoothing(pg.Input("unary").shape[:2])
    graph, every = pg.bind(model, unary=UNARY), np.array(list(product(range(LABELS), repeat=6))).reshape(-1, *SHAPE)
    scores = UNARY[ROWS, COLUMNS, every].sum(axis=(1, 2)) - (every[:, 1:] != every[:, :-1]).sum(axis=(1, 2))
    scores -= (ACROSS * (every[..., 1:] != every[..., :-1])).sum(axis=(1, 2))
    solution, weights = pickle.loads(pickle.dumps(pg.solve(graph))), np.exp(scores) / np.exp(scores).sum()
    assert np.array_equal(solution[x].label, every[scores.argmax()])
    assert np.array_equal(solution.assignment["x"], every[scores.argmax()])
    assert solution[x[1, 2]].label == solution.assignment["x", 1, 2] == every[scores.argmax(), 1, 2]
    assert np.allclose(pg.marginals(graph)[x], np.tensordot(weights, every[..., None] == np.arange(LABELS), 1))
    assert pg.solve(pg.clamp(graph, {x[0, 1]: 2})).score == pytest.approx(scores[every[:, 0, 1] == 2].max())
    assert [found.score for found in pg.nbest(graph, 4)] == pytest.approx(np.sort(scores)[:-5:-1])


def test_a_field_is_scored_started_and_clamped_as_one_array():
    x, states = pg.Field("x", SHAPE, LABELS), UNARY.argmin(axis=-1)
    graph = pg.bind(pg.Model(c(UNARY)[..., x]))
    for given in (states, {x: states}, {"x": states}, {x[0]: states[0], x[1]: states[1]}):
        assert pg.score(graph, given) == pytest.approx(UNARY.min(axis=-1).sum())
        assert pg.solve(graph, start=given).score == pytest.approx(UNARY.max(axis=-1).sum())
    assert np.array_equal(pg.solve(pg.clamp(graph, {x: states})).assignment[x], states)
    seeds = (IMAGE[..., None] < 1) | (states[..., None] == np.arange(LABELS))
    expected = np.where(IMAGE < 1, UNARY.argmax(axis=-1), states)
    assert np.array_equal(pg.solve(pg.clamp(graph, {x: seeds})).assignment[x], expected)
    for function in (pg.score, pg.clamp):
        with pytest.raises(pg.InputError, match=r"shape \(2, 3\)"):
            function(graph, {x: states.T})


def test_statistics_are_what_each_weight_multiplies():
    x, model = smoothing()
    solution = pg.solve(pg.bind(model - pg.weight("few") * pg.count(x == 0) ** 2, unary=3 * UNARY))
    found, states = pg.statistics(solution), solution[x].state
    assert np.array_equal(found["across"], -1.0 * (states[:, 1:] != states[:, :-1]))
    assert (found["down"], found["few"]) == (-np.sum(states[1:] != states[:-1]), -(np.sum(states == 0) ** 2))


def test_a_term_is_one_group_whose_entries_share_a_table():
    x = pg.Field("x", (300, 400), 16)
    graph = pg.bind(pg.Model(-pg.Input("contrast") * (x[1:] != x[:-1])), contrast=np.ones((299, 400)))
    (group,) = graph.tables.groups
    assert (len(group), group.tables.shape) == (299 * 400, (1, 16, 16))


def test_entries_have_their_own_candidates_beside_an_ordinary_variable():
    xy, score = RNG.normal(size=(4, 3, 2)), RNG.normal(size=(4, 3))
    points, pull = pg.Field("points", None, pg.Input("found")), pg.Variable("pull", [0.5, 2.0])
    terms = points.score, -pull * pg.distance(points[1:], points[:-1]), 4 * pull
    solution = pg.solve(pg.bind(pg.Model(*terms, outputs={"tail": points[2:].xy}), found=pg.States(xy=xy, score=score)))

    def total(states, pull):
        return score[range(4), states].sum() - pull * (
            np.linalg.norm(np.diff(xy[range(4), states], axis=0), axis=1).sum() - 4
        )

    states, best = max(product(product(range(3), repeat=4), (0.5, 2.0)), key=lambda each: total(*each))
    assert solution.score == pytest.approx(total(states, best)) and solution[pull].label == best
    assert np.array_equal(solution[points].xy, xy[range(4), states])
    assert np.array_equal(pg.outputs(solution)["tail"], xy[range(4), states][2:])


def test_a_field_may_be_empty():
    x = pg.Field("x", None, pg.Input("found"), optional=True)
    model = pg.Model(x.score, pg.all_different(x, "id"), pg.require(pg.count(x.present) <= 2))
    solution = pg.solve(pg.bind(model, found=pg.States(score=np.zeros((0, 3)), id=np.zeros((0, 3), int))))
    assert solution.score == 0 and solution[x].id.shape == (0,)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda x: c(UNARY)[x], r"table\[\.\.\., x\]"),
        (lambda x: x[:, 1:] * x, r"shapes \(2, 2\) and \(2, 3\)"),
        (lambda x: x[5], "Can't take x"),
        (lambda x: x.label[1:], "index the field itself"),
        (lambda x: x / (x - 1), "NaN or"),
        (lambda x: x - x.sum() * x, "entry by entry"),
        (lambda x: x.sum() * IMAGE, "meets an array"),
        (lambda x: pg.count(x > 0) / IMAGE[0], "meets an array"),
        (lambda x: pg.weight("w", initial=IMAGE[:, 0]) * x.sum(axis=1).sum(), "meets an array"),
        (lambda x: pg.count(x > 0, axis=1) + pg.Variable("v", 2), "separate terms"),
        (lambda x: x.sum() - x.sum(axis=1) ** 2, "separate terms"),
        (lambda x: x.sum(axis=1).sum() ** 2, "sum over lines"),
        (lambda x: (2 * x).max(), "entry by entry"),
        (lambda x: pg.require(x[0] @ IMAGE[0] <= 2), r"\(w \* x\).sum\(\)"),
        (lambda x: x[0] @ c(TABLE) @ x[0], "entry by entry"),
        (lambda x: pg.all_different(x[0], x[1]), "one list"),
        (lambda x: 2 * pg.all_different(x), "by itself"),
        (lambda x: pg.all_different(x[0, FROM]), "same variable twice"),
        (lambda x: pg.over_time(pg.Model(x)), "axis for the frames"),
    ],
)
def test_a_misuse_is_named(term, message):
    with pytest.raises(pg.ModelError, match=message):
        pg.bind(pg.Model(term(pg.Field("x", SHAPE, LABELS))))


def test_an_entry_without_candidates_is_absent_and_padding_is_never_chosen():
    x = pg.Field("x", None, pg.States(score=[np.array([1.0, 2.0]), np.empty(0), np.array([3.0])]), optional=True)
    assert pg.solve(pg.bind(pg.Model(x.score + x.state)))[x].state.tolist() == [1, -1, 0]
