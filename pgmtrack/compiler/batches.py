"""An expression for many entries at once: those of a field, or the frames of a series.

The entries of a field are laid along the axis that frames have elsewhere. Each slice of the field then reads as one
variable, and each array beside it as a value per frame, so the evaluator and the gradient need know nothing of fields.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, by_state, numeric
from pgmtrack.compiler.derivatives import added_at
from pgmtrack.compiler.evaluation import Evaluator, Selection
from pgmtrack.dsl import printing
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import COLLECTIVE_OPS, Declaration, Member, Node, make, outside_domains, walk
from pgmtrack.errors import ModelError
from pgmtrack.graph.arrays import from_torch
from pgmtrack.graph.states import States

Shape = tuple[int, ...]

_MOST_CELLS = 2**28  # of the tables of one term, if each entry has its own
_TO_NUMBERS = ("dot", "max", "norm", "squared_norm", "sum", "require", "kernel")


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a bound model's variables lie in its graph."""

    model: Model
    evaluator: Evaluator
    fields: Mapping[Any, np.ndarray]  # the graph's variables, in each field's shape

    def frames(self, span: int) -> int:
        """In how many frames a term counts that looks this far ahead."""
        return max((self.evaluator.frames if self.model.time == "series" else 1) - span, 0)

    def entries(self, view: Node) -> np.ndarray:
        """The graph's variables in a field, or in a part of one."""
        if view.op == "field":
            return self.fields[view.data.name]
        whole, key = self.entries(view.args[0]), tuple(from_torch(self.evaluator.value(own)) for own in view.args[1:])
        try:
            return np.asarray(whole[key])
        except (IndexError, TypeError, ValueError) as error:
            raise ModelError(f"Can't take {printing.text(view)} from a field of shape {whole.shape}: {error}") from None


def field_shape(node: Node, evaluator: Evaluator) -> Shape:
    """A field's shape, checked against its domain."""
    rows, lengths = evaluator.domain(node).frames, [np.ravel(evaluator.value(arg)) for arg in node.args[1:]]
    shape = np.concatenate(lengths) if lengths else np.array([rows])
    if shape.dtype.kind not in "iu" or (shape < 0).any():
        raise ModelError(f'The shape of field "{node.data.name}" must be whole numbers, and is {shape.tolist()}.')
    if (entries := math.prod(shape.tolist())) > _MOST_CELLS:
        raise ModelError(f'Field "{node.data.name}" has {entries:,} entries, and the limit is {_MOST_CELLS:,}.')
    if rows not in (1, entries):
        raise ModelError(
            f'Field "{node.data.name}" has {entries:,} entries, and the columns of its domain have {rows:,} rows. '
            "Shape them (entries, states, ...), or (1, states, ...) if all entries share them."
        )
    return tuple(shape.tolist())


@dataclass(eq=False)
class Batch:
    """An expression as a `root` without fields, with a value for each entry of `shape`.

    A count may be `given` a shape and a number of states, and then reads as a variable.
    """

    layout: Layout
    expression: Node
    span: int = 0
    given: Mapping[Node, tuple[Shape, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.evaluator = self.layout.evaluator.scratch()
        self.variables: dict[Member, np.ndarray] = {}  # the graph's, for each entry
        self._leads: dict[Member, tuple[int, int]] = {}
        self._ranks: dict[Node, int] = {}  # the axes of one entry's value
        self._shapes: dict[Node, Shape] = {}
        self._lowered: dict[Node, Node] = {}
        self._stand_ins: dict[Node, Node] = {}  # the variable that each part of a field reads as
        self._nodes = list(walk([self.expression], self._is_inner))
        for node in self._nodes:
            if node.varying:
                self._measure(node)
        series = self.layout.model.time == "series"
        self.shape = (self.layout.frames(self.span),) if series else self._shapes.get(self.expression, ())
        self.count = math.prod(self.shape)
        for node in self._nodes:
            self._lowered[node] = self._lower(node) if node.varying and self.count else node
        self.root, self.rank = self._lowered[self.expression], self._ranks.get(self.expression, 0)

    def sizes(self, node: Node) -> Shape:
        return tuple(math.prod(self._leads[member]) for member in node.scope)

    def scopes(self, node: Node) -> np.ndarray:
        """The graph's variables behind a part of the root, (entries, arity)."""
        scopes = np.empty((*self.shape, len(node.scope)), np.int64)
        for axis, member in enumerate(node.scope):
            scopes[..., axis] = self.variables[member]
        return scopes.reshape(self.count, len(node.scope))

    def tables(self, node: Node) -> np.ndarray:
        """A part of the root at all joint states, (entries or 1, *sizes, *item)."""
        sizes = self.sizes(node)
        if (looked_up := self._looked_up(node)) is not None:
            return looked_up
        if len(sizes) <= 1:
            values = by_state(self.evaluator.array(node), self._leads[node.scope[0]] if sizes else (1, 1))
        else:
            self._require_room(node)
            states = dict(zip(node.scope, np.indices(sizes).reshape(len(sizes), 1, -1), strict=True))
            values = by_state(Selection(self.evaluator, states).array(node), (1, math.prod(sizes)))
        values = values[: self.count]
        return values.reshape(len(values), *sizes, *values.shape[2:])

    def selection(self, states: np.ndarray) -> Selection:
        """The values of the root's parts under assignments (n, graph's variables)."""
        spread = {member: np.broadcast_to(own, self.shape).ravel() for member, own in self.variables.items()}
        return Selection(self.evaluator, {member: states[:, own].T for member, own in spread.items()})

    def original(self, node: Node, multiplier: np.ndarray) -> tuple[Node, np.ndarray]:
        """From the multiplier of a leaf of the root to that of the model's own node, which the leaf stands for."""
        if node.op == "per_entry":
            return node.args[0], multiplier.reshape(1, 1, 1, *self.shape, *multiplier.shape[LEAD:])
        view = next((view for view, own in self._stand_ins.items() if node.args[:1] == (own,)), None)
        if view is None:
            return node, multiplier
        column = make("column", [declared(view)], node.data)
        spread = np.zeros(self.layout.evaluator.array(column).shape)
        return column, added_at(spread, [self._rows(view)], multiplier) if len(spread) > 1 else multiplier

    def _rows(self, view: Node) -> np.ndarray:
        """For each entry, its row in the columns of the field."""
        layout = self.layout
        return np.broadcast_to(layout.entries(view), self.shape).ravel() - layout.entries(declared(view)).flat[0]

    def _looked_up(self, node: Node) -> np.ndarray | None:
        """The tables of `table[..., a, b]`, which take no computing."""
        if node.op != "gather" or node.args[0].scope:
            return None
        if [(arg.op, arg.data, *arg.scope) for arg in node.args[1:]] != [("column", "state", m) for m in node.scope]:
            return None
        tables = self.evaluator.array(node.args[0])[: self.count, 0, 0]
        return tables if tables.shape[1:] == self.sizes(node) else None

    def _require_room(self, node: Node) -> None:
        leaves = [inner for inner in walk([node], outside_domains) if inner.op in ("column", "per_entry")]
        cells = math.prod(self.sizes(node)) * max(len(self.evaluator.value(leaf)) for leaf in leaves)
        if cells > _MOST_CELLS:
            raise ModelError(
                f"The term {printing.text(node)} needs tables of {8 * cells / 1e9:.3g} GB. Write it as an array of "
                "weights times a term that all entries share, or use fewer states."
            )

    def _is_inner(self, node: Node) -> bool:
        return node.collective and node.op != "column" and node not in self.given

    def _measure(self, node: Node) -> None:
        """Note which of a value's axes are entries, and which belong to one entry."""
        if not self._is_inner(node):
            self._shapes[node], self._ranks[node] = self._measure_leaf(node)
            return
        across_entries = node.op in ("max", "dot") and not any(self._ranks.get(arg) for arg in node.args)
        if across_entries or node.op in (*COLLECTIVE_OPS, "feature", "field", "view", "next", "per_frame", "matmul"):
            raise ModelError(
                f"{printing.text(self.expression)} can't be computed entry by entry, because of {printing.text(node)}. "
                "A field's terms take arithmetic, arrays, kernels and the columns of its domain. "
                "Write a weighted sum over its entries as (w * x).sum()."
            )
        shapes = [self._shapes[arg] for arg in node.args if arg.varying]
        shapes += [self._own_shape(arg, rank) for arg, rank in self._arrays(node).items()]
        try:
            self._shapes[node] = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ModelError(
                f"In {printing.text(node)}, the entries have the shapes {' and '.join(map(str, shapes))}, which don't "
                "fit. Terms over different entries go into the model one by one, or each with .sum()."
            ) from None
        self._ranks[node] = self._rank(node)

    def _measure_leaf(self, node: Node) -> tuple[Shape, int]:
        if node in self.given:
            return self.given[node][0], 0
        if node.on_fields:
            domain = self.layout.evaluator.domain(declared(node.args[0]))
            return self.layout.entries(node.args[0]).shape, domain[node.data].ndim - 2 if node.data in domain else 0
        if node is self.expression:
            return (), 0
        firsts = {member: np.zeros((1, 1), np.int64) for member in node.scope}
        return (), len(Selection(self.layout.evaluator, firsts).shape(node))

    def _rank(self, node: Node) -> int:
        first, widest = node.args[0], max(self._ranks.get(arg, 0) for arg in node.args)
        if node.op in ("select", "gather") and first.on_fields and not widest:
            raise ModelError(
                f"{printing.text(first)} is one number for each entry, so {printing.text(node)} picks nothing. "
                "To pick entries, index the field itself, as in x[1:].score."
            )
        if node.op == "select":
            keys = node.data.value if isinstance(node.data.value, tuple) else (node.data.value,)
            return widest + sum(int(key is None) - isinstance(key, int | np.integer) for key in keys)
        if node.op == "gather" and node.data is None:
            return (self._ranks[first] if first.varying else np.ndim(self._plain(first))) - len(node.args[1:])
        return 0 if node.op in (*_TO_NUMBERS, "gather") else widest + (node.op == "vector")

    def _arrays(self, node: Node) -> dict[Node, int]:
        """The arguments that may have a value for each entry though they have no variable, and that value's axes."""
        if node.op == "kernel":
            return {}
        if node.op == "gather":
            own = {node.args[0]: len(node.args) - 1} if node.data else {}
            ranks = dict.fromkeys(node.args[1:], 0) | own
        else:
            ranks = dict.fromkeys(node.args, max(self._ranks.get(arg, 0) for arg in node.args))
        return {arg: rank for arg, rank in ranks.items() if not arg.varying and self._own_shape(arg, rank)}

    def _plain(self, node: Node) -> Any:
        return numeric(node, self.layout.evaluator.value(node))

    def _own_shape(self, node: Node, rank: int) -> Shape:
        shape = np.shape(self._plain(node))
        return shape[: max(len(shape) - rank, 0)]

    def _lower(self, node: Node) -> Node:
        if node in self.given:
            states = States(label=np.arange(self.given[node][1])[None])
            return make("column", [self._variable(node, states)], "label")
        if not self._is_inner(node):
            return self._column(node) if node.on_fields else self._ordinary(node)
        if node.op == "sum" and not self._ranks[node.args[0]]:
            return self._lowered[node.args[0]]
        arrays = self._arrays(node)
        args = [self._per_entry(arg, arrays[arg]) if arg in arrays else self._lowered[arg] for arg in node.args]
        return make(node.op, args, None if node.op == "gather" else node.data)

    def _ordinary(self, node: Node) -> Node:
        variables = self.layout.model.variables
        frames = np.arange(self.count) if self.layout.model.time == "series" else np.zeros((), np.int64)
        for member in node.scope:
            self._leads[member] = self.evaluator.lead(variables[member.name])
            self.variables[member] = list(variables).index(member.name) + (frames + member.lag) * len(variables)
        return node

    def _variable(self, original: Node, domain: States) -> Node:
        name = printing.text(original)
        while Member(name) in self._leads or name in self.layout.model.variables:  # two index arrays may print alike
            name += "'"
        source = declared(original).args[:1] if original.on_fields else []  # says which inputs the columns come from
        variable = self._stand_ins[original] = make("variable", source, Declaration(name))
        self.evaluator.memo(variable)[variable], self._leads[Member(name)] = domain, (1, domain.count)
        return variable

    def _column(self, node: Node) -> Node:
        view, whole = node.args[0], declared(node.args[0])
        if (variable := self._stand_ins.get(view)) is None:
            domain, entries = self.layout.evaluator.domain(whole), self.layout.entries(view)
            names = {other.data for other in self._nodes if other.op == "column" and other.args[0] is view}
            columns = {
                name: domain[name] for name in (names if names <= {*domain, "state"} else domain) if name in domain
            }
            if not (view is whole and entries.shape == self.shape) and any(len(c) > 1 for c in columns.values()):
                rows = self._rows(view)
                columns = {name: column[rows] if len(column) > 1 else column for name, column in columns.items()}
            variable = self._variable(view, States(**{"state": np.arange(domain.count)[None]} | columns))
            self.variables[variable.scope[0]] = entries
        return make("column", [variable], node.data)

    def _per_entry(self, node: Node, rank: int) -> Node:
        """An array as a value for each entry. Weights are looked up, which is how the gradient finds its way back."""
        values, shape = np.asarray(self._plain(node)), self._own_shape(node, rank)
        if not node.weighted:
            return self._laid_out(make("per_entry", [node], rank), values, values.shape[len(shape) :])
        places = enumerate(np.indices(shape, sparse=True))
        return make(
            "gather", [node, *(self._laid_out(make("per_entry", [], (shape, axis)), at, ()) for axis, at in places)]
        )

    def _laid_out(self, node: Node, values: np.ndarray, item: Shape) -> Node:
        spread = np.broadcast_to(values, (*self.shape, *item))
        self.evaluator.memo(node)[node] = spread.reshape(self.count, *(1,) * (LEAD - 1), *item)
        return node


def declared(view: Node) -> Node:
    """The field that a part is of. A variable or a whole field is itself."""
    return declared(view.args[0]) if view.op == "view" else view
