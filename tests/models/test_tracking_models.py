import networkx as nx
import numpy as np
import pytest

import pgmtrack as pg

ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]


@pytest.fixture(scope="module")
def inputs():
    clip = pg.synthetic_clip(frames=10)
    labels, frames = clip.labels.select(joints=ARMS), [pg.Frame.of(p, index) for index, p in enumerate(clip.pictures)]
    return {"video": frames, "labels": labels, "predictions": pg.track(frames, labels)}


def bound(name, inputs, weights=None, **options):
    model = pg.load_model(name).model(pg.guess_skeleton(inputs["labels"]), **options)
    return pg.bind(model, weights=weights, **inputs)


def test_paths_on_six_joints_is_the_figure_eight_and_is_solved_by_conditioning(inputs):
    graph = bound("paths", inputs)
    edges = nx.Graph(factor.scope for factor in graph if len(factor.scope) == 2)
    assert nx.is_isomorphic(edges, nx.ladder_graph(3))
    assert pg.explain(graph).solver == "conditioning"
    assert pg.solve(graph).optimal


def test_paths_finds_the_optimum_that_enumeration_finds(inputs):
    graph = bound("paths", inputs, paths=6)
    assert pg.solve(graph, "conditioning").score == pytest.approx(pg.solve(graph, "brute_force").score)


def test_without_its_own_terms_paths_scores_a_choice_as_stretchable_does(inputs):
    chosen = pg.solve(bound("paths", inputs, {"steady": 0, "steady hand": 0, "steady limb": 0}, paths=20))
    loopy = bound("stretchable", inputs)
    states = np.stack([chosen[joint].state for joint in ARMS], axis=1).ravel()
    assert pg.score(loopy, states) == pytest.approx(chosen.score, rel=1e-4)


def test_dual_proves_stretchable_and_the_ensemble_of_trees_does_no_better(inputs):
    graph = bound("stretchable", inputs)
    exact, approximate = pg.solve(graph, "dual"), pg.solve(graph, "tree_ensemble")
    assert exact.optimal
    assert approximate.score <= exact.score + 1e-6


@pytest.mark.parametrize(("name", "least"), [("online", 55), ("stretchable", 50), ("paths", 50)])
def test_each_model_tracks_real_people_far_better_than_holding_still(name, least, data):
    tracker, parts = pg.load_tracker(name), []
    for video in sorted((data / "jhmdb/train").glob("*.avi"))[::20]:
        truth = pg.read_keypoints(video.with_suffix(".csv"))
        parts.append(pg.evaluate(truth, tracker(video, truth.select([0])).keypoints, truth.select([0])))
    assert pg.Accuracy.pooled(parts).pck(0.1) > least
