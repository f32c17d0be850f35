import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft


@pg.feature
def brightness(video):
    return video[0].rgb()[..., 0] / 255


SPOT = pg.Variable("spot", pg.grid(brightness(pg.Input("video")), size=(1, 1)))
BRIGHTEST = pg.Model(pg.patch(SPOT).sum())


def frames(*spots, side=60):
    """Black frames, each with squares of three pixels given as (x, y, brightness)."""
    pictures = np.zeros((len(spots), side, side, 3), np.uint8)
    for picture, own in zip(pictures, spots, strict=True):
        for x, y, value in own:
            picture[y - 1 : y + 2, x - 1 : x + 2] = value - 1
            picture[y, x] = value
    return [pg.Frame.of(picture, index) for index, picture in enumerate(pictures)]


def test_states_are_each_frames_best_poses_and_then_nobody():
    video = frames([(10, 20, 102), (40, 30, 255)], [], [(5, 6, 204)])
    states = ft.best_poses(video, BRIGHTEST, None, ["spot"], 3, pg.Within(5), threshold=0.1)
    assert states.hidden.tolist() == [[False, False, True], [True] * 3, [False, True, True]]
    assert states.spare.tolist() == [[False] * 3, [True, True, False], [False, True, False]]
    assert states.score[~states.hidden] == pytest.approx([1, 0.4, 0.8])
    assert states.joints[~states.hidden].tolist() == [[[40, 30]], [[10, 20]], [[5, 6]]]
    assert np.isnan(states.joints[states.hidden]).all()


def test_poses_of_a_frame_that_was_made_smaller_are_in_its_own_pixels():
    video = frames([(100, 160, 255)], side=300)
    states = ft.best_poses(video, BRIGHTEST, None, ["spot"], 1, None, megapixels=0.01)
    assert states.joints[0, 0, 0] == pytest.approx([100, 160], abs=0.01)


def test_a_frame_is_decoded_once_for_the_same_model():
    calls = []

    @pg.feature
    def counted(video):
        calls.append(video)
        return 0.0

    video, model = frames([(9, 9, 50)], [(9, 9, 60)]), BRIGHTEST + counted(pg.Input("video"))
    for window in (video, video[1:]):
        ft.best_poses(window, model, None, ["spot"], 2, None)
    assert len(calls) == 2


def test_a_joint_that_the_model_lacks_is_named():
    with pytest.raises(pg.ModelError, match='Did you mean "spot"'):
        ft.best_poses(frames([]), BRIGHTEST, None, ["spots"], 1, None)


def test_own_motion_is_what_does_not_follow_the_camera():
    rng = np.random.default_rng(0)
    wall, square = (rng.integers(256, size=(n, n, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1) for n in (40, 8))
    before, after = wall[:120, :120].copy(), wall[:120, 2:122].copy()
    before[40:72, 40:72], after[43:75, 40:72] = square, square
    xy = np.array([[[56, 58], [15, 100], [-50, 500]]], float)
    on_square, on_wall, outside = ft.own_motion([pg.Frame.of(after, 1)], pg.Frame.of(before), xy)[0]
    assert on_square > 0.9 > 0.1 > on_wall
    assert 0 <= outside <= 1
