"""What a graph remembers of its model, so that a solution can be read in the model's terms."""

from collections.abc import Hashable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgmtrack.compiler.batches import Batch, Layout
from pgmtrack.compiler.domains import blanked
from pgmtrack.compiler.evaluation import Selection
from pgmtrack.dsl.absence import PRESENT, known
from pgmtrack.dsl.node import Member, Node, make
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.solution import Solution


class Columns(SimpleNamespace):
    """The columns of a variable's chosen state, as attributes. Over time each has the frames as its first axis."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(unknown("column", name, vars(self)))


@dataclass(frozen=True, eq=False)
class Bound(Layout):
    """A model with its inputs and weights: the `Source` of a graph."""

    def _by_frame(self, states: np.ndarray) -> np.ndarray:
        """Assignments (n, graph's variables) as (model's variables, frames or 1, n)."""
        frames, count = self.frames(0), len(self.model.variables)
        return states[:, : frames * count].reshape(len(states), frames, count).T

    def _per_frame(self, values: np.ndarray) -> Any:
        """An array (frames or 1, ...) as users get it: without frames for a still, else with all of them."""
        if self.model.time == "frame":
            return values[0]
        return np.array(np.broadcast_to(values, (self.evaluator.frames, *values.shape[1:])))

    def selection(self, states: np.ndarray) -> Selection:
        """The values of any node under each of the assignments (n, graph's variables)."""
        chosen = {}
        span = max((root.span for root in self.model.roots), default=0)
        for name, own in zip(self.model.variables, self._by_frame(states), strict=True):
            for lag in range(span + 1):
                chosen[Member(name, lag)] = own[np.minimum(np.arange(len(own)) + lag, len(own) - 1)] if lag else own
        return Selection(self.evaluator, chosen)

    def columns(self, key: Hashable, states: np.ndarray) -> Columns:
        given = getattr(key, "name", key)
        entry: Any = given if isinstance(given, tuple) and given and given[0] in self.fields else (str(given),)
        name, index = entry[0], entry[1:]
        if name in self.fields:
            entries = self.fields[name]
            columns = self._chosen(self.model.fields[name], states[entries].reshape(-1, 1))
            return Columns(**{c: own.reshape(entries.shape + own.shape[1:])[index] for c, own in columns.items()})
        if name not in self.model.variables:
            raise KeyError(unknown("variable", name, [*self.model.variables, *self.fields]))
        own_states = self._by_frame(states[None])[list(self.model.variables).index(name)]
        columns = self._chosen(self.model.variables[name], own_states)
        return Columns(**{column: self._per_frame(values) for column, values in columns.items()})

    def _chosen(self, variable: Node, states: np.ndarray) -> dict[str, np.ndarray]:
        """Every column at the states (frames or entries, 1), without that last axis."""
        domain = self.evaluator.domain(variable)
        types, places = np.divmod(states, domain.count)
        columns = {"state": places, "type": types} | {column: domain.take(column, places) for column in domain}
        if variable.data.optional:
            columns = {column: blanked(values, columns[PRESENT]) for column, values in columns.items()}
        return {column: values[:, 0] for column, values in columns.items()}

    def column(self, variable: int, name: str, states: np.ndarray) -> np.ndarray:
        """One column of a graph's variable at some of its states, (frames or 1, n, ...). Only a path has frames."""
        field = next((name for name, own in self.fields.items() if own.size and variable <= own.flat[-1]), None)
        if field is None or variable < len(self.model.variables):
            frame, at = divmod(variable, len(self.model.variables))
            node = list(self.model.variables.values())[at]
        else:
            frame, node = variable - self.fields[field].flat[0], self.model.fields[field]
        domain = self.evaluator.domain(node)
        if name not in domain:
            raise ModelError(unknown(f'column of "{node.data.name}" called', name, domain))
        values = domain.take(name, states[None] % domain.count)
        return values if self.model.time == "paths" else values[frame % len(values), None]

    def outputs(self, states: np.ndarray) -> dict[str, np.ndarray]:
        selection = self.selection(states[None])

        def value(node: Node) -> np.ndarray:
            if not node.collective:
                return self._per_frame(selection.array(node)[:, 0, 0])
            batch = Batch(self, node)
            values = batch.selection(states[None]).array(batch.root)[:, 0, 0]
            return (
                np.broadcast_to(values, (batch.count, *values.shape[1:])).reshape(batch.shape + values.shape[1:]).copy()
            )

        return {
            name: blanked(np.asarray(value(node)), np.asarray(value(known(node)))) if node.optional else value(node)
            for name, node in self.output_nodes().items()
        }

    def output_nodes(self) -> dict[str, Node]:
        placed = {name: v for name, v in self.model.variables.items() if "xy" in self.evaluator.domain(v)}
        return dict(self.model.outputs) or {name: make("column", [v], "xy") for name, v in placed.items()}


def bound_model(graph: FactorGraph) -> Bound:
    source = graph.source
    if isinstance(graph, GaussianGraph):
        raise ModelError(graph.refusal)
    if not isinstance(source, Bound):
        raise ModelError(
            "This solution is of a graph made from tables, not of a bound model. Read solution.assignment."
        )
    return source


def outputs(solution: Solution) -> dict[str, np.ndarray]:
    """The model's outputs at a solution; by default each variable's `xy`. Over time, frames are the first axis."""
    with np.errstate(all="ignore"):
        source: Any = solution.graph.source
        if isinstance(solution.graph, GaussianGraph):
            return source.outputs(solution.graph, solution.states)
        return bound_model(solution.graph).outputs(solution.states)
