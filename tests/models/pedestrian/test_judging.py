import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack_models.pedestrian.judging import WINDOW, linked

FPS = 10


def box(x, height=100):
    return [x - 0.2 * height, 200 - height, x + 0.2 * height, 200]


def frame(*people):
    """From pairs of a score and a box."""
    scores, boxes = np.array([p[0] for p in people], float), np.array([p[1] for p in people], float).reshape(-1, 4)
    return pg.Detections(scores, boxes, np.empty((len(people), 0, 2)), ())


def walker(count, missing=(), others=()):
    return [frame(*others, *([] if t in missing else [(1, box(100 + 7 * t))])) for t in range(count)]


@pytest.mark.parametrize("count", [0, 1, 5, 80, 95, 250])
def test_a_steady_walker_keeps_every_box_and_score(count):
    found = list(linked(walker(count), FPS))
    assert len(found) == count
    for t, own in enumerate(found):
        np.testing.assert_allclose(own.boxes, [box(100 + 7 * t)])
        np.testing.assert_allclose(own.scores, [1])


def test_a_gap_is_filled_on_the_walker_s_line_and_costs_less_behind_somebody():
    gap = range(20, 28)
    bare = list(linked(walker(50, gap), FPS))[24]
    behind = list(linked(walker(50, gap, [(3, box(265, 190))]), FPS))[24]
    np.testing.assert_allclose([bare.boxes[0], behind.boxes[1]], [box(268)] * 2)
    assert bare.scores[0] < behind.scores[1] < 1


def test_a_flicker_scores_less_than_a_weaker_box_that_lasts():
    frames = [frame(*[(1, box(400))] * (t == 15), (0.2, box(100))) for t in range(30)]
    found = list(linked(frames, FPS))
    np.testing.assert_allclose(found[15].boxes, [box(100), box(400)])
    assert len(found[14]) == len(found[16]) == 1


def test_jitter_is_steadied():
    noise = np.random.default_rng(0).normal(0, 3, 60)
    found = linked((frame((1, box(100 + own))) for own in noise), FPS)
    assert np.std([own.boxes[0, 0] for own in found]) < 0.6 * noise.std()


def test_results_come_while_the_video_is_still_being_read():
    frames = iter(walker(1000))
    next(linked(frames, FPS))
    assert len(list(frames)) == 1000 - 2 * WINDOW * FPS
