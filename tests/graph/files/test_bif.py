import numpy as np
import pytest

import pgmtrack as pg

NETWORK = """network "lawn" { property author = "a; b {"; }
variable Rain { // a comment
  type discrete [ 2 ] { yes, no };
  property position = (1, 2);
}
variable Hose { type discrete[3] { "off", <5, 5+ }; }
variable Wet { type discrete [ 2 ] { yes, no }; }
/* rows come
   in any order */
probability ( Wet | Rain, Hose ) {
  (no, <5) 0.5, 0.5;
  (no, off) 1e-05, 0.99999;
  default 1.0, 0.0;
}
probability ( Rain ) { table 0.2, 0.8; }
probability ( "Hose" "Rain" ) { table 0.9 0.5 0.1 0.3 0.0 0.2; }
"""


@pytest.fixture
def network(tmp_path):
    (tmp_path / "lawn.bif").write_text(NETWORK)
    return tmp_path / "lawn.bif"


def test_rows_go_by_name_and_states_by_their_declared_order(network):
    marginals = pg.marginals(pg.read_graph(network))
    assert list(marginals) == ["Rain", "Hose", "Wet"] and marginals.log_z == pytest.approx(0)
    assert marginals["Hose"] == pytest.approx([0.2 * 0.9 + 0.8 * 0.5, 0.2 * 0.1 + 0.8 * 0.3, 0.8 * 0.2])
    assert marginals["Wet"][0] == pytest.approx(0.2 + 0.8 * (0.5 * 1e-5 + 0.3 * 0.5 + 0.2))


def test_evidence_may_name_its_states(network):
    assert pg.log_z(pg.read_graph(network, {"Hose": "5+"})) == pytest.approx(np.log(0.8 * 0.2))
    with pytest.raises(pg.InputError, match="off, <5, 5"):
        pg.read_graph(network, {"Hose": "on"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("discrete[3]", "discrete[4]", "line 6: 4 states are promised"),
        ("variable Wet", "variable Rain", "line 7: .*twice"),
        ("Rain, Hose", "Rain, House", 'line 10: .*Did you mean "Hose"'),
        ("(no, <5)", "(no, <6)", "line 11: There is no state of Hose"),
        ("(no, <5)", "(no, off)", "line 12: .*twice"),
        ("0.5, 0.5;", "0.5;", "line 11: expected 2 probabilities"),
        ("0.5, 0.5;", "0.5, -0.5;", "line 11: .*not negative"),
        ("0.5, 0.5;", "0.5, 0.5", "line 11: "),
        ("default 1.0, 0.0;", "", 'line 10: "Wet" lacks 4 of its 6 rows'),
        ("probability ( Rain ) { table 0.2, 0.8; }", "", 'without the probabilities of "Rain"'),
        ("0.0 0.2; }", "0.0", "line 16: expected a whole"),
    ],
)
def test_a_malformed_network_gets_a_message_with_its_line(network, old, new, message):
    network.write_text(NETWORK.replace(old, new))
    with pytest.raises(pg.InputError, match=message):
        pg.read_graph(network)


def test_a_huge_table_is_refused_before_it_is_allocated(network):
    names = [f"v{index}" for index in range(60)]
    variables = "".join(f"variable {name} {{ type discrete [ 2 ] {{ a, b }}; }}\n" for name in names)
    network.write_text(f"{variables}probability ( v0 | {', '.join(names[1:])} ) {{ default 0.5, 0.5; }}")
    with pytest.raises(pg.InputError, match=r"line 61: .*limit"):
        pg.read_graph(network)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("no };", "no }; // why\n /* and */ property weight = None;"),
        ("{ type", '{ Property"p"; type'),
        ("}\n", "};\n"),
        ("yes", "very much"),
        ("yes", '"[0;1]"'),
        ("yes", "property "),
        ("yes", "property damage"),
        ("yes", "(0, 40]"),
        ("yes", "[0,40)"),
        ("yes", "low (under 4, dry)"),
        (" a ", " soil  moisture "),
        (" a ", " speed (km/h) "),
    ],
)
def test_other_writers_habits_change_nothing(tmp_path, old, new):
    text = (
        "variable a { type discrete [ 2 ] { yes, no }; }\nvariable b { type discrete [ 2 ] { lo, hi }; }\n"
        "probability ( a ) { table 0.25, 0.75; }\nprobability ( b | a ) { (yes) 0.2, 0.8; (no) 0.6, 0.4; }\n"
    )
    (tmp_path / "n.bif").write_text(text.replace(old, new))
    assert pg.marginals(pg.read_graph(tmp_path / "n.bif"))["b"] == pytest.approx([0.5, 0.5])


def test_intervals_and_spaced_names_mix_among_several_parents(tmp_path):
    (tmp_path / "n.bif").write_text(
        "variable top speed { type discrete [ 2 ] { (0, 40], (40, 80] }; }\n"
        'variable road { type discrete [ 1 ] { "wet, icy" }; } variable late { type discrete [ 2 ] { yes, no }; }\n'
        "probability ( top speed ) { table 0.25, 0.75; } probability ( road ) { table 1; }\n"
        'probability ( late | top speed, road ) { ((0, 40], "wet, icy") 1, 0; ((40, 80], "wet, icy") 0, 1; }\n'
    )
    assert pg.marginals(pg.read_graph(tmp_path / "n.bif"))["late"] == pytest.approx([0.25, 0.75])


def test_a_number_that_is_both_a_name_and_another_index_is_refused(tmp_path):
    path = tmp_path / "die.bif"
    path.write_text("variable die { type discrete [ 3 ] { 1, 2, 3 }; } probability ( die ) { table 0.2, 0.3, 0.5; }")
    with pytest.raises(pg.InputError, match="2 is ambiguous"):
        pg.read_graph(path, {"die": 2})
    (tmp_path / "die.evid").write_text("1 0 2")
    assert pg.log_z(pg.read_graph(path, {"die": "2"})) == pytest.approx(np.log(0.3))
    assert pg.log_z(pg.read_graph(path, tmp_path / "die.evid")) == pytest.approx(np.log(0.5))
