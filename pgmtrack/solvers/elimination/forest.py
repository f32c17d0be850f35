"""Dynamic programming on a graph without cycles (Pearl 1988), for max and for sum.

One message crosses each factor on the way up, and one per child on the way down. Runs of packed tables stay in
compiled code; any other factor is asked for its messages, and for its best or drawn states, never for its table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgmtrack.device.factor import OnDevice
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.sum_product import PADDING
from pgmtrack.graph.messages import draw, send
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.graph.summed import add_up
from pgmtrack.solvers.elimination.kernels import tree_passes
from pgmtrack.solvers.elimination.kernels.forest import plan_forest, sends_down
from pgmtrack.solvers.elimination.kernels.odds import draw_states, log_totals, softmax, table_odds

if TYPE_CHECKING:
    from pgmtrack.device.beliefs import DeviceBeliefs


class Forest(NamedTuple):
    """A spanning forest of a graph's factors. Finding it takes microseconds, less than looking it up would."""

    steps: np.ndarray  # (cliques, 2): a factor and its parent's axis, roots first
    nested: np.ndarray  # (factors,): the next factor that is added to the same clique, or -1
    roots: np.ndarray
    loops: int  # the cliques left out; none, if the graph has no cycle

    def members(self, clique: int) -> Iterator[int]:
        """A clique and the factors nested in it."""
        while clique >= 0:
            yield clique
            clique = int(self.nested[clique])

    def cliques(self, graph: FactorGraph) -> np.ndarray:
        """Every factor of two or more variables that is not nested, whether in the forest or left out."""
        is_clique = np.diff(graph.scopes[0]) > 1
        is_clique[self.nested[self.nested >= 0]] = False
        return is_clique.nonzero()[0]

    def left_out(self, graph: FactorGraph) -> np.ndarray:
        return np.setdiff1d(self.cliques(graph), self.steps[:, 0], assume_unique=True)


def span(graph: FactorGraph) -> Forest:
    return Forest(*plan_forest(len(graph.variables), *graph.scopes))


def span_slots(graph: FactorGraph, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps, the sends down and the roots of a forest that is given as a mask of all factors' slots."""
    (starts, variables), slots = graph.scopes, np.flatnonzero(chosen)
    own_starts = slots.searchsorted(starts)
    steps, _, roots, _ = plan_forest(len(graph.variables), own_starts, variables[slots])
    down = sends_down(steps, own_starts)
    for factors, axes in (steps.T, down.T):
        axes[:] = slots[own_starts[factors] + axes] - starts[factors]
    return steps, down, roots


def message_steps(graph: FactorGraph) -> float:
    """The work of one message across every factor."""
    return float(graph.cells[: len(graph.tables)].sum()) + sum(factor.cost for factor in graph.factors)


def in_float64(graph: FactorGraph) -> FactorGraph:
    """The graph with its packed tables in float64, as sums take them. Other factors stay as they are."""
    if graph.dtype == np.float64:
        return graph
    return replace(graph, tables=replace(graph.tables, values=graph.tables.values.astype(np.float64)))


class Messages:
    """The beliefs of a graph's variables, and the messages that some of its cliques send them, in any order.

    A clique whose messages are `kept` can send again, and the other way: it then leaves out what it has itself told.
    """

    held: "DeviceBeliefs | None" = None  # if so, `beliefs` and `kept` are copies, which are fetched when first read

    def __init__(self, graph: FactorGraph, forest: Forest, cliques: np.ndarray, semiring: Semiring, kept: bool) -> None:
        graph = in_float64(graph) if semiring is SUM else graph
        self.graph, self.forest, self.cliques, self.semiring = graph, forest, cliques, semiring
        self.unpacked = self._unpacked(cliques) if graph.factors else {}
        if self.unpacked and (held := self._held(kept)):
            self.held, self.shift, self._is_kept = held, held.constant, kept
            return
        # Beliefs are right up to a constant per variable. The shift is what the roots' beliefs lack of the total.
        self.beliefs, self.shift = unary_scores(graph)
        packed = cliques[cliques < len(graph.tables)] if graph.factors else cliques
        room = graph.cells[packed].max(initial=1)
        self._work = np.empty((tree_passes.WORK_ROWS, room), graph.dtype)
        self._odds, self.kept = None, None
        if semiring is SUM and len(packed):
            self._odds = (*table_odds(graph.packed, graph.cells, packed.copy()), np.zeros(3 * (room + PADDING)))
        if kept:
            size, places = self._slots()
            self.kept = (np.zeros(size, graph.dtype), places)

    def _slots(self) -> tuple[int, np.ndarray]:
        """The length of all messages, and where each slot's begins."""
        starts, variables = self.graph.scopes
        arities = starts[1:] - starts[:-1]
        lengths = self.graph.variables.sizes[variables] * (arities > 1).repeat(arities)
        return lengths.sum(), lengths.cumsum() - lengths

    def _held(self, kept: bool) -> "DeviceBeliefs | None":
        """Beliefs on a device, for a schedule that never writes to the arrays."""
        return None

    @cached_property
    def beliefs(self) -> np.ndarray:
        assert self.held
        return self.held.fetch()

    @cached_property
    def kept(self) -> tree_passes.Kept | None:
        assert self.held
        size, places = self._slots()
        return (self.held.fetch_messages(size, places), places) if self._is_kept else None

    def belief(self, variable: int) -> np.ndarray:
        if self.held and "beliefs" not in vars(self):
            return self.held.fetch(variable)
        return self.beliefs[self.graph.variables.span(variable)]

    def factor(self, clique: int) -> Factor:
        """A clique with its nested factors added."""
        return self.unpacked.get(clique) or add_up([self.graph.factor(f) for f in self.forest.members(clique)])

    def sent(self, clique: int, axis: int) -> np.ndarray:
        """The last message of a clique to one of its variables."""
        assert self.kept is not None
        (messages, places), (starts, variables) = self.kept, self.graph.scopes
        slot = starts[clique] + axis
        return messages[places[slot] : places[slot] + self.graph.variables.sizes[variables[slot]]]

    def incoming(
        self, clique: int, scope: tuple[int, ...], states: Sequence[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """The beliefs of a clique's variables, less what it has told them; at all states, or at some for each axis."""
        found = []
        for axis, variable in enumerate(scope):
            at = slice(None) if states is None else states[axis].ravel()
            belief = self.belief(variable)[at]
            belief = belief if self.kept is None else tree_passes.without(belief, self.sent(clique, axis)[at])
            found.append(belief if states is None else belief.reshape(states[axis].shape))
        return found

    def for_argmax(self, clique: int, scope: tuple[int, ...]) -> list[np.ndarray]:
        """`incoming`, left on the device if that is where it is."""
        return (self.held or self).incoming(clique, scope)

    def probabilities(self) -> np.ndarray:
        """The exponentials of the beliefs, each variable's scaled to a sum of one."""
        out = np.empty(len(self.beliefs) + PADDING)  # NumPy asks for huge pages, and numba does not
        softmax(self.beliefs, self.graph.variables.starts, out)
        return out[:-PADDING]

    def send(self, sends: np.ndarray, first: bool = False, blend: tree_passes.Blend | None = None) -> float:
        """Send each (clique, axis) in turn, and return the sum of the shifts. A `first` pass has none to leave out."""
        if self.held:
            for clique, axis in sends.tolist():
                self.held.send(self.unpacked[clique], clique, axis)
            for stale in ("beliefs", "kept"):
                vars(self).pop(stale, None)
            return self.held.shift()
        shift, packed, starts = 0.0, self.graph.packed, self.graph.scopes[0]
        for run, factor in self._runs(sends):
            if factor is None:
                arrays = self.beliefs, self._work, self._odds, self.kept
                shift += tree_passes.send(packed, self.forest.nested, run, *arrays, blend)
                continue
            clique, axis = run[0].tolist()
            incoming = [
                belief if first or own == axis else tree_passes.without(belief, self.sent(clique, own))
                for own, belief in enumerate(map(self.belief, factor.scope))
            ]
            message = np.ascontiguousarray(send(factor, axis, incoming, self.semiring), self.beliefs.dtype)
            place, slot = packed.places[factor.scope[axis]], starts[clique] + axis
            shift += tree_passes.deliver(message, self.beliefs, place, clique, slot, self.kept, blend)
        return shift

    def extend(self, states: np.ndarray, steps: np.ndarray, rng: np.random.Generator | None) -> None:
        """Extend each row of `states` from each step's parent to its children: the best, or with `rng` a draw."""
        for run, factor in self._runs(steps):
            if factor is None:
                tree_passes.trace(self.graph.packed, self.forest.nested, run, self.beliefs, self._work, states, rng)
                continue
            clique, axis = run[0].tolist()
            given = states[:, factor.scope[axis]]
            if rng is None:
                states[:, factor.scope] = factor.argmax(axis, int(given[0]), self.for_argmax(clique, factor.scope))
            else:
                states[:, factor.scope] = draw(factor, axis, given, self.incoming(clique, factor.scope), rng).T

    def _unpacked(self, cliques: np.ndarray) -> dict[int, Factor]:
        """The cliques that compiled code can't take, each with its nested factors added."""
        graph, forest = self.graph, self.forest
        unpacked = {}
        for clique in cliques[(cliques >= len(graph.tables)) | (forest.nested[cliques] >= 0)].tolist():
            members = list(forest.members(clique))
            if max(members) >= len(graph.tables):
                unpacked[clique] = add_up([graph.factor(member) for member in members])
        return unpacked

    def _runs(self, steps: np.ndarray) -> Iterator[tuple[np.ndarray, Factor | None]]:
        """The steps in order: those of packed tables in runs, and the others alone, with their factor."""
        done = 0
        for index, clique in enumerate(steps[:, 0].tolist() if self.unpacked else ()):
            if clique in self.unpacked:
                if done < index:
                    yield steps[done:index], None
                yield steps[index : index + 1], self.unpacked[clique]
                done = index + 1
        if done < len(steps):
            yield steps[done:], None


class TreeMessages(Messages):
    """The way up a forest, after which `trace` gives an assignment or, if it is `two_way`, `marginals` the way down."""

    def __init__(self, graph: FactorGraph, forest: Forest, semiring: Semiring = MAX, two_way: bool = False) -> None:
        super().__init__(graph, forest, forest.steps[:, 0], semiring, two_way)
        self.shift += self.send(forest.steps[::-1].copy(), first=True)

    def _held(self, kept: bool) -> "DeviceBeliefs | None":
        devices = [own.device for own in self.unpacked.values() if isinstance(own, OnDevice)]
        if len(devices) < len(self.cliques) or len(set(devices)) > 1:
            return None
        from pgmtrack.device.beliefs import DeviceBeliefs

        return DeviceBeliefs(self.graph, devices[0], self.semiring, kept)

    def total(self) -> float:
        """The best score, or log Z."""
        variables, roots = self.graph.variables, self.forest.roots
        if self.held:
            return self.shift + sum(float(self.semiring.total(self.belief(root))) for root in roots.tolist())
        if self.semiring is SUM:
            return self.shift + float(log_totals(self.beliefs, variables.starts, roots).sum())
        return self.shift + float(variables.totals(self.beliefs)[roots].sum())

    def trace(self, count: int = 1, rng: np.random.Generator | None = None) -> np.ndarray:
        """The best assignment, or `count` draws, shaped (count, variables)."""
        states = np.zeros((count, len(self.graph.variables)), np.int64)
        if rng is None:
            states[:, self.forest.roots] = [self.belief(root).argmax() for root in self.forest.roots.tolist()]
        else:
            draw_states(self.beliefs, self.graph.variables.starts, self.forest.roots, states, rng)
        self.extend(states, self.forest.steps, rng)
        return states

    def marginals(self) -> np.ndarray:
        """For every state, how far its best assignment is below the best; or, under `SUM`, its probability."""
        variables = self.graph.variables
        self.send(sends_down(self.forest.steps, self.graph.scopes[0]))
        if self.semiring is SUM:
            return self.probabilities()
        return tree_passes.less_totals(self.beliefs, variables.starts, variables.totals(self.beliefs))
