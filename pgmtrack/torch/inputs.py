"""A layer's inputs as a tree of dictionaries and lists, in which every tensor has the batch as its first axis."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pgmtrack.graph.grid import Pyramid
from pgmtrack.graph.states import States


@dataclass(frozen=True, eq=False)
class Batched:
    """A tensor's numbers, or their gradient. An index applies to each example, and gives a view."""

    array: np.ndarray

    def __getitem__(self, index: Any) -> "Batched":
        return Batched(self.array[(slice(None), *index) if isinstance(index, tuple) else (slice(None), index)])


class Columns(dict[str, Any]):
    """What will be `States`."""


class Levels(dict[str, Any]):
    """What will be a `Pyramid`."""


def as_tree(inputs: Mapping[str, Any], domains: Collection[str], stills: Collection[str]) -> dict[str, Any]:
    """With `States` and pyramids of tensors opened up. A dictionary that is one of the `domains` is its columns.

    Those of `stills`, which are variables in one frame, may leave out the axis of frames.
    """

    def opened(value: Any, is_domain: bool = False, still: bool = False) -> Any:
        if isinstance(value, Pyramid) and (maps := vars(value).get("_tensors")):
            levels = [level[:, None] if level.ndim == 4 else level for level in maps]
            return Levels(maps=levels, origins=value.origins, steps=value.steps)
        if isinstance(value, States) and (own := vars(value).get("_tensors")):
            return opened({**value, **own}, True, still)
        if is_domain and isinstance(value, dict):
            framed = not still or all(own.ndim > 2 and own.shape[1] == 1 for _, own in tensors(value))
            return Columns(value if framed else mapped(value, lambda column: column[:, None]))
        return _rebuilt(value, opened)

    return {name: opened(value, name in domains, name in stills) for name, value in inputs.items()}


def tensors(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], torch.Tensor]]:
    """Each tensor with the keys that lead to it."""
    if isinstance(tree, torch.Tensor):
        yield path, tree
    elif type(tree) in (dict, Columns, Levels, list, tuple):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from tensors(value, (*path, key))


def mapped(tree: Any, function: Callable[[torch.Tensor], Any]) -> Any:
    """The tree with a function of each tensor in its place."""
    return function(tree) if isinstance(tree, torch.Tensor) else _rebuilt(tree, lambda own: mapped(own, function))


def as_numbers(tensor: torch.Tensor) -> np.ndarray:
    """Without a copy, if it is on the CPU and not in half precision."""
    return (tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor).numpy(force=True)


def picked(tree: Any, pick: Callable[[np.ndarray], np.ndarray]) -> Any:
    """What `bind` takes, with `pick` applied to each batched array."""
    if isinstance(tree, Batched):
        return pick(tree.array)
    found = _rebuilt(tree, lambda own: picked(own, pick))
    return States(**found) if isinstance(tree, Columns) else Pyramid(**found) if isinstance(tree, Levels) else found


def add_gradient(totals: Any, examples: slice, found: Any, scale: float) -> None:
    """Add an entry of `Gradients.inputs` to some examples of the batched arrays at the same place."""
    if isinstance(totals, Batched):
        own = totals.array[examples]
        found = found["maps"][0] if isinstance(found, dict) else found  # a plain map, stacked as a pyramid
        own += (found if scale == 1 else scale * found).reshape(own.shape)
    elif isinstance(found, dict) and isinstance(totals, dict | list | tuple):
        for key, own in found.items():
            add_gradient(totals[key], examples, own, scale)


def _rebuilt(value: Any, function: Callable[[Any], Any]) -> Any:
    if type(value) in (dict, Columns, Levels):
        return type(value)({key: function(own) for key, own in value.items()})
    return type(value)(map(function, value)) if type(value) in (list, tuple) else value
