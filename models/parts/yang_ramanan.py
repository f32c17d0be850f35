"""The whole-body model of Yang and Ramanan's release 1.3, `PARSE_model.mat`, as weights for the model "parts"."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.io import loadmat

import pgmtrack as pg
from pgmtrack.atomic import PathLike
from pgmtrack_models.parts.model import BIAS_UNIT

PARENTS = (0, 1, 2, 3, 4, 5, 6, 3, 8, 9, 10, 11, 12, 13, 2, 15, 16, 17, 18, 15, 20, 21, 22, 23, 24, 25)  # from 1


def _limbs() -> list[tuple[str, str, int]]:
    """In the release's order, each limb with the number of parts between its joints."""
    limbs = [("head", "neck", 0)]
    for side in ("right", "left"):
        shoulder, elbow, wrist, hip, knee, ankle = (
            f"{side}_{joint}" for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        )
        limbs += [("neck", shoulder, 0), (shoulder, elbow, 1), (elbow, wrist, 1)]
        limbs += [(shoulder, hip, 2), (hip, knee, 1), (knee, ankle, 1)]
    return limbs


def read_yang_ramanan(path: PathLike) -> pg.Weights:
    limbs = _limbs()
    skeleton = pg.Skeleton.from_edges([limb[:2] for limb in limbs])
    between = [limb[2] for limb in limbs]
    try:
        model = loadmat(path, simplify_cells=True, variable_names=["model"])["model"]
        fits = np.array_equal(model["pa"], PARENTS) and model["sbin"] == 4
        arrays = _arrays(model, pg.part_tree(skeleton, between).parts) if fits else {}
    except Exception as error:  # SciPy raises almost anything on a damaged file
        raise pg.InputError(f"{path} is damaged, or is not Yang and Ramanan's PARSE_model.mat ({error!r}).") from None
    if not fits:
        raise pg.InputError(f"{path} is not the 26-part PARSE_model.mat, the only one of its kind that can be read.")
    options = {"types": len(arrays["look", "head"]), "between": between, "zoom": 1.0}
    return pg.Weights(arrays, {"model": "parts", "skeleton": asdict(skeleton), "options": options})


def _arrays(model: dict[str, Any], names: tuple[str, ...]) -> dict[Any, np.ndarray]:
    def field(table: str, name: str, numbers: Any) -> np.ndarray:
        return np.array([entry[name] for entry in model[table]], float)[np.asarray(numbers, int) - 1]

    root = model["components"][0]
    arrays: dict[Any, np.ndarray] = {"bias": field("bias", "w", root["biasid"]) / BIAS_UNIT}
    for name, part in zip(names, model["components"], strict=True):
        arrays["look", name] = field("filters", "w", part["filterid"]).astype(np.float32)
        if part is not root:
            arrays["pair", name] = field("bias", "w", part["biasid"])
            # The release counts anchors from 1, and measures from the child to its anchor.
            arrays["anchor", name] = field("defs", "anchor", part["defid"])[:, :2] - 1
            arrays["spring", name] = field("defs", "w", part["defid"]) * (1, -1, 1, -1)
    return arrays
