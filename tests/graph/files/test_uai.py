import gzip

import numpy as np
import pytest
from hypothesis import given, settings

import pgmtrack as pg
from pgmtrack.testing import graphs

MODEL = "MARKOV\n2\n2 3\n2\n1 0\n2 0 1\n\n2\n0.5 1e-05\n\n6\n1 2 3\n4 0 6E2\n"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.uai").write_text(MODEL)
    return tmp_path / "m.uai"


def test_the_last_variable_changes_fastest_and_entries_are_factors(model):
    graph = pg.read_graph(model)
    scores = [[pg.score(graph, [a, b]) for b in range(3)] for a in range(2)]
    assert np.exp(scores) == pytest.approx(np.array([[0.5, 1, 1.5], [4e-5, 0, 6e-3]]))


def test_gzip_a_byte_order_mark_and_windows_lines_change_nothing(tmp_path, model):
    (tmp_path / "M.UAI.GZ").write_bytes(gzip.compress(MODEL.lower().replace("\n", "\r\n").encode("utf-8-sig")))
    assert pg.log_z(pg.read_graph(tmp_path / "M.UAI.GZ")) == pg.log_z(pg.read_graph(model))


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("1 1 0", [0, 0]),
        ("1\n1 1 0\n", [0, 0]),
        ("2\n0 1\n1 0", [1, 0]),
        ("0", [0, 2]),
        ("1\n0", [0, 2]),
    ],
)
def test_both_layouts_of_evidence_are_read(tmp_path, model, text, states):
    (tmp_path / "e").write_text(text)
    assert pg.solve(pg.read_graph(model, tmp_path / "e")).states.tolist() == states


def test_an_empty_evidence_file_is_not_passed_over_in_silence(tmp_path, model):
    (tmp_path / "e").write_text("\n")
    with pytest.warns(UserWarning, match="nothing is observed"):
        pg.read_graph(model, tmp_path / "e")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0", "observed variable"),
        ("1 1 3", "from 0 to 2"),
        ("2\n1 0 0\n1 0 1", "one sample"),
        ("2 0 0 0 1", "two different"),
    ],
)
def test_wrong_evidence_is_refused(tmp_path, model, text, message):
    (tmp_path / "e").write_text(text)
    with pytest.raises(pg.InputError, match=message):
        pg.read_graph(model, tmp_path / "e")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MARKOV", "MARKOFF", "line 1: .*MARKOV or BAYES"),
        ("2 3\n2\n", "2 0\n2\n", "line 3: .*number of states"),
        ("2 0 1", "2 0 2", "line 6: a variable of a scope"),
        ("2 0 1", "2 0 0", "line 6: .*twice"),
        ("0.5", "0,5", 'line 9: .*"0,5"'),
        ("0.5", "-0.5", "line 9: .*not negative"),
        ("0.5", "nan", "line 9: .*finite"),
        ("\n6\n", "\n5\n", "line 11: .*calls for 6 entries"),
        (" 6E2", "", "line 13: the file ends inside table 1"),
        ("6E2", "6E2\n7", "line 14: .*after the last table"),
        ("2 3\n2\n", "1000000 1000000\n2\n", r"line 6: table 1 would have 10\^12.0 entries"),
        ("MARKOV\n2", "MARKOV\n100000000", "line 5: .*number of states"),
    ],
)
def test_a_malformed_model_gets_a_message_with_its_line(model, old, new, message):
    model.write_text(MODEL.replace(old, new))
    with pytest.raises(pg.InputError, match=message):
        pg.read_graph(model)


@pytest.mark.parametrize(
    ("name", "content"), [("a.uai.gz", b"MARKOV"), ("a.uai", b"\xff\xfe"), ("a.txt", b""), ("a.uai", b"")]
)
def test_a_file_that_is_no_model_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(pg.InputError, match=name):
        pg.read_graph(tmp_path / name)


@settings(max_examples=50)
@given(case=graphs())
def test_every_score_survives_a_round_trip_however_far_from_zero(tmp_path_factory, case):
    path = tmp_path_factory.getbasetemp() / "round_trip.uai.gz"
    pg.write_graph(path, case.graph)
    for (scope, table), factor in zip(case.factors, pg.read_graph(path), strict=True):
        assert factor.scope == scope
        np.testing.assert_allclose(factor.table(), table, rtol=1e-12, atol=1e-12)


def test_evidence_is_written_beside_the_model(tmp_path):
    pg.write_graph(tmp_path / "g.uai", pg.from_tables({"a": 2, "b": 3}, []), evidence={"b": 2})
    assert (tmp_path / "g.uai.evid").read_text() == "1 1 2\n"


def test_a_bound_model_keeps_its_optimum_in_a_file(tmp_path):
    points = pg.States(xy=np.random.default_rng(0).normal(size=(1, 5, 2)) * 30)
    a, b, c = (pg.Variable(name, pg.Input("points")) for name in "abc")
    model = pg.Model(a.x, *(-((pg.distance(u, v) - 20) ** 2) for u, v in [(a, b), (b, c), (c, a)]))
    graph = pg.bind(model, points=points)
    pg.write_graph(tmp_path / "bound.uai", graph)
    assert pg.solve(pg.read_graph(tmp_path / "bound.uai")).score == pytest.approx(pg.solve(graph).score)


def test_comments_change_nothing(tmp_path, model):
    (tmp_path / "c.uai").write_text("# a model\n" + MODEL.replace("\n", " # 1 e\n"))
    (tmp_path / "e").write_text("1 # one observation\n1 0")
    assert pg.log_z(pg.read_graph(tmp_path / "c.uai", tmp_path / "e")) == pytest.approx(np.log(0.5 + 4e-5))


@pytest.mark.parametrize(
    ("text", "writer"),
    [
        ("MARKOV\n1 # nbr Nodes\n2\n1 # nbr Factors\n1 0\n2 1 1", "line 2.*pyAgrum"),
        ("BAYES\n3\n2 2 1\n1\n3 0 1 2   # C\n4 1 1 1 1", "line 5.*pyAgrum"),
        ("BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2 .5 .5\n4 .1 .3 .9 .7", "line 1.*pgmpy"),
    ],
)
def test_tables_in_another_tools_order_are_refused(tmp_path, text, writer):
    (tmp_path / "m.uai").write_text(text)
    with pytest.raises(pg.InputError, match=writer):
        pg.read_graph(tmp_path / "m.uai")


@pytest.mark.parametrize(("table", "total"), [(".1 .9 .3 .7", 1), (".1 .9 .9 .1", 1), (".1 0 .3 0", 0.2)])
def test_conditional_tables_in_the_formats_order_are_read_even_with_evidence_in_them(tmp_path, table, total):
    (tmp_path / "m.uai").write_text(f"BAYES 2 2 2 2 1 0 2 0 1 2 .5 .5 4 {table}")
    assert pg.log_z(pg.read_graph(tmp_path / "m.uai")) == pytest.approx(np.log(total))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("last", ["0,8", "0.8x", "0.8 end"])
def test_a_bad_last_word_is_not_read_as_its_beginning(tmp_path, last):
    (tmp_path / "m.uai").write_text(f"MARKOV 1 2 1 1 0 2 0.2 {last}")
    with pytest.raises(pg.InputError, match="expected a number"):
        pg.read_graph(tmp_path / "m.uai")
