"""A tree of small parts, each of several types (Yang and Ramanan 2011)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft

CELL, SIZE = 4, 5  # pixels in a cell, and cells across a part
BIAS_UNIT = 10  # the bias has far to go, and in larger units regularisation holds it back less
MOST_ANGLES, MOST_COPIES = 5, 2500  # of one example, and of all: a large set needs fewer
SPACING = 2.6  # cells between parts along a limb; did better than the paper's wider one on held-out Image Parse
STIFFENING, AFFINITY = 1.5, 0.04  # chosen on held-out training pictures of Image Parse and J-HMDB
SMALLEST = 0.02  # the quantile of the examples' sizes that the finest level fits
BACKGROUND_MOTION = 0.57  # in a cell; leaves under one false pose a frame on J-HMDB's training clips
RADIUS = 32  # pixels, of the stabilising flow's window: twice a pedestrian's, since these people are larger


def model(
    skeleton: pg.Skeleton, types: int = 6, between: Sequence[int] = (), zoom: float = 1.0, motion: bool = False
) -> pg.Model:
    """`between` has the number of extra parts along each limb. A larger `zoom` finds smaller instances.

    With `motion`, a part also sees two stabilised differences (Park 2014, equation 3.7). In a still they are 0.
    """
    tree, video = pg.part_tree(skeleton, between), pg.Input("video")
    cells, look = ft.hog_pyramid(video, cell=CELL, zoom=zoom), (types, SIZE, SIZE, 34 if motion else 32)
    bias = BIAS_UNIT * pg.weight("bias", initial=0)
    if motion:
        frames = ft.weakly_stabilised(video, pg.Input("earlier"), ft.frames_in(pg.Input("fps")), radius=RADIUS)
        changes = ft.differences(frames, rectify="absolute")
        cells = ft.stacked(cells, ft.motion_pyramid(changes, like=cells))
        bias += pg.fitted("video bias") * ft.unrest(changes)
    part = {name: pg.Variable(name, pg.grid(cells, size=(SIZE, SIZE), types=types)) for name in tree.parts}
    terms = [pg.weight(("look", name), look)[p.type] @ pg.patch(p) for name, p in part.items()]
    for parent, child in tree.edges:
        a, b = part[parent], part[child]
        d = pg.offset(a, b) - pg.fitted(("anchor", child), (types, 2))[b.type]
        spring = pg.weight(("spring", child), (types, 4), lower=(0.01, None, 0.01, None))[b.type]
        pair = pg.weight(("pair", child), (types, types))[a.type, b.type]
        terms += [pair - spring @ ft.deformation(d)]
    return pg.Model(*terms, bias, outputs={joint: part[joint] for joint in skeleton.joints})


def initialise(
    examples: Sequence[pg.Example],
    skeleton: pg.Skeleton,
    types: int = 6,
    between: Sequence[int] = (),
    zoom: float = 0,
    extent: float = 28,
    turn: float = 7.5,
    mirror: bool = True,
    motion: bool = False,
) -> pg.Start:
    """Size the parts so that a usual pose is `extent` cells long, and cluster each one's offset from its parent.

    The examples gain mirror images, and copies at angles `turn` degrees apart.
    """
    if not skeleton.edges:
        raise pg.InputError('The model "parts" is trained on keypoints. For boxes, use the model "star".')
    negatives = [example for example in examples if example.truth is None]
    angles = np.arange(np.clip(MOST_COPIES // max(2 * (len(examples) - len(negatives)), 1), 1, MOST_ANGLES))
    positives = pg.augment(examples, skeleton, np.unique(turn * (angles - angles.mean())).tolist(), mirror)

    joints = {j: np.array([example.truth[j] for example in positives if example.truth]) for j in skeleton.joints}
    limbs = np.stack([np.linalg.norm(joints[a] - joints[b], axis=1) for a, b in skeleton.edges], axis=1)
    sizes, xy = pg.pose_sizes(limbs), np.stack(list(joints.values()))
    cells = sizes * np.median((np.nanmax(xy, axis=0) - np.nanmin(xy, axis=0)).max(axis=1) / sizes) / extent  # pixels
    lengths = np.ma.median(np.ma.masked_invalid(limbs / cells[:, None]), axis=0).filled(0)
    between = between or [max(0, round(length / SPACING) - 1) for length in lengths.tolist()]
    zoom = zoom or round(CELL / float(np.quantile(cells, SMALLEST)), 2)

    tree = pg.part_tree(skeleton, between)
    points, weights, kinds = tree.locate(joints), {}, {}
    for parent, child in tree.edges:
        offsets = (points[child] - points[parent]) / cells[:, None]
        weights["anchor", child], kinds[child] = pg.cluster_types(offsets, types)
    kinds[tree.parts[0]] = kinds[tree.parts[1]]  # the root has no parent
    for index, example in enumerate(positives):
        half = SIZE * cells[index] / 2
        windows = {name: np.concatenate([own[index] - half, own[index] + half]) for name, own in points.items()}
        fixed = {name: int(own[index]) for name, own in kinds.items() if own[index] >= 0}
        positives[index] = pg.Example(example.inputs, windows, fixed)

    def finish(fitted: dict[Any, np.ndarray]) -> dict[Any, np.ndarray]:
        """Templates answer better to their own examples than to new ones, so the SVM trusts the layout too little."""
        for parent, child in tree.edges:
            fitted["spring", child] *= STIFFENING
            fitted["pair", child] += AFFINITY * pg.type_affinity(kinds[parent], kinds[child], types)
        if motion:  # the negatives are stills, so the SVM has not seen that background moves too
            looks = (fitted["look", name] for name in tree.parts)
            fitted["video bias"] = np.array(-BACKGROUND_MOTION * sum(look[..., 32:].sum() for look in looks) / types)
        return fitted

    options = {"types": types, "between": between, "zoom": zoom, "motion": motion}
    return pg.Start(weights, positives + negatives, options, finish)
