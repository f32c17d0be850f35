import numpy as np

import pgmtrack as pg
from pgmtrack.tasks.tracking.doubts import Doubt, describe_doubts, find_doubts


def tracks(likelihood):
    return pg.Keypoints(("a", "b"), ("one",), 1000 + np.arange(400), np.zeros((400, 1, 2, 2)), likelihood[:, None])


def test_a_long_doubtful_run_comes_before_a_flicker_and_is_listed_once():
    likelihood = np.full((400, 2), 0.9)
    likelihood[20, 0], likelihood[200:231, 1] = 0.01, 0.3
    likelihood[300:, 0] = 0  # outside the picture, where nobody could label it
    found = find_doubts(tracks(likelihood))
    assert found == (Doubt("one", "b", 1215), Doubt("one", "a", 1020))
    (line,) = describe_doubts(found, tracks(likelihood))
    assert line.endswith("b in frame 1215, a in frame 1020.")


def test_a_sure_track_needs_no_label():
    sure = tracks(np.full((400, 2), 0.6))
    assert describe_doubts(find_doubts(sure), sure) == []
