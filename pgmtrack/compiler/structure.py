"""All that can be worked out from a model without data, once: which terms share a factor, and their forms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pgmtrack.compiler.collective import Collective, sort_terms
from pgmtrack.compiler.forms import Form, depends_on_place, term_form
from pgmtrack.compiler.quadratics import Quadratic
from pgmtrack.dsl import printing
from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import PATH_OPS, Member, Node, make, outside_domains, walk
from pgmtrack.errors import ModelError

_MOST_FUSED = 12  # addends in one kernel. More get one each, since like ones then share it.


class Template(NamedTuple):
    """`weights @ patch(variable)`, where the weights depend on nothing but the variable's type: a correlation."""

    variable: Node
    weights: Node


@dataclass(frozen=True, eq=False)
class Group:
    """The addends over one scope. They make one factor in each frame that has `span` more after it."""

    scope: tuple[Member, ...]
    span: int
    addends: tuple[Node, ...]
    on_grids: bool

    @cached_property
    def _same_levels(self) -> list[Node]:
        """The constraints that offsets imply."""
        offsets = [node for node in walk(self.addends, outside_domains) if node.op == "offset"]
        rules = [make("require", [make("equal", offset.args[2:])]) for offset in offsets]
        return [make("path_sum", [rule], rule.span) if rule.on_paths else rule for rule in rules]

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        """Everything that adds up to the factor."""
        return (*self.addends, *self._same_levels)

    @property
    def lookup(self) -> tuple[Node, list[int]] | None:
        """If all that it does is `table[a, b, ...]`: the table, and its axis for each variable of the scope."""
        if len(self.addends) > 1 or self.addends[0].op != "gather":
            return None
        table, *indices = self.addends[0].args
        members = [index.scope[0] for index in indices if index.op == "column" and index.data == "state"]
        if table.varying or not len(indices) == len(set(members)) == len(self.scope):
            return None
        return table, [members.index(member) for member in self.scope]

    @cached_property
    def spring(self) -> Quadratic | None:
        return Quadratic.of(_total(list(self.addends))) if self.on_grids and len(self.scope) == 2 else None

    @cached_property
    def cheap(self) -> list[Form]:
        """The parts that are plain arithmetic."""
        parts = [part for part in self.parts if not _is_costly(part)]
        return self._forms(parts) if len(parts) <= _MOST_FUSED else [term_form(part, self.scope) for part in parts]

    @cached_property
    def costly(self) -> list[Form]:
        """The parts that call a kernel for each entry."""
        return self._forms([part for part in self.parts if _is_costly(part)])

    def _forms(self, parts: list[Node]) -> list[Form]:
        return [term_form(_total(parts), self.scope)] if parts else []


@dataclass(frozen=True, eq=False)
class Structure:
    groups: tuple[Group, ...]
    templates: dict[Node, Template]
    sources: tuple[Node, ...]  # the nodes that bring data in, which settle the number of frames and the precision
    collective: Collective  # the terms over fields and the constraints, which are in none of the `groups`
    has_differences: bool  # between variables, which `groups` has taken apart


_structures: WeakKeyDictionary[Model, Structure] = WeakKeyDictionary()


def structure(model: Model) -> Structure:
    if model not in _structures:
        nodes = list(walk(model.roots, outside_domains))
        _check_time(model, nodes)
        templates = {node: template for node in nodes if (template := _template(node))}
        collective = sort_terms(model)
        split = [_addends(own) for own in collective.plain]
        differences = any(
            len(parts) > 1 and len(_addends(own, True)) < len(parts)
            for own, parts in zip(collective.plain, split, strict=True)
        )
        _structures[model] = Structure(_groups(model, split), templates, _sources(model), collective, differences)
    return _structures[model]


def _addends(parts: list[Node], whole_differences: bool = False) -> list[Node]:
    return [addend for part in parts for addend in addends(part, whole_differences)]


def _check_time(model: Model, nodes: list[Node]) -> None:
    for node in nodes:
        if node.op == "next" and model.time == "frame":
            raise ModelError(
                f"{printing.text(node)} needs a model over time. Use pg.over_time(model, terms with .next)."
            )
        if node.op in PATH_OPS and model.time != "paths":
            raise ModelError(f"{printing.text(node)} needs whole paths. Add it to the result of pg.collapse.")


def frame_scopes(index: Mapping[str, int], scope: Sequence[Member], count: int) -> np.ndarray:
    """The graph's variables (count, arity) in the first frames. They are numbered frame by frame, as in `index`."""
    firsts = [index[name] + lag * len(index) for name, lag in scope]
    if count == 1 or not firsts:
        return np.array([firsts], np.int64).repeat(count, axis=0)
    return np.stack([np.arange(first, first + count * len(index), len(index)) for first in firsts], axis=1)


def groups_with_differences(model: Model) -> tuple[Group, ...]:
    """The groups if `a.x - b.x` stays in one piece, for offsets that only cancel there."""
    return _groups(model, [_addends(own, whole_differences=True) for own in structure(model).collective.plain])


def _groups(model: Model, split: list[list[Node]]) -> tuple[Group, ...]:
    order = {name: position for position, name in enumerate(model.variables)}
    found: dict[tuple[tuple[Member, ...], int], list[Node]] = defaultdict(list)
    for term, own in zip(model.terms, split, strict=True):
        for part in own:
            scope = tuple(sorted(part.scope, key=lambda member: (member.lag, order[member.name])))
            found[scope, term.span].append(part)
    return tuple(
        Group(scope, span, tuple(parts), all(model.variables[name].args[0].op == "grid" for name, _ in scope))
        for (scope, span), parts in found.items()
    )


def _sources(model: Model) -> tuple[Node, ...]:
    def brings_data(node: Node) -> bool:
        if node.op == "column":
            return not node.on_fields and node.args[0].args[0].op != "grid"
        return node.op in ("per_frame", "along") or (node.op == "feature" and _has_frames(node))

    # What only a feature reads is the feature's business.
    nodes = walk(model.terms, lambda node: outside_domains(node) and node.op not in ("feature", "along"))
    return tuple(filter(brings_data, nodes))


def _has_frames(call: Node) -> bool:
    return call.varying and not call.collective and all(n.op not in PATH_OPS for n in walk([call], outside_domains))


def _template(node: Node) -> Template | None:
    if node.op == "dot" and len(node.scope) == 1:
        for patch, weights in (node.args, node.args[::-1]):
            steady = all(inner.op != "per_frame" for inner in walk([weights], outside_domains))
            if patch.op == "patch" and steady and not depends_on_place(weights):
                return Template(patch.args[0], weights)
    return None


def _is_costly(part: Node) -> bool:
    return any(node.op == "kernel" and len(node.scope) > 1 for node in walk([part], outside_domains))


def _total(parts: list[Node]) -> Node:
    return reduce(lambda total, part: make("add", [total, part]), parts)
