import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.evaluation.misses import by_height, mismatches


def boxes(*rows):
    """From rows of frame, centre x, height and score. A label with the score 0 is to be ignored."""
    frames, x, heights, scores = np.array(rows, float).reshape(-1, 4).T
    corners = np.stack([x - 0.205 * heights, 0 * x, x + 0.205 * heights, heights], axis=1)
    return pg.Boxes(frames.astype(int), corners, scores, scores != 0)


TRUTH = boxes((0, 100, 100, 1), (0, 300, 100, 1), (0, 500, 200, 0), (1, 100, 60, 1), (9, 100, 100, 1), (9, 700, 30, 1))


def test_each_label_is_found_once_and_ignored_regions_excuse():
    hit, twice, excused, stray, small = (
        (0, 102, 100, 9),
        (0, 100, 100, 8),
        (0, 500, 80, 7),
        (1, 400, 60, 6),
        (1, 9, 39, 5),
    )
    misses = pg.evaluate_boxes(TRUTH, boxes(hit, twice, excused, stray, small, (9, 100, 100, 4), (10, 100, 100, 3)))
    assert (misses.people, misses.frames) == (4, 10)
    np.testing.assert_allclose(misses.curve, [[0, 0, 0.1, 0.2, 0.2], [100, 75, 75, 75, 50]])
    assert misses.log_average == pytest.approx(75 ** (6 / 9) * 50 ** (3 / 9))  # three of the nine rates are over 0.2


def test_widths_do_not_matter():
    found = boxes((0, 100, 100, 1))
    found.boxes[:] += (-200, 0, 200, 0)
    assert pg.evaluate_boxes(TRUTH, found).at(1) == 75


def test_a_threshold_cannot_part_equal_scores():
    assert pg.evaluate_boxes(TRUTH, boxes((0, 100, 100, 1), (0, 900, 100, 1))).at(0.05) == 100


def test_only_every_nth_frame_counts():
    misses = pg.evaluate_boxes(TRUTH, boxes((1, 400, 60, 2), (9, 100, 100, 1)), every=3)
    assert (misses.people, misses.frames, misses.hits.tolist()) == (3, 4, [True])


def test_no_detections_miss_everybody():
    assert pg.evaluate_boxes(TRUTH, pg.Boxes.of({})).log_average == pytest.approx(100)


def test_ranges_of_height_are_scored_apart():
    ranges = by_height(TRUTH, boxes((1, 100, 60, 1)))
    assert {name: own.at(1) for name, own in ranges.items()} == {"50 to 80 pixels": 0, "from 80 pixels": 100}


def test_pooling_adds_people_and_frames():
    pooled = pg.Misses.pooled(pg.evaluate_boxes(TRUTH, found) for found in (boxes(), boxes((0, 100, 100, 1))))
    assert (pooled.frames, pooled.at(1)) == (20, 87.5)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (boxes((0, 100, 100, 1)), []),
        (boxes((0, 100, 100, 1), (4, 100, 100, 1), (5, 100, 100, 1)), ["2 of"]),
        (boxes((0, 0.1, 0.2, 1)), ["Few "]),
    ],
)
def test_unlabelled_frames_and_other_units_raise_mismatches(found, words):
    assert [doubt[:4] for doubt in mismatches(TRUTH, found, pg.evaluate_boxes(TRUTH, found))] == words


def test_labels_of_another_class_are_named_as_the_cause():
    with pytest.raises(pg.InputError, match="the class 1"):
        pg.evaluate_boxes(boxes((0, 100, 100, 0)), boxes())


def test_heights_that_nobody_has_are_refused():
    with pytest.raises(pg.InputError, match="no label from 500"):
        pg.evaluate_boxes(TRUTH, boxes(), min_height=500)


@pytest.mark.parametrize(("name", "expected"), [("PETS09-S2L1", 22.41), ("TUD-Stadtmitte", 37.25), ("MOT16-11", 24.57)])
def test_the_public_detections_score_as_by_an_independent_scorer(data, name, expected):
    truth, found = (pg.read_mot(data / f"pedestrians/{name}.{kind}.txt") for kind in ("gt", "det"))
    assert pg.evaluate_boxes(truth, found, every=10).log_average == pytest.approx(expected, abs=0.01)
