"""Distinct assignments. On a trellis no box needs solving, so the whole partition runs in compiled code."""

from collections.abc import Iterator
from math import inf

import numpy as np

from pgmtrack.solvers.n_best.boxes import Space
from pgmtrack.solvers.n_best.kernels.deviations import in_order
from pgmtrack.solvers.n_best.partition import Candidate, candidates
from pgmtrack.solvers.n_best.rules import Rules
from pgmtrack.solvers.n_best.splits import exact
from pgmtrack.solvers.n_best.trellis import TrellisSpace

FIRST_CELLS = 2**24  # states in the first batch of assignments, at most
FIRST_COUNT, GROWTH = 16, 4


def distinct(rules: Rules, spaces: Iterator[Space], alternative: int, expected: int | None) -> Iterator[Candidate]:
    """Every assignment of one graph, by falling score."""
    listed: list[np.ndarray] = []
    for space in spaces:
        if isinstance(space, TrellisSpace):
            found = _in_order(space, expected)
        else:
            found = ((each.score, each.states) for each in candidates([(rules, iter([space]))], exact))
        # A wider space begins with the assignments of the last, and may put ties in another order.
        repeats = {states.tobytes() for states in listed}
        for score, states in found:
            if repeats and (key := states.tobytes()) in repeats:
                repeats.remove(key)
            else:
                listed.append(states)
                yield Candidate(alternative, score, states, len(listed), True)


def _in_order(space: TrellisSpace, expected: int | None) -> Iterator[tuple[float, np.ndarray]]:
    if (box := space.whole()) is None:
        return
    trellis = space.trellis
    edges, roots, up = trellis.edges, trellis.roots, trellis.work  # `whole` has left the way up there
    arcs = trellis.arcs.take(box.arcs)
    # A root chooses among its states as a child does among its parent's arcs. Its place in `heads` is its index.
    owners = np.arange(len(box.best)).repeat(box.starts[1:] - box.starts[:-1])
    is_root = np.zeros(len(box.best), bool)
    is_root[roots] = True
    free = is_root[owners]
    slots = np.concatenate([owners[free], edges[:, 2].repeat(box.firsts[1:] - box.firsts[:-1]) + arcs["parent"]])
    choices = np.concatenate([box.states[free], arcs["child"]])
    values = up.take(choices)
    values[len(values) - len(arcs) :] += arcs["score"]

    order = np.lexsort((-values, slots))
    slots, choices, values = slots[order], choices[order], values[order]
    drops, heads = np.full(len(order), inf), np.empty(len(up), np.int64)
    drops[:-1] = np.where(slots[:-1] == slots[1:], values[:-1] - values[1:], inf)
    heads[slots] = slots.searchsorted(slots)
    steps = np.full((len(box.best), 3), -1)
    steps[: len(roots), 1:], steps[len(roots) :] = roots[:, None], edges
    done, count = 0, min(expected or FIRST_COUNT, FIRST_CELLS // len(steps) + 1)
    while True:
        scores, states = in_order(steps, heads, choices, drops, box.score, trellis.floor, count, space.kept)
        yield from zip(scores[done:].tolist(), states[done:], strict=True)
        if len(scores) < count:
            return
        done, count = count, expected if expected and count < expected < GROWTH * count else GROWTH * count
