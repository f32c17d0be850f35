"""`pgmtrack eval`: score keypoints or boxes against labels."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from warnings import warn

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.errors import InputError

if TYPE_CHECKING:
    from pgmtrack.evaluation.accuracy import Accuracy

THRESHOLDS = (0.05, 0.1, 0.2)


def command(
    truth: Annotated[Path, Argument(help="The true keypoints, a file or a folder; or boxes, as MOT .txt.")],
    predicted: Annotated[Path, Argument(help="What to score: a file, or a folder of keypoints matched by name.")],
    given: Annotated[Path | None, Option(help="The tracker's labels: score their joints, in the other frames.")] = None,
    before: Annotated[Path | None, Option(help="A clean-up's input: adds the shares repaired and damaged.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs for PCP. By default human arms and legs.")] = None,
    limbs: Annotated[bool, Option("--limbs", help="Score only the joints of those limbs.")] = False,
    min_height: Annotated[float | None, Option(min=0, help="For boxes: the shortest person scored. 50 pixels.")] = None,
    max_height: Annotated[float | None, Option(min=0, help="For boxes: the tallest person scored.")] = None,
    every: Annotated[int | None, Option(min=1, help="For boxes: score only every n-th frame.")] = None,
    plot: Annotated[Path | None, Option("--plot", "-o", help="Draw the curve into this picture.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score keypoints by PCK and PCP, or pedestrians' boxes by their miss rate. All are in percent."""
    from pgmtrack.backups import protected
    from pgmtrack.io.boxes.mot import is_mot

    protocol = {"min_height": min_height, "max_height": max_height, "every": every}
    protocol = {name: value for name, value in protocol.items() if value is not None}
    with protected([plot], [truth, predicted, given, before, skeleton]):
        if is_mot(truth) and is_mot(predicted):
            if given or before or skeleton or limbs:
                raise InputError("--given, --before, --skeleton and --limbs are for keypoints, and these hold boxes.")
            figures = _score_boxes(truth, predicted, protocol, plot)
        elif protocol or is_mot(truth) or is_mot(predicted):
            raise InputError("To score boxes, give both the labels and the detections as MOT text, named .txt.")
        else:
            edges = pg.read_skeleton(skeleton) if skeleton else None
            accuracy = pg.evaluate(truth, predicted, given, edges, limbs)
            earlier = pg.evaluate(truth, before, given, edges, limbs) if before else None
            if plot:
                pg.plot_pck(plot, {"before": earlier, "after": accuracy} if earlier else {predicted.name: accuracy})
            figures = _figures(accuracy, earlier)
    print(json.dumps(figures) if as_json else _table(figures))


def _table(figures: dict[str, Any]) -> str:
    """The plain figures, and then each group of them under its name."""
    groups = {name: value for name, value in figures.items() if isinstance(value, dict)}
    plain = {name: value for name, value in figures.items() if name not in groups}
    width = max(len(name) for rows in (plain, *groups.values()) for name in rows) + 2

    def lines(rows: dict[str, Any]) -> str:
        return "\n".join(f"{name:<{width}}{'-' if value is None else value}" for name, value in rows.items())

    return "\n\n".join([lines(plain), *(f"{name.replace('_', ' ')}\n{lines(rows)}" for name, rows in groups.items())])


def _score_boxes(truth: Path, predicted: Path, protocol: dict[str, Any], plot: Path | None) -> dict[str, Any]:
    from pgmtrack.evaluation.misses import by_height, mismatches

    labels, found = pg.read_mot(truth), pg.read_mot(predicted)
    misses = pg.evaluate_boxes(labels, found, **protocol)
    for sign in mismatches(labels, found, misses, protocol.get("every", 1)):
        warn(sign, stacklevel=1)
    ranges = by_height(labels, found, **protocol)
    if plot:
        pg.plot_misses(plot, {predicted.name: misses} | ranges)
    return {
        "frames": misses.frames,
        "pedestrians": misses.people,
        "log_average_miss_rate": _rounded(misses.log_average),
        "miss_rate_at_1_fppi": _rounded(misses.at(1)),
        "most_fppi": _rounded(float(misses.curve[0][-1])),
    } | ({"miss_rate_by_height": {name: _rounded(own.log_average) for name, own in ranges.items()}} if ranges else {})


def _figures(accuracy: "Accuracy", before: "Accuracy | None") -> dict[str, Any]:
    figures = {f"pck@{threshold}": accuracy.pck(threshold) for threshold in THRESHOLDS}
    figures |= {"pcp": accuracy.pcp, "median_pixels": accuracy.median_pixels}
    if before:
        figures |= {"repaired": accuracy.repaired(before), "damaged": accuracy.damaged(before)}
    return {
        "points": len(accuracy.errors),
        "missing": int((accuracy.pixels == math.inf).sum()),
        **{name: _rounded(value) for name, value in figures.items()},
        "pck@0.1_by_joint": {joint: _rounded(pck) for joint, pck in accuracy.pck_by_joint(0.1).items()},
    }


def _rounded(value: float) -> float | None:
    return round(value, 2) if math.isfinite(value) else None
