"""A model on grids, made to look only at some levels of its pyramid, and within a box. Its cost falls in proportion."""

from typing import NamedTuple

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Node, make, substitute
from pgmtrack.dsl.variables import Input
from pgmtrack.graph.grid import Pyramid


class Focus(NamedTuple):
    """Where a `focused` model looks."""

    scales: np.ndarray  # cell widths, over that of the finest level; the level nearest to each is kept
    corners: np.ndarray  # (2, 2): the box's top left and bottom right, in pixels


def focused(model: Model) -> Model:
    """The model, with one more input: "focus"."""

    def narrowed(node: Node) -> Node | None:
        if node.op == "variable":
            return make("variable", [narrowed(node.args[0]) or node.args[0]], node.data)
        return make("grid", [_cut(Expr(node.args[0]), Input("focus")).node], node.data) if node.op == "grid" else None

    outputs = {name: Expr(substitute(node, narrowed)) for name, node in model.outputs.items()}
    return Model(*(Expr(substitute(term, narrowed)) for term in model.terms), outputs=outputs)


@feature
def _cut(pyramid: Pyramid, focus: Focus) -> Pyramid:
    if not pyramid.maps:
        return pyramid
    scales = pyramid.steps[:, :1] / pyramid.steps[0, 0]
    levels = np.unique(np.abs(np.log(scales / focus.scales)).argmin(axis=0))
    origins, steps = pyramid.origins[levels], pyramid.steps[levels]
    first, last = (np.round((corner - origins) / steps).clip(0).astype(int) for corner in focus.corners)
    maps = (
        pyramid.maps[level][:, a[1] : b[1] + 1, a[0] : b[0] + 1]
        for level, a, b in zip(levels, first, last, strict=True)
    )
    return Pyramid(tuple(map(np.ascontiguousarray, maps)), origins + first * steps, steps)
