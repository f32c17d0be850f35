from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main
from pgmtrack_models.refine.training import SETTINGS

pytest.importorskip("torch")


def noisy(truth, seed):
    return replace(
        truth, xy=truth.xy + np.random.default_rng(seed).normal(0, 6, truth.xy.shape), likelihood=0.9 * truth.likelihood
    )


def test_the_recipe_fits_every_weight_and_beats_its_start(tmp_path):
    clip, folder = pg.synthetic_clip(20), tmp_path / "jhmdb"
    clip.save(folder / "train/clip.mp4")
    pg.write_keypoints(folder / "train/clip.csv", clip.truth)
    for seed, (estimator, _, _) in enumerate(SETTINGS):
        pg.write_keypoints(folder / "predictions" / estimator / "train/clip.csv", noisy(clip.truth, seed))
    errors = []
    for steps in (1, 25):
        options = [part for each in (f"steps={steps}", "creatures=2", "animals=0") for part in ("--option", each)]
        with pytest.raises(SystemExit, match="0"):
            main(["train", str(tmp_path), "--model", "refine", "--recipe", *options, "-o", str(tmp_path / "w.npz")])
        weights = pg.read_weights(tmp_path / "w.npz")
        result = pg.refine(noisy(clip.truth, 9), weights=weights)
        errors.append(np.nanmean(np.linalg.norm(result.keypoints.xy - clip.truth.xy, axis=-1)))
    assert errors[1] < 0.9 * errors[0]
    assert {key: own.shape for key, own in weights.items()} == {
        key: own.shape for key, own in pg.load_model("refine").weights.items()
    }
