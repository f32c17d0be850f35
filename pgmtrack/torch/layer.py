"""A declared model as a torch module. Each alternative is bound to the batch, and torch combines their results."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch

from pgmtrack.compiler.continuous import is_continuous
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.dsl.model import AnyModel, Model
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import InfeasibleError, InputError, ModelError, unknown
from pgmtrack.graph.variables import ByName
from pgmtrack.solvers.sums.methods import METHODS
from pgmtrack.torch import objectives
from pgmtrack.torch.batch import Batch
from pgmtrack.torch.inputs import as_tree, tensors
from pgmtrack.torch.stacking import Stacking, stacking
from pgmtrack.torch.truth import truth_arrays


class Layer(torch.nn.Module):
    """A model over a batch, whose parameters are its weights. Calling it gives its `marginals`.

    Every method takes the model's inputs by name. A tensor has the batch as its first axis, also inside `States`, a
    `Pyramid`, a dictionary or a list. Anything else is shared by all examples.

    Parameters
    ----------
    model
        A `Model` or a `one_of`, of discrete variables.
    weights
        Starting values by key, as for `bind`.
    method
        That of `marginals`. By default "approximate", which is exact where that is quick, with a warning where not.
    solver
        That of `solve`, for `hinge` and `decode`.

    Attributes
    ----------
    exact
        Whether the last result was exact for every example.
    """

    def __init__(
        self, model: AnyModel, weights: Mapping[Any, Any] | None = None, method: str | None = None, solver: str = "auto"
    ) -> None:
        super().__init__()
        if not isinstance(model, AnyModel):
            raise ModelError(f"A Layer takes a model, not a {type(model).__name__}. Wrap terms in pg.Model(...).")
        if any(map(is_continuous, model.alternatives)):
            raise ModelError("A Layer takes discrete variables. Fit a model of pg.Real ones with pg.fit.")
        if method is not None and method not in METHODS:
            raise InputError(unknown("method", method, METHODS))
        self.model, self.method, self.solver, self.exact = model, method or "approximate", solver, True
        self._warns, self._attributes = method is None and solver == "auto", dict[Key, str]()
        self._stackings: dict[Any, Stacking | None] = {}
        for key, value in weight_values(model.weights, weights).items():
            name = ("_".join(map(str, key)) if isinstance(key, tuple) else key).replace(".", "_")
            while not name or hasattr(self, name):
                name += "_"
            self._attributes[key], tensor = name, torch.tensor(value, dtype=torch.float64)
            if model.weights[key].optimised:
                self.register_parameter(name, torch.nn.Parameter(tensor))
            else:
                self.register_buffer(name, tensor)

    @property
    def weights(self) -> dict[Key, torch.Tensor]:
        """The parameters and the fitted values by key, which `bind` takes as they are."""
        return {key: getattr(self, name) for key, name in self._attributes.items()}

    def clamp_weights(self) -> None:
        """Move each weight within its declared bounds. Call it after an optimiser's step."""
        for key, own in self.weights.items():
            declared = self.model.weights[key]
            own.detach().clamp_(own.new_tensor(declared.lower), own.new_tensor(declared.upper))

    def log_z(self, /, **inputs: Any) -> torch.Tensor:
        """The log of the sum of `exp(score)` over all assignments, (batch,)."""
        batches = self._bound(inputs)
        return self._finished(self._log_z(batches).logsumexp(0), batches)

    def nll(self, truth: Any, /, **inputs: Any) -> torch.Tensor:
        """The negative log of the truth's probability, (batch,). What is not known is summed over.

        Parameters
        ----------
        truth
            By variable, its state indices (batch,), or (batch, frames) over time, with a negative one for unknown. Or
            floats with one more axis: points, which stand for the nearest state, with NaN for unknown.
        """
        known = truth_arrays(self.model, truth)
        batches = self._bound(inputs, known)
        return self._finished(self._log_z(batches).logsumexp(0) - self._log_z(batches, known).logsumexp(0), batches)

    def hinge(self, truth: Any, /, **inputs: Any) -> torch.Tensor:
        """The most that an assignment's score plus its number of wrong variables exceeds the truth's score, (batch,).

        Parameters
        ----------
        truth
            As for `nll`. What is not known takes its best state.
        """
        known = truth_arrays(self.model, truth)
        batches, best = self._bound(inputs, known), partial(objectives.best_score, solver=self.solver, truth=known)
        rival, true = (_each(batches, partial(best, agreeing=own)).max(0).values for own in (False, True))
        _require_feasible(rival)
        _require_feasible(true, " that agrees with the truth")
        return self._finished((rival - true).relu(), batches)

    def marginals(self, /, **inputs: Any) -> ByName[torch.Tensor]:
        """By variable, the probability of each state: (batch, states), or (batch, frames, states) over time."""
        batches, found = self._bound(inputs), ByName[torch.Tensor]()
        shares = self._log_z(batches).softmax(0) if len(batches) > 1 else None
        for index, batch in enumerate(batches):
            variables = batch.first.graph.variables
            chances = batch.run(partial(objectives.probabilities, method=self.method), (variables.starts[-1],))
            if shares is None:
                _require_feasible(chances[:, :1].sum(1))
            else:
                chances = shares[index, :, None] * chances.clamp(min=0)
            for name in batch.first.names:
                own = chances[:, variables.part(np.arange(chances.shape[1]), variables.find(name))]
                if name in found and found[name].shape != own.shape:
                    raise ModelError(f'"{name}" has different states in the alternatives. Name it apart in each.')
                found[name] = found[name] + own if name in found else own
        return ByName({name: self._finished(own, batches) for name, own in found.items()})

    forward = marginals

    def decode(self, /, **inputs: Any) -> ByName[torch.Tensor]:
        """By variable, its state in the best assignment, as `nll` takes it. It is -1 if another alternative won."""
        batches, found = self._bound(inputs), ByName[torch.Tensor]()
        best = partial(objectives.best_states, solver=self.solver)
        answers = [batch.run(best, (1 + len(batch.first.graph.variables),)).detach() for batch in batches]
        scores, winners = torch.stack([own[:, 0] for own in answers]).max(0)
        _require_feasible(scores)
        for index, (batch, answer) in enumerate(zip(batches, answers, strict=True)):
            states = answer[:, 1:].where(winners[:, None] == index, -1).long()
            for name in batch.first.names:
                own = states[:, batch.first.graph.variables.find(name)]
                found[name] = found.get(name, own).maximum(own)
        return ByName({name: self._finished(own, batches) for name, own in found.items()})

    def _bound(self, inputs: Mapping[str, Any], truth: Mapping[str, np.ndarray] | None = None) -> list[Batch]:
        """A batch for each alternative."""
        models, weights = self.model.alternatives, self.weights
        if stray := [name for name in inputs if name not in self.model.inputs]:
            raise ModelError(unknown("input", stray[0], self.model.inputs))
        variables = _domain_inputs(node for own in models for node in own.variables.values())
        fields = _domain_inputs(node for own in models for node in own.fields.values())
        tree = as_tree(inputs, variables | fields, () if self.model.temporal else variables - fields)
        shapes = {" ".join(map(str, path)): tuple(own.shape) for path, own in tensors(tree)}
        shapes |= {f"the truth of {name}": own.shape for name, own in (truth or {}).items()}
        size, *others = {shape[0] if shape else 0 for shape in shapes.values()} or {1}
        if others or not size:
            raise InputError(
                f"Every tensor needs the batch as its first axis, of one example or more: {shapes}. "
                "Give what all examples share as a NumPy array, or expand it."
            )

        def batch(model: Model) -> Batch:
            own = {name: value for name, value in tree.items() if name in model.inputs}
            paths = tuple(path for path, _ in tensors(own))

            def stacked(arrays: dict[str, Any]) -> Stacking | None:
                if (key := (paths, *map(type, own.values()))) not in self._stackings:
                    self._stackings[key] = stacking(model, arrays, frozenset(path[0] for path in paths))
                return self._stackings[key]

            stacks = len(models) == 1 and self.method in ("exact", "approximate")
            return Batch(model, {key: weights[key] for key in model.weights}, own, size, stacked if stacks else None)

        return list(map(batch, models))

    def _log_z(self, batches: Sequence[Batch], truth: Mapping[str, np.ndarray] | None = None) -> torch.Tensor:
        found = torch.stack([batch.log_z(self.method, truth) for batch in batches])
        _require_feasible(found.amax(0), "" if truth is None else " that agrees with the truth")
        return found

    def _finished(self, result: torch.Tensor, batches: Sequence[Batch]) -> torch.Tensor:
        """On the inputs' device and in their precision, which is at least float32."""
        self.exact = all(batch.exact for batch in batches)
        if self._warns and not self.exact:
            warnings.warn(
                "This graph is too wide for a quick exact answer, so the layer's results and gradients are approximate."
                ' To accept that, pass method="approximate" to Layer.',
                stacklevel=3,
            )
        given = [own for batch in batches for _, own in tensors(batch.tree) if own.is_floating_point()]
        given = given or list(self.weights.values()) or [result]
        dtype = reduce(torch.promote_types, (own.dtype for own in given), torch.float32)
        return result.to(given[0].device, dtype if result.is_floating_point() else None)


def _domain_inputs(variables: Iterable[Node]) -> set[str]:
    return {own.args[0].data for own in variables if own.args[0].op == "input"}


def _each(batches: Sequence[Batch], objective: Callable[..., objectives.Result]) -> torch.Tensor:
    """(alternatives, examples)."""
    return torch.stack([batch.run(objective) for batch in batches])


def _require_feasible(values: torch.Tensor, which: str = "") -> None:
    if examples := (~(values > -np.inf)).nonzero()[:, 0].tolist():
        where = f"example {examples[0]}" if len(examples) == 1 else f"some of the examples {examples}"
        raise InfeasibleError(f"The model forbids every assignment{which} in {where}, counting from 0.")
