import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.paths.detected import over_paths
from pgmtrack_models.paths.features.facing import LOOKS, head_look
from pgmtrack_models.stretchable.tabulated import by_weight, fit_tabulated, tabulate

CLIP = pg.synthetic_clip(frames=8)
FRAMES = [pg.Frame.of(picture, index) for index, picture in enumerate(CLIP.pictures)]
ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]


def test_by_default_it_finds_the_person_exactly():
    tracked = pg.load_tracker("paths")(CLIP.pictures)
    assert tracked.proved == tracked.solved == 1
    assert pg.evaluate(CLIP.truth, tracked.keypoints, limbs=True).pck(0.2) > 70


def test_paths_are_seeded_and_follow_the_peaks():
    seen = pg.joint_source(detector=CLIP.truth).sight(FRAMES)
    paths, again, other = (ft.detected_paths(seen, "left_wrist", 21, seed).xy for seed in (1, 1, 2))
    assert paths.shape == (8, 21, 2)
    assert (paths == again).all()
    assert (paths != other).any()
    errors = np.linalg.norm(paths - CLIP.truth.select(joints=["left_wrist"]).xy[:, 0], axis=-1)
    assert errors.mean(axis=0).min() < 2


@pytest.mark.parametrize(("bias", "taken_from"), [(-1, "left_wrist"), (1, "right_wrist")])
def test_sides_are_exchanged_only_for_a_back(bias, taken_from):
    seen = pg.joint_source(detector=CLIP.truth).sight(FRAMES)
    sided = ft.sided(seen, bias * (np.arange(LOOKS) == LOOKS - 1), 3.0)
    assert sided.peaks["left_wrist"].xy[:, 0] == pytest.approx(
        CLIP.truth.select(joints=[taken_from]).xy[:, 0, 0], abs=0.5
    )


def test_a_head_looks_the_same_in_a_mirror():
    picture, xy = (
        np.random.default_rng(0).integers(256, size=(80, 64, 3), dtype=np.uint8),
        np.array([[32, 20], [32, 20]]),
    )
    xy = np.concatenate([xy, [[32, 20 + 64 / 0.6]]])  # a body size of 64 pixels
    own, mirrored = (
        head_look(pg.Pose(pg.Frame.of(p), ("head", "neck", "foot"), xy)) for p in (picture, picture[:, ::-1].copy())
    )
    assert own[45:] == pytest.approx(mirrored[45:], abs=0.01)


def test_the_fit_by_tables_scores_as_the_model_does_and_recovers_what_made_the_truth():
    source = pg.joint_source(detector=CLIP.truth.select(joints=ARMS))
    model, seen = over_paths(source, pg.Input("seen"), paper=True, count=6, rounds=0), source.sight(FRAMES)
    example, _ = tabulate(model, by_weight(model), seen=seen)
    weights = dict(zip(model.weights, np.random.default_rng(0).uniform(0, 1, len(model.weights)), strict=True))
    direct = pg.marginals(pg.bind(model, weights, seen=seen))
    truth = np.array([direct[name] for name in example.names])
    assert example.marginals(weights, "exact").probabilities == pytest.approx(truth.ravel(), abs=1e-3)
    fitted = example.marginals(fit_tabulated([(example, truth)] * 3, "exact", 20), "exact").probabilities
    assert np.abs(fitted - truth.ravel()).sum() < 0.5 * np.abs(1 / 6 - truth).sum()
