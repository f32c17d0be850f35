"""Several like individuals that may not share a state, as one flow through the graph of a single one.

Messages are of little use on such a graph, since every answer has a twin for each order of the individuals. So they are
merged: a linear program says how many take each state and each pair of states, at most one where `all_different` says
so, which bounds the score. The individuals are then drawn out of that flow one by one, and exchange parts while that
gains. Where an individual is a chain this is the method of disjoint paths (Berclaz et al. 2011), and exact. With
cycles, the flow may join parts that no set of individuals does, and a gap remains.
"""

from dataclasses import dataclass
from itertools import combinations
from math import inf

import numpy as np

from pgmtrack.graph.all_different import AllDifferent
from pgmtrack.graph.building import from_tables
from pgmtrack.graph.constraint import NO_KEY
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.flows.pairwise import highest_arity, pair_groups
from pgmtrack.solvers.rewrites.rewrite import Search

_FEWEST_VARIABLES = 32  # with fewer, a search is over before the linear solver has been imported
_MOST_CELLS = 2**25  # of all individuals' padded tables
_MOST_COLUMNS = 2**20  # of the linear program
_ALIKE = 0.9  # the share of their terms that the individuals must have in common
_STEPS_PER_PIVOT = 20_000


@dataclass(frozen=True, eq=False)
class Individuals:
    """A graph in which each `all_different` is one part, with a variable for every individual. States are padded."""

    graph: FactorGraph
    variables: np.ndarray  # (individuals, parts)
    exclusive: np.ndarray  # (parts, states): whether at most one individual may take it
    unary: np.ndarray  # (individuals, parts, states)
    edges: np.ndarray  # (edges, 2), of parts
    tables: np.ndarray  # (individuals, edges, states, states)
    constant: float

    @classmethod
    def of(cls, graph: FactorGraph) -> "Individuals | None":
        """None, unless the only terms between individuals are the constraints, and nearly all others are alike."""
        if len(graph.variables) < _FEWEST_VARIABLES or highest_arity(graph) != 2 or not (parts := _parts(graph)):
            return None
        variables, exclusive = parts
        (count, length), size = variables.shape, exclusive.shape[1]
        owners, places = np.divmod(variables.ravel().argsort(), length)
        groups = list(pair_groups(graph))
        scopes = np.concatenate([group.scopes for group in groups])
        pairs, numbers = np.unique(np.sort(places[scopes]) @ [length, 1], return_inverse=True)
        if np.diff(owners[scopes]).any() or count * len(pairs) * size**2 > _MOST_CELLS:
            return None
        tables, done = np.zeros((count, len(pairs), size, size)), 0
        for group in groups:
            edges, (a, b) = numbers[done : (done := done + len(group))], group.scopes.T
            for view, chosen in ((tables, places[a] < places[b]), (tables.swapaxes(2, 3), places[a] > places[b])):
                corner = view[:, :, : group.shape[0], : group.shape[1]]
                np.add.at(corner, (owners[a][chosen], edges[chosen]), group.each_table()[chosen])
        scores, constant = unary_scores(graph)
        unary = np.full((len(graph.variables), size), -inf)
        unary[np.arange(size) < graph.variables.sizes[:, None]] = scores
        unary = unary[variables]
        if min((unary == unary[0]).all(axis=(0, 2)).mean(), (tables == tables[0]).all(axis=(0, 2, 3)).mean()) < _ALIKE:
            return None
        found = cls(graph, variables, exclusive, unary, np.column_stack(np.divmod(pairs, length)), tables, constant)
        return found if found.columns <= _MOST_COLUMNS else None

    @property
    def columns(self) -> int:
        states = (self.unary.max(axis=0) > -inf).sum(axis=1)
        return int(states.sum() + states[self.edges].prod(axis=1).sum())

    @property
    def steps(self) -> float:
        return _STEPS_PER_PIVOT * self.columns / 3

    def solve(self, search: Search, best: Incumbent, budget: Budget) -> None:
        """`search` solves the graphs of one individual's shape that this gives rise to."""
        if (flow := self._merged(best, budget)) is None:
            return
        states = self._drawn_out(*flow, search, budget)
        self._offer(states, best)
        while not (best.closed or budget.over):
            before = best.floor
            for who in range(len(states)):
                if not (best.closed or budget.over):
                    self._redraw(states, who, search, budget)
                    self._offer(states, best)
            for pair in combinations(range(len(states)), 2):
                if not (best.closed or budget.over):
                    self._exchange(states, list(pair), search, budget)
                    self._offer(states, best)
            if best.score <= before:
                return

    def _offer(self, states: np.ndarray, best: Incumbent) -> None:
        best.offer(states.ravel()[self.variables.ravel().argsort()])

    def _merged(self, best: Incumbent, budget: Budget) -> tuple[np.ndarray, np.ndarray] | None:
        """Bound the score, and give the numbers at each state and pair. A term counts as for whom it favours most."""
        from scipy.optimize import linprog
        from scipy.sparse import coo_array

        count, unary, tables = len(self.variables), self.unary.max(axis=0), self.tables.max(axis=0)
        is_state = unary > -inf
        ends = is_state[self.edges]  # (edges, 2, states)
        is_pair = (tables > -inf) & ends[:, 0, :, None] & ends[:, 1, None]
        # A row for each part, whose states add up to the count; and for each state at each end of an edge.
        parts, (edges, a, b), (of_edge, end, state) = is_state.nonzero()[0], is_pair.nonzero(), ends.nonzero()
        state_columns = is_state.cumsum().reshape(is_state.shape) - 1
        end_rows = len(unary) + ends.cumsum().reshape(ends.shape) - 1
        pair_columns = len(parts) + np.arange(len(edges))
        rows = np.concatenate([parts, end_rows[edges, 0, a], end_rows[edges, 1, b], end_rows[ends]])
        columns = np.concatenate(
            [state_columns[is_state], pair_columns, pair_columns, state_columns[self.edges[of_edge, end], state]]
        )
        totals = np.append(np.full(len(unary), count), np.zeros(len(state)))
        scores = np.append(unary[is_state], tables[is_pair])
        signs = np.where(np.arange(len(rows)) < len(rows) - len(state), 1.0, -1.0)
        matrix = coo_array((signs, (rows, columns)), shape=(len(totals), len(scores))).tocsc()
        most = np.append(np.where(self.exclusive[is_state], 1, count), np.full(len(edges), count))

        limits = {
            "time_limit": max(budget.seconds_left, 0),
            "maxiter": int(np.clip(budget.steps / _STEPS_PER_PIVOT, 0, 2**30)),
        }
        options = limits | {"dual_feasibility_tolerance": 1e-10}
        found = linprog(
            -scores,
            A_eq=matrix,
            b_eq=totals,
            bounds=np.column_stack([0 * most, most]),
            method="highs-ds",
            options=options,
        )
        budget.spend(_STEPS_PER_PIVOT * found.nit)
        if not found.success:
            return None
        prices = -found.eqlin.marginals  # any prices give a bound, so it does not rest on the solver's tolerances
        best.tighten(self.constant + totals @ prices + most @ np.maximum(scores - matrix.T @ prices, 0))
        at_states, at_pairs = np.zeros(unary.shape), np.zeros(tables.shape)
        at_states[is_state], at_pairs[is_pair] = np.split(found.x, [len(parts)])
        return at_states, at_pairs

    def _drawn_out(self, at_states: np.ndarray, at_pairs: np.ndarray, search: Search, budget: Budget) -> np.ndarray:
        """States (individuals, parts) that follow the flow as closely as each one can, after those before it."""
        count, parts, edges = len(self.variables), np.arange(len(at_states)), np.arange(len(self.edges))
        claims = (
            at_states[:, None]
            - np.arange(count)[:, None]
            - count * (self.exclusive[:, None] & (np.arange(count) > 0)[:, None])
        )
        states = (np.argsort(-claims.reshape(len(parts), -1), kind="stable")[:, :count] % at_states.shape[1]).T.copy()
        for first in range(count - 1):
            options = states[first:].T
            chosen = first + self._best(
                np.zeros(options.shape), np.minimum(self._at(at_pairs, options), 1), search, budget
            )
            states[first], states[chosen, parts] = states[chosen, parts], states[first].copy()
            at_pairs[edges, states[first, self.edges[:, 0]], states[first, self.edges[:, 1]]] -= 1
        return states

    def _redraw(self, states: np.ndarray, who: int, search: Search, budget: Budget) -> None:
        """Give one individual its best states among those that the others leave."""
        parts, taken = np.arange(states.shape[1]), np.zeros(self.exclusive.shape, bool)
        taken[parts, np.delete(states, who, axis=0)] = True
        unary = np.where(taken & self.exclusive, -inf, self.unary[who])
        states[who] = self._best(unary, self.tables[who], search, budget, states[who].copy())

    def _exchange(self, states: np.ndarray, pair: list[int], search: Search, budget: Budget) -> None:
        """Let two individuals swap the best set of parts."""
        options = {pair[0]: states[pair].T, pair[1]: states[pair[::-1]].T}
        unary = sum(np.take_along_axis(self.unary[who], own, axis=1) for who, own in options.items())
        tables = sum(self._at(self.tables[who], own) for who, own in options.items())
        swapped = self._best(np.asarray(unary), np.asarray(tables), search, budget).astype(bool)
        states[pair] = np.where(swapped, states[pair[::-1]], states[pair])

    def _at(self, tables: np.ndarray, options: np.ndarray) -> np.ndarray:
        """The edges' tables, at some states (parts, n) of each part."""
        return tables[
            np.arange(len(tables))[:, None, None], options[self.edges[:, 0], :, None], options[self.edges[:, 1], None]
        ]

    def _best(
        self, unary: np.ndarray, tables: np.ndarray, search: Search, budget: Budget, start: np.ndarray | None = None
    ) -> np.ndarray:
        """The best choice for each part. It is the `start`, or else the first, unless something is better."""
        bare = from_tables([unary.shape[1]] * len(unary), [])
        groups = [FactorGroup.of(np.arange(len(unary))[:, None], unary), FactorGroup.of(self.edges, tables)]
        firsts = np.zeros(len(unary), np.int64) if start is None else start
        inner = Incumbent.starting(FactorGraph(bare.variables, bare.tables.with_groups(groups)), firsts)
        if (unary.max(axis=1) > -inf).all():
            search(inner, budget)
        return firsts if inner.states is None else inner.states


def _parts(graph: FactorGraph) -> tuple[np.ndarray, np.ndarray] | None:
    """The `variables` and `exclusive` states, if each variable is in one `all_different` among like variables."""
    constraints, sizes = graph.constraints, graph.variables.sizes
    if (
        len({len(constraint.variables) for constraint in constraints}) != 1
        or len(constraints) * sizes.max() > _MOST_CELLS
    ):
        return None
    variables = np.column_stack([constraint.variables for constraint in constraints])
    if (np.bincount(variables.ravel(), minlength=len(sizes)) != 1).any() or np.ptp(sizes[variables], axis=0).any():
        return None
    keys = np.full((*variables.shape, sizes.max()), NO_KEY)
    for part, constraint in enumerate(constraints):
        if not isinstance(constraint, AllDifferent):
            return None
        keys[:, part, : constraint.sizes[0]] = constraint.keys.reshape(len(variables), -1)
    return (variables, keys[0] != NO_KEY) if (keys == keys[0]).all() else None
