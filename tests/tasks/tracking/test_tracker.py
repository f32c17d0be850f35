import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.tasks import footage
from pgmtrack.tasks.tracking import windowed as selection

ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
TWO_FRAMES = pg.Keypoints.single(["a"], [[[40, 20]], [[41, 20]]])

# Follows nothing: each joint steps one pixel to the right of the previous pose's.
DRIFT = """
import numpy as np
import pgmtrack as pg

@pg.feature
def steps(xy):
    return pg.States(xy=xy + np.array([[[0, 0], [1, 0], [0, 30]]]), gain=np.array([[0.0, 9, 0]]))

def model(skeleton):
    joints = {name: pg.Variable(name, steps(pg.Input("previous")[name].xy)) for name in skeleton.joints}
    level = [-abs(joints[a].y - joints[b].y) for a, b in skeleton.edges]
    return pg.Model(*(joint.gain for joint in joints.values()), level)
"""

OVER_TIME = """
import pgmtrack as pg
import pgmtrack.features as ft

def model(skeleton):
    scene = ft.scene(pg.Input("video"), pg.Input("labels"))
    joints = [pg.Variable(name, ft.candidates(scene, name)) for name in skeleton.joints]
    pose = pg.Model(ft.appearance(scene, joint, joint.name).sum() for joint in joints)
    return pg.over_time(pose, (-pg.distance(j, j.next.xy - ft.flow(scene, j.next)) for j in joints))
"""


@pytest.fixture(scope="module")
def clip():
    return pg.synthetic_clip(frames=30)


@pytest.fixture
def model_file(tmp_path):
    def write(source):
        (tmp_path / "mine.py").write_text(source)
        return tmp_path / "mine.py"

    return write


def only(keypoints, chosen):
    """The labels of {frame: joints}."""
    some = keypoints.select(frames=sorted(chosen))
    keep = np.array([[joint in chosen[frame] for joint in some.joints] for frame in sorted(chosen)])
    return replace(some, xy=np.where(keep[:, None, :, None], some.xy, np.nan))


def test_the_default_follows_a_figure_from_one_labelled_frame(clip):
    found = pg.track(clip.pictures, clip.labels)
    idle = {key: 0 * value for key, value in pg.load_model("online").weights.items()}
    by_flow = pg.load_tracker("online", idle, tips=0)(clip.pictures, clip.labels).keypoints
    assert pg.evaluate(clip.truth, found, clip.labels).pck(0.05) > 98
    assert pg.evaluate(clip.truth, by_flow, clip.labels).pck(0.05) < 95


@pytest.mark.parametrize("model", ["online", "stretchable", "paths"])
def test_labels_in_any_frames_and_of_any_joints_are_kept_and_tracked_both_ways(clip, model):
    labels = only(clip.truth.select(joints=ARMS), {8: ARMS[:5], 15: ARMS[2:], 22: ARMS[:1]})
    found = pg.track(clip.pictures, labels, model=model)
    kept = found.select(labels.frames)
    assert (kept.xy[labels.seen] == labels.xy[labels.seen]).all()
    assert ((kept.likelihood == 1) == labels.seen).all()
    assert found.seen.all()
    assert np.median(np.linalg.norm(found.xy - clip.truth.select(joints=ARMS).xy, axis=-1)) < 3


def test_a_label_is_a_hard_constraint_that_other_joints_and_later_frames_follow(clip, model_file):
    labels = pg.Keypoints.single(["a", "b"], [[[50, 50], [70, 50]], [[54, 80], [np.nan, np.nan]]], [0, 5])
    found = pg.track(clip.pictures[:8], labels, model=model_file(DRIFT))
    assert found.xy[5:, 0].tolist() == [[[54 + k, 80], [74 + k, 80]] for k in range(3)]


def test_between_two_labels_each_track_counts_near_its_own_end(clip, model_file):
    labels = pg.Keypoints.single(["a"], [[[50, 50]], [[50, 50]]], [0, 20])
    x = pg.track(clip.pictures[:21], labels, model=model_file(DRIFT)).xy[:, 0, 0, 0]
    assert x[10] == pytest.approx(60)
    assert x[1] < 52
    assert x == pytest.approx(x[::-1])


def test_each_individual_is_tracked_and_a_joint_without_labels_stays_missing(clip):
    pictures = np.concatenate([clip.pictures[:12], clip.pictures[11::-1]], axis=2)
    truth = np.concatenate([clip.truth.xy[:12], np.add(clip.truth.xy[11::-1], (320, 0))], axis=1)
    xy = truth[:1].copy()
    xy[0, 1, clip.truth.joints.index("left_ankle")] = np.nan
    found = pg.track(pictures, pg.Keypoints(clip.truth.joints, ("one", "two"), [0], xy, np.ones(xy.shape[:3])))
    assert found.individuals == ("one", "two")
    assert (found.seen == np.isfinite(xy[..., 0])).all()
    assert np.nanmean(np.linalg.norm(found.xy - truth, axis=-1), axis=(0, 2)).max() < 3


def meeting(gaps):
    """A still bar, and its double at so many pixels below it in each frame. Their pictures and first labels."""
    pictures, ends = np.full((len(gaps), 100, 160, 3), 40, np.uint8), np.array([[40.0, 40], [120, 40]])
    for gap, picture in zip(gaps, pictures, strict=True):
        picture[37:44, 37:124] = picture[37 + gap : 44 + gap, 37:124] = 220
    xy = [[ends, np.add(ends, (0, gaps[0]))]]
    return pictures, pg.Keypoints(("a", "b"), ("one", "two"), [0], xy, np.ones((1, 2, 2)))


def test_two_doubles_that_meet_and_part_keep_a_body_each():
    scene = meeting([*range(30, 0, -3), 0, 0, 0, *range(3, 33, 3)])
    aware, blind = (
        pg.load_tracker(weights=weights)(*scene).keypoints.xy[-1, :, :, 1] for weights in (None, {"taken": 0})
    )
    assert np.sort(aware.mean(axis=1)) == pytest.approx([40, 70], abs=2)
    assert np.ptp(blind) < 3


def test_two_that_stay_on_one_body_are_reported_lost():
    lost = pg.load_tracker()(*meeting([*range(30, 0, -3), *[0] * 10])).lost
    assert [(loss.frames.start > 4, loss.frames.stop) for loss in lost] == [(True, 20)] * 2


def test_a_model_is_told_where_the_others_were_in_both_directions(clip, model_file):
    xy = np.full((2, 2, 1, 2), np.nan)
    xy[0, 0], xy[1, 1] = (50, 50), (90, 70)
    labels = pg.Keypoints(("a",), ("early", "late"), [1, 3], xy, np.ones((2, 2, 1)))
    windows = pg.load_tracker(model_file(DRIFT)).stages(clip.pictures[:5], labels)
    told = [(window.frames[0], window.inputs["previous"].others[:, 0].tolist()) for window in windows]
    assert told == [(2, []), (3, []), (4, [90]), (4, [53]), (2, [52]), (1, [51]), (0, [92]), (0, [51])]


def test_a_range_of_frames_keeps_their_numbers_and_may_lie_beyond_the_labels(clip):
    whole, part = (pg.track(clip.pictures[:10], clip.labels, frames=frames) for frames in (None, slice(6, 99)))
    assert part.frames.tolist() == [6, 7, 8, 9]
    assert (part.xy == whole.xy[6:]).all()


def test_a_file_read_backward_in_chunks_gives_what_its_pictures_give(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "BACKWARD_PIXELS", 1)
    video, labels = pg.open_video(clip.save(tmp_path / "clip.mp4")), clip.truth.select([20], joints=ARMS)
    assert (pg.track(video, labels).xy == pg.track([frame.rgb() for frame in video], labels).xy).all()


def test_likelihood_falls_where_a_joint_is_hidden_and_is_zero_outside_the_picture(clip, model_file):
    covered = clip.pictures.copy()
    covered[12:, 165:] = 128  # from above the knees
    plain, hidden = (pg.track(pictures, clip.labels).select([25]) for pictures in (clip.pictures, covered))
    assert plain.select(joints=["left_ankle", "right_ankle"]).likelihood.min() > 0.8
    assert hidden.likelihood[plain.xy[..., 1] > 170].max() < 0.3
    assert hidden.select(joints=["head"]).likelihood > 0.8

    leaving = pg.track(clip.pictures[:6], pg.Keypoints.single(["a"], [[[317, 50]]]), model=model_file(DRIFT))
    assert (leaving.likelihood.ravel() > 0).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize("model", ["online", "stretchable"])
def test_likelihood_stays_low_once_the_subject_has_vanished_from_a_still_textured_wall(clip, model):
    wall = np.tile(clip.pictures[0][:, :40], (1, 8, 1))
    found = pg.track([*clip.pictures[:3], *[wall] * 20], clip.labels.select(joints=ARMS), model=model)
    assert found.likelihood[:3].min() > 0.8
    assert found.likelihood[3:].max() < 0.2


@pytest.mark.parametrize("model", ["stretchable", "paths", "a user's"])
def test_windows_leave_no_jump_at_their_seams(clip, model, model_file, monkeypatch):
    monkeypatch.setattr(selection, "WINDOW", 12)
    monkeypatch.setattr(selection, "OVERLAP", 4)
    truth = clip.truth.select(joints=ARMS)
    tracker = pg.load_tracker(model_file(OVER_TIME) if model == "a user's" else model)
    tracked = tracker(clip.pictures, truth.select([0]))
    assert (tracked.solved, tracked.proved) == (4, 4)
    assert np.linalg.norm(np.diff(tracked.keypoints.xy - truth.xy, axis=0), axis=-1).max() < 4


@pytest.mark.parametrize(("model", "labelled"), [("online", [0]), ("online", range(0, 90, 2)), ("stretchable", [0])])
def test_the_frames_in_memory_do_not_grow_with_the_video(model, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "WINDOW", 12)
    monkeypatch.setattr(selection, "OVERLAP", 4)
    monkeypatch.setattr(footage, "BACKWARD_PIXELS", 1)
    long = pg.synthetic_clip(frames=90)
    alive, counts, decode = weakref.WeakSet(), [], pg.Video.frames

    def watched(*args):
        for frame in decode(*args):
            alive.add(frame)
            counts.append(len(alive))
            yield frame

    monkeypatch.setattr(pg.Video, "frames", watched)
    gc.disable()  # frames are too large to wait for the collector
    try:
        pg.track(long.save(tmp_path / "long.mp4"), long.truth.select(labelled, joints=ARMS[:2]), model=model)
    finally:
        gc.enable()
    assert len(counts) >= 90
    assert max(counts) <= 25


def test_unsure_labels_and_another_models_weights_draw_a_warning(clip):
    with pytest.warns(UserWarning, match="2 labels have a likelihood under"):
        pg.track(clip.pictures[:2], replace(TWO_FRAMES, likelihood=np.full((2, 1, 1), 0.1)))
    with pytest.warns(UserWarning, match='fitted for the model "paths"'):
        pg.load_tracker("online", pg.load_model("paths").weights)


def test_progress_counts_up_to_its_total(clip):
    seen = []
    labels = clip.truth.select([2, 5], joints=ARMS)
    pg.track(clip.pictures[:8], labels, model="stretchable", progress=lambda *step: seen.append(step))
    assert seen == sorted(seen)
    assert seen[-1] == (18, 18)


@pytest.mark.parametrize("model", ["online", "stretchable", "paths"])
@pytest.mark.parametrize("shape", [(1, 40, 40), (3, 2, 3), (3, 300, 9)])
def test_a_tiny_flat_video_with_coinciding_labels_is_tracked(model, shape):
    found = pg.track(np.zeros((*shape, 3), np.uint8), pg.Keypoints.single(["a", "b"], [[[1, 1], [1, 1]]]), model=model)
    assert found.xy == pytest.approx(np.ones((shape[0], 1, 2, 2)), abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": None, "model": "online"}, "there are no labels"),
        ({"labels": pg.Keypoints.single(["a"], [[[400, 20]]])}, r'"a" in frame 0 is at \(400, 20\), outside the 320 x'),
        ({"labels": pg.Keypoints.single(["a"], [[[40, 20]]], [30])}, "Frame 30 is labelled, which is past the end"),
        ({"labels": pg.Keypoints.single(["a"], [[[np.nan, np.nan]]])}, "hold no point"),
        ({"labels": replace(TWO_FRAMES, images=("v/img0.png", "w/img1.png"))}, "several folders"),
        ({"skeleton": pg.Skeleton.from_edges([("head", "nek")])}, 'no joint "nek". Did you mean "neck"'),
        ({"model": "onlin"}, 'no model "onlin". Did you mean "online"'),
        ({"tips": -1}, "number of tips is a whole number"),
        ({"solver": "three"}, 'no solver "three"'),
        ({"frames": slice(40, 50)}, "has frames 0 to 29"),
        ({"video": np.zeros((3, 240, 320))}, "RGB arrays"),
    ],
)
def test_bad_input_is_refused_with_its_cause(clip, arguments, message):
    with pytest.raises(pg.InputError, match=message):
        pg.track(**{"video": clip.pictures, "labels": clip.labels} | arguments)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (DRIFT.replace('"previous"', '"depth"'), 'reads "depth". There is no input of `track`'),
        (DRIFT.replace('"previous"', '"previus"'), 'Did you mean "previous"'),
        (DRIFT + 'ESTIMATE = "median"', 'must be "best" or "mean"'),
        (DRIFT.replace("skeleton.joints", '["head"]').replace("skeleton.edges", "[]"), "gives no point for .*neck"),
    ],
)
def test_a_model_that_cannot_track_says_why(clip, model_file, source, message):
    with pytest.raises(pg.ModelError, match=message):
        pg.track(clip.pictures, clip.labels, model=model_file(source))


def test_a_model_may_leave_frames_empty_and_give_a_likelihood_of_its_own(clip, model_file):
    source = """
import numpy as np
import pgmtrack as pg

def model(skeleton):
    points = np.array([np.nan, 5, 6])[:, None, None] * np.ones(2)
    pose = pg.Variable("pose", pg.States(point=points, sure=np.array([[0], [0.5], [0.25]])))
    return pg.over_time(pg.Model(pose.sure, outputs={"head": pose.point, "likelihood": pose.sure}))
"""
    found = pg.track(clip.pictures[:3], skeleton=pg.Skeleton(("head",)), model=model_file(source))
    assert found.seen.ravel().tolist() == [False, True, True]
    assert found.likelihood.ravel() == pytest.approx([0, 0.5, 0.25], abs=0.001)


def test_a_mean_weighs_states_by_their_marginals_and_is_missing_where_nowhere_is_likelier(clip, model_file):
    source = """
import numpy as np
import pgmtrack as pg

ESTIMATE = "mean"

def model(skeleton):
    xy = np.array([[[10, 10], [50, 10], [np.nan, np.nan]]])
    return pg.over_time(pg.Model(pg.Variable("head", pg.States(xy=xy, score=np.log([[3, 1, 2], [3, 1, 5]]))).score))
"""
    found = pg.track(clip.pictures[:2], skeleton=pg.Skeleton(("head",)), model=model_file(source))
    assert found.xy[:, 0, 0] == pytest.approx(np.array([[20, 10], [np.nan, np.nan]]), nan_ok=True)


def test_weights_from_before_the_terms_on_tips_sides_and_others_still_track(clip, tmp_path):
    stored = {"look": [[1.4, 1.3, 0], [0, 1.8, 0], [1.4, 0.9, 19]], "recent": [1.8, 1, 0], "foreground": 4, "moving": 8}
    stored |= {"crowding": 3, "direction": 20, "length": 27, "swing": 24, "stretch": 62}
    pg.write_weights(
        tmp_path / "old.npz", pg.Weights(stored | {"limb foreground": 5, "limb end": 1}, {"model": "online"})
    )
    found = pg.track(clip.pictures[:10], clip.labels, weights=tmp_path / "old.npz")
    assert pg.evaluate(clip.truth.select(range(10)), found, clip.labels).pck(0.05) > 98
