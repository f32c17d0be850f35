"""The values of nodes, each computed once: for all states of one variable, or for chosen states of many."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pgmtrack.compiler import domains
from pgmtrack.compiler.arithmetic import LEAD, as_state_array, by_state, compute, item_shape, numeric
from pgmtrack.compiler.forms import call_form
from pgmtrack.compiler.generated import Filled, slot_array
from pgmtrack.compiler.precision import correlation_serves, sample, sampled_cells
from pgmtrack.compiler.structure import Template
from pgmtrack.device.choice import find_device
from pgmtrack.device.factor import is_worth_moving
from pgmtrack.dsl import printing
from pgmtrack.dsl.node import Member, Node, outside_domains, walk
from pgmtrack.dsl.time import ChosenStates
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import ModelError, guarded
from pgmtrack.graph.arrays import as_array
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.states import States

if TYPE_CHECKING:
    from pgmtrack.device.templates import Responses

READ_OFF = ("column", "cells", "patch", "feature", "along", "next")  # at chosen states, from their values at all

_call_form = lru_cache(4096)(call_form)


@dataclass(eq=False)
class Evaluator:
    """State arrays over all states, for nodes of at most one variable.

    What no weight affects goes in `kept`, which evaluators with the same inputs share.
    """

    inputs: Mapping[str, Any]
    weights: Mapping[Key, np.ndarray]
    templates: Mapping[Node, Template]
    kept: dict[Any, Any]
    frames: int = 1
    _tuned: dict[Any, Any] = field(default_factory=dict)

    def memo(self, node: Node) -> dict[Any, Any]:
        return self._tuned if node.tuned else self.kept

    def scratch(self) -> "Evaluator":
        """One that knows all that this one does, and whose own values go when it does."""
        kept, tuned = (cast(dict[Any, Any], ChainMap({}, memo)) for memo in (self.kept, self._tuned))
        return replace(self, kept=kept, _tuned=tuned)

    def value(self, node: Node) -> Any:
        memo = self._tuned if node.tuned else self.kept
        if node not in memo:
            memo[node] = self._compute(node)
        return memo[node]

    def array(self, node: Node) -> np.ndarray:
        """A node's numbers, with the leading axes of a state array even if it does not vary."""
        return as_state_array(node, numeric(node, self.value(node)))

    def domain(self, variable: Node) -> States:
        return self.value(variable)

    def lead(self, variable: Node) -> tuple[int, int]:
        """A variable's numbers of types and places."""
        return variable.data.types, self.domain(variable).count

    def _compute(self, node: Node) -> Any:
        match node.op:
            case "constant":
                return node.data.value
            case "input":
                return self.inputs[node.data]
            case "weight":
                value = self.weights[node.data.key]
                return value if value.ndim else float(value)
            case "variable" | "field":
                states = domains.checked_states(node, self.as_given(node.args[0]))
                return domains.with_absence(states) if node.data.optional and not node.data.path else states
            case "labels":
                return domains.label_states(node.data.value)
            case "grid":
                return domains.grid_states(node, self.value(node.args[0]))
            case "column":
                return domains.column_array(node.args[0], self.domain(node.args[0]), node.data)
            case "cells":
                domain = self.domain(node.args[0])
                return domains.cells(self.value(node.args[1]), domain["xy"], domain["level"])[:, None]
            case "patch":
                return self.grid(node.args[0]).all_patches()[:, None]
            case "feature":
                return self._feature_array(node) if node.varying else self._run(node)
            case "along":
                return self._along(node)
            case "kernel":
                return apply_kernel(node, [self.array(arg) for arg in node.args])
            case "dot" if node in self.templates:
                return self._responses(node)
        return compute(node, [self.value(arg) for arg in node.args], self.frames)

    def _along(self, node: Node) -> np.ndarray:
        """A feature on paths: read off the original states if the paths are made of those, else run on the paths."""
        assert node.variable is not None
        paths = self.domain(node.variable)
        if not isinstance(paths, ChosenStates):
            return self.value(node.args[0])
        return _at(self.value(node.data), paths["type"], paths["state"])

    def grid(self, variable: Node) -> Grid:
        domain = self.domain(variable)
        if not isinstance(domain, Grid):
            raise ModelError(f'pg.patch needs a grid, and "{variable.data.name}" has been collapsed to paths.')
        return domain

    def _responses(self, node: Node) -> np.ndarray:
        """Apply all the templates of this one's grid together, which costs far less than one by one."""
        if held := self.responses_on_device(node):
            return held.fetched().swapaxes(0, 1)
        grid, templates, spans = self._banks(node, lambda other: other)
        responses = _correlated(grid, templates)
        for other, (start, stop) in spans.items():
            self.memo(other)[other] = responses[start:stop].swapaxes(0, 1)
        return self.memo(node)[node]

    def responses_on_device(self, node: Node) -> "Responses | None":
        """Those of a template, if a device is in use and they are worth computing there."""
        if (device := find_device()) is None or node not in self.templates:
            return None
        grid = self.grid(self.templates[node].variable)
        if not grid.count or not is_worth_moving(grid.count * math.prod(grid.size) * grid.pyramid.maps[0].shape[-1]):
            return None
        if (node, device) not in self.memo(node):
            grid, templates, spans = self._banks(node, lambda other: (other, device))
            responses = _correlated_on(device, grid, templates)
            for other, span in spans.items():
                self.memo(other)[other, device] = responses.part(*span)
        return self.memo(node)[node, device]

    def _banks(self, node: Node, key: Callable[[Node], Any]) -> tuple[Grid, np.ndarray, dict[Node, tuple[int, int]]]:
        """A template's grid, all of that grid's templates whose key is not in the memo, and where each node's lie."""
        variable = self.templates[node].variable
        grid = self.grid(variable)
        window = (*grid.size, grid.pyramid.maps[0].shape[-1])
        banks = {}
        for other, template in self.templates.items():
            if template.variable.args[0] is variable.args[0] and key(other) not in self.memo(other):
                banks[other] = self.array(template.weights)[0, :, 0]
                if banks[other].shape[1:] != window:
                    raise ModelError(
                        f"In {printing.text(other)}, the template has shape {banks[other].shape[1:]} and the patch "
                        f"{window}. Give it that shape: (rows, columns, channels)."
                    )
        spans = pairwise(accumulate(map(len, banks.values()), initial=0))
        return grid, np.concatenate(list(banks.values())), dict(zip(banks, spans, strict=True))

    def as_given(self, node: Node) -> Any:
        """A value as Python code gives or gets it."""
        if node.op == "feature" and node.varying:
            memo, key = self.memo(node), (node, "as given")
            if key not in memo:
                memo[key] = self._run(node)
            return memo[key]
        return self.value(node)

    def _feature_lead(self, node: Node) -> tuple[int, int]:
        """The types and places that a feature has a value for. Types count only if it reads them."""
        if node.variable is None:
            return 1, 1
        types, places = self.lead(node.variable)
        reads_type = types > 1 and any((n.op, n.data) == ("column", "type") for n in walk([node], outside_domains))
        return types if reads_type else 1, places

    def _run(self, node: Node) -> Any:
        values = [self.as_given(arg) for arg in node.args]
        for at, arg in enumerate(node.args):
            if arg.varying and arg.op not in ("variable", "feature"):
                values[at] = by_state(values[at], self._feature_lead(node))
        plugin = node.data
        named = len(values) - len(plugin.keywords)
        options = dict(zip(plugin.keywords, values[named:], strict=True))
        return guarded(f"The feature {plugin.name}", plugin.function, *values[:named], **options)

    def _feature_array(self, node: Node) -> np.ndarray:
        result, (types, places) = as_array(self.as_given(node)), self._feature_lead(node)
        if result.ndim < 2 or result.shape[1] != types * places:
            raise ModelError(
                f"The feature {printing.text(node)} gave shape {result.shape}. It must give a value for each frame and "
                f"state: (frames, {types * places}, ...), where a still is one frame."
            )
        return result.reshape(len(result), types, places, *result.shape[2:])


def _correlated(grid: Grid, templates: np.ndarray) -> np.ndarray:
    """In the precision of the maps, unless that would lose the differences between the responses."""
    responses, maps = grid.responses(templates), grid.pyramid.maps
    if responses.dtype != np.float32 or not responses.size:
        return responses
    largest = max(max(level.max(initial=0), -level.min(initial=0)) for level in maps)
    if correlation_serves(maps, templates, sample(responses[0]), largest):
        return responses
    wide = replace(grid.pyramid, maps=tuple(level.astype(float) for level in maps))
    return Grid(wide, grid.size).responses(templates)


def _correlated_on(device: Any, grid: Grid, templates: np.ndarray) -> "Responses":
    from pgmtrack.device.templates import correlate

    maps, cells = grid.pyramid.maps, sampled_cells(grid.frames * grid.count)
    dtype = np.result_type(maps[0].dtype, np.float32)
    responses, some, largest = correlate(grid, templates, device, dtype, cells)
    if dtype != np.float32 or correlation_serves(maps, templates, some, largest):
        return responses
    return correlate(grid, templates, device, np.dtype(np.float64), cells)[0]


def apply_kernel(call: Node, arrays: list[np.ndarray]) -> np.ndarray:
    """A kernel's state array, from those of its arguments."""
    form, of = _call_form(call), dict(zip(call.args, arrays, strict=True))
    frames, types, places = np.broadcast_shapes(*(values.shape[:LEAD] for values in arrays))
    dtype = np.dtype(np.float64)
    slots = tuple(
        slot_array(slot, of[filler], (1, 1) if slot.axis is None else (types, places), dtype)
        for slot, filler in zip(form.slots, form.fillers, strict=True)
    )
    values = np.empty((frames, types, places))
    Filled(form, slots, (types * places,), 1, dtype).fill(values)
    return values


@dataclass(eq=False)
class Selection:
    """State arrays (frames, 1, n, *item) for n joint choices of states, for nodes of any number of variables."""

    whole: Evaluator
    states: Mapping[Member, np.ndarray]  # each (frames or 1, n)
    _memo: dict[Node, Any] = field(default_factory=dict)

    @property
    def frames(self) -> int:
        return self.whole.frames

    def value(self, node: Node) -> Any:
        if not node.scope:
            return self.whole.value(node)
        if node not in self._memo:
            self._memo[node] = self._compute(node)
        return self._memo[node]

    def array(self, node: Node) -> np.ndarray:
        return as_state_array(node, numeric(node, self.value(node)))

    def shape(self, node: Node) -> tuple[int, ...]:
        return item_shape(node, self.value(node))

    def _compute(self, node: Node) -> np.ndarray:
        if node.op == "kernel":
            return apply_kernel(node, [self.array(arg) for arg in node.args])
        if node.op not in READ_OFF:
            return compute(node, [self.value(arg) for arg in node.args], self.whole.frames)
        assert node.variable is not None
        domain = self.whole.domain(node.variable)
        types, places = np.divmod(self.states[node.scope[0]], domain.count)
        # A grid has too many states to compute these for all and keep a few.
        if node.op == "patch":
            return self.whole.grid(node.variable).patches(places)[:, None]
        if node.op == "cells":
            grid = self.whole.value(node.args[1])
            return domains.cells(grid, domain.take("xy", places), domain.take("level", places))[:, None]
        if node.op == "column" and node.data in domain:
            return domain.take(node.data, places)[:, None]
        return _at(self.whole.value(node), types, places)


def _at(full: np.ndarray, types: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A state array at the states (frames or 1, n), as a state array over those n."""
    return full[np.arange(len(full))[:, None], types % full.shape[1], places % full.shape[2]][:, None]
