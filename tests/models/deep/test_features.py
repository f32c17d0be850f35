import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.features.networks.backbones import Backbone
from pgmtrack_models.deep.features.crops import Crop
from pgmtrack_models.deep.features.search import ONE_SUBJECT

pytest.importorskip("transformers", reason="needs the extra [deep]")


@pytest.mark.parametrize("step", [0.4, 1.7 * np.exp(0.6j), 3.2])
def test_a_crop_shows_a_dot_where_its_transform_says(step):
    x, y = np.meshgrid(np.arange(400), np.arange(300))
    dot = 255 * np.exp(-((x - 211.3) ** 2 + (y - 140.6) ** 2) / 2 / (3 * abs(step) + 1) ** 2)
    crop = Crop.centred(208 + 143j, step, 84, 70, 14)
    shown = crop.rgb(pg.Frame.of(np.dstack([dot] * 3).round().astype(np.uint8)))[..., 0]
    moments = cv2.moments(shown)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    transform = crop.transform(ft.load_backbone(), parts=14)  # as many parts as pixels
    np.testing.assert_allclose(transform @ (*centre, 1), (211.3, 140.6), atol=0.05 * max(abs(step), 1))


def test_a_frames_likeness_does_not_depend_on_what_was_computed_before(small_resnet):
    clip = pg.synthetic_clip(frames=4)

    def likeness(shifts):
        """In the last frame, after all the frames have been seen with the subject shifted by each amount in turn."""
        frames = [pg.Frame.of(picture, at) for at, picture in enumerate(clip.pictures)]
        labels = pg.Pose(frames[0], clip.truth.joints, clip.truth.xy[0, 0])
        for shift in shifts:
            poses = [labels]
            for frame, xy in zip(frames[1:], clip.truth.xy[1:, 0] + shift, strict=True):
                scene = ft.scene([frame], labels, clip.skeleton, near=poses[-1])
                found = ft.recent_likeness(scene, ft.network_maps(scene, small_resnet))
                poses.append(pg.Pose(frame, labels.joints, xy, earlier=tuple(poses)))
        return found.values[0]

    np.testing.assert_array_equal(likeness([3, 0]), likeness([0]))


def test_the_network_runs_once_a_frame(small_resnet, monkeypatch):
    clip, crops, layers = pg.synthetic_clip(frames=13), [], Backbone.layers
    tracker = pg.load_tracker("deep", backbone=str(small_resnet))
    ft.load_backbone(small_resnet)
    monkeypatch.setattr(Backbone, "layers", lambda own, batch: crops.extend(batch) or layers(own, batch))
    tracker(clip.pictures, clip.labels)
    assert len(crops) == 13


def test_the_search_stays_on_one_subject_though_another_is_likelier_for_a_moment():
    extent = np.tile([[0.0, 0, 10, 20], [100, 0, 10, 20]], (3, 1, 1))
    proposals = pg.States(extent=extent, body=np.full((3, 2), 13.0), score=[[0, -2], [-3, 0], [0, -2]])
    assert pg.solve(pg.bind(ONE_SUBJECT, proposals=proposals)).states.tolist() == [0, 0, 0]
