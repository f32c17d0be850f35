"""From scores to odds and probabilities: of whole tables, and of each variable's beliefs."""

import numpy as np

from pgmtrack.graph.kernels.max_plus import largest
from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.graph.kernels.sum_product import LOWEST, PADDING, exponentiate
from pgmtrack.jit.compiling import fast_jit, inner_jit
from pgmtrack.jit.simd import lane_sum, lanes, load, splat, store


@fast_jit
def table_odds(packed: Packed, cells: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`exp(values - shift)` for some tables, padded and laid out as the values are; and each table's shift.

    A shared table is exponentiated once.
    """
    end = 0
    for table in tables:
        end = max(end, packed.offsets[table] + cells[table])
    odds, shifts = np.empty(end + PADDING), np.empty(len(packed.offsets))
    first = np.empty(len(packed.offsets), np.int64)  # of the tables that share each one's values
    for index in range(len(tables) - 1, -1, -1):
        odds[packed.offsets[tables[index]]] = tables[index]
    for table in tables:
        first[table] = odds[packed.offsets[table]]
    for table in tables:
        if first[table] == table:
            odds[packed.offsets[table] + cells[table] :][:PADDING] = 0
    spill = np.empty(PADDING)
    for table in tables:
        if first[table] == table:
            at, stop = packed.offsets[table], packed.offsets[table] + cells[table]
            shift, whole = max(LOWEST, largest(packed.values[at:stop])), stop - cells[table] % lanes(odds)
            exponentiate(packed.values, at, whole - at, shift, odds, at)
            exponentiate(packed.values, whole, stop - whole, shift, spill, 0)
            shifts[table] = shift
            for cell in range(whole, stop):
                odds[cell] = spill[cell - whole]
        shifts[table] = shifts[first[table]]
    return odds, shifts


@inner_jit
def exponentiate_belief(beliefs: np.ndarray, at: int, stop: int, out: np.ndarray, to: int) -> tuple[float, float]:
    """`exponentiate` some beliefs less their maximum; return that, and the sum."""
    top, total = largest(beliefs[at:stop]), splat(0.0)
    exponentiate(beliefs, at, stop - at, max(LOWEST, top), out, to)
    for i in range(0, stop - at, lanes(out)):
        total = total + load(out, to + i)
    return top, lane_sum(total)


@fast_jit
def _room(places: np.ndarray, variables: np.ndarray) -> np.ndarray:
    most = 0
    for variable in variables:
        most = max(most, places[variable + 1] - places[variable])
    return np.empty(most + PADDING)


@fast_jit
def log_totals(beliefs: np.ndarray, places: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """The log-sum-exp of the beliefs of some variables."""
    totals, odds = np.empty(len(variables)), _room(places, variables)
    for index, variable in enumerate(variables):
        top, total = exponentiate_belief(beliefs, places[variable], places[variable + 1], odds, 0)
        totals[index] = top + np.log(total)
    return totals


@fast_jit
def softmax(beliefs: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Write the softmax of each variable's beliefs, or zeros if they are all -inf. `out` is padded."""
    for variable in range(len(places) - 1):
        at, stop = places[variable], places[variable + 1]
        scale = 1 / max(1.0, exponentiate_belief(beliefs, at, stop, out, at)[1])
        for i in range(at, stop, lanes(out)):
            store(out, i, scale * load(out, i))


@fast_jit
def draw_states(
    beliefs: np.ndarray, places: np.ndarray, variables: np.ndarray, states: np.ndarray, rng: np.random.Generator
) -> None:
    """In each row of `states`, draw these variables independently, in proportion to the exponentials of the beliefs."""
    ends = _room(places, variables)
    for variable in variables:
        count = places[variable + 1] - places[variable]
        exponentiate_belief(beliefs, places[variable], places[variable + 1], ends, 0)
        for state in range(1, count):
            ends[state] += ends[state - 1]
        for row in range(len(states)):
            low, high, mark = 0, count - 1, (1 - rng.random()) * ends[count - 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if ends[middle] < mark else (low, middle)
            states[row, variable] = low
