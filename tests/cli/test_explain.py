import json
from itertools import pairwise

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import app


def run(*arguments):
    return app([str(argument) for argument in arguments], standalone_mode=False)


@pytest.mark.parametrize("name", ["online", "refine"])
def test_explain_shows_a_models_formula_and_solver(name, capsys, tmp_path):
    assert not run("explain", name, "--draw", tmp_path / "graph.png")
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("score = ", "left_wrist", "Solver: "))
    assert (tmp_path / "graph.png").exists()


def test_explain_takes_a_graph_file(tmp_path, capsys):
    pg.write_graph(tmp_path / "pair.uai", pg.from_tables([2, 3], [((0, 1), np.zeros((2, 3)))]))
    assert not run("explain", tmp_path / "pair.uai")
    assert "Solver: tree" in capsys.readouterr().out


def test_a_skeleton_that_is_not_a_persons_needs_no_video(tmp_path, capsys):
    (tmp_path / "worm.json").write_text(json.dumps({"edges": list(pairwise(f"ring{n}" for n in range(20)))}))
    assert not run("explain", "online", "--skeleton", tmp_path / "worm.json")
    assert "20 variables of up to" in capsys.readouterr().out
