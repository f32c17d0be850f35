from dataclasses import replace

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


def idle(name):
    """The model's weights with every term off."""
    weights = pg.load_model(name).weights
    return pg.Weights({key: value if key[0] == "cues" else 0 * value for key, value in weights.items()})


@pytest.mark.parametrize("name", ["stretchable", "paths"])
def test_a_model_over_time_mends_a_first_pass_that_is_off(name, inputs):
    truth = pg.synthetic_clip(frames=10).truth.select(joints=ARMS)
    later = np.arange(10)[:, None, None] > 0
    off = replace(truth, xy=truth.xy + later[..., None] * (6, -4), likelihood=np.where(later, 0.5, truth.likelihood))

    def error(weights):
        found = pg.outputs(pg.solve(bound(name, inputs | {"predictions": off}, weights)))
        return np.linalg.norm(np.stack([found[joint] for joint in ARMS], axis=1) - truth.xy[:, 0], axis=-1)[3:].mean()

    assert (
        error(pg.Weights({**pg.load_model(name).weights, "first pass": np.array(0.0)}))
        < 0.6 * np.hypot(6, 4)
        < error(idle(name))
    )


def test_on_real_people_the_trackers_beat_the_flow_that_they_start_from(data):
    trackers = {name: pg.load_tracker(name) for name in ("online", "stretchable", "paths")}
    trackers["flow"] = pg.load_tracker("online", idle("online"), tips=0)
    parts = {name: [] for name in trackers}
    for video in sorted((data / "jhmdb/train").glob("*.avi"))[::20]:
        frames, truth = list(pg.open_video(video)), pg.read_keypoints(video.with_suffix(".csv"))
        for name, tracker in trackers.items():
            parts[name].append(pg.evaluate(truth, tracker(frames, truth.select([0])).keypoints, truth.select([0])))
    scores = {name: pg.Accuracy.pooled(own).pck(0.1) for name, own in parts.items()}
    flow = scores.pop("flow")
    assert min(scores.values()) > flow + 3 > 55
