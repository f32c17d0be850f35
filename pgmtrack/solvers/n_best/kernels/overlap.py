"""Which states overlap the poses taken so far, and how a box of states divides along one pose's region."""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import fast_jit

ALWAYS, EQUAL, NEAR, BOXES, LISTED = range(5)  # the kinds of rule
WORD = 64  # poses per entry of `bits`
ROUNDING = 1e-9  # boxes that only touch, or meet a threshold exactly, must not overlap by an error in the last digit


class Overlaps(NamedTuple):
    """A shape is a box (left, top, right, bottom), or a point padded with zeros."""

    kinds: np.ndarray  # (variables,)
    limits: np.ndarray  # (variables,): a radius, or a ratio of areas
    kept: np.ndarray  # (states,): each one's index among its variable's states
    shapes: np.ndarray  # (states, frames, 4)
    poses: np.ndarray  # (room, variables): state indices, or -1 where a pose has no such variable
    pose_shapes: np.ndarray  # (room * variables, frames, 4)
    bits: np.ndarray  # (states, room / WORD): the poses that a state overlaps. The caller sets those of LISTED rules.
    known: np.ndarray  # (states,): for how many poses the other rules' bits have been worked out


@fast_jit
def _shape(shapes: np.ndarray, state: int, frame: int) -> tuple[float, float, float, float]:
    return shapes[state, frame, 0], shapes[state, frame, 1], shapes[state, frame, 2], shapes[state, frame, 3]


@fast_jit
def _meet(kind: int, limit: float, a: tuple, b: tuple) -> bool:
    if kind == NEAR:
        squares = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2 + (a[3] - b[3]) ** 2
        return squares <= limit * limit * (1 + ROUNDING)
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared > (limit + ROUNDING * (1 - limit)) * union


@fast_jit
def overlapped(overlaps: Overlaps, count: int, candidate: np.ndarray, found: np.ndarray) -> int:
    """Fill `found` with the first of `count` poses that overlap the candidate in every variable, and count them.

    Candidates share most of their states, so each state meets each pose once, and the answer is kept as a bit.
    """
    kinds, limits, kept, shapes, poses, pose_shapes, bits, known = overlaps
    for variable in range(len(kinds)):
        kind, state = kinds[variable], candidate[variable]
        for pose in range(known[state], count if kind != LISTED else 0):
            meets = kind != EQUAL or poses[pose, variable] == kept[state]
            for frame in range(shapes.shape[1] if kind in (NEAR, BOXES) else 0):
                centre = _shape(pose_shapes, pose * len(kinds) + variable, frame)
                meets &= _meet(kind, limits[variable], centre, _shape(shapes, state, frame))
            bits[state, pose // WORD] |= np.int64(meets or poses[pose, variable] < 0) << (pose % WORD)
        known[state] = count
    total = 0
    for word in range((count + WORD - 1) // WORD):
        common = -1
        for state in candidate:
            common &= bits[state, word]
        for bit in range(min(WORD, count - word * WORD) if common else 0):
            if common >> bit & 1 and total < len(found):
                found[total] = word * WORD + bit
                total += 1
    return total


@fast_jit
def inside(overlaps: Overlaps, pose: int, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each state overlaps the pose's. `starts` divides the states by variable."""
    kinds, limits, kept, shapes, poses, pose_shapes, bits, _ = overlaps
    out = np.ones(len(states), np.bool_)
    for variable in range(len(kinds)):
        kind, limit, own = kinds[variable], limits[variable], poses[pose, variable]
        first, stop = np.uint64(starts[variable]), np.uint64(starts[variable + 1])
        if own < 0 or kind == ALWAYS:
            continue
        if kind == EQUAL:
            for i in range(first, stop):
                out[i] = kept[states[i]] == own
        elif kind == LISTED:
            for i in range(first, stop):
                out[i] = bits[states[i], pose // WORD] >> (pose % WORD) & 1
        else:
            for frame in range(shapes.shape[1]):
                centre = _shape(pose_shapes, pose * len(kinds) + variable, frame)
                for i in range(first, stop):
                    out[i] &= _meet(kind, limit, centre, _shape(shapes, states[i], frame))
    return out


@fast_jit
def outside(
    within: np.ndarray, starts: np.ndarray, bounds: np.ndarray, floor: float, room: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """For each variable, the highest bound of the states that are not `within`, and its priority in a split; and the
    sum of those bounds over the `floor`, which says how much the split leaves to search.

    Each child holds the earlier variables inside the region. So those come first that this costs the largest share of
    their states, and those last whose children are likeliest to be needed. `room` is the range of the bounds.
    """
    tops, priorities = np.empty(len(starts) - 1), np.zeros(len(starts) - 1)
    left = 0.0
    for variable in range(len(tops)):
        top, count = -np.inf, 0
        for i in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            top = max(top, -np.inf if within[i] else bounds[i])
            count += not within[i]
        tops[variable] = top
        if count:
            priorities[variable] = count / (starts[variable + 1] - starts[variable]) - top / room
            left += top - floor
    return tops, priorities, left


@fast_jit
def child_mask(within: np.ndarray, starts: np.ndarray, priorities: np.ndarray, leaving: int) -> np.ndarray:
    """The states of the child in which variable `leaving` is the first one outside, by falling priority."""
    keep = np.empty(len(within), np.bool_)
    for variable in range(len(priorities)):
        ahead = priorities[variable] - priorities[leaving]
        if_within, if_not = variable != leaving, ahead < 0 or (ahead == 0 and variable >= leaving)
        for i in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            keep[i] = if_within if within[i] else if_not
    return keep
