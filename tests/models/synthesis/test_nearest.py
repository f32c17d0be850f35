"""Stabilising, the search, and the neighbours in other models."""

import tracemalloc

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.jit import threads
from pgmtrack_models.synthesis.features import nearest, search
from pgmtrack_models.synthesis.features.descriptors import DESCRIPTORS

CLIP = pg.synthetic_clip(frames=9)


def staged(pictures, follow=True, near=None):
    scene = ft.scene([pg.Frame.of(picture, at) for at, picture in enumerate(pictures)], CLIP.labels, near=near)
    return ft.stabilised(scene, ft.puppet(scene), follow)


@pytest.fixture(scope="module")
def frames():
    return staged(CLIP.pictures, near=CLIP.truth)


def test_the_motion_of_a_camera_that_pans_rolls_and_zooms_is_undone():
    cameras = [cv2.getRotationMatrix2D((160, 120), at, 1 + at / 100) + np.outer([5, -2], [0, 0, at]) for at in range(9)]
    shaken = [cv2.warpAffine(*pair, (320, 240)) for pair in zip(CLIP.pictures, cameras, strict=True)]
    points = np.array([[100, 60, 1], [220, 180, 1]])
    for motion, camera in zip(staged(shaken, follow=False).motions, cameras, strict=True):
        assert motion(points @ [1, 1j, 0]) == pytest.approx(points @ camera.T @ [1, 1j], abs=0.7)


def test_a_subject_that_travels_is_put_back_before_the_labelled_background():
    still = staged(CLIP.pictures[:1]).pictures[0].astype(float)
    moved = staged(CLIP.pictures, near=CLIP.truth)
    assert abs(moved.motions[-1].shift) > 5
    assert np.abs(moved.pictures[-1] - still)[:12].mean() < 0.5  # the wall above the head


@pytest.mark.parametrize("workers", [1, 3])
def test_the_search_in_blocks_finds_what_comparing_all_pairs_does(frames, monkeypatch, workers):
    monkeypatch.setattr(search, "BLOCK_ENTRIES", 100_000)
    monkeypatch.setattr(threads, "thread_count", lambda: workers)
    render, rig = ft.Renderer(frames.puppet, 5.7, "luv"), frames.puppet.rig
    poses = rig.sample(333, np.random.default_rng(0))
    queries = np.array([render.shrink(picture).ravel() for picture in frames.pictures])
    expected = cdist(queries, render(poses).reshape(333, -1), "sqeuclidean")

    found = search.Shortlist.empty(poses, len(queries))
    for part in (poses.take(rows) for rows in (slice(3), slice(3, 200), slice(200, None))):
        costs = search.squared_distances(
            queries, queries[0], part, lambda some: render(some).reshape(-1, len(queries[0]))
        )
        found = found.merged(part, costs, 5)
    assert found.costs == pytest.approx(np.sort(expected)[:, :5], rel=1e-4)
    assert (found.poses.changes == poses.changes[expected.argsort()[:, :5].ravel()]).all()


def test_memory_does_not_grow_with_the_number_of_renderings(frames, monkeypatch):
    monkeypatch.setattr(nearest, "BATCH", 500)

    def peak(renderings):
        tracemalloc.start()
        ft.neighbours(frames, renderings, rounds=1, resolution=2)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1000) * 1.2 > peak(10_000)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_the_nearest_rendering_is_nearer_the_truth_than_the_labelled_pose_is(frames, descriptor):
    found = ft.neighbours(frames, 5000, stiffness=0.001, descriptor=descriptor)
    truth, rigid = CLIP.truth.xy[-1, 0] @ [1, 1j], frames.motions[-1](frames.puppet.rig.rest)
    assert np.abs(found.joints[-1, 0] @ [1, 1j] - truth).mean() < 0.7 * np.abs(rigid - truth).mean()


def test_full_trust_gives_the_guide(frames):
    assert ft.neighbours(frames, 50, trust=1000).joints[:, 0] == pytest.approx(CLIP.truth.xy[:, 0], abs=0.01)


@pytest.mark.parametrize("use", ["candidates", "term"])
def test_the_neighbours_find_a_wrist_in_another_model(use):
    scene = ft.scene(pg.Input("video"), pg.Input("labels"))
    found = ft.neighbours(ft.stabilised(scene, ft.puppet(scene)), stiffness=0.001)
    if use == "candidates":
        wrist = pg.Variable("wrist", ft.neighbour_places(scene, found, "left_wrist"))
        term = -wrist.cost
    else:
        wrist = pg.Variable("wrist", pg.States(xy=np.mgrid[:320:4, :240:4].T.reshape(1, -1, 2).repeat(9, 0)))
        term = ft.neighbour_support(scene, found, wrist, "left_wrist")
    video = [pg.Frame.of(picture, at) for at, picture in enumerate(CLIP.pictures)]
    solution = pg.solve(pg.bind(pg.over_time(pg.Model(term)), video=video, labels=CLIP.labels))
    assert solution[wrist].xy == pytest.approx(CLIP.truth.select(joints=["left_wrist"]).xy[:, 0, 0], abs=10)
