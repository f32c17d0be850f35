"""Gibbs sweeps on cached local scores, for tables of any order.

Each state's score given all the other variables is kept up to date, so a visit that moves nothing reads no table. A
draw is the best state after Gumbel noise, which comes from a list and needs no exponential.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit

NOISES = 2**12  # places at which a draw may start to read the list of noise
LINK = np.dtype(
    [
        ("table", np.int32),
        ("stride", np.int32),  # of the variable that moves, in that table
        ("other", np.int32),  # another of its variables
        ("step", np.int32),  # and that one's stride
    ]
)


class Landscape(NamedTuple):
    """A graph as local moves see it. Nothing changes it, so threads share it."""

    places: np.ndarray  # (variables + 1,): where each variable's states begin
    firsts: np.ndarray  # (variables + 1,): where its links begin
    links: np.ndarray  # LINK: those of one variable and one table are neighbours
    values: np.ndarray  # with a finite penalty for what is forbidden
    noise: np.ndarray  # (NOISES + the most states,)


class Walker(NamedTuple):
    states: np.ndarray  # (variables,)
    cells: np.ndarray  # (tables,): where in `values` each table is under those
    local: np.ndarray  # (states,): the score of each, if it alone were to change


@inner_jit
def _move(land: Landscape, walker: Walker, variable: int, state: int) -> None:
    states, cells, local = walker
    shift, table, cell = state - states[variable], -1, 0
    for link in land.links[land.firsts[variable] : land.firsts[variable + 1]]:
        if link.table != table:
            table, cell = link.table, cells[link.table]
            cells[table] = cell + shift * link.stride
        old, step = np.uint64(cell - states[link.other] * link.step), np.uint64(link.step)
        new = old + np.uint64(shift * link.stride)
        for place in range(np.uint64(land.places[link.other]), np.uint64(land.places[link.other + 1])):
            local[place] += land.values[new] - land.values[old]
            old, new = old + step, new + step
    states[variable] = state


@jit
def move_to(land: Landscape, walker: Walker, variables: np.ndarray, states: np.ndarray) -> float:
    """Give some variables their states in another assignment, and return the gain."""
    gain = 0.0
    for variable in variables:
        if states[variable] != walker.states[variable]:
            own = walker.local[land.places[variable] :]
            gain += own[states[variable]] - own[walker.states[variable]]
            _move(land, walker, variable, states[variable])
    return gain


@jit
def sweep(
    land: Landscape,
    walker: Walker,
    temperatures: np.ndarray,
    seed: int,
    best: np.ndarray,
    lead: float,
    descents: np.ndarray,
) -> tuple[float, int]:
    """Visit every variable at each temperature, and count in `descents` the moves that lose.

    The walker begins `lead` above the assignment `best`, which takes its place whenever it is ahead after a sweep.
    Returns its lead at the end, and the steps taken.
    """
    states, _, local = walker
    random, steps = np.uint64(seed), 0
    for index, temperature in enumerate(temperatures):
        for variable in range(len(states)):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            first, at = np.uint64(land.places[variable]), (random >> np.uint64(40)) % np.uint64(NOISES)
            size, chosen, top = np.uint64(land.places[variable + 1]) - first, np.uint64(0), -np.inf
            for state in range(size):
                value = local[first + state] + temperature * land.noise[at + state]
                chosen, top = (np.uint64(state), value) if value > top else (chosen, top)
            if chosen != np.uint64(states[variable]):
                gain = local[first + chosen] - local[first + np.uint64(states[variable])]
                lead, descents[index] = lead + gain, descents[index] + (gain < -1e-9)
                steps += 10 + (land.firsts[variable + 1] - land.firsts[variable]) * (4 + np.int64(size))
                _move(land, walker, variable, np.int64(chosen))  # type: ignore[arg-type]
        if lead > 0:
            lead = 0.0
            for variable in range(len(states)):
                best[variable] = states[variable]
        steps += 3 * len(states) + len(local)
    return lead, steps


@jit
def cross(land: Landscape, walker: Walker, other: np.ndarray) -> None:
    """Take from another assignment each connected set of differences that gains. Of all mixtures, that is the best."""
    own, members, seen = walker.states.copy(), np.empty(len(other), np.int64), walker.states == other
    for root in range(len(other)):
        if seen[root]:
            continue
        members[0], seen[root], done, count = root, True, 0, 1
        while done < count:
            for link in land.links[land.firsts[members[done]] : land.firsts[members[done] + 1]]:
                if not seen[link.other]:
                    members[count], seen[link.other], count = link.other, True, count + 1
            done += 1
        if move_to(land, walker, members[:count], other) < 0:
            move_to(land, walker, members[:count], own)
