"""Binding: run a model's features on the inputs, fill its forms' slots, and get a factor graph of plain arrays."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np

from pgmtrack.compiler.batches import Batch, field_shape
from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.collective import Collective
from pgmtrack.compiler.constraints import Counted, all_different_factors
from pgmtrack.compiler.continuous import RealBound, is_continuous
from pgmtrack.compiler.domains import padding_scores
from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.compiler.factors import FactorBuilder
from pgmtrack.compiler.generated import ScoreError
from pgmtrack.compiler.groups import factor_groups
from pgmtrack.compiler.precision import storage_serves
from pgmtrack.compiler.structure import Group, groups_with_differences, structure
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.device.choice import find_device, placed_factors
from pgmtrack.dsl import printing
from pgmtrack.dsl.model import AnyModel, Model, OneOf
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.states import PADDING
from pgmtrack.graph.variables import SeriesNames, Variables

GivenWeights = Mapping[Any, Any] | None


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with its inputs. Binding it to weights again and again runs its features only once."""

    model: AnyModel = field(repr=False)
    inputs: Mapping[str, Any] = field(repr=False)
    _kept: dict[Any, Any] = field(default_factory=dict, repr=False)

    def bind(self, weights: GivenWeights = None) -> FactorGraph | Alternatives:
        """The factor graph under these weights. One that is not given has its starting value."""
        models = self.model.alternatives
        if isinstance(self.model, OneOf) and any(map(is_continuous, models)):
            raise ModelError("pg.one_of is for discrete models. Solve each continuous one, and compare their scores.")
        templates = {node: template for model in models for node, template in structure(model).templates.items()}
        shared = Evaluator(self.inputs, weight_values(self.model.weights, weights), templates, self._kept)
        with np.errstate(all="ignore"):  # a NaN that reaches a score is reported, with its term
            graphs = [_graph(model, shared) for model in models]
        return Alternatives(tuple(graphs)) if isinstance(self.model, OneOf) else graphs[0]


def prepare(model: AnyModel, /, **inputs: Any) -> Problem:
    """Give a model its inputs, to bind it to several sets of weights while its features run only once.

    Parameters
    ----------
    model, **inputs
        As for `bind`.
    """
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
    """The factor graph of a model on some data, which any solver takes.

    Parameters
    ----------
    model
        A `Model`, or a `one_of`, which gives `Alternatives`.
    weights
        Values by key, such as those from `fit` or `read_weights`. One that is not given has its starting value.
    **inputs
        A value for each of the model's `Input` names. Others are ignored.

    Raises
    ------
    ModelError
        If an input is missing, shapes don't fit, or a score is NaN or +inf. The message names the term.
    """
    return prepare(model, **inputs).bind(weights)


def _detached(value: Any) -> Any:
    """A solution as its chosen columns. Each frame's graph would otherwise keep all the earlier ones alive."""
    if not isinstance(value, Solution):
        return value
    model = bound_model(value.graph).model
    return {name: value[name] for name in (*model.variables, *model.fields)}


def _graph(model: Model, shared: Evaluator) -> FactorGraph:
    """In float32 if the data are, and that holds the differences between the scores; otherwise in float64."""
    if is_continuous(model):
        return RealBound(model, replace(shared, frames=_frames_and_precision(model, shared)[0])).graph()
    sizes = np.array([math.prod(shared.lead(variable)) for variable in model.variables.values()], np.int64)
    frames, single = _frames_and_precision(model, shared) if sizes.all() else (1, False)
    variables, collective = _variables(model, sizes, frames), structure(model).collective
    for name, node in model.fields.items():
        variables = variables.with_field(name, np.broadcast_to(shared.domain(node).count, field_shape(node, shared)))
    bound = Bound(model, replace(shared, frames=frames), variables.fields)

    def build(chosen: Sequence[Group], dtype: type) -> tuple[FactorGraph, list[int], float]:
        builder = FactorBuilder(bound.evaluator, model, chosen if sizes.all() else (), np.dtype(dtype))
        graph = FactorGraph(variables, builder.tables(), placed_factors(builder.factors, find_device()), bound)
        return graph, builder.probed(), builder.largest()

    with suppress(ScoreError):  # float64 may hold it, or else says the same
        if single and not collective and storage_serves(*(built := build(structure(model).groups, np.float32))):
            return built[0]
    built = build(structure(model).groups, np.float64)
    if structure(model).has_differences and not storage_serves(*built):
        built = build(groups_with_differences(model), np.float64)
    return _with_collective(built[0], bound, collective) if collective and variables.sizes.all() else built[0]


def _with_collective(graph: FactorGraph, bound: Bound, collective: Collective) -> FactorGraph:
    """The graph with its fields' groups and its constraints."""
    for term in collective.scales:
        if any(not arg.varying and math.prod(np.shape(bound.evaluator.value(arg))) != 1 for arg in term.args):
            raise ModelError(
                f"In {printing.text(term)}, one count or sum meets an array. To weigh each entry, write "
                "(array * x).sum(); to scale the total, give one number."
            )
    groups = [group for term in collective.on_fields for group in factor_groups(Batch(bound, term))]
    for name, node in bound.model.fields.items():
        if PADDING in (domain := bound.evaluator.domain(node)):
            groups.append(FactorGroup.of(bound.fields[name].reshape(-1, 1), padding_scores(domain)))
    factors, sizes = list(graph.factors), graph.variables.sizes
    for term, span in collective.all_different:
        factors += all_different_factors(bound, term, span, sizes)
    for term, span in collective.counts:
        factors += Counted(bound, term, span).factors(sizes)
    return replace(graph, tables=graph.tables.with_groups(groups), factors=tuple(factors))


def _frames_and_precision(model: Model, evaluator: Evaluator) -> tuple[int, bool]:
    """The number of frames that the data have, and whether they are float32."""
    states = {v: evaluator.domain(v) for v in model.variables.values() if v.args[0].op != "real"}
    arrays = {node: evaluator.value(node) for node in structure(model).sources}
    lengths = {node: domain.frames for node, domain in states.items()} | {node: len(f) for node, f in arrays.items()}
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
    widths = [values.itemsize for values in (*maps, *arrays.values()) if values.dtype.kind == "f"]
    return frames, max(widths, default=8) <= 4


def _variables(model: Model, sizes: np.ndarray, frames: int) -> Variables:
    names = tuple(model.variables)
    if model.time != "series":
        return Variables(names, sizes)
    series: dict[Any, np.ndarray] = {name: i + len(names) * np.arange(frames) for i, name in enumerate(names)}
    return Variables(SeriesNames(names, frames), np.tile(sizes, frames), series)
