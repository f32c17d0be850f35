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
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.relaxation.ascent import Ascent, merge_nested
from pgmtrack.solvers.rewrites.components import FIRST_TURN, TURN_GROWTH, group_by

_PAIRS_PER_DECODE = 2
_MOST_DECODES = 200
_UNSETTLED = 0.01  # with a smaller share of tables off their peak, finishing is quicker than more passes
_SPREADS = 2
_FIRST_OFFER = 32  # components, after which and after each doubling a long pass over them offers what it has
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
    variables, tables = ascent.graph.variables, ascent.graph.tables
    owners, peaks, tops = tables.owners, ascent.peaks(), variables.totals(ascent.multipliers.kept)
    region = ascent.multipliers.kept[variables.starts[:-1] + states] < tops - _SLACK
    region[tables.variables[(ascent.scores(states) < peaks - _SLACK)[owners]]] = True
    solved: dict[bytes, Incumbent] = {}
    turn = FIRST_TURN
    while not best.closed and not budget.over:
        if 2 * region.sum() > len(region):
            yield best
            return
        within = region[tables.variables]
        reached = np.bincount(owners, within, len(tables))
        inside, border = reached == tables.arities, (reached > 0) & (reached < tables.arities)
        # The region takes all that the border can give, which leaves each table there with a peak of zero.
        local = ascent.fork()
        if local.sweep(region.nonzero()[0], border[owners], np.zeros(len(owners))) == -np.inf:
            best.close()
            return
        bound, proved = ascent.constant + peaks[reached == 0].sum() + tops[~region].sum(), True
        for number, (members, member_tables) in enumerate(_components(local.graph, region, inside), 1):
            if (key := members.tobytes()) not in solved:
                solved[key] = Incumbent.starting(local.part(members, member_tables, budget), states[members])
            if not (result := solved[key]).closed:
                with budget.capped(turn):
                    yield result
                if budget.over:  # what was cut short is left out, or a longer solve might end with less
                    return
            bound, proved = bound + (result.score if result.closed else result.bound), proved and result.closed
            if result.states is not None:
                states[members] = result.states
            if number >= _FIRST_OFFER and number.bit_count() == 1:
                best.offer(states)
        budget.spend(ascent.steps)
        best.offer(states)
        best.tighten(bound)
        budget.report(best.gap, len(variables))
        unmet = border & (local.scores(states) < -_SLACK)
        if proved and not unmet.any():
            best.close()
        region[tables.variables[unmet[owners]]] = True
        turn *= 1 if proved else TURN_GROWTH


def _components(graph: FactorGraph, region: np.ndarray, inside: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The variables and inner tables of each component of the region, the smallest first."""
    tables = graph.tables
    within = region[tables.variables]
    labels = np.where(region, label_components(len(region), tables.owners[within], tables.variables[within]), -1)
    table_labels, wanted = np.where(inside, labels[tables.variables[tables.starts[:-1]]], -1), np.unique(labels[region])
    wanted = wanted[np.bincount(labels[region])[wanted].argsort(kind="stable")]
    return zip(group_by(labels, wanted), group_by(table_labels, wanted), strict=True)
