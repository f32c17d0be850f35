import json

import numpy as np
import pytest

from pgmtrack.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 .35 .05 .3 .3")
    (tmp_path / "q").write_text("1 0\n")
    (tmp_path / "twice").write_text("2 1 1\n")
    (tmp_path / "e").write_text("1 1 1")
    (tmp_path / "n.bif").write_text("variable A { type discrete [2] {low, high}; } probability (A) { table .25, .75; }")

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main(["solve", *arguments.split()])
        return stop.value.code or capsys.readouterr().out

    return run


def test_map_prints_the_score_its_proof_and_the_assignment(run):
    best = pytest.approx(np.log(0.35))
    assert json.loads(run("m.uai --json")) == {
        "score": best,
        "bound": best,
        "optimal": True,
        "assignment": {"0": 0, "1": 0},
    }
    assert json.loads(run("m.uai --json --evidence e --solver dual"))["assignment"] == {"0": 1, "1": 1}


def test_pr_and_mar_are_those_of_the_evidence(run):
    assert json.loads(run("m.uai --json --evidence e --task PR")) == {"log_z": pytest.approx(np.log(0.35))}
    assert json.loads(run("m.uai --json --evidence e --task mar"))["marginals"]["0"] == pytest.approx([1 / 7, 6 / 7])


def test_mmap_sums_over_the_variables_that_are_not_in_the_query(run):
    found = json.loads(run("m.uai --json --task mmap --query q"))
    assert found == {"score": pytest.approx(np.log(0.6)), "assignment": {"0": 1}}
    assert "A  high" in run("n.bif --task mmap --query q")


def test_an_approximation_says_so_and_bounds_log_z(run):
    found = json.loads(run("m.uai --json --task mar --method bp --time-limit 10"))
    assert found["converged"] and not found["exact"] and found["marginals"]["0"] == pytest.approx([0.4, 0.6])
    assert found["log_z_bounds"] == pytest.approx([0, 0], abs=1e-8)


def test_states_are_printed_by_name_where_they_have_one(run):
    assert "A  high" in run("n.bif")
    assert "A  low=0.25  high=0.75" in run("n.bif --task mar")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.uai", "absent.uai can't be read"),
        ("m.uai --solver duel", "dual"),
        ("m.uai --task pr --solver dual", "junction tree"),
        ("m.uai --task mmap", "go together"),
        ("m.uai --method bp", "is for --task pr and mar"),
        ("m.uai --task mmap --query e", "expected 1 variables after their count, and found 2"),
        ("m.uai --task mmap --query twice", "line 1: variable 1 is in the query twice"),
    ],
)
def test_a_mistake_ends_in_a_message(run, arguments, message):
    assert run(arguments).startswith("Error") and message in run(arguments)
