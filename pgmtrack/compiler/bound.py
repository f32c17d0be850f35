"""What a graph remembers of its model, so that a solution can be read in the model's terms."""

from collections.abc import Hashable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgmtrack.compiler.evaluation import Evaluator, Selection
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Member, Node, make
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution


class Choice(SimpleNamespace):
    """The columns of a variable's chosen state, as attributes. Over time each has the frames as its first axis."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(unknown("column", name, vars(self)))


@dataclass(frozen=True, eq=False)
class Bound:
    """A model with its inputs and weights: the `Source` of a graph."""

    model: Model
    evaluator: Evaluator

    def _by_frame(self, states: np.ndarray) -> np.ndarray:
        """Assignments (n, graph's variables) as (model's variables, frames or 1, n)."""
        return states.reshape(len(states), -1, len(self.model.variables)).T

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

    def columns(self, key: Hashable, states: np.ndarray) -> Choice:
        name = str(getattr(key, "name", key))
        if name not in self.model.variables:
            raise KeyError(unknown("variable", name, self.model.variables))
        domain = self.evaluator.domain(self.model.variables[name])
        types, places = np.divmod(self._by_frame(states[None])[list(self.model.variables).index(name)], domain.count)
        columns = {"state": places, "type": types} | {column: domain.take(column, places) for column in domain}
        return Choice(**{column: self._per_frame(values[:, 0]) for column, values in columns.items()})

    def column(self, variable: int, name: str, states: np.ndarray) -> np.ndarray:
        """One column of a graph's variable at some of its states, (frames or 1, n, ...). Only a path has frames."""
        frame, at = divmod(variable, len(self.model.variables))
        node = list(self.model.variables.values())[at]
        domain = self.evaluator.domain(node)
        if name not in domain:
            raise ModelError(unknown(f'column of "{node.data.name}" called', name, domain))
        values = domain.take(name, states[None] % domain.count)
        return values[frame % len(values), None] if self.model.time == "series" else values

    def outputs(self, states: np.ndarray) -> dict[str, np.ndarray]:
        selection = self.selection(states[None])
        return {name: self._per_frame(selection.field(node)[:, 0, 0]) for name, node in self.output_nodes().items()}

    def output_nodes(self) -> dict[str, Node]:
        placed = {name: v for name, v in self.model.variables.items() if "xy" in self.evaluator.domain(v)}
        return dict(self.model.outputs) or {name: make("column", [v], "xy") for name, v in placed.items()}


def bound_model(graph: FactorGraph) -> Bound:
    source = graph.source
    if not isinstance(source, Bound):
        raise ModelError(
            "This solution is of a graph made from tables, not of a bound model. Read solution.assignment."
        )
    return source


def outputs(solution: Solution) -> dict[str, np.ndarray]:
    """The model's outputs at a solution; by default each variable's `xy`. Over time, frames are the first axis."""
    with np.errstate(all="ignore"):
        return bound_model(solution.graph).outputs(solution.states)
