"""The labelled frame as layers: one for each limb, and the background (Park 2014, section 5.3.1).

The thesis has a mean outline for each human part. Here, for any skeleton, GrabCut (Rother et al. 2004) finds the
silhouette from the labels, and each of its pixels goes to the nearest limb. What other layers hid is then filled in.
"""

import cv2
import numpy as np

from pgmtrack.features.video.similarity import Similarity
from pgmtrack.features.video.view import View
from pgmtrack_models.synthesis.features.kinematics import Rig

# Distances from a limb's axis, in body sizes. Chosen on the J-HMDB training clips.
SURE = 0.015  # within it is the subject
LIKELY = 0.065  # within it is probably the subject, and belongs to the limb unless another covers it
STOUT = 0.09  # within it of the trunk is probably the subject too
HEAD = 0.14  # and within this of a joint at which the trunk ends
POSSIBLE = 0.2  # beyond it is the background
FLANKS = 0.5  # the same for an animal, whose few joints may lie deep within it; chosen by eye on a mouse
SEAM = 0.04  # by which the trunk's layers overlap, so that nothing shines through between them
COLOURED = 0.6  # a probability by colour that makes a pixel likely too; around a person, plus its distance
FRINGE = 5  # pixels across: a shape's blurred edge, which shows nothing behind it cleanly


def cut(picture: np.ndarray, foreground: np.ndarray, stage: View, rig: Rig) -> tuple[np.ndarray, ...]:
    """The background, the hole in it, and the RGBA layers. `foreground` is each pixel's probability by its colour."""
    places, size = Similarity.into(stage)(rig.rest), stage.zoom * rig.size
    distances = _distances(picture.shape[:2], places[rig.limbs]) / size
    trunk, hull = rig.chains == 0, np.zeros(picture.shape[:2], np.uint8)
    if trunk.any():
        corners = places[rig.limbs[trunk]].ravel()
        cv2.fillConvexPoly(hull, cv2.convexHull(np.rint([corners.real, corners.imag]).T.astype(np.int32)), (1,))
    nearest, torso = distances.min(axis=0), distances[trunk].min(axis=0, initial=np.inf)
    tips = places[np.setdiff1d(rig.limbs[trunk, 1], rig.limbs[:, 0])]
    head = _distances(hull.shape, np.stack([tips, tips], axis=1)).min(axis=0, initial=np.inf) < HEAD * size
    body = (nearest < LIKELY) | (torso < STOUT) | head
    likely = body | (foreground > COLOURED + (nearest if rig.human else 0))
    possible = nearest < (POSSIBLE if rig.human else FLANKS)
    silhouette = _silhouette(picture, (nearest < SURE) | (hull > 0), likely, possible)

    # Between the trunk's joints, a pixel is the trunk's unless it is on a limb.
    owner = np.where(trunk[:, None, None], distances - LIKELY * hull, distances + hull).argmin(axis=0)
    for limb in rig.order:
        owner[distances[limb] < LIKELY] = limb

    layers, depth = np.empty((len(distances), *picture.shape[:2], 4), np.uint8), rig.order.argsort()
    for limb, distance in enumerate(distances):
        shape = (owner == limb) | (distance < LIKELY)
        if trunk[limb]:
            shape |= (distance < torso + SEAM) & (trunk[owner] | (hull > 0))
        shape &= silhouette
        covers = (rig.chains != rig.chains[limb]) & (depth > depth[limb])
        seen = shape & ~_fringed(silhouette & covers[owner])
        layers[limb] = np.dstack([_filled(picture, seen if seen.any() else shape), shape * np.uint8(255)])
    hole = _fringed(silhouette | body)
    return cv2.inpaint(picture, hole.astype(np.uint8), 2, cv2.INPAINT_TELEA), hole, layers


def _distances(shape: tuple[int, ...], ends: np.ndarray) -> np.ndarray:
    """(limbs, rows, columns): from each pixel to each line between complex `ends` (limbs, 2)."""
    pixels = (np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None]).astype(np.complex64)
    offsets, limbs = pixels - ends[:, :1, None], np.diff(ends)[..., None]
    along = (offsets * limbs.conj()).real / (np.abs(limbs) ** 2 + 1e-6)
    return np.abs(offsets - along.clip(0, 1) * limbs)


def _silhouette(picture: np.ndarray, sure: np.ndarray, likely: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """What GrabCut takes for the subject, and is joined to the skeleton."""
    marks = np.full(sure.shape, cv2.GC_PR_BGD, np.uint8)
    marks[likely], marks[~possible], marks[sure] = cv2.GC_PR_FGD, cv2.GC_BGD, cv2.GC_FGD
    cv2.setRNGSeed(0)  # for its k-means
    cv2.grabCut(picture, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    _, pieces = cv2.connectedComponents(np.isin(marks, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8))
    return np.isin(pieces, pieces[sure])


def _fringed(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((FRINGE, FRINGE), np.uint8)) > 0


def _filled(picture: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Every pixel takes the colour of the nearest that is seen."""
    _, nearest = cv2.distanceTransformWithLabels((~seen).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return picture[seen][nearest - 1]
