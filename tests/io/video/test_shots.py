import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.io.video.shots import LONGEST_SKIP, shots_at


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("shots") / "clip.mp4"
    pg.write_video(
        path, (np.full((16, 16, 3), 10 * index % 250, np.uint8) for index in range(LONGEST_SKIP + 20)), fps=10
    )
    return pg.open_video(path)


def labels(frames, wanted):
    return pg.Boxes(np.array(frames), np.tile([1.0, 2, 3, 4], (len(frames), 1)), np.ones(len(frames)), np.array(wanted))


def test_each_shot_has_the_frames_just_before_it_also_after_a_seek(video):
    late = LONGEST_SKIP + 15
    shots = list(shots_at(video, [late, 0, 2], history=3))
    assert [[frame.index for frame in (*shot.earlier, shot.frame)] for shot in shots] == [
        [0],
        [0, 1, 2],
        [late - 3, late - 2, late - 1, late],
    ]
    assert shots[-1].inputs["fps"] == 10
    assert [frame.rgb().mean() for frame in shots[-1].earlier] == pytest.approx([120, 130, 140], abs=4)


def test_only_labelled_frames_are_trained_on(video):
    shots = pg.labelled_shots(video, labels([3, 3, 8], [True, False, False]))
    assert [(shot.frame.index, len(shot.boxes), len(shot.ignore)) for shot in shots] == [(3, 1, 1), (8, 0, 1)]


def test_a_few_of_many_labelled_frames_are_spread_evenly(video):
    assert [shot.frame.index for shot in pg.labelled_shots(video, labels(range(30), [True] * 30), 3)] == [5, 15, 25]


def test_labels_past_the_end_are_refused(video):
    with pytest.raises(pg.InputError, match="labels for frame 1000"):
        list(pg.labelled_shots(video, labels([999], [True])))
