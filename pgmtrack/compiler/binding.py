"""Binding: run a model's features on the inputs, fill its forms' slots, and get a factor graph of plain arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np

from pgmtrack.compiler.arithmetic import precision
from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.compiler.factors import FactorBuilder
from pgmtrack.compiler.plan import Plan, plan
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.dsl import printing
from pgmtrack.dsl.model import AnyModel, Model, OneOf
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.variables import Variables

GivenWeights = Mapping[Any, Any] | None


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with its inputs. Binding it to weights again and again runs its features only once."""

    model: AnyModel = field(repr=False)
    inputs: Mapping[str, Any] = field(repr=False)
    _kept: dict[Any, Any] = field(default_factory=dict, repr=False)

    def bind(self, weights: GivenWeights = None) -> FactorGraph | Alternatives:
        """The factor graph under these weights. One that is not given has its starting value."""
        plans = [plan(model) for model in self.model.alternatives]
        templates = {node: template for own in plans for node, template in own.templates.items()}
        shared = Evaluator(self.inputs, weight_values(self.model.weights, weights), templates, self._kept)
        with np.errstate(all="ignore"):  # a NaN that reaches a score is reported, with its term
            graphs = [_graph(*pair, shared) for pair in zip(self.model.alternatives, plans, strict=True)]
        return Alternatives(tuple(graphs)) if isinstance(self.model, OneOf) else graphs[0]


def prepare(model: AnyModel, /, **inputs: Any) -> Problem:
    """Give a model its inputs, to bind it to several sets of weights."""
    if not isinstance(model, AnyModel):
        raise ModelError(f"Only a model can be bound, not a {type(model).__name__}. Wrap terms in pg.Model(...).")
    if missing := [name for name in model.inputs if name not in inputs]:
        stray = [name for name in inputs if name not in model.inputs]
        hint = " " + unknown("input", stray[0], model.inputs) if stray else ""
        raise ModelError(f"The model needs the input {', '.join(missing)}: pass {missing[0]}=... to bind.{hint}")
    return Problem(model, {name: _detached(inputs[name]) for name in model.inputs})


@overload
def bind(model: Model, /, weights: GivenWeights = None, **inputs: Any) -> FactorGraph: ...
@overload
def bind(model: OneOf, /, weights: GivenWeights = None, **inputs: Any) -> Alternatives: ...
def bind(model: AnyModel, /, weights: GivenWeights = None, **inputs: Any) -> FactorGraph | Alternatives:
    """The factor graph of a model on these inputs. Inputs that it does not read are ignored.

    `weights` maps keys to values; one that is not given has its starting value.
    """
    return prepare(model, **inputs).bind(weights)


def _detached(value: Any) -> Any:
    """A solution as its chosen columns. Each frame's graph would otherwise keep all the earlier ones alive."""
    if not isinstance(value, Solution):
        return value
    return {name: value[name] for name in bound_model(value.graph).model.variables}


def _graph(model: Model, planned: Plan, shared: Evaluator) -> FactorGraph:
    sizes = np.array([math.prod(shared.lead(variable)) for variable in model.variables.values()], np.int64)
    feasible = sizes.all()
    frames, dtype = _frames_and_precision(model, planned, shared) if feasible else (1, np.dtype(np.float64))
    evaluator = replace(shared, frames=frames)
    builder = FactorBuilder(evaluator, model.variables, frames if model.time == "series" else 1, dtype)
    for group in planned.groups if feasible else ():
        builder.add(group)
    return FactorGraph(
        _variables(model, sizes, frames), builder.tables(), tuple(builder.factors), Bound(model, evaluator)
    )


def _frames_and_precision(model: Model, planned: Plan, evaluator: Evaluator) -> tuple[int, np.dtype]:
    """Both follow the data: float32 if all of it is, else float64."""
    states = {variable: evaluator.domain(variable) for variable in model.variables.values()}
    fields = {node: evaluator.value(node) for node in planned.sources}
    lengths = {node: domain.frames for node, domain in states.items()} | {node: len(f) for node, f in fields.items()}
    longest = max(lengths, key=lengths.__getitem__, default=None)
    frames = lengths[longest] if longest else 1
    if longest and frames > 1 and model.time == "frame":
        raise ModelError(
            f"{printing.text(longest)} has {frames} frames, and this model is for one. "
            "Bind it to one frame, or make it a model of all of them with pg.over_time(model)."
        )
    for node, length in lengths.items():
        if longest and (length not in (1, frames) or not length):
            raise ModelError(f"{printing.text(node)} has {length} frames, but {printing.text(longest)} has {frames}.")
    # Of a grid, only the maps have a say, not the coordinates.
    maps = [domain.pyramid.maps[0] for domain in states.values() if isinstance(domain, Grid)]
    whole = [values for values in fields.values() if values.dtype.kind in "iu" and values.itemsize > 2]
    if any(np.abs(values).max() > 2**24 for values in whole):  # float32 would take neighbours for equal
        return frames, np.dtype(np.float64)
    return frames, precision(values.dtype for values in (*maps, *fields.values()))


def _variables(model: Model, sizes: np.ndarray, frames: int) -> Variables:
    names = tuple(model.variables)
    if model.time != "series":
        return Variables(names, sizes)
    series: dict[Any, np.ndarray] = {name: i + len(names) * np.arange(frames) for i, name in enumerate(names)}
    return Variables([(name, frame) for frame in range(frames) for name in names], np.tile(sizes, frames), series)
