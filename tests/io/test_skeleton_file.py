import pytest
import yaml

import pgmtrack as pg

A, B, C = ({"name": name} for name in ("snout", "ear_a", "ear_b"))
SLEAP = {"nodes": [A, B, C], "edges": [{"source": A, "destination": ear} for ear in (B, C)], "symmetries": [[B, C]]}


def read(tmp_path, document):
    (tmp_path / "skeleton.yaml").write_text(yaml.safe_dump(document))
    return pg.read_skeleton(tmp_path / "skeleton.yaml")


@pytest.mark.parametrize("document", [SLEAP, {"mouse": SLEAP}, [SLEAP], {"data_config": {"skeletons": [SLEAP]}}])
def test_each_layout_of_sleaps_yaml_gives_the_edges_and_the_mirror_pairs(tmp_path, document):
    edges = [("snout", "ear_a"), ("snout", "ear_b")]
    assert read(tmp_path, document) == pg.Skeleton(("snout", "ear_a", "ear_b"), edges, [("ear_a", "ear_b")])


def test_two_skeletons_are_refused(tmp_path):
    with pytest.raises(pg.InputError, match="2 skeletons"):
        read(tmp_path, {"mouse": SLEAP, "rat": SLEAP})
