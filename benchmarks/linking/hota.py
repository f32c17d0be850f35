"""HOTA (Luiten et al. 2021) by MOT17's rules, on the sparse list of boxes that touch."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

import pgmtrack as pg

THRESHOLDS = np.arange(1, 20)[:, None] / 20 - 1e-12
DISTRACTORS = 2, 7, 8, 12  # classes on which a box is neither right nor wrong


def hota(sequences: Iterable[tuple[Path, pg.Boxes]]) -> float:
    """In percent, pooled over pairs of a file of true tracks and the tracks found."""
    hits, agreement, boxes = sum(_counts(*each) for each in sequences)
    return float(100 * np.sqrt(agreement / (boxes - hits)).mean())


def _counts(path: Path, found: pg.Boxes) -> np.ndarray:
    table = np.loadtxt(path, delimiter=",")
    table, truth = table[np.argsort(table[:, 0], kind="stable")], pg.read_mot(path)
    i, j, overlap = _touching(truth, found)
    i, j, overlap = (own[overlap >= 0.5] for own in (i, j, overlap))
    excused = j[_matched(i, j, overlap) & np.isin(table[i, 7], DISTRACTORS)]
    truth, found = truth[(table[:, 6] != 0) & (abs(table[:, 7]) == 1)], found[np.delete(np.arange(len(found)), excused)]

    i, j, overlap = _touching(truth, found)
    pairs, pair = np.unique(np.column_stack([truth.ids[i], found.ids[j]]), axis=0, return_inverse=True)
    lengths = np.bincount(truth.ids)[pairs[:, 0]] + np.bincount(found.ids)[pairs[:, 1]]
    together = np.bincount(pair, overlap / (np.bincount(i, overlap)[i] + np.bincount(j, overlap)[j] - overlap))
    taken = _matched(i, j, overlap * (together / (lengths - together))[pair]) & (overlap >= THRESHOLDS)
    hits = np.array([np.bincount(pair, own) for own in taken])
    return np.stack(np.broadcast_arrays(hits.sum(1), (hits**2 / (lengths - hits)).sum(1), len(truth) + len(found)))


def _touching(truth: pg.Boxes, found: pg.Boxes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of both, and their intersection over union."""
    starts, stops = np.searchsorted(found.frames, [truth.frames, truth.frames + 1])
    i = np.arange(len(truth)).repeat(stops - starts)
    j = starts[i] + np.arange(len(i)) - np.searchsorted(i, i)
    a, b = truth.boxes[i], found.boxes[j]
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(axis=1)
    overlap = shared / (sum((own[:, 2:] - own[:, :2]).prod(axis=1) for own in (a, b)) - shared)
    return i[shared > 0], j[shared > 0], overlap[shared > 0]


def _matched(i: np.ndarray, j: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A mask of the one-to-one pairs with the highest total, found for some thousand rows at a time."""
    taken = np.zeros(len(i), bool)
    seams = np.flatnonzero((np.maximum.accumulate(j)[:-1] < np.minimum.accumulate(j[::-1])[-2::-1]) & (np.diff(i) > 0))
    for part in np.split(np.arange(len(i)), seams[50::50] + 1):
        rows, columns = i[part] - i[part].min(), j[part] - j[part].min()
        graph = hstack([coo_array((scores[part] + 1, (rows, columns))), eye_array(rows.max() + 1)], "csr")
        taken[part] = min_weight_full_bipartite_matching(graph, maximize=True)[1][rows] == columns
    return taken
