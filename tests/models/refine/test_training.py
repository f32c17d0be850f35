from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main
from pgmtrack_models.refine import blending
from pgmtrack_models.refine.training import SETTINGS, damaged

pytest.importorskip("torch")


def test_the_recipe_fits_a_blend_that_beats_its_start(tmp_path, monkeypatch):
    clip, folder = pg.synthetic_clip(20), tmp_path / "jhmdb"
    clip.save(folder / "train/clip.mp4")
    pg.write_keypoints(folder / "train/clip.csv", clip.truth)
    for seed, (estimator, _, _) in enumerate(SETTINGS):
        pg.write_keypoints(folder / "predictions" / estimator / "train/clip.csv", damaged(clip.truth, 8, seed))
    given = damaged(clip.truth, 8, seed=9)
    given, errors = replace(given, likelihood=given.likelihood * np.linspace(0.2, 1, 20)[:, None, None]), []
    for steps in (1, 200):
        options = ["--option", f"steps={steps}", "--option", "figures=0", "-o", str(tmp_path / f"{steps}.npz")]
        with pytest.raises(SystemExit, match="0"):
            main(["train", str(tmp_path), "--model", "refine", "--recipe", *options])
        weights = pg.read_weights(options[-1])
        monkeypatch.setattr(blending, "_weights", lambda weights=weights: weights)
        errors.append(np.nanmean(np.linalg.norm(pg.refine(given).keypoints.xy - clip.truth.xy, axis=-1)))
    assert errors[1] < errors[0]
