import sys

import pytest

import pgmtrack as pg

MODEL = "import pgmtrack as pg\ndef model(skeleton): return pg.Model(1.0 * pg.Variable('a', 3))\n"


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def folder(path, **modules):
    path.mkdir()
    for name, source in modules.items():
        (path / f"{name}.py").write_text(source)
    return path


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        (MODEL + "def initialize(examples, skeleton): ...", "initialise"),
        (MODEL + "def unlabeled(skeleton): ...", "unlabelled"),
        (MODEL + "def Fit(shots): ...", "fit"),
        (MODEL + "estimate = 'mean'", "ESTIMATE"),
        (MODEL + "ESTIMATES = 'mean'", "ESTIMATE"),
        (MODEL + "TRIANED = ('parts',)", "TRAINED"),
        (MODEL.replace("def model", "def modle"), "model"),
    ],
)
def test_a_misspelt_hook_is_an_error_that_names_the_right_one(source, meant, tmp_path):
    with pytest.raises(pg.ModelError, match=f'Did you mean "{meant}"'):
        pg.load_model(folder(tmp_path / "mine", model=source))


@pytest.mark.parametrize(
    "own",
    [
        "def initialize(): return 1\nSTART = initialize()",
        "def estimate(points): ...",
        "def fit_line(): ...\ndef fix(): ...\ndef initial(): ...\ndef labelled(): ...\ndef models(): ...",
        "def weights(): ...\ndef recipe(): ...\ndef _unlabeled(): ...",
        "TRAIN = ['a.mp4']\ntrained = True\nESTIMATOR = 'movenet'",
    ],
)
def test_a_files_own_functions_and_constants_are_legal_and_are_no_hooks(own, tmp_path):
    file = pg.load_model(folder(tmp_path / "mine", model=MODEL + own))
    assert file.weights is None
    assert not any(map(file.defines, ("initialise", "unlabelled", "fit", "recipe")))


@pytest.mark.parametrize("line", ["import features", "from . import features"])
def test_two_folders_each_get_their_own_module_of_one_name(line, tmp_path):
    source = f"{line}\n" + MODEL.replace("3", "features.STATES")
    two, five = (folder(tmp_path / f"n{n}", model=source, features=f"STATES = {n}") for n in (2, 5))
    files = [pg.load_model(path) for path in (two, five, two)]
    assert [pg.solve(pg.bind(file.model())).score for file in files] == [1, 4, 1]


def test_a_folder_has_its_weights_and_its_training_which_only_training_loads(tmp_path, capsys):
    training = "import pgmtrack as pg\nprint('loaded')\ndef recipe(data, gain=1): return pg.Weights({'a': gain})"
    path = folder(tmp_path / "mine", model=MODEL, training=training)
    pg.write_weights(path / "model.npz", {"a": 2})
    file = pg.load_model(path)
    assert (file.name, file.weights["a"], capsys.readouterr().out) == ("mine", 2, "")
    assert file.call("recipe", pg.Weights, (tmp_path,), {"gain": 3})["a"] == 3
    assert not pg.load_model(path / "model.py").defines("recipe")  # beside a lone file, it may be any script
