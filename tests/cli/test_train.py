import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main

# It starts by ignoring the picture, and pulls every joint to the right.
MODEL = """
import pgmtrack as pg
import pgmtrack.features as ft

def model(skeleton, cues=3):
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("previous"))
    joints = {name: pg.Variable(name, ft.candidates(scene, name)) for name in skeleton.joints}
    look = sum(ft.appearance(scene, joint, name)[:, :cues].sum() for name, joint in joints.items())
    pull = sum(joint.x for joint in joints.values())
    return pg.Model(pg.weight("look", initial=0.1, lower=0) * look, pg.weight("pull", initial=0.1, lower=0) * pull)
"""


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    clip = pg.synthetic_clip(frames=6, seed=1)
    clip.save(folder / "walk.mp4")
    pg.write_keypoints(folder / "walk.csv", clip.truth)
    (folder / "mine.py").write_text(MODEL)
    return folder


@pytest.mark.parametrize("method", ["svm", "grid", "likelihood"])
def test_trained_weights_track_another_clip_better(folder, tmp_path, method):
    model, output, plot = folder / "mine.py", tmp_path / "mine.npz", tmp_path / "fit.png"
    options = "--method", method, "--rounds", 3, "--option", "cues=2", "--plot", plot
    assert not run("train", folder, "--model", model, "-o", output, *options)
    about = pg.read_weights(output).about
    assert (about["trained"]["videos"], about["options"], plot.exists()) == (["walk.mp4"], {"cues": 2}, True)

    other = pg.synthetic_clip(frames=6, seed=2)
    before, after = (pg.track(other.pictures, other.labels, model=model, weights=w) for w in (None, output))
    assert np.mean(pg.evaluate(other.truth, after).pixels) < np.mean(pg.evaluate(other.truth, before).pixels) / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["walk.mp4", "-o", "walk.csv"], "saved as .npz"),
        (["walk.mp4", "-o", "w.npz", "--option", "cue=1", "--model", "mine.py"], 'Did you mean "cues"'),
        (["walk.mp4", "-o", "w.npz", "--negatives", "."], "trains a detector"),
        (["walk.mp4", "-o", "w.npz", "--model", "parts"], "is a detector"),
        (["walk.mp4", "-o", "w.npz", "--model", "mine.py", "--method", "descent"], "Use svm"),
        (["walk.mp4", "-o", "w.npz", "--option", "solver=1"], "belongs to the command"),
        (["run.mp4", "-o", "w.npz"], "no file or folder run.mp4"),
        (["walk.csv", "-o", "w.npz", "--model", "online"], "train it on videos"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    assert message in run("train", *arguments)
    assert not list(folder.glob("*.npz"))


def test_python_fits_the_same_weights_as_the_command(folder, tmp_path):
    assert not run("train", folder, "--model", folder / "mine.py", "--rounds", 1, "-o", tmp_path / "mine.npz")
    fitted = pg.train_tracker(folder / "mine.py", str(folder / "walk.mp4"), rounds=1)
    assert dict(fitted) == dict(pg.read_weights(tmp_path / "mine.npz")) != {"look": 0.1, "pull": 0.1}
    with pytest.raises(pg.InputError, match="svm, grid, descent"):
        pg.train_tracker(folder / "mine.py", folder, method="adam")


def test_the_plot_never_replaces_a_training_picture(folder, tmp_path):
    (tmp_path / "empty.png").write_bytes(b"a picture")
    options = "--negatives", tmp_path, "--plot", tmp_path / "empty.png"
    assert "would replace" in run("train", folder / "walk.csv", "-o", tmp_path / "w.npz", *options)


def test_a_fit_that_gains_nothing_is_not_called_a_success(folder, tmp_path, capsys):
    (fixed := tmp_path / "fixed.py").write_text(MODEL.replace("lower=0", "lower=0.1, upper=0.1"))
    for model, gains in (fixed, False), (folder / "mine.py", True):
        assert not run("train", folder, "--model", model, "--method", "grid", "--rounds", 1, "-o", tmp_path / "w.npz")
        printed = capsys.readouterr().out
        assert ("Wrote" in printed, "Nothing beat" in printed) == (gains, not gains)


def test_a_recipe_is_given_the_data_and_the_options(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/model.py").write_text(MODEL)
    recipe = "import pgmtrack as pg\ndef recipe(data, scale=1): return pg.Weights({'look': scale * len(data.name)})"
    (tmp_path / "mine/training.py").write_text(recipe)
    (tmp_path / "sets").mkdir()
    arguments = "train", tmp_path / "sets", "--model", tmp_path / "mine", "--recipe", "-o", tmp_path / "w.npz"
    assert not run(*arguments, "--option", "scale=2")
    assert pg.read_weights(tmp_path / "w.npz")["look"] == 8
    assert "sets the rest itself" in run(*arguments, "--rounds", 2)
