"""A root template with parts at twice its resolution, in components that face either way (Felzenszwalb et al. 2010)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft

CELL, PART = 4, 6  # pixels in a part's cell, and cells across a part
BIAS_UNIT = 10  # the bias has far to go, and in larger units regularisation holds it back less
SMALLEST = 0.02  # the quantile of the examples' sizes that the finest level fits

Examples = list[pg.Example]


def model(
    skeleton: Any = None, boxes: Sequence[Sequence[int]] = ((12, 5),), parts: int = 8, zoom: float = 1, levels: int = 5
) -> pg.OneOf:
    """`boxes` has each component's rows and columns of cells. `levels` is per octave, and `zoom` finds smaller ones."""
    fine = ft.hog_pyramid(pg.Input("video"), cell=CELL, interval=levels, zoom=zoom, megapixels=8.3)
    coarse = ft.coarser(fine, levels)
    sides = [(index, box, mirrored) for index, box in enumerate(boxes) for mirrored in (False, True)]
    return pg.one_of(*(component(coarse, fine, parts, *side) for side in sides))


def component(coarse: Any, fine: Any, parts: int, index: int, box: Sequence[int], mirrored: bool) -> pg.Model:
    """A root on the pyramid `coarse` and its parts on `fine`, with the weights of number `index`."""

    def look(key: tuple[Any, ...], variable: pg.Variable, size: tuple[int, int]) -> Any:
        template = pg.weight(key, (*size, 32))
        return (ft.mirrored_hog(template) if mirrored else template) @ pg.patch(variable)

    size = box[0] + 2, box[1] + 2  # the root also sees a ring of cells around the instance
    root = pg.Variable("root", pg.grid(coarse, size))
    terms = [look(("root", index), root, size), BIAS_UNIT * pg.weight(("bias", index), initial=0)]
    for number in range(parts):
        part = pg.Variable(f"part {number}", pg.grid(fine, (PART, PART)))
        offset = pg.offset(root, part) * (-1, 1) if mirrored else pg.offset(root, part)
        d = offset - pg.fitted(("anchor", index, number), 2)
        spring = pg.weight(("spring", index, number), 4, initial=(0.05, 0, 0.05, 0), lower=(0.01, None, 0.01, None))
        terms += [look(("part", index, number), part, (PART, PART)), -spring @ ft.deformation(d)]
    cell = (root.box[3] - root.box[1]) / size[0]
    inset = pg.fitted(("inset", index), 4, initial=(1, 1, -1, -1))
    return pg.Model(*terms, outputs={"box": root.box + cell * (_flipped(inset) if mirrored else inset)})


def _flipped(sides: Any) -> Any:
    return sides[[2, 1, 0, 3]] * (-1, 1, -1, 1)


def initialise(
    examples: Sequence[pg.Example], skeleton: Any, components: int = 1, cells: int = 60, parts: int = 8, zoom: float = 0
) -> pg.Start:
    """Group the boxes by shape, train a root of about `cells` cells for each group, and place the parts on it."""
    examples = [pg.boxed(example) for example in examples]
    positives = [example for example in examples if example.truth]
    boxes, groups, smallest = shapes(positives, components, cells)
    zoom = zoom or round(2 * CELL / smallest, 2)
    negatives = [example for example in examples if not example.truth]
    weights = starting_weights(model(skeleton, boxes, 0, zoom), groups, negatives, boxes, parts)
    return pg.Start(weights, examples, {"boxes": boxes, "parts": parts, "zoom": zoom})


def shapes(positives: Sequence[pg.Example], count: int, cells: int) -> tuple[list[list[int]], list[Examples], float]:
    """Each component's rows and columns, and its examples; and the pixels in a cell of the smallest examples."""
    truths = np.array([example.truth["box"] for example in positives if example.truth])
    widths, heights = (truths[:, 2:] - truths[:, :2]).T
    aspects, kinds = pg.cluster_types(np.log(heights / widths)[:, None], count)
    boxes = np.sqrt(cells * np.exp(aspects * (1, -1))).round().clip(1).astype(int).tolist()
    groups = [[positives[member] for member in np.flatnonzero(kinds == index).tolist()] for index in range(count)]
    return boxes, groups, float(np.quantile(np.sqrt(widths * heights / cells), SMALLEST))


def starting_weights(
    rigid: pg.OneOf, groups: Sequence[Examples], negatives: Examples, boxes: Sequence[Sequence[int]], parts: int
) -> dict[Any, np.ndarray]:
    """The trained roots of a model without parts, the parts placed on them, and where the boxes lie in them."""
    positives = [example for group in groups for example in group]
    weights: dict[Any, np.ndarray] = {}
    for index, plain in enumerate(rigid.alternatives[::2]):
        solutions = (pg.complete(plain, example) for example in groups[index])
        windows = [pg.statistics(solution)["root", index] for solution in solutions if solution]
        if windows:  # a template that tells left from right, or else both sides would learn the same
            weights["root", index] = pg.facing_direction(np.array(windows), np.array([*map(ft.mirrored_hog, windows)]))
    weights = pg.fit_latent(rigid, negatives + positives, weights)

    insets: list[list[np.ndarray]] = [[] for _ in boxes]  # a latent root settles off centre
    for example in positives:
        if example.truth and (solution := pg.complete(rigid, example, weights)):
            (index, mirrored), window = divmod(solution.alternative, 2), solution["root"].box
            inset = (example.truth["box"] - window) * (boxes[index][0] + 2) / (window[3] - window[1])
            insets[index].append(_flipped(inset) if mirrored else inset)
    for index, seen in enumerate(insets):
        templates, anchors = pg.place_parts(weights["root", index], parts, (PART, PART))
        weights |= {("part", index, number): template for number, template in enumerate(templates)}
        weights |= {("anchor", index, number): anchor for number, anchor in enumerate(anchors)}
        weights |= {("inset", index): np.mean(seen, axis=0)} if seen else {}
    return weights
