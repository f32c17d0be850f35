"""A model bound to a batch: its pieces on threads, and their results as tensors that autograd can go back through."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import InfeasibleError, InputError, ModelError
from pgmtrack.jit.threads import CELLS_PER_THREAD, in_chunks, thread_count
from pgmtrack.solvers.elimination.buckets import find_order
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.torch.heat_maps import HeatTrees
from pgmtrack.torch.inputs import Batched, as_numbers, mapped, picked, tensors
from pgmtrack.torch.objectives import Result, log_z
from pgmtrack.torch.pieces import Piece, Stack, Totals
from pgmtrack.torch.stacking import Stacking

Outcome = TypeVar("Outcome")

_STATES_PER_THREAD = 200_000  # with fewer, threads mostly wait for each other's Python
_MOST_STACKED = 2**20  # states; the arrays of a larger stack would leave the cache
_MOST_CLIQUE_CELLS = 2**19  # of an example with cycles; beside more, the Python around it is little


class Batch:
    """`stacked` gives the model's `Stacking` for these inputs, or None."""

    def __init__(
        self,
        model: Model,
        weights: Mapping[Key, torch.Tensor],
        tree: dict[str, Any],
        size: int,
        stacked: Callable[[dict[str, Any]], Stacking | None] | None,
    ) -> None:
        self.model, self.weights, self.tree, self.size, self.exact = model, weights, tree, size, True
        self._values = {key: as_numbers(own).copy() for key, own in weights.items()}
        self._arrays = mapped(tree, lambda tensor: Batched(as_numbers(tensor)))
        try:
            self.first = self._alone(0)  # its errors are in the user's names, and its shape is that of all
        except ModelError as error:
            if shapes := {" ".join(map(str, path)): tuple(own.shape[1:]) for path, own in tensors(tree)}:
                error.add_note(f"A tensor's first axis is the batch, which leaves for one example: {shapes}.")
            raise
        self._states, self._stacked = size * int(self.first.graph.variables.starts[-1]), stacked

    @cached_property
    def pieces(self) -> Sequence[Piece]:
        size, graph = self.size, self.first.graph
        stacking = self._stacked(self._arrays) if self._stacked and size > 1 and graph.variables.sizes.all() else None
        if stacking and span(graph).loops:
            cells = int(find_order(graph).cliques.sum())
            stacking = stacking if cells <= _MOST_CLIQUE_CELLS else None
            self._states = size * min(cells, _MOST_CLIQUE_CELLS)  # as a measure of the work
        count = max(1, min(thread_count(), self._states // _STATES_PER_THREAD), self._states // _MOST_STACKED)
        ends = np.linspace(0, size, min(count, size) + 1).astype(int).tolist()
        if stacking and self._states:
            with suppress(ModelError):  # such as for frames that can't lie end to end
                return self._each(partial(self._stack, stacking), list(map(slice, ends, ends[1:])))
        pieces = [self.first, *self._each(self._alone, range(1, size))]
        if len({own.graph.variables.sizes.tobytes() for own in pieces}) > 1:
            raise InputError("The examples of a batch need equally many frames and states. Give them one at a time.")
        return pieces

    @cached_property
    def _heat_trees(self) -> HeatTrees | None:
        return HeatTrees.of(self.first.graph, self.tree, self._arrays) if self._stacked and self._states else None

    def _alone(self, example: int) -> Piece:
        inputs = picked(self._arrays, lambda array: array[example])
        return Piece(bind(self.model, self._values, **inputs), slice(example, example + 1))

    def _stack(self, stacking: Stacking, examples: slice) -> Piece:
        inputs = stacking.inputs(self._arrays, examples, bound_model(self.first.graph).evaluator)
        graph = bind(stacking.model, {key: self._values[key] for key in stacking.model.weights}, **inputs)
        if len(graph.variables) != (examples.stop - examples.start) * len(self.first.graph.variables):
            raise ModelError("The examples' frames don't lie end to end.")
        return Stack.of(graph, examples, stacking)

    def _each(self, work: Callable[[Any], Outcome], items: Sequence[Any]) -> list[Outcome]:
        cells = self._states * CELLS_PER_THREAD / _STATES_PER_THREAD
        chunks = in_chunks(lambda start, stop: list(map(work, items[start:stop])), len(items), cells)
        return [outcome for chunk in chunks for outcome in chunk]

    def log_z(self, method: str, truth: Mapping[str, np.ndarray] | None) -> torch.Tensor:
        """`run` for log Z, over the assignments that agree with the truth if there is one."""
        learns = torch.is_grad_enabled() and any(own.requires_grad for own in self.weights.values())
        if self._heat_trees and (result := self._heat_trees.log_z(truth, learns)):
            return self._as_tensor([result], [slice(None)])
        return self.run(partial(log_z, method=method, truth=truth))

    def run(self, objective: Callable[[Piece], Result], shape: tuple[int, ...] = ()) -> torch.Tensor:
        """The objective of each example, (examples, *shape), in float64. It is -inf where nothing is feasible."""

        def attempt(piece: Piece) -> Result:
            with suppress(InfeasibleError):
                if piece.graph.variables.sizes.all():
                    return objective(piece)
            return Result(np.full((piece.count, *shape), -np.inf), lambda *_: None, True)

        return self._as_tensor(self._each(attempt, self.pieces), [piece.examples for piece in self.pieces])

    def _as_tensor(self, results: Sequence[Result], examples: Sequence[slice]) -> torch.Tensor:
        self.exact &= all(result.exact for result in results)
        leaves = [*self.weights.values(), *(tensor for _, tensor in tensors(self.tree))]
        values = np.concatenate([result.values for result in results])
        return _Through.apply(values, partial(self._back, results, examples), *leaves)

    def _back(
        self, results: Sequence[Result], examples: Sequence[slice], multipliers: np.ndarray
    ) -> list[torch.Tensor | None]:
        """The gradient by each weight and then each tensor."""
        found: list[torch.Tensor | None] = []
        least = 8 if any(result.cancels for result in results) else 4

        def blank(tensor: torch.Tensor) -> Batched | None:
            array = np.zeros(tensor.shape, f"f{max(tensor.itemsize, least)}") if tensor.requires_grad else None
            found.append(None if array is None else torch.from_numpy(array))
            return None if array is None else Batched(array)

        wanted = {path[0] for path, tensor in tensors(self.tree) if tensor.requires_grad}
        inputs = {name: own for name, own in mapped(self.tree, blank).items() if name in wanted}

        def back(index: int) -> dict[Key, Any]:
            totals, own = Totals({}, inputs), multipliers[examples[index]]
            if own.any():
                results[index].back(own, totals)
            return totals.weights

        parts = self._each(back, range(len(results)))
        sums = (sum((own.get(key, 0) for own in parts), np.zeros(value.shape)) for key, value in self._values.items())
        return [*map(torch.as_tensor, sums), *found]


class _Through(torch.autograd.Function):
    """Values that were computed from the leaves outside torch."""

    @staticmethod
    def forward(context: Any, values: np.ndarray, back: Callable[..., Any], *leaves: torch.Tensor) -> torch.Tensor:
        context.back = back
        context.save_for_backward(*leaves)  # so that torch notices if one is edited in place
        return torch.from_numpy(values)

    @staticmethod
    @once_differentiable
    def backward(context: Any, multipliers: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        pairs = zip(context.saved_tensors, context.back(as_numbers(multipliers)), strict=True)
        return None, None, *(own.to(leaf) if leaf.requires_grad else None for leaf, own in pairs)
