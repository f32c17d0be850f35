"""Dynamic programming on a graph without cycles (Pearl 1988), for max and for sum.

One message crosses each factor on the way up, and one per child on the way down. Runs of packed tables stay in
compiled code; any other factor is asked for its `message` and `argmax`, never for its table.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.summed import add_up
from pgmtrack.solvers.elimination.kernels import tree_passes
from pgmtrack.solvers.elimination.kernels.forest import plan_forest, sends_down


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


def message_steps(graph: FactorGraph) -> float:
    """The work of one message across every factor."""
    return float(graph.cells[: len(graph.tables)].sum()) + sum(factor.cost for factor in graph.factors)


class TreeMessages:
    """The way up a forest, after which `trace` gives an assignment or, if it is `two_way`, `marginals` the way down.

    To be `summing`, the graph must be packed, in float64.
    """

    def __init__(self, graph: FactorGraph, forest: Forest, summing: bool = False, two_way: bool = False) -> None:
        self.graph, self.forest = graph, forest
        packed, dtype = graph.packed, graph.dtype
        # Beliefs are right up to a constant per variable. The shift is what the roots' beliefs lack of the total.
        self.beliefs, self.shift = unary_scores(graph)
        room = graph.cells[: len(graph.tables)].max(initial=1)
        self._work = np.empty((tree_passes.WORK_ROWS, room), dtype)
        self._exps = np.empty(room) if summing else None
        self._kept = None
        if two_way:
            lengths = packed.sizes[graph.scopes[1]]
            self._kept = (np.zeros(lengths.sum(), dtype), lengths.cumsum() - lengths)
        self.unpacked = self._unpacked_cliques() if graph.factors else {}
        self.shift += self._send(forest.steps[::-1].copy())
        self._summing = summing

    def total(self) -> float:
        """The best score or, if summing, the log of the partition function."""
        variables = self.graph.variables
        return self.shift + float(variables.totals(self.beliefs, self._summing)[self.forest.roots].sum())

    def belief(self, variable: int) -> np.ndarray:
        return self.beliefs[self.graph.variables.span(variable)]

    def incoming(
        self, clique: int, scope: tuple[int, ...], states: Sequence[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """The beliefs of a clique's variables, less what it has told them; at all states, or at some for each axis."""
        return [
            self._without(clique, axis, variable, slice(None) if states is None else states[axis])
            for axis, variable in enumerate(scope)
        ]

    def trace(self, count: int = 1, rng: np.random.Generator | None = None) -> np.ndarray:
        """The best assignment, or `count` draws, shaped (count, variables)."""
        states = np.zeros((count, len(self.graph.variables)), np.int64)
        for root in self.forest.roots.tolist():
            belief = self.belief(root)
            if rng is None:
                states[:, root] = belief.argmax()
            else:
                weights = np.exp(belief - belief.max())
                states[:, root] = rng.choice(len(belief), count, p=weights / weights.sum())
        for run, factor in self._runs(self.forest.steps):
            if factor is None:
                tree_passes.trace(self.graph.packed, self.forest.nested, run, self.beliefs, self._work, states, rng)
            else:
                clique, axis = run[0].tolist()
                state = int(states[0, factor.scope[axis]])
                states[:, factor.scope] = factor.argmax(axis, state, self.incoming(clique, factor.scope))
        return states

    def marginals(self) -> np.ndarray:
        """For every state, its probability if summing, and otherwise how far its best assignment is below the best."""
        starts, variables = self.graph.scopes[0], self.graph.variables
        self._send(sends_down(self.forest.steps, starts), down=True)
        below = tree_passes.less_totals(self.beliefs, variables.starts, variables.totals(self.beliefs, self._summing))
        return np.exp(below) if self._summing else below

    def _unpacked_cliques(self) -> dict[int, Factor]:
        """The cliques that compiled code can't take, each with its nested factors added."""
        graph, forest = self.graph, self.forest
        cliques = forest.steps[:, 0]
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

    def _message(self, clique: int, axis: int, states: int) -> np.ndarray:
        assert self._kept is not None
        messages, places = self._kept
        return messages[places[self.graph.scopes[0][clique] + axis] :][:states]

    def _without(self, clique: int, axis: int, variable: int, at: slice | np.ndarray = slice(None)) -> np.ndarray:
        belief = self.belief(variable)
        if self._kept is None:
            return belief[at]
        sent = self._message(clique, axis, len(belief))[at]
        # A state that the clique forbade stays forbidden, with no -inf taken from -inf.
        rest = np.maximum(sent, np.finfo(sent.dtype).min)
        return np.subtract(belief[at], rest, out=rest)

    def _send(self, sends: np.ndarray, down: bool = False) -> float:
        shift, packed = 0.0, self.graph.packed
        for run, factor in self._runs(sends):
            if factor is None:
                shift += tree_passes.send(
                    packed, self.forest.nested, run, self.beliefs, self._work, self._exps, self._kept
                )
                continue
            clique, axis = run[0].tolist()
            incoming = [
                self._without(clique, own, variable) if down and own != axis else self.belief(variable)
                for own, variable in enumerate(factor.scope)
            ]
            message = factor.message(axis, incoming)
            top = message.max()
            shift += float(top)
            kept = None if self._kept is None else self._message(clique, axis, len(message))
            self.belief(factor.scope[axis])[:] += np.subtract(message, top if top > -np.inf else 0, out=kept)
        return shift
