"""MAP by ascent on the dual, with an exact finish where that stays ambiguous (CombiLP; Savchynskyy et al. 2013).

Once the bound stalls, most variables are at a state where every table around them peaks. The others form a region,
whose components are solved exactly. If the result agrees with the tables on the region's border it is optimal;
otherwise the region grows there. Time is linear in the graph as long as the components stay small.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import label_components
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.relaxation.ascent import Ascent, merge_nested
from pgmtrack.solvers.rewrites.components import FIRST_TURN, TURN_GROWTH, group_by

_PAIRS_PER_DECODE = 2
_MOST_DECODES = 200
_UNSETTLED = 0.01  # with a smaller share of tables off their peak, finishing is quicker than more passes
_SPREADS = 2
_FIRST_OFFER = 128  # components, after which and after each doubling a long pass over them offers what it has
_SLACK = 1e-12  # a score this near to its table's peak is at it


@dataclass(frozen=True, eq=False)
class Reparametrising:
    """A `Rewrite` of a packed graph into the regions that its dual leaves ambiguous."""

    graph: FactorGraph

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self:
        return cls(graph)

    def preview(self) -> tuple[str, FactorGraph]:
        return (
            "Reparametrising: the dual settles most variables, and the regions that are left are searched.",
            self.graph,
        )

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        ascent = Ascent(merge_nested(self.graph))
        for _ in range(_MOST_DECODES):
            ascent.ascend(best, budget, _PAIRS_PER_DECODE)
            if best.closed or budget.over or (states := ascent.decoded) is None:
                return
            if ascent.stalled or np.mean(ascent.scores(states) < -_SLACK) < _UNSETTLED:  # every peak is zero
                break
        assert states is not None
        if all(ascent.spread(budget) for _ in range(_SPREADS)):
            yield from _finish(best, ascent, states, budget)
        else:
            best.close()


def _finish(best: Incumbent, ascent: Ascent, states: np.ndarray, budget: Budget) -> Iterator[Incumbent]:
    """Solve the region and grow it, until it agrees with its border. Only a few steps of a round read all the graph."""
    variables, tables, kept = ascent.graph.variables, ascent.graph.tables, ascent.multipliers.kept
    owners, peaks, tops = tables.owners, ascent.peaks(), variables.totals(kept)
    region = kept[variables.starts[:-1] + states] < tops - _SLACK
    region[tables.variables[(ascent.scores(states) < peaks - _SLACK)[owners]]] = True
    solved: dict[bytes, Incumbent] = {}
    turn, nothing = FIRST_TURN, np.zeros(len(owners))
    while not best.closed and not budget.over:
        if 2 * region.sum() > len(region):
            yield best
            return
        (members,), slots = region.nonzero(), region[tables.variables].nonzero()[0]
        near, reached = np.unique(owners[slots], return_counts=True)
        is_inside = reached == tables.starts[near + 1] - tables.starts[near]
        border, takes = near[~is_inside], np.zeros(len(owners), bool)
        takes[slots] = ~is_inside.repeat(reached)
        bound, proved = ascent.constant + np.delete(peaks, near).sum() + tops[~region].sum(), True
        with ascent.trying(members):
            # The region takes all that the border can give, which leaves each table there with a peak of zero.
            if ascent.sweep(members, takes, nothing) == -np.inf:
                best.close()
                return
            labels = label_components(len(region), owners[slots], tables.variables[slots])
            for number, (own, own_tables) in enumerate(_components(tables, labels, members, near[is_inside]), 1):
                if (key := own.tobytes()) not in solved:
                    solved[key] = Incumbent.starting(ascent.part(own, own_tables, budget), states[own])
                if not (result := solved[key]).closed:
                    with budget.capped(turn):
                        yield result
                    if budget.over:  # what was cut short is left out, or a longer solve might end with less
                        return
                bound, proved = bound + (result.score if result.closed else result.bound), proved and result.closed
                if result.states is not None:
                    states[own] = result.states
                if number >= _FIRST_OFFER and number.bit_count() == 1:
                    best.offer(states)
            unmet = border[ascent.scores(states, border) < -_SLACK] if len(border) else border
        budget.spend(ascent.steps)
        best.offer(states)
        best.tighten(-np.inf if proved and not len(unmet) else bound)
        budget.report(best.gap, len(variables))
        region[tables.take(unmet).variables] = True
        turn *= 1 if proved else TURN_GROWTH


def _components(
    tables: Tables, labels: np.ndarray, members: np.ndarray, inside: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The variables and inner tables of each component of the region, the smallest first."""
    wanted, counts = np.unique(labels[members], return_counts=True)
    wanted, table_labels = wanted[counts.argsort(kind="stable")], labels[tables.variables[tables.starts[inside]]]
    for own, own_tables in zip(group_by(labels[members], wanted), group_by(table_labels, wanted), strict=True):
        yield members[own], inside[own_tables]
