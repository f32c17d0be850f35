from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg

CLIP = pg.synthetic_clip(frames=48)


def track(pictures, labels=CLIP.labels, **options):
    return pg.track(pictures, labels, model="synthesis", **{"renderings": 500} | options)


def test_the_waving_figure_is_followed_by_its_likeness_to_the_renderings():
    truth = CLIP.truth.select(range(12))
    found, blind = (track(CLIP.pictures[:12], trust=0, renderings=count) for count in (2000, 1))
    error, blind_error = (np.mean(pg.evaluate(truth, own, CLIP.labels).pixels) for own in (found, blind))
    assert error < 0.7 * blind_error
    assert pg.evaluate(truth, track(CLIP.pictures[:12]), CLIP.labels).pck(0.1) > 98


def test_without_the_first_pass_frames_may_come_in_any_order():
    order = [0, 24, 5, 30, 12, 20]
    truth = pg.Keypoints.single(CLIP.truth.joints, CLIP.truth.xy[order, 0])
    found = track(CLIP.pictures[order], renderings=16_000, follow=False, trust=0)
    plain = pg.track(CLIP.pictures[order], CLIP.labels)
    assert pg.evaluate(truth, found, CLIP.labels).pck(0.2) > max(85, pg.evaluate(truth, plain, CLIP.labels).pck(0.2))


def test_a_rerun_gives_the_same_track():
    assert (track(CLIP.pictures[:3]).xy == track(CLIP.pictures[:3]).xy).all()


@pytest.mark.parametrize("case", ["two joints", "one place", "blank video", "in a corner"])
def test_a_still_subject_stays_however_little_there_is_to_cut(case):
    pictures, labels = CLIP.pictures[[0, 0]], CLIP.labels.select(joints=["head", "neck", "belly"])
    if case == "two joints":
        labels = labels.select(joints=["head", "neck"])
    elif case == "one place":
        labels = replace(labels, xy=0 * labels.xy + labels.xy[0, 0, 0])
    elif case == "blank video":
        pictures = 0 * pictures
    else:
        labels = replace(labels, xy=labels.xy - labels.xy.min(axis=2, keepdims=True))
    assert track(pictures, labels).xy[1] == pytest.approx(labels.xy[0], abs=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"renderings": 0}, "number of renderings"),
        ({"renderings": 10**9}, "number of renderings"),
        ({"rounds": 2.5}, "number of rounds"),
        ({"resolution": 500}, "resolution"),
        ({"resolution": 1, "descriptor": "hog"}, "resolution"),
        ({"descriptor": "hsv"}, "hsv"),
        ({"trust": -1}, "trust"),
        ({"trust": np.nan}, "trust"),
        ({"seed": -1}, "seed"),
        ({"front": "head, tail, "}, "tail"),
        ({"front": "neck"}, "No labelled limb ends"),
        ({"labels": CLIP.labels.select(joints=["head"])}, "two labelled joints"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, message):
    with pytest.raises(pg.InputError, match=message):
        track(CLIP.pictures[:2], **options)
