import gc
import weakref

import numpy as np
import pytest

import pgmtrack as pg


def test_a_feature_runs_once_however_often_it_is_written_or_rebound():
    calls = []

    @pg.feature
    def height(joint, scale):
        calls.append(scale)
        return scale * joint.xy[..., 1]

    a = pg.Variable("a", pg.Input("points"))
    model = pg.Model(pg.weight("up") * height(a, 2), -(height(a, scale=2) ** 2), height(a, pg.fitted("gain")))
    problem = pg.prepare(model, points=pg.States(xy=[[[0, 0], [0, 1], [0, 2]]]))
    assert pg.solve(problem.bind({"up": 4, "gain": 0})).score == 4
    assert pg.solve(problem.bind({"up": 8, "gain": 1})).score == 18
    assert calls == [2, 0, 1]


def test_a_feature_takes_lists_of_inputs_and_runs_at_once_on_plain_values():
    @pg.feature
    def total(parts):
        return sum(parts["values"])

    assert total({"values": [1, 2]}) == 3
    assert pg.solve(pg.bind(pg.Model(total({"values": [pg.Input("x"), 2]})), x=5)).score == 7


def test_a_chain_of_previous_solutions_is_not_kept_alive():
    spot = pg.Variable("spot", pg.States(xy=np.arange(20.0).reshape(1, 10, 2)))
    model = pg.Model(-pg.distance(spot, pg.Input("previous")["spot"].xy + 2))
    first = pg.solve(pg.bind(pg.Model(-spot.x)))
    second, graph = pg.solve(pg.bind(model, previous=first)), weakref.ref(first.graph)
    del first
    gc.collect()
    assert second[spot].xy.tolist() == [2, 3]
    assert graph() is None


def test_statistics_are_the_gradient_of_the_score():
    rng = np.random.default_rng(0)
    gaps = np.array([[1.0, np.nan, 2.0]])
    a, b = (pg.Variable(name, pg.States(xy=rng.normal(size=(2, 3, 2)), gap=gaps), types=2) for name in "ab")
    table, pair = pg.weight("table", (2, 2, 3)), pg.weight("pair", 2)
    model = pg.over_time(
        pg.Model(
            table[a.type][b.type, b.state] / (1 + a.x**2),
            pg.where(np.isnan(a.gap), pair[0], pair[1] * a.gap),
            (table[:, ::-1][..., [0, 0, 2]] * b.y).sum() - pg.vector(pair[1], 3, pg.weight("w")) @ (a.x, b.x, 1),
        ),
        (pair * b.xy).next.sum() + table[a.type, a.next.type, 1],
    )
    weights = {key: rng.normal(size=weight.shape) for key, weight in model.weights.items()}
    graph = pg.bind(model, weights=weights)
    states = np.array([1, 5, 3, 0])
    found = pg.statistics(pg.Solution(graph, states, 0.0, 0.0, True))
    for key, value in weights.items():
        for index in np.ndindex(value.shape):
            nudged = np.array(value)
            nudged[index] += 1
            change = pg.score(pg.bind(model, weights=weights | {key: nudged}), states) - pg.score(graph, states)
            assert found[key][index] == pytest.approx(change, abs=1e-6)


def test_weights_come_back_from_their_file(tmp_path):
    saved = pg.Weights({"bias": np.array(2.0), ("look", "wrist", 1): np.ones((2, 3), np.float32)}, {"clips": ["a"]})
    pg.write_weights(tmp_path / "w.npz", saved)
    read = pg.read_weights(tmp_path / "w.npz")
    assert (list(read), read.about, read["bias"]) == (list(saved), {"clips": ["a"]}, 2)
    assert read["look", "wrist", 1].dtype == np.float32


@pytest.mark.parametrize("keep", [0, 60, -30])
def test_a_cut_off_weights_file_is_refused(tmp_path, keep):
    path = tmp_path / "w.npz"
    pg.write_weights(path, {"bias": 1.0})
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(pg.InputError, match="not a pgmtrack weights file"):
        pg.read_weights(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def model(skeleton:\n", r"not valid Python.*line 1"),
        ("x = 1\n", "defines no function model"),
        ("def model(skeleton):\n    return 1\n", "must return a pg.Model"),
        ("def model(skeleton):\n    return skeleton.bones\n", r"mine.py, line 2: AttributeError"),
    ],
)
def test_a_faulty_model_file_is_reported_with_its_line(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(pg.ModelError, match=message):
        pg.load_model(tmp_path / "mine.py").model()


@pytest.mark.parametrize("sizes", [(2, 3, 4), (50, 60, 70)])
def test_a_table_that_variables_index_is_their_factor_in_any_order(sizes):
    a, b, c = (pg.Variable(name, size) for name, size in zip("abc", sizes, strict=True))
    table = np.random.default_rng(0).normal(size=(sizes[1], sizes[2], sizes[0]))
    model = pg.Model(0 * a, 0 * b, 0 * c, pg.Input("table")[b, c, a])
    solution = pg.solve(pg.bind(model, table=table))
    assert tuple(solution.assignment[name] for name in "bca") == np.unravel_index(table.argmax(), table.shape)
    table[1, 1, 1] = np.nan
    with pytest.raises(pg.ModelError, match="NaN"):
        pg.bind(model, table=table)


def test_tensors_go_wherever_arrays_do():
    torch = pytest.importorskip("torch")

    def best(array):
        rng = np.random.default_rng(0)
        scores, maps, table, gains, start = (array(rng.normal(size=s)) for s in ((1, 3), (2, 2, 3), (3, 6), 2, 2))
        a, b = pg.Variable("a", pg.States(score=scores)), pg.Variable("b", pg.grid(pg.Input("maps")[1]))
        terms = pg.constant(table)[a, b], pg.patch(b).sum(), (gains * b.xy).sum(), pg.weight("v", initial=start) @ b.xy
        return pg.solve(pg.bind(pg.Model(pg.weight("w", 2)[0] * a.score, *terms), {"w": gains}, maps=maps)).score

    assert best(lambda values: torch.tensor(values, requires_grad=True)) == best(np.asarray)
    assert best(lambda values: torch.tensor(values.round()).bfloat16()) == best(lambda values: values.round())
