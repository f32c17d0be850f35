"""`pgmtrack eval`: score keypoints against labels."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pgmtrack as pg

if TYPE_CHECKING:
    from pgmtrack.evaluation.accuracy import Accuracy

THRESHOLDS = (0.05, 0.1, 0.2)


def command(
    truth: Annotated[Path, Argument(help="The true keypoints: a file, or a folder of them.")],
    predicted: Annotated[Path, Argument(help="The keypoints to score: a file, or a folder matched by name.")],
    given: Annotated[Path | None, Option(help="The tracker's labels: score their joints, in the other frames.")] = None,
    before: Annotated[Path | None, Option(help="A clean-up's input: adds the shares repaired and damaged.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs for PCP. By default human arms and legs.")] = None,
    limbs: Annotated[bool, Option("--limbs", help="Score only the joints of those limbs.")] = False,
    plot: Annotated[Path | None, Option("--plot", "-o", help="Draw the PCK curve into this picture.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score keypoints against labels: PCK, PCP and the curve."""
    edges = pg.read_skeleton(skeleton) if skeleton else None
    accuracy = pg.evaluate(truth, predicted, given, edges, limbs)
    earlier = pg.evaluate(truth, before, given, edges, limbs) if before else None
    if plot:
        pg.plot_pck(plot, {"before": earlier, "after": accuracy} if earlier else {predicted.name: accuracy})
    figures = _figures(accuracy, earlier)
    by_joint = {joint: _rounded(accuracy.pck(0.1, joint)) for joint in dict.fromkeys(accuracy.joints.tolist())}
    if as_json:
        print(json.dumps(figures | {"pck@0.1_by_joint": by_joint}))
        return
    width = max(map(len, [*figures, *by_joint])) + 2
    for name, value in figures.items():
        print(f"{name:<{width}}{'-' if value is None else value}")
    print("\npck@0.1 by joint")
    for joint, value in by_joint.items():
        print(f"{joint:<{width}}{value}")


def _figures(accuracy: "Accuracy", before: "Accuracy | None") -> dict[str, Any]:
    figures = {f"pck@{threshold}": accuracy.pck(threshold) for threshold in THRESHOLDS}
    figures |= {"pcp": accuracy.pcp, "median_pixels": accuracy.median_pixels}
    if before:
        figures |= {"repaired": accuracy.repaired(before), "damaged": accuracy.damaged(before)}
    return {"points": len(accuracy.errors), "missing": int((accuracy.pixels == math.inf).sum())} | {
        name: _rounded(value) for name, value in figures.items()
    }


def _rounded(value: float) -> float | None:
    return round(value, 2) if math.isfinite(value) else None
