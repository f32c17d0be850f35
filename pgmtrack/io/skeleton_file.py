"""Skeletons from files: `{"edges": [["a", "b"], ...]}`, a DeepLabCut or SLEAP project, or COCO labels."""

from pathlib import Path
from typing import Any

import yaml

from pgmtrack.atomic import PathLike
from pgmtrack.data.skeleton import Pair, Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io import json_file
from pgmtrack.io.keypoints import sleap
from pgmtrack.io.keypoints.registry import read_keypoints, reading

MOST_YAML_BYTES = 2**22  # DeepLabCut's config.yaml with 20,000 videos
_EXAMPLE = '{"edges": [["shoulder", "elbow"], ["elbow", "wrist"]]}'


def read_skeleton(path: PathLike) -> Skeleton:
    """Read a skeleton as the file gives it, cycles included. `guess_skeleton(keypoints, given)` makes it a tree."""
    file = Path(path)
    if file.suffix.lower() == ".slp":  # a project of several videos has a skeleton too
        with reading(file):
            return sleap.read_skeleton(file)
    if file.suffix.lower() in (".json", ".yaml", ".yml"):
        with reading(file):
            document = _load(file)
            if isinstance(document, dict) and ("edges" in document or "skeleton" in document):
                return _from_document(document)
            if isinstance(document, dict) and ("links" in document or "nx_graph" in document):
                return sleap.read_skeleton(file)
            if not isinstance(document, dict) or "categories" not in document:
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
    return Skeleton.from_edges(edges, mirrored=_pairs(document.get("mirrored")))


def _pairs(listed: Any) -> list[Pair]:
    for pair in listed or ():
        if not isinstance(pair, list) or len(pair) != 2 or not all(isinstance(name, str | int) for name in pair):
            raise InputError(f"Each edge must be a pair of joint names, as in {_EXAMPLE}.")
    return [(str(a), str(b)) for a, b in listed or ()]


def as_skeleton(source: Skeleton | PathLike | None) -> Skeleton | None:
    """For functions that take a skeleton, its file, or none."""
    return source if source is None or isinstance(source, Skeleton) else read_skeleton(source)
