import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft


@pg.feature
def red(video):
    return video[0].rgb()[..., 0].astype(float)


def spotter(*sizes):
    """Instances are bright pixels, each with a box of 10 pixels; an alternative for each bonus."""
    spot = pg.Variable("spot", pg.grid(red(pg.Input("video"))))
    box = pg.vector(spot.x - 5, spot.y - 5, spot.x + 5, spot.y + 5)
    outputs = {"box": box, "centre": spot}
    return pg.Detector(pg.one_of(*(pg.Model(size * pg.patch(spot).sum(), outputs=outputs) for size in sizes)))


def spots(*points):
    picture = np.zeros((30, 60, 3), np.uint8)
    for x, y, value in points:
        picture[y, x, 0] = value
    return picture


PICTURE = spots((10, 10, 9), (12, 10, 8), (14, 12, 7), (40, 20, 6), (18, 10, 5), (50, 5, 1))


def test_instances_above_the_threshold_are_kept_unless_they_overlap_a_better_one():
    found = spotter(1, 0.5)(PICTURE, threshold=2, overlap=0.4)
    assert found.scores.tolist() == [9, 6, 5]
    assert found.joints == ("centre",)
    np.testing.assert_array_equal(found.xy[:, 0], [[10, 10], [40, 20], [18, 10]])
    np.testing.assert_array_equal(found.boxes[1], [35, 15, 45, 25])


@pytest.mark.parametrize("top", [1, 2, 4])
def test_top_keeps_the_best_whatever_their_score(top):
    assert spotter(0.9, 1)(PICTURE, threshold=100, top=top, overlap=0.4).scores.tolist() == [9, 6, 5, 1][:top]


def test_top_gives_fewer_where_there_are_no_more():
    assert len(spotter(1)(np.zeros((3, 3, 3), np.uint8), top=5, overlap=0.1)) == 1


def test_another_solver_finds_the_same_instances():
    assert spotter(1)(PICTURE, 2, overlap=0.4, solver="brute_force").scores.tolist() == [9, 6, 5]


@pytest.mark.parametrize("model", ["star", "parts"])
@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (18, 18)])
def test_a_picture_smaller_than_the_model_has_no_instance(model, shape):
    assert len(pg.detect(np.zeros((*shape, 3), np.uint8), model, top=1)) == 0


@pytest.mark.parametrize(("model", "other"), [("star", "parts"), ("parts", "star")])
def test_weights_of_another_model_are_named(model, other):
    with pytest.raises(pg.ModelError, match=f'for the model "{other}", not "{model}"'):
        pg.load_detector(model, pg.load_model(other).weights)


def test_weights_of_another_shape_are_named():
    with pytest.raises(pg.ModelError, match=r"has shape \(\d+, 5, 5, 32\), and the model declares \(2, 5, 5, 32\)"):
        pg.detect(PICTURE, "parts", types=2)


def test_a_model_that_needs_labels_is_refused():
    with pytest.raises(pg.ModelError, match=r'reads "labels".*`pgmtrack track` supplies it'):
        pg.Detector(pg.Model(pg.Variable("a", pg.Input("labels")).x))


@pg.feature
def figures(video, earlier):
    """Two sure people, who come nearer from frame to frame, and a doubtful giant on the horizon."""
    feet = np.array([200 + 20 * video[0].index, 210 + 20 * video[0].index, 110])
    x, heights = np.array([100, 400, 800]), np.array([*(feet[:2] - 100) / 2, 100])
    boxes = np.stack([x, feet - heights, x + 20, feet], axis=1)
    return pg.States(box=boxes[None], score=[[2 + len(earlier), 1, -0.2]])


def test_a_video_is_searched_with_its_earlier_frames_and_its_own_ground_plane(tmp_path):
    person = pg.Variable("person", figures(pg.Input("video"), pg.Input("earlier")))
    model = pg.Model(person.score - ft.off_ground(pg.Input("ground"), person.box), outputs={"box": person.box})
    pg.write_video(tmp_path / "clip.mp4", np.zeros((12, 16, 16, 3), np.uint8))
    detector, video = pg.Detector(model), pg.open_video(tmp_path / "clip.mp4")
    scores = [found.scores for found in detector.run(video)]
    np.testing.assert_allclose(scores, [[2 + frame, 1] for frame in range(12)], atol=0.01)
    assert detector(video[0]).scores.tolist() == pytest.approx([2, 1, -0.2])  # the plane is not kept for others


def test_weights_may_bring_their_own_threshold():
    shipped = pg.load_model("star").weights
    strict = pg.Weights(shipped.arrays, {**shipped.about, "detect": {"threshold": 5}})
    assert pg.load_detector("star", strict).threshold == 5


def test_linking_fills_a_frame_in_which_an_instance_was_missed(tmp_path):
    @pg.feature
    def blinking(video):
        return pg.States(box=[[[0.0, 0, 40, 100]]], score=[[-5.0 if video[0].index == 4 else 1]])

    person = pg.Variable("person", blinking(pg.Input("video")))
    model = pg.Model(person.score, outputs={"box": person.box})
    pg.write_video(tmp_path / "clip.mp4", np.zeros((9, 16, 16, 3), np.uint8))
    video = pg.open_video(tmp_path / "clip.mp4")
    assert [sum(map(len, pg.Detector(model, link=link).run(video))) for link in (False, True)] == [8, 9]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("parts", {"link": True}, "Only boxes"),
        ("star", {"link": "no"}, "takes true or false"),
        ("star", {"zoom": "big"}, "takes a number"),
        ("multiresolution", {"plane": False}, "takes text"),
        ("multiresolution", {"resolutions": "low"}, "were trained with resolutions=joint"),
    ],
)
def test_an_option_of_the_wrong_kind_is_refused(model, options, message):
    with pytest.raises(pg.InputError, match=message):
        pg.load_detector(model, **options)


def test_a_zoom_of_nothing_is_named():
    with pytest.raises(pg.ModelError, match="zoom is a number over 0"):
        pg.detect(PICTURE, zoom=0)
