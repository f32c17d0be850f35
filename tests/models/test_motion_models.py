from dataclasses import replace

import cv2
import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.tasks.training.labels import box_examples

FPS = 7  # at which a step is one frame


def figure(picture, x, stride):
    for foot in (-stride, stride):
        cv2.line(picture, (x, 50), (x + foot, 74), (30, 30, 60), 4)
    cv2.line(picture, (x, 32), (x, 50), (150, 40, 40), 11)
    cv2.circle(picture, (x, 24), 4, (220, 170, 140), -1)
    return np.array([x - 11.0, 20, x + 11, 76])


def street(seed):
    """A walker and a statue that look alike in the last frame, with the walker's box and the statue's."""
    rng = np.random.default_rng(seed)
    wall = cv2.resize(rng.integers(90, 200, (12, 20, 3), np.uint8), (160, 96))
    places, frames = rng.permutation([40, 120]) + rng.integers(-8, 8, 2), []
    for stride in (0, 4, 9):
        picture = wall.copy()
        walker, statue = figure(picture, int(places[0]), stride), figure(picture, int(places[1]), 9)
        frames.append(pg.Frame.of(picture))
    return pg.Shot(frames[-1], frames[:-1], FPS, walker[None]), statue


def score_at(found, box):
    return found.scores[iou(box, found.boxes) > 0.5].max(initial=-np.inf)


@pytest.fixture(scope="module")
def small_boosted():
    pytest.importorskip("lightgbm")
    module = pg.load_model("boosted").module
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"ROUNDS": (8, 8), "CLOSE_TREES": 8, "MOTION_TREES": 16}.items():
            patch.setattr(module, name, value)
        yield module


def test_boosted_learns_a_shape_and_that_a_statue_is_no_instance(small_boosted):
    weights = small_boosted.fit([street(seed)[0] for seed in range(20)])
    moving, still = (pg.load_detector("boosted", weights, motion=motion) for motion in (True, False))
    gains = []
    for shot, statue in map(street, range(20, 24)):
        found, plain = moving(shot, -np.inf), still(shot, -np.inf)
        assert iou(shot.boxes[0], found.boxes[:1]) > 0.7
        gains.append([score_at(found, box) - score_at(plain, box) for box in (shot.boxes[0], statue)])
        for first in (shot.frame, replace(shot, earlier=shot.earlier[1:])):
            np.testing.assert_allclose(moving(first, -np.inf).scores, plain.scores, atol=1e-6)
    assert (np.diff(gains) < -0.2).all()


def test_boosted_trained_on_stills_has_no_motion_and_says_what_its_labels_lack(small_boosted):
    stills = [replace(street(seed)[0], earlier=()) for seed in range(3)]
    assert pg.load_detector("boosted", small_boosted.fit(stills)).model.inputs == ("video",)
    with pytest.raises(pg.InputError, match="--negatives"):
        small_boosted.fit([replace(shot, ignore=np.array([[0.0, 0, 160, 96]])) for shot in stills])
    with pytest.raises(pg.InputError, match="35 pixels tall"):
        small_boosted.fit([replace(shot, boxes=shot.boxes / 2) for shot in stills])


def test_a_rigid_template_learns_that_a_statue_is_no_instance():
    examples = box_examples([street(seed)[0] for seed in range(16)])
    weights = pg.fit_detector("rigid", examples, options={"levels": 3}, settings=pg.Settings(cost=0.1))
    for shot, statue in map(street, range(20, 24)):
        found = pg.load_detector("rigid", weights)(shot, -np.inf)
        assert score_at(found, shot.boxes[0]) > 0 > score_at(found, statue)


def test_on_a_still_moving_parts_is_parts_with_the_same_hog_templates():
    fitted, picture = pg.load_model("moving_parts").weights, pg.synthetic_clip(1).pictures[0]
    looks = {key: values[..., :32] for key, values in fitted.items() if key[0] == "look"}
    plain = pg.load_detector("parts", pg.Weights({**fitted, **looks}, fitted.about), motion=False, zoom=0.5)
    ours, theirs = pg.detect(picture, "moving_parts", top=1, zoom=0.5), plain(picture, top=1)
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-4)
    np.testing.assert_allclose(ours.xy, theirs.xy)


def test_a_cameras_noise_makes_no_poses_of_a_wall_and_a_frozen_video_scores_as_a_still():
    rng, detector = np.random.default_rng(0), pg.load_detector("moving_parts", zoom=1)
    wall = cv2.resize(rng.integers(90, 200, (12, 16, 3), np.uint8), (200, 160))
    *earlier, now = (pg.Frame.of(wall + rng.integers(4, size=wall.shape, dtype=np.uint8)) for _ in range(9))
    assert not len(detector(pg.Shot(now, earlier)))
    frozen = pg.Shot(now, [pg.Frame.of(now.rgb()) for _ in earlier])
    np.testing.assert_allclose(detector(frozen, top=1).scores, detector(now, top=1).scores, atol=0.01)
