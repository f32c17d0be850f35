"""The compiled loops of the approximations, other than their messages."""

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import fast_jit, jit

_UNLIKELY = 1e-10  # a mean field's probabilities below this become zero, so that no product of them underflows


@fast_jit
def add_messages(
    places: np.ndarray,
    scopes: tuple[np.ndarray, np.ndarray],
    cliques: np.ndarray,
    weights: np.ndarray,
    kept: tuple[np.ndarray, np.ndarray],
    beliefs: np.ndarray,
) -> None:
    """Add the cliques' kept messages, each times its clique's weight, to the beliefs."""
    (starts, variables), (messages, firsts) = scopes, kept
    for clique in cliques:
        for slot in range(starts[clique], starts[clique + 1]):
            place, at = np.uint64(places[variables[slot]]), np.uint64(firsts[slot])
            for state in range(np.uint64(places[variables[slot] + 1]) - place):
                beliefs[place + state] += weights[clique] * messages[at + state]


@jit
def _leader(leaders: np.ndarray, variable: int) -> int:
    while leaders[variable] != variable:
        leaders[variable] = leaders[leaders[variable]]
        variable = leaders[variable]
    return variable


@jit
def induced_forest(factors: int, firsts: np.ndarray, members: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Which variables close no cycle with those taken before them in the order, if all the others are held fixed.

    `firsts` and `members` are each variable's factors, as from `by_variable`.
    """
    leaders, seen, taken = np.arange(len(order)), np.full(len(order), -1), np.zeros(len(order), np.bool_)
    anchors = np.full(factors, -1)  # one taken variable of each factor
    for variable in order:
        own, apart = members[firsts[variable] : firsts[variable + 1]], True
        for factor in own:
            if anchors[factor] >= 0:
                tree = _leader(leaders, anchors[factor])
                apart, seen[tree] = apart and seen[tree] != variable, variable
        taken[variable] = apart
        for factor in own[: len(own) * apart]:
            if anchors[factor] >= 0:
                leaders[_leader(leaders, anchors[factor])] = variable
            anchors[factor] = variable
    return taken


@fast_jit
def _product(packed: Packed, first: int, stop: int, odds: np.ndarray, out: np.ndarray) -> int:
    """Write the outer product of the probabilities at some slots, and return its size."""
    out[0], size = 1, 1
    for slot in range(first, stop):
        states, place = packed.sizes[packed.variables[slot]], packed.places[packed.variables[slot]]
        for cell in range(size - 1, -1, -1):
            base = out[cell]
            for state in range(states):
                out[cell * states + state] = base * odds[place + state]
        size *= states
    return size


@fast_jit
def _add_expected(packed: Packed, table: int, slot: int, odds: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Add, for each state at one slot, the table's expectation over its other variables."""
    before, after = work[0], work[1]
    rows = _product(packed, packed.starts[table], slot, odds, before)
    columns = _product(packed, slot + 1, packed.starts[table + 1], odds, after)
    for a in range(rows):
        for state in range(len(out) if before[a] > 0 else 0):
            at, total = np.uint64(packed.offsets[table] + (a * len(out) + state) * columns), 0.0
            for b in range(columns):
                total += after[b] * (packed.values[at + np.uint64(b)] if after[b] > 0 else 0.0)
            out[state] += before[a] * total


@fast_jit
def mean_field_sweep(
    packed: Packed, firsts: np.ndarray, members: np.ndarray, odds: np.ndarray, work: np.ndarray
) -> float:
    """Give each variable in turn its best probabilities, and return the expected score plus the entropy afterwards.

    Tables without variables are left out. `work` has four rows as long as the largest table.
    """
    total = 0.0
    for variable in range(len(packed.sizes)):
        own = odds[packed.places[variable] : packed.places[variable + 1]]
        ended, ahead = work[2][: len(own)], work[3][: len(own)]  # tables whose last variable this is, and the others
        ended[:], ahead[:], top, mass = 0.0, 0.0, -np.inf, 0.0
        for table in members[firsts[variable] : firsts[variable + 1]]:
            slot, last = 0, 0
            for other in range(packed.starts[table], packed.starts[table + 1]):
                slot, last = other if packed.variables[other] == variable else slot, max(last, packed.variables[other])
            _add_expected(packed, table, slot, odds, work, ended if last == variable else ahead)
        for state in range(len(own)):
            top = max(top, ended[state] + ahead[state])
        if top == -np.inf:
            return top
        for state in range(len(own)):
            weight = np.exp(ended[state] + ahead[state] - top)
            own[state] = weight if weight > _UNLIKELY else 0.0
            mass += own[state]
        for state in range(len(own)):
            own[state] /= mass
            if own[state] > 0:
                total += own[state] * (ended[state] - np.log(own[state]))
    return total
