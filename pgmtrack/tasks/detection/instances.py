"""Every instance of a model in one picture's graph: its peaks, less those that overlap a better one."""

import sys

import numpy as np

from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.peaks import feasible_graphs, peaks
from pgmtrack.data.boxes import Detections
from pgmtrack.errors import InputError, ModelError
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.kernels.boxes import suppress

GROWTH = 8  # of the number of peaks traced, while too few survive suppression


def instances(
    graph: FactorGraph | Alternatives,
    joints: tuple[str, ...],
    threshold: float,
    top: int | None,
    overlap: float,
    solver: str,
) -> Detections:
    """Those that score above `threshold`, or the `top` best, the best first."""
    if (top is not None and top < 1) or not 0 <= overlap <= 1 or np.isnan(threshold):
        raise InputError(
            f"Detection needs a top of 1 or more, an overlap from 0 to 1 and a threshold that is a number, "
            f"and got {top}, {overlap} and {threshold}."
        )
    graphs = feasible_graphs(graph)
    searches = [peaks(own, -np.inf if top else threshold, solver) for own in graphs]
    count = top or sys.maxsize
    while True:
        found = [search.best(count) for search in searches]
        # Below this score, some alternative may hold a peak that has not been traced.
        complete = max((scores[-1] for scores, _ in found if len(scores) == count), default=-np.inf)
        parts = [(np.empty(0), np.empty((0, 4)), np.empty((0, len(joints), 2)))]
        for own, (scores, states) in zip(graphs, found, strict=True):
            parts += [(scores, *_boxes_and_joints(own, states, joints))] if len(scores) else []
        scores, boxes, xy = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= complete)]
        kept = order[suppress(boxes[order], float(overlap))][:top]
        if len(kept) == top or complete == -np.inf:
            return Detections(scores, boxes, xy, joints)[kept]
        count *= GROWTH


def _boxes_and_joints(graph: FactorGraph, states: np.ndarray, joints: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    bound = bound_model(graph)
    selection = bound.selection(states)
    outputs = {name: selection.array(node)[0, 0] for name, node in bound.output_nodes().items()}
    for name in {*joints, *outputs}:
        if name not in outputs or outputs[name].shape[1:] != (4 if name == "box" else 2,):
            raise ModelError(
                f'To detect, every alternative needs the same outputs: joints (x, y), and perhaps a "box" (left, top, '
                f'right, bottom). "{name}" does not fit. Set them with pg.Model(..., outputs=...).'
            )
    xy = np.empty((len(states), len(joints), 2))
    for index, joint in enumerate(joints):
        xy[:, index] = outputs[joint]
    return outputs["box"] if "box" in outputs else np.hstack([xy.min(axis=1) - 0.5, xy.max(axis=1) + 0.5]), xy
