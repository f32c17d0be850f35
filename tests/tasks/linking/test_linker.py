from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

BODY = np.array([[0, 0], [20, 3], [40, 0], [20, -14], [20, 16]], float)
JOINTS = ("tail", "back", "head", "left", "right")


def animals(paths, names=("ann", "bob", "cat"), seed=0):
    """From each one's places (frames, 2), NaN where it is hidden."""
    xy = np.stack(paths, axis=1)[:, :, None] + BODY
    xy += np.random.default_rng(seed).normal(0, 0.4, xy.shape)
    return pg.Keypoints(JOINTS, names[: len(paths)], np.arange(len(xy)), xy, np.full(xy.shape[:-1], 0.9))


def walk(y, frames=160, speed=0.5, hidden=slice(0)):
    path = np.column_stack([100 + speed * np.arange(frames), np.full(frames, y)]).astype(float)
    path[hidden] = np.nan
    return path


def exchanged(keypoints, frames):
    order = np.indices(keypoints.xy.shape[:2])[1]
    order[frames, :2] = 1, 0
    return keypoints.reordered(order)


def pins_of(keypoints, *frames):
    return replace(own := keypoints.select(frames), likelihood=np.ones_like(own.likelihood))


def walkers(count=60, hidden=()):
    """Two people who pass each other, as boxes and their true ids."""
    rows = [
        (t, x, y, x + 40 * size, y + 100 * size, who)
        for t in range(count)
        for who, (x, y, size) in enumerate([(100 + 4 * t, 100, 1), (340 - 4 * t, 90, 1.3)], 1)
        if who == 2 or t not in hidden
    ]
    table = np.array(rows)
    scores = np.linspace(0.85, 0.95, len(table))
    return pg.Boxes(table[:, 0].astype(int), table[:, 1:5], scores, np.ones(len(table), bool), table[:, 5].astype(int))


def test_boxes_keep_their_ids_through_a_crossing_and_its_gap_is_filled():
    linked, truth = pg.link(replace(walkers(hidden=range(25, 36)), ids=None)), walkers()
    np.testing.assert_array_equal(linked.tracks.ids, truth.ids)
    np.testing.assert_allclose(linked.tracks.boxes, truth.boxes, atol=1)
    assert len(pg.link(walkers(hidden=range(25, 36)), fill=0).tracks) == 109


def test_untracked_poses_are_linked():
    truth = animals([walk(100), walk(160, speed=1)], ("individual_0", "individual_1"))
    shuffled = exchanged(truth, np.r_[False, np.random.default_rng(0).random(159) < 0.5])
    np.testing.assert_array_equal(pg.link(shuffled).tracks.xy, truth.xy)
    np.testing.assert_array_equal(shuffled.reordered(pg.identify(shuffled).order).xy, truth.xy)


@pytest.mark.parametrize("gap", [0, 5, 20, 40, 60])
def test_names_that_change_places_over_a_gap_are_mended_and_listed(gap):
    truth = animals([walk(y, hidden=slice(60, 60 + gap)) for y in (100, 220)])
    linked = pg.link(exchanged(truth, slice(60 + gap, None)), individuals=2)
    np.testing.assert_array_equal(linked.tracks.xy, truth.xy)
    assert {link[:3] for link in linked.doubtful} == {("ann", 59, 60 + gap), ("bob", 59, 60 + gap)}


def test_a_number_of_individuals_joins_fragments_and_drops_debris():
    truth = animals([walk(100, 700, 0.1, slice(100, 500)), walk(200, 700, 0.1)])
    xy = np.full((700, 4, 5, 2), np.nan)
    xy[:100, 0], xy[500:, 2], xy[:, 1] = truth.xy[:100, 0], truth.xy[500:, 0], truth.xy[:, 1]
    xy[40:48, 3, :2] = 400
    linked = pg.link(pg.Keypoints(JOINTS, tuple("abcd"), truth.frames, xy, np.full((700, 4, 5), 0.9)), individuals=2)
    assert (linked.tracks.individuals, linked.dropped) == (("a", "b"), 8)
    np.testing.assert_array_equal(linked.tracks.xy, truth.xy)


def test_a_pin_renames_from_the_gap_and_not_before():
    """The two really did change places while hidden, which nothing but the pin can tell."""
    seen = animals([walk(y, hidden=slice(60, 100)) for y in (100, 220)])
    truth = exchanged(seen, slice(100, None))
    np.testing.assert_array_equal(pg.link(seen, individuals=2, pins=pins_of(truth, 120)).tracks.xy, truth.xy)
    np.testing.assert_array_equal(seen.reordered(pg.identify(seen, pins_of(truth, 120)).order).xy, truth.xy)


def test_pins_give_their_names_to_whole_untracked_tracks():
    truth = animals([walk(100), walk(200)])
    linked = pg.link(replace(truth, individuals=("individual_0", "individual_1")), pins=pins_of(truth, 80))
    assert linked.tracks.individuals == truth.individuals
    np.testing.assert_array_equal(linked.tracks.xy, truth.xy)


def test_a_pinned_box_gives_its_id_and_a_stray_one_is_reported():
    truth = walkers()
    pins = replace(truth[[20, 22]], ids=np.array([7, 8]), boxes=truth.boxes[[20, 22]] + [[0], [900]])
    with pytest.warns(UserWarning, match="on no detection"):
        linked = pg.link(truth, pins=pins)
    assert set(linked.tracks.ids[linked.tracks.heights < 110]) == {7}


def test_identify_keeps_every_pose():
    rng = np.random.default_rng(0)
    xy = np.where(rng.random((50, 3, 1, 1)) < 0.3, np.nan, rng.uniform(0, 300, (50, 3, 1, 2)) + BODY)
    order = pg.identify(pg.Keypoints(JOINTS, tuple("abc"), np.arange(50), xy, np.ones((50, 3, 5)))).order
    assert (np.sort(order) == [0, 1, 2]).all()


@pytest.mark.parametrize("count", [0, 1])
def test_next_to_nothing_is_linked(count):
    assert pg.link(walkers()[:count], individuals=1).count == count
    assert pg.link(animals([walk(100, 1, hidden=slice(count, None))])).count == count


def test_a_tracker_that_slides_to_the_other_animal_and_leaps_back_spoils_nothing_after():
    truth = animals([walk(100, 300), walk(160, 300)])
    share = np.interp(np.arange(300), [100, 120, 139, 140], [0, 1, 1, 0])[:, None, None, None]
    given = replace(truth, xy=truth.xy + share * (truth.xy[:, ::-1] - truth.xy))
    np.testing.assert_array_equal(given.reordered(pg.identify(given).order).xy[140:], truth.xy[140:])


def test_bone_lengths_tell_two_apart_after_a_long_absence():
    truth = animals([walk(y, 1200, 0, slice(100, 1100)) for y in (100, 200)], ("individual_0", "individual_1"))
    truth.xy[:, 1, 2, 0] += 8
    truth.xy[1100:] += np.array([[[150, 50]], [[-150, -50]]])[::-1]
    np.testing.assert_array_equal(pg.link(exchanged(truth, slice(1100, None)), individuals=2).tracks.xy, truth.xy)


@pytest.mark.parametrize("turned", [False, True])
def test_looks_tell_two_apart_after_a_long_absence(turned, tmp_path):
    frames = np.r_[0:20, 120:140].repeat(2)
    left = np.r_[np.tile([40, 160], 20), np.tile([100, 100], 20)]
    top = np.r_[np.tile([60, 60], 20), np.tile([10, 110][:: -1 if turned else 1], 20)]
    pictures = np.full((140, 176, 240, 3), 128, np.uint8)
    for row, (frame, x, y) in enumerate(zip(frames, left, top, strict=True)):
        pictures[frame, y : y + 60, x : x + 30] = [(200, 40, 40), (40, 40, 200)][row % 2]
    pg.write_video(tmp_path / "two.mp4", pictures, 5)
    boxes = pg.Boxes(frames, np.column_stack([left, top, left + 30, top + 60.0]), np.ones(80), np.ones(80, bool))
    linked = pg.link(boxes, individuals=2, video=tmp_path / "two.mp4").tracks
    np.testing.assert_array_equal(linked.boxes, boxes.boxes)
    np.testing.assert_array_equal(linked.ids, [1, 2] * 40)


def test_a_second_box_that_takes_over_from_the_first_does_not_break_the_track():
    one = walkers(100)[::2]
    rows = np.r_[0:52, 48:100]
    shifts = np.r_[np.zeros(52), np.full(52, 9)][:, None] * [1, 0, 1, 0]
    doubled = replace(one[rows], boxes=one.boxes[rows] + shifts)[np.argsort(rows, kind="stable")]
    tracks = pg.link(doubled).tracks
    np.testing.assert_array_equal(tracks.frames[tracks.ids == 1], np.arange(100))


def test_windows_and_a_stride_of_frames_change_nothing(monkeypatch):
    truth = walkers(hidden=range(25, 36))
    strided = replace(truth, frames=7 + 3 * truth.frames)
    np.testing.assert_array_equal(pg.link(strided, 90, fill=0).tracks.ids, truth.ids)
    monkeypatch.setattr("pgmtrack_models.link.rounds.WINDOW", 31)
    monkeypatch.setattr("pgmtrack_models.link.rounds.CONTEXT", 0.7)
    np.testing.assert_array_equal(pg.link(truth, fill=0).tracks.ids, truth.ids)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fps": 0}, "--fps must be over 0"),
        ({"pins": replace(walkers()[:2], ids=None)}, "don't say whose"),
        ({"pins": walkers()[:2], "individuals": 1}, "more than 1 individuals"),
        ({"pins": pins_of(animals([walk(0)]), 0)}, "of the detections' kind"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(pg.InputError, match=message):
        pg.link(walkers(), **settings)


def test_a_frame_past_the_limit_is_refused():
    with pytest.raises(pg.InputError, match="over 5,000"):
        pg.link(walkers()[np.zeros(5001, int)])


@pytest.mark.parametrize("scale", [100, 140, 4])
def test_scores_on_another_scale_give_the_same_tracks(scale):
    truth = walkers()
    np.testing.assert_array_equal(pg.link(replace(truth, scores=scale * truth.scores)).tracks.ids, truth.ids)


@pytest.mark.parametrize("individuals", [1, 2])
def test_a_sleap_project_keeps_its_video(individuals, tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    truth = animals([walk(100, 60), walk(220, 60)])
    pg.write_keypoints(tmp_path / "flies.slp", exchanged(truth, slice(30, None)))
    pg.link(tmp_path / "flies.slp", individuals=individuals).write(tmp_path / "linked.slp")
    assert sleap_io.load_slp(str(tmp_path / "linked.slp"), open_videos=False).videos[0].filename == "flies.mp4"
    assert np.ptp(pg.read_keypoints(tmp_path / "linked.slp").xy[..., 1], axis=0).max() < 5


def test_a_name_is_kept_over_a_gap_that_places_cannot_bridge_and_is_listed():
    truth = animals([walk(y, 700, 0.1, slice(50, 650)) for y in (100, 220)])
    linked = pg.link(truth)
    np.testing.assert_array_equal(linked.tracks.xy, truth.xy)
    assert set(linked.doubtful) == {("ann", 49, 650, 0), ("bob", 49, 650, 0)}


def test_labels_keep_their_names_and_are_never_dropped():
    labels = pins_of(exchanged(animals([walk(100), walk(220)]), slice(80, None)), *range(160))
    labels = replace(labels, labelled=labels.seen)
    np.testing.assert_array_equal(pg.link(labels).tracks.xy, labels.xy)
    with pytest.raises(pg.InputError, match="labels are never dropped"):
        pg.link(labels, individuals=1)


def test_the_arena_of_deeplabcut_is_no_animal():
    truth = animals([walk(100), walk(220), walk(400, speed=0)], ("ann", "bob", "single"))
    linked = pg.link(exchanged(truth, slice(80, None)), individuals=2).tracks
    assert linked.individuals == truth.individuals
    np.testing.assert_array_equal(linked.xy, truth.xy)


@pytest.mark.parametrize("pinned", [False, True])
def test_no_animal_takes_the_place_of_the_arena(pinned):
    arena, late = walk(100, hidden=slice(80, None)), walk(100, hidden=slice(80))
    truth = animals([walk(220), late, arena], ("ann", "bob", "single"))
    given = exchanged(truth, slice(100, 120))
    order = pg.identify(given, pins_of(truth, 10) if pinned else None).order
    np.testing.assert_array_equal(given.reordered(order).xy, truth.xy)


def test_unnamed_pins_on_untracked_poses_split_no_track():
    truth = animals([walk(100, hidden=slice(30, 50)), walk(220)], ("individual_0", "individual_1"))
    turned = exchanged(truth, slice(None))
    linked = pg.link(truth, pins=pins_of(turned, 80)).tracks
    assert linked.tracks == ("pinned_0", "pinned_1")
    np.testing.assert_array_equal(linked.xy, turned.xy)
