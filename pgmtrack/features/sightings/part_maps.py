"""A detector of parts as heat maps: each joint's max-marginals (Park 2014, section 4.3), in close-ups."""

import cv2
import numpy as np

from pgmtrack.compiler.bound import bound_model
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.heatmaps import HeatMaps
from pgmtrack.features.sightings.following import CloseUps
from pgmtrack.features.sightings.sightings import DEPTH, Sightings
from pgmtrack.features.video.view import View
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.sums.inference import max_marginals

ODDS = 5.0  # log-odds for each unit of an SVM's score, as `stitched` weighs it


@feature
def part_sightings(close: CloseUps) -> Sightings:
    skeleton = close.detector.skeleton
    maps, transforms, scores = zip(*(frame_maps(graph, skeleton, close.view) for graph in close.graphs()), strict=True)
    heat = HeatMaps(maps, (*skeleton.joints, *skeleton.edges), np.array(transforms))
    return Sightings.of(close.video, skeleton, heat, close.somebody(np.array(scores)))


def frame_maps(graph: FactorGraph, skeleton: Skeleton, view: View) -> tuple[np.ndarray, np.ndarray, float]:
    """Maps (joints and then limbs, rows, columns) on the middle level's cells, their transform, and the best score.

    A cell has the log-odds of the best pose with a part there, of any type and level, against the best of all.
    """
    bound, scores = bound_model(graph), max_marginals(graph)
    grid = bound.evaluator.grid(bound.model.variables[skeleton.joints[0]])

    def best(part: str) -> np.ndarray:
        return scores[part].reshape(-1, grid.count).max(axis=0)

    def middle(child: str) -> np.ndarray:
        between = [part for part in bound.model.variables if part.startswith(f"{child} ")] or [child]
        return np.mean([best(part) for part in between[(len(between) - 1) // 2 : len(between) // 2 + 1]], axis=0)

    places = np.column_stack([*map(best, skeleton.joints), *(middle(child) for _, child in skeleton.edges)])
    top, own = float(places.max()), len(grid.shapes) // 2
    places = (ODDS * (places - top) + DEPTH).clip(0).astype(np.float32)  # so that the border's 0 is the floor
    origin, step, maps = grid.origins[own], grid.pyramid.steps[own], []
    for level in np.flatnonzero(grid.shapes.all(axis=1)):
        cells = places[grid.starts[level] : grid.starts[level + 1]].reshape(*grid.shapes[level], -1)
        to_level = np.column_stack([np.diag(step), origin - grid.origins[level]]) / grid.pyramid.steps[level][:, None]
        size = tuple(grid.shapes[own, ::-1].clip(2).tolist())
        maps.append(cv2.warpAffine(cells, to_level, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))
    transform = np.column_stack([np.diag(step), origin - view.shift]) / view.zoom
    return np.moveaxis(np.max(maps, axis=0), -1, 0) - DEPTH, transform, top
