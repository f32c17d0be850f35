import networkx as nx
import numpy as np
import pytest

import pgmtrack as pg


def labelled(**points):
    return pg.Keypoints.single(list(points), [list(points.values())])


def limbs(skeleton):
    return {frozenset(edge) for edge in skeleton.edges}


@pytest.mark.parametrize(
    "pair",
    [
        ("left_ear", "right_ear"),
        ("leftear", "rightear"),
        ("LWrist", "RWrist"),
        ("forelegL4", "forelegR4"),
        ("hip_l", "hip_r"),
        ("Left Eye", "Right Eye"),
    ],
)
def test_mirror_pairs_follow_from_names(pair):
    assert pg.Skeleton.from_edges([("tail", pair[1]), ("tail", pair[0])]).mirrored == (pair,)


def test_human_names_outrank_distances():
    crossed = labelled(LElbow=(0, 0), RWrist=(1, 0), RElbow=(50, 0), LWrist=(51, 0))
    assert {frozenset(("LElbow", "LWrist")), frozenset(("RElbow", "RWrist"))} <= limbs(pg.guess_skeleton(crossed))


def test_other_names_get_the_minimum_spanning_tree_with_parents_first():
    points = dict(zip("abcdefgh", np.random.default_rng(0).uniform(0, 100, (8, 2)), strict=True))
    graph = nx.Graph((a, b, {"weight": np.linalg.norm(points[a] - points[b])}) for a in points for b in points if a < b)
    skeleton = pg.guess_skeleton(labelled(**points))
    assert limbs(skeleton) == set(map(frozenset, nx.minimum_spanning_tree(graph).edges))
    reached = [skeleton.edges[0][0], *(child for _, child in skeleton.edges)]
    assert all(reached.index(parent) < reached.index(child) for parent, child in skeleton.edges)


def test_a_given_skeleton_is_cut_and_completed_to_a_tree_of_the_seen_joints():
    keypoints = labelled(a=(0, 0), b=(9, 0), c=(0, 9), d=(0, 10), e=(np.nan, np.nan))
    tree = pg.guess_skeleton(keypoints, pg.Skeleton.from_edges(["ab", "bc", "ca", "ce"]))
    assert tree.joints == tuple("abcd")
    assert limbs(tree) == set(map(frozenset, ["ab", "bc", "cd"]))


def test_a_skeleton_with_an_unknown_joint_is_refused():
    with pytest.raises(pg.InputError, match='no joint "nose"'):
        pg.guess_skeleton(labelled(a=(0, 0)), pg.Skeleton.from_edges([("a", "nose")]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.json", '{"edges": [["snout", "tail"], ["tail", "snout"]]}'),
        ("config.yaml", "bodyparts: [snout, tail]\nskeleton:\n- - snout\n  - tail\n"),
        ("config.yaml", "bodyparts: [snout, tail]\nskeleton: [[bodypart1, bodypart2], [snout, tail]]\n"),
    ],
)
def test_skeleton_files_are_read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert pg.read_skeleton(tmp_path / name).edges == (("snout", "tail"),)


def test_a_skeleton_that_sleap_saved_is_read(tmp_path):
    sio = pytest.importorskip("sleap_io")
    saved = sio.Skeleton(["body", "one", "two"], [("body", "one"), ("body", "two")], [("one", "two")])
    sio.save_skeleton(saved, tmp_path / "skeleton.json")
    skeleton = pg.read_skeleton(tmp_path / "skeleton.json")
    assert skeleton.edges == (("body", "one"), ("body", "two"))
    assert set(skeleton.mirrored[0]) == {"one", "two"}


@pytest.mark.parametrize("content", ["", "[1]", '{"edges": [["a"]]}', '{"edges": [["a", "a"]]}', '{"edges": 3}'])
def test_a_bad_skeleton_file_is_named(tmp_path, content):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(pg.InputError, match=r"bad\.json"):
        pg.read_skeleton(tmp_path / "bad.json")
