"""These run the real facebook/dinov2-small, which is downloaded on first use."""

from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft

pytest.importorskip("torch", reason="needs the extra [deep]")
pytest.importorskip("transformers", reason="needs the extra [deep]")


@pytest.fixture(scope="module")
def tracker():
    return pg.load_tracker("deep")


def person_maps(picture, labels):
    """The templates' heat maps in the labelled frame itself."""
    file = pg.load_model("deep")
    scene = ft.scene(pg.Input("video"), pg.Input("labels"))
    maps = ft.template_maps(scene, ft.network_maps(scene), ft.readout(file.module.PERSON, file.module.CHANNELS))
    joints = [pg.Variable(name, ft.heat_peaks(maps, name, 1)) for name in labels.joints]
    graph = pg.bind(pg.Model(j.score for j in joints), file.weights, video=[pg.Frame.of(picture)], labels=labels)
    solution = pg.solve(graph)
    return np.array([solution[joint].xy for joint in joints]), solution.score


def test_it_finds_a_figure_again_after_a_jump_better_than_the_default_tracker(tracker):
    clip = pg.synthetic_clip(frames=25)
    shown = [0, 24, 24, 24]
    pictures, truth = clip.pictures[shown], pg.Keypoints.single(clip.truth.joints, clip.truth.xy[shown, 0])
    found = tracker(pictures, clip.labels)
    deep, plain = (pg.evaluate(truth, k, clip.labels) for k in (found.keypoints, pg.track(pictures, clip.labels)))
    assert deep.pck(0.2) > max(85, plain.pck(0.2))
    assert found.proved == found.solved == 3


def test_likeness_finds_the_joints_of_any_subject_in_a_shifted_picture():
    clip = pg.synthetic_clip(frames=1)
    names, xy = [f"point {at}" for at in range(15)], clip.truth.xy[0, 0]
    frames = [pg.Frame.of(clip.pictures[0]), pg.Frame.of(np.roll(clip.pictures[0], (9, 20), (0, 1)), 1)]
    scene = ft.scene(frames, pg.Keypoints.single(names, xy[None]), near=pg.Keypoints.single(names, np.array([xy, xy])))
    maps = ft.likeness(scene, ft.network_maps(scene))
    found = np.array([ft.heat_peaks(maps, name, 1).xy[1, 0] for name in names])
    assert np.mean(np.linalg.norm(found - xy - (20, 9), axis=1) < 0.1 * scene.size) > 0.85  # standing still gives 0


def test_the_templates_take_their_sides_from_the_labels():
    clip = pg.synthetic_clip(frames=1)
    swapped = replace(clip.labels, joints=tuple(map(clip.skeleton.mirror, clip.labels.joints)))
    for labels in (clip.labels, swapped):
        found, _ = person_maps(clip.pictures[0], labels)
        assert np.median(np.linalg.norm(found - labels.xy[0, 0], axis=1)) < 6


def test_the_templates_are_silent_on_what_only_has_human_names():
    clip = pg.synthetic_clip(frames=1)
    noise = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8).repeat(10, 0).repeat(10, 1)
    assert person_maps(noise, clip.labels)[1] == 0


def test_without_labels_it_finds_the_figure_and_says_when_nobody_is_there(tracker):
    clip = pg.synthetic_clip(frames=3)
    assert pg.evaluate(clip.truth, tracker(clip.pictures, skeleton=clip.skeleton).keypoints, limbs=True).pck(0.2) > 80
    wall = np.tile(clip.pictures[:1, :, :40], (1, 1, 8, 1))
    assert not tracker(wall).keypoints.seen.any()


def test_without_labels_it_refuses_other_networks_and_joints(tracker, small_resnet):
    pictures = pg.synthetic_clip(frames=1).pictures
    with pytest.raises(pg.InputError, match="needs facebook/dinov2-small"):
        pg.track(pictures, model="deep", backbone=str(small_resnet))
    with pytest.raises(pg.InputError, match='no joint "tail"'):
        tracker(pictures, skeleton=pg.Skeleton.from_edges([("head", "tail")]))


def test_with_another_network_it_follows_labels_without_the_templates(small_resnet):
    clip, tracker = pg.synthetic_clip(frames=3), pg.load_tracker("deep", backbone=str(small_resnet))
    assert "templates" not in tracker.model(clip.skeleton).weights
    found = tracker(clip.pictures, clip.labels).keypoints
    still = replace(clip.truth, xy=np.broadcast_to(clip.labels.xy, clip.truth.xy.shape))
    assert pg.evaluate(clip.truth, found).pixels.mean() < pg.evaluate(clip.truth, still).pixels.mean() / 2
    assert np.abs(found.xy - pg.track(clip.pictures, clip.labels).xy).max() > 0.1  # so the network has had a say


def test_training_keeps_the_shipped_templates(tracker, tmp_path):
    clip = pg.synthetic_clip(frames=2)
    pg.write_keypoints(tmp_path / "clip.csv", clip.truth)
    weights = pg.train_tracker("deep", clip.save(tmp_path / "clip.mp4"), rounds=1)
    np.testing.assert_array_equal(weights["readout", "templates"], tracker.weights["readout", "templates"])
