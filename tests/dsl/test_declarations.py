"""How a model prints, and what a mistake in it says."""

import math
import pickle

import numpy as np
import pytest

import pgmtrack as pg

POINTS = pg.States(xy=np.arange(6.0).reshape(1, 3, 2))
elbow, wrist = (pg.Variable(name, POINTS) for name in ("elbow", "left_wrist"))
mood = pg.Variable("mood", ["calm", "cross"])
cell = pg.Variable("cell", pg.grid(np.zeros((3, 3, 2)), size=(2, 2)))
w = pg.weight("w")
ARM = pg.Model(w * elbow.x, -pg.weight(("limb", 1)) * (pg.distance(elbow, wrist) - 35) ** 2)


@pg.feature
def flat(joint):
    return joint.xy[0, :, 0]


@pg.feature
def broken(joint):
    return 1 // 0


def test_a_model_prints_as_its_formula():
    assert str(ARM) == "score = w[w] * elbow.x\n      - w[limb, 1] * (|elbow.xy - left_wrist.xy| - 35)**2"
    assert (
        str(2 / (elbow.x * wrist.next.y) - (elbow.y - 1) ** -1)
        == "2 / (elbow.x * left_wrist.next.y) - (elbow.y - 1)**(-1)"
    )


def test_named_terms_and_shared_features_print_briefly():
    @pg.feature
    def pictures(video, blur):
        return video

    @pg.term
    def reach(scene, a, b):
        return pg.distance(a, b) / scene.size

    scene = pictures(pg.Input("video"), "some")
    model = pg.Model(-reach(scene, elbow, wrist), reach(scene, wrist, elbow) ** 2)
    assert str(model).splitlines() == [
        "score = -reach(pictures, elbow, left_wrist)",
        "      + reach(pictures, left_wrist, elbow)**2",
        "where pictures = pictures(video, 'some')",
    ]
    assert "path_sum(-reach(pictures, elbow, left_wrist))" in str(pg.collapse(model, {elbow: [[0]], wrist: [[0]]}))


def test_a_notebook_gets_latex_in_which_names_stay_text():
    assert r"\left\|\mathrm{elbow}.\mathrm{xy} - \mathrm{left\_wrist}.\mathrm{xy}\right\|" in ARM._repr_latex_()
    hostile = pg.Model(pg.Variable(r"$\href{x}<b>", 2))._repr_latex_()
    assert not any(text in hostile.strip("$") for text in ("$", r"\href", "<b>"))


def test_a_model_draws_its_variables():
    figure = pg.over_time(ARM + elbow.x * wrist.x * (mood == "calm"), pg.distance(elbow, elbow.next)).draw()
    assert {text.get_text() for text in figure.axes[0].texts} == {"elbow", "left_wrist", "mood", "elbow'"}


def test_a_model_keeps_its_constants_when_the_originals_change():
    table = np.array([1.0, 2.0])
    model = pg.Model(pg.constant(table)[mood])
    table[0] = 9
    assert pg.solve(pg.bind(model)).score == 2


def test_variables_work_as_keys():
    assert {elbow: 1, wrist: 2}[pg.Variable("left_wrist", POINTS)] == 2


def test_a_model_can_be_sent_to_another_process():
    assert pg.solve(pg.bind(pickle.loads(pickle.dumps(ARM)))).score == pytest.approx(4 - (32**0.5 - 35) ** 2)


def bind(*terms, **inputs):
    return pg.bind(pg.Model(*terms), **inputs)


MISTAKES = {
    r"w\[w\] \* w\[w\] is not linear": lambda: w * w,
    r"exp\(w\[w\]\) is not linear": lambda: pg.exp(w),
    r"elbow.x > 1 has no value.*pg.where": lambda: 1 if elbow.x > 1 else 0,
    r"`and`, `or`": lambda: elbow != wrist and mood == "calm",
    r"elbow and mood have different domains": lambda: elbow == mood,
    r"join conditions, not bits": lambda: elbow.state & 1,
    r"np.prod can't be applied to elbow.xy": lambda: np.prod(elbow.xy),
    r"mixes two frames": lambda: flat(elbow.next.x * pg.per_frame([1, 2])),
    r"may have no \*": lambda: pg.kernel(lambda a, *, b: a),
    r"Use pg.exp": lambda: math.exp(elbow.x),
    r"pg.constant\(array\)": lambda: np.zeros(2)[mood],
    r'"elbow" is not a number.*elbow.xy': lambda: elbow - wrist,
    r'Did you mean "cross"': lambda: mood == "cros",
    r'both called "elbow"': lambda: pg.Model(elbow.x, pg.Variable("elbow", 2)),
    r'Weight "w" is declared twice': lambda: pg.Model(w, pg.weight("w", 2).sum()),
    r"write initial=": lambda: pg.weight("w", 0.5),
    r'bounds of weight "w".*shape \(3,\)': lambda: pg.weight("w", 3, lower=(0, 0)),
    r'domain of "a" must be': lambda: pg.Variable("a", np.zeros((4, 2))),
    r"flat\(\[?.*spans 2 variables": lambda: flat(elbow.xy - wrist.xy),
    r"flat\(joint\) is called wrongly": lambda: flat(elbow, 2),
    r"pg.patch needs.*elbow is not one": lambda: pg.patch(elbow),
    r"None is neither a number": lambda: pg.Model(None),
    r"entries of a column xy.*np.stack": lambda: bind(pg.Variable("v", pg.States(x=[[1, 2]])).x),
    r'no column of "elbow" called "xyy".*Did you mean "xy"': lambda: bind(elbow.xyy.sum()),
    r"elbow.xy has shape \(2,\), and a term must be one number": lambda: bind(elbow.xy),
    r"elbow.xy has shape \(2,\) and \[1, 2, 3\] has shape \(3,\)": lambda: bind(elbow.xy @ [1, 2, 3]),
    r"has shape \(2,\), and elbow runs from 0 to 2": lambda: bind(pg.constant([1, 2])[elbow]),
    r"template has shape \(2, 2, 3\) and the patch \(2, 2, 2\)": lambda: bind(
        pg.weight("t", (2, 2, 3)) @ pg.patch(cell)
    ),
    r"log\(elbow.x - 1\) is NaN or \+inf": lambda: bind(elbow.y, pg.log(elbow.x - 1)),
    r"1 / \|elbow.xy - left_wrist.xy\| is NaN or \+inf": lambda: bind(1 / pg.distance(elbow, wrist)),
    r"flat\(elbow\) gave shape \(3,\).*\(frames, 3, ...\)": lambda: bind(flat(elbow)),
    r"feature broken failed at .*test_declarations.py, line \d+: ZeroDivisionError": lambda: bind(broken(elbow)),
    r'needs the input video.*Did you mean "video"': lambda: bind(pg.Input("video"), vidoe=1),
    r"labels\['wrist'\]: KeyError": lambda: bind(pg.Input("labels")["wrist"].sum(), labels={}),
    r'domain of "a", points, is a ndarray': lambda: bind(
        pg.Variable("a", pg.Input("points")).x, points=np.zeros((3, 2))
    ),
    r"elbow.next.xy needs a model over time": lambda: bind(pg.distance(elbow, elbow.next)),
    r"path_var\(elbow.x\) needs whole paths": lambda: bind(pg.path_var(elbow.x)),
    r"a has 4 frames, and this model is for one": lambda: bind(pg.Variable("a", pg.States(xy=np.zeros((4, 1, 2)))).x),
    r"has none for left_wrist": lambda: pg.collapse(ARM, {elbow: np.zeros((2, 1), int)}),
    r'no weight "limb". Did you mean "limb, 1"': lambda: pg.bind(ARM, weights={"limb": 1}),
    r'Weight "w" has shape \(2,\), and the model declares \(\)': lambda: pg.bind(ARM, weights={"w": [1, 2]}),
    r"another model or skeleton.*limb, 1": lambda: pg.bind(ARM, weights=pg.Weights({"w": np.ones(())})),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_in_the_users_names(message):
    with pytest.raises(pg.ModelError, match=message):
        MISTAKES[message]()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda a, b: pg.log(a.x - b.x), r"log\(a.x - b.x\) is NaN"),
        (lambda a, b: pg.constant([1.0, 2.0])[a.state - b.state], "out of range"),
        (lambda a, b: a.xy * b.xy, r"a.xy \* b.xy has shape \(2,\)"),
        (lambda a, b: (a.xy * b.x) @ [1, 2, 3], r"\[1, 2, 3\] has shape \(3,\)"),
    ],
)
def test_generated_code_reports_the_same_mistakes(term, message):
    a, b = (pg.Variable(name, pg.States(xy=np.arange(60.0).reshape(1, 30, 2))) for name in "ab")
    with pytest.raises(pg.ModelError, match=message):
        bind(term(a, b))


def test_a_weight_takes_the_shape_of_its_starting_value():
    model = pg.Model(pg.weight("w", initial=[[1, 2, 3]], lower=0)[0, pg.Variable("a", 3)])
    assert model.weights["w"].shape == (1, 3)
    assert pg.solve(pg.bind(model)).score == 3


def test_a_long_model_is_the_same_however_its_terms_are_added_up():
    tables = np.random.default_rng(0).normal(size=(1200, 2, 2))
    variables = [pg.Variable(f"v{number}", 2) for number in range(len(tables) + 1)]
    terms = [pg.constant(table)[variables[at], variables[at + 1]] for at, table in enumerate(tables)]
    models, total = [pg.Model()], 0
    for term in terms:
        models.append(models[-1] + term)
        total = total - -term

    def best(count):
        return pg.solve(pg.from_tables([2] * (count + 1), [((at, at + 1), tables[at]) for at in range(count)])).score

    assert models[-1].terms == pg.Model(terms).terms
    for model in (models[-1], pg.Model(sum(terms)), pg.Model(total)):
        assert pg.solve(pg.bind(model)).score == pytest.approx(best(1200))
    assert pg.solve(pg.bind(models[500] - 1)).score == pytest.approx(best(500) - 1)
    with pytest.raises(pg.ModelError, match="both called"):
        pg.bind(models[-2] + pg.Variable("v0", 3))


def test_an_output_serves_in_further_terms():
    spot = pg.Variable("spot", pg.States(xy=np.array([[[1.0, 0], [4, 0], [9, 0]]])))
    model = pg.Model(0 * spot.x, outputs={"doubled": 2 * spot.xy})
    assert pg.solve(pg.bind(model - abs(model.output("doubled")[0] - 8))).assignment["spot"] == 1
    with pytest.raises(pg.ModelError, match='no output "double"'):
        model.output("double")
