"""The score of a link, by a network of two hidden layers, and its log-odds beside its rivals."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

import pgmtrack as pg
from pgmtrack.jit.compiling import jit
from pgmtrack_models.link.candidates import Candidates, pairs


def layers(name: str, sizes: Sequence[int]) -> list[pg.Expr]:
    """The last row of each is its bias."""
    shapes = enumerate(pairwise([*sizes, 1]))
    return [pg.fitted((name, str(layer)), (inputs + 1, outputs)) for layer, (inputs, outputs) in shapes]


def activations(cues: np.ndarray, layers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The cues, each hidden layer, and the scores."""
    found = [cues]
    for layer in layers:
        own = found[-1] @ layer[:-1].astype(np.float32)
        own += layer[-1].astype(np.float32)
        found.append(np.maximum(own, 0, out=own) if len(found) < len(layers) else own[:, 0])
    return found


@pg.feature
def successors(found: Candidates, prior: np.ndarray, alike: np.ndarray, *layers: np.ndarray) -> pg.States:
    """A domain: each candidate's `tracklet`, or -1 for none, the link's log-`odds`, and its `prior`."""
    odds, scores = np.full(found.later.shape, -np.inf), activations(found.cues, layers)[-1] + alike * found.likeness
    odds[found.later >= 0] = among_rivals(scores.astype(float), *pairs(found.later))
    return pg.States(tracklet=found.later, odds=odds, prior=prior)


@jit
def among_rivals(scores: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The log-odds of links from `a` to `b`, if a set of them that shares no end is as likely as exp(its scores).

    It is one sweep of belief propagation on a matching (Williams and Lau 2014), in time linear in the links. More
    would count each rival again and again around the cycles, and the fit would shrink the scores to match.
    """
    ratios = np.exp(np.minimum(np.maximum(scores, -20), 20))
    for ends in (a, b):
        totals = np.ones(ends.max() + 1 if len(ends) else 0)
        for link, end in enumerate(ends):
            totals[end] += ratios[link]
        ratios = ratios / (totals[ends] - ratios)
    return np.log(ratios)
