"""Another package's plugins, installed with pip and used from fresh processes."""

import os
import subprocess
import sys

import pytest

PROJECT = """
[project]
name = "outsider"
version = "1"
[project.entry-points."pgmtrack.features"]
height = "outsider:height"
[project.entry-points."pgmtrack.solvers"]
first_states = "outsider:first_states"
[project.entry-points."pgmtrack.models"]
tallest = "outsider"
"""

MODULE = """
import numpy as np
import pgmtrack as pg

@pg.feature
def height(joint):
    return joint.xy[..., 1]

def first_states(graph):
    states = np.zeros(len(graph.variables), int)
    return pg.Solution(graph, states, pg.score(graph, states), np.inf, False)

def model(skeleton):
    import pgmtrack.features as ft
    return pg.Model(ft.height(pg.Variable("head", pg.Input("points"))))
"""

USE = """
import pgmtrack as pg
graph = pg.bind(pg.load_model("tallest").model(), points=pg.States(xy=[[[0, 3], [0, 7]]]))
print(pg.solve(graph).score, pg.solve(graph, "first_states").score)
"""

PULL = """
import numba
import pgmtrack as pg

GAIN = {gain}

@numba.njit
def gap(a, b):
    return {gap}

@pg.kernel
def pull(a, b):
    return GAIN * gap(a, b)
"""

USE_PULL = """
import pgmtrack as pg
from mine import pull
print(pg.solve(pg.bind(pg.Model(pull(pg.Variable("a", 20), pg.Variable("b", 20))))).score)
"""


@pytest.fixture
def python(tmp_path):
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "site"),
        "PGMTRACK_CACHE": str(tmp_path / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_an_outside_package_supplies_a_feature_a_solver_and_a_model(tmp_path, python):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "project" / "outsider.py").write_text(MODULE)
    python("-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "./project")
    assert python("-c", USE) == ["7.0", "3.0"]
    assert {"height", "first_states", "tallest"} <= set(python("-m", "pgmtrack", "list"))


def test_an_edited_plugin_gives_the_new_result_and_an_unchanged_one_is_cached(tmp_path, python):
    def best(gain, gap):
        (tmp_path / "mine.py").write_text(PULL.format(gain=gain, gap=gap))
        score = python("-c", USE_PULL)
        return score, len(list(tmp_path.glob("cache/pgmtrack_form_*.py")))

    assert best(1, "a - b") == (["19.0"], 1)
    assert best(1, "a - b") == (["19.0"], 1)
    assert best(1, "a + b") == (["38.0"], 2)
    assert best(2, "a + b") == (["76.0"], 3)


def test_importing_the_package_loads_nothing_heavy(python):
    assert python("-c", "import sys, pgmtrack; print({'numpy', 'numba'} & set(sys.modules))") == ["set()"]


def test_auto_is_found_by_name_before_anything_has_been_solved(python):
    assert python("-c", "import pgmtrack as pg; print(pg.find_solver('auto').name)") == ["auto"]


def test_a_model_file_imports_a_module_beside_it(python, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/sizes.py").write_text("STATES = 4")
    model = "import pgmtrack as pg, sizes\ndef model(skeleton): return pg.Model(1.0 * pg.Variable('a', sizes.STATES))"
    (tmp_path / "elsewhere/mine.py").write_text(model)
    use = "import pgmtrack as pg; print(pg.solve(pg.bind(pg.load_model('elsewhere/mine.py').model())).score)"
    assert python("-c", use) == ["3.0"]
