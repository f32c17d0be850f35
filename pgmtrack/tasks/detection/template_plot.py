"""A picture of what a detector has learned: its templates where the springs hold them, and the springs' give.

It is read from the model bound to a blank picture, so it needs no knowledge of the weights' names.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Rectangle

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.peaks import feasible_graphs
from pgmtrack.compiler.structure import structure
from pgmtrack.data.frame import Frame
from pgmtrack.data.shot import Shot
from pgmtrack.errors import ModelError
from pgmtrack.evaluation.figures import save_figure
from pgmtrack.features.maps.hog_kernels import CHANNELS
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring
from pgmtrack.tasks.detection.detector import Detector

BLANK = (512, 512, 3)
GIVE = 0.1  # the loss of score on a spring's ellipse
MOST_VIEWS = 6
SPRING_COLOUR = "#ffaa1e"


@dataclass(frozen=True)
class _Placed:
    """A variable at rest, in pixels of the finest level."""

    type: int
    centre: np.ndarray
    parent: np.ndarray | None = None
    radii: np.ndarray | None = None


def plot_detector(path: PathLike, detector: Detector) -> None:
    """Draw each alternative, and each type of its first variable, with a panel per resolution and one of springs."""
    blank = Shot(Frame.of(np.zeros(BLANK, np.uint8)))
    graphs = feasible_graphs(bind(detector.model, detector.weights, **blank.inputs))
    views = [(graph, kind) for graph in graphs if _templates(graph) for kind in range(len(_templates(graph)[0][1]))]
    if not views:
        raise ModelError(
            "This model has no template that slides over the picture, so none to draw. Leave out --templates."
        )
    views = views[:MOST_VIEWS]
    steps = sorted({step for graph, _ in views for _, _, step in _templates(graph)}, reverse=True)
    figure = Figure(figsize=(2.2 * len(views), 3.4 * (len(steps) + 1)), layout="constrained", facecolor="black")
    panels = figure.subplots(len(steps) + 1, len(views), squeeze=False, sharex="col", sharey="col")
    for column, (graph, kind) in zip(panels.T, views, strict=True):
        rest = _at_rest(graph, kind)
        for index, by_type, step in _templates(graph):
            if placed := rest.get(index):
                template = by_type[placed.type % len(by_type)]
                _draw_template(column[steps.index(step)], template, placed.centre, step)
                _draw_spring(column[-1], placed, step * np.array(template.shape[1::-1]))
        for axes in column:
            axes.set(aspect="equal")
            axes.autoscale()
            axes.set_axis_off()
        column[0].invert_yaxis()
    save_figure(path, figure)


def _templates(graph: FactorGraph) -> list[tuple[int, np.ndarray, float]]:
    """Each template's variable, its weights (types or 1, rows, columns, channels), and the width of its cells."""
    bound = bound_model(graph)
    names, values = list(bound.model.variables), bound.evaluator
    return sorted(
        (
            (names.index(variable.data.name), values.array(weights)[0, :, 0], values.grid(variable).pyramid.steps[0, 0])
            for variable, weights in structure(bound.model).templates.values()
        ),
        key=lambda template: template[0],
    )


def _at_rest(graph: FactorGraph, kind: int) -> dict[int, _Placed]:
    """Outwards from the first variable: each child in the type and at the place that its spring likes best."""
    rest = {0: _Placed(kind, np.zeros(2))}
    for spring in graph.factors:
        if isinstance(spring, Spring) and spring.scope[0] in rest:
            parent, step = rest[spring.scope[0]], spring.grids[1].pyramid.steps[0]
            coefficients = spring.coefficients[parent.type]
            linear, curvature = coefficients[:, 1::2], np.maximum(-coefficients[:, 2::2], 1e-9)
            best = int((coefficients[:, 0] + (linear**2 / (4 * curvature)).sum(axis=1)).argmax())
            centre = parent.centre + step * linear[best] / (2 * curvature[best])
            rest[spring.scope[1]] = _Placed(best, centre, parent.centre, step * np.sqrt(GIVE / curvature[best]))
    return rest


def _draw_template(axes: Axes, template: np.ndarray, centre: np.ndarray, step: float) -> None:
    """For HOG, a stroke along each edge that counts in favour. For other features, the size of the weights."""
    rows, columns, channels = template.shape
    corner = centre - step * np.array([columns, rows]) / 2
    if channels != CHANNELS:
        extent = corner[0], corner[0] + step * columns, corner[1] + step * rows, corner[1]
        axes.imshow(np.linalg.norm(template, axis=-1), cmap="gray", extent=extent)
        return
    strength = (template[..., :9] + template[..., 9:18] + template[..., 18:27]).clip(0)
    row, column, direction = np.nonzero(strength)
    middles = corner + step * (np.stack([column, row], axis=1) + 0.5)
    angles = np.radians(20 * direction)
    halves = step / 2 * np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    colours = np.ones((len(row), 4))
    colours[:, 3] = (strength[row, column, direction] / (strength.max() or 1)) ** 2
    axes.add_collection(
        LineCollection(list(np.stack([middles - halves, middles + halves], axis=1)), colors=colours, lw=1)
    )


def _draw_spring(axes: Axes, placed: _Placed, size: np.ndarray) -> None:
    axes.add_patch(Rectangle(tuple(placed.centre - size / 2), *size, fill=False, color="0.35", lw=0.6))
    if placed.parent is not None and placed.radii is not None:
        axes.plot(*np.stack([placed.parent, placed.centre], axis=1), color="white", lw=1, marker=".")
        axes.add_patch(Ellipse(tuple(placed.centre), *2 * placed.radii, fill=False, color=SPRING_COLOUR, lw=0.8))
