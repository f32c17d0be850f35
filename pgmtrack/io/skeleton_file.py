"""Skeletons from files: `{"edges": [["a", "b"], ...]}`, a DeepLabCut or SLEAP project, or COCO labels."""

from pathlib import Path
from typing import Any

import yaml

from pgmtrack.atomic import PathLike
from pgmtrack.data.skeleton import Pair, Skeleton, UnpairedSkeleton
from pgmtrack.errors import InputError
from pgmtrack.io import json_file
from pgmtrack.io.keypoints import sleap
from pgmtrack.io.keypoints.registry import read_keypoints, reading

MOST_YAML_BYTES = 2**22  # DeepLabCut's config.yaml with 20,000 videos
_EXAMPLE = '{"edges": [["shoulder", "elbow"], ["elbow", "wrist"]]}'


def read_skeleton(path: PathLike) -> Skeleton:
    """Read a skeleton as the file gives it, cycles included. `guess_skeleton(keypoints, given)` makes it a tree.

    Parameters
    ----------
    path
        JSON with "edges", DeepLabCut's config.yaml, SLEAP's skeleton or training settings, or keypoints that have one.
    """
    file = Path(path)
    if file.suffix.lower() == ".slp":  # a project of several videos has a skeleton too
        with reading(file):
            return sleap.read_skeleton(file)
    if file.suffix.lower() in (".json", ".yaml", ".yml"):
        with reading(file):
            document = _load(file)
            keys = document.keys() if isinstance(document, dict) else set()
            if keys & {"links", "nx_graph"} or {"data", "model"} <= keys:  # SLEAP's JSON: a skeleton, or a training run
                return sleap.read_skeleton(file)
            if listed := _sleap_yaml(document):
                return _from_sleap_yaml(listed)
            if keys & {"edges", "skeleton"}:
                return _from_document(document)
            if "categories" not in keys:
                raise InputError(f"It has no edges. A skeleton file looks like {_EXAMPLE}.")
    skeleton = read_keypoints(file).skeleton
    if skeleton is None:
        raise InputError(f"{file} holds no skeleton. Write one as JSON, like {_EXAMPLE}.")
    return skeleton


def _load(file: Path) -> Any:
    if file.suffix.lower() == ".json":
        return json_file.load(file)
    if file.stat().st_size > MOST_YAML_BYTES:
        raise InputError(f"YAML may have at most {MOST_YAML_BYTES:,} bytes. Write the skeleton as JSON: {_EXAMPLE}.")
    try:
        return yaml.safe_load(file.read_text(encoding="utf-8-sig"))
    except yaml.YAMLError as error:
        raise InputError(f"It is not valid YAML: {error}") from None


def _from_document(document: dict[str, Any]) -> Skeleton:
    edges = _pairs(document.get("edges", document.get("skeleton")))
    if "skeleton" in document and ("bodypart1", "bodypart2") in edges:
        # A new DeepLabCut project has placeholder edges, which stay when its bodyparts are renamed.
        parts = document.get("multianimalbodyparts") or document.get("bodyparts") or ()
        edges = [edge for edge in edges if all(joint in parts for joint in edge)]
    skeleton = Skeleton.from_edges(edges, mirrored=_pairs(document.get("mirrored")))
    return UnpairedSkeleton(skeleton.joints, skeleton.edges) if document.get("mirrored") == [] else skeleton


def _sleap_yaml(document: Any) -> list[dict[str, Any]]:
    """The skeletons in SLEAP's YAML: alone, in a list, by name, or in sleap-nn's training_config.yaml."""
    if isinstance(document, dict) and "data_config" in document:
        document = document["data_config"].get("skeletons")
    found = [document, *document.values()] if isinstance(document, dict) else document
    listed = found if isinstance(found, list) else []
    return [own for own in listed if isinstance(own, dict) and any(isinstance(n, dict) for n in own.get("nodes") or ())]


def _from_sleap_yaml(listed: list[dict[str, Any]]) -> Skeleton:
    if len(listed) > 1:
        raise InputError(f"It has {len(listed)} skeletons. Keep the one you mean.")
    joints, edges, mirrored = (listed[0].get(key) or () for key in ("nodes", "edges", "symmetries"))
    pairs = [(edge["source"], edge["destination"]) for edge in edges], mirrored
    limbs, sides = (_pairs([[node["name"] for node in pair] for pair in each]) for each in pairs)
    return Skeleton.from_edges(limbs, [str(node["name"]) for node in joints], sides)


def _pairs(listed: Any) -> list[Pair]:
    for pair in listed or ():
        if not isinstance(pair, list) or len(pair) != 2 or not all(isinstance(name, str | int) for name in pair):
            raise InputError(f"Each edge must be a pair of joint names, as in {_EXAMPLE}.")
    return [(str(a), str(b)) for a, b in listed or ()]


def as_skeleton(source: Skeleton | PathLike | None) -> Skeleton | None:
    """For functions that take a skeleton, its file, or none."""
    return source if source is None or isinstance(source, Skeleton) else read_skeleton(source)
