"""Forms: terms with everything particular taken out.

Whatever depends on at most one variable is computed by NumPy and becomes a numbered *slot*. What remains is the same
for every limb of a model, holds no name or number of the user's, and is compiled once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, compute, item_shape
from pgmtrack.dsl import printing
from pgmtrack.dsl.node import Member, Node, make, outside_domains, walk
from pgmtrack.errors import ModelError

Shape = tuple[int, ...]

LONGEST_TUPLE = 4  # a kernel gets vectors up to this length as tuples, which live in registers
_CELLS_PER_OPERATOR, _CELLS_PER_KERNEL = 0.2, 150


class Slot(NamedTuple):
    number: int
    axis: int | None  # which of the factor's variables it has a value per state of
    whole: bool  # a kernel's argument, stored (frames, states, *item); otherwise (frames, *item, states)


@dataclass(frozen=True, eq=False)
class Form:
    """`root` is an expression over slots, and `fillers[slot.number]` is the node whose value fills a slot."""

    root: Node
    arity: int
    slots: tuple[Slot, ...]
    fillers: tuple[Node, ...]
    origins: tuple[tuple[Node, Node], ...]  # each node of `root`, arguments first, with the user's node behind it

    @property
    def term(self) -> Node:
        return self.origins[-1][1]

    @cached_property
    def cost(self) -> float:
        """The rough time of one entry in one frame, in cells of a dense max-plus product."""
        return sum(_CELLS_PER_KERNEL if node.op == "kernel" else _CELLS_PER_OPERATOR for node, _ in self.origins)

    def shapes(self, items: Sequence[Shape]) -> dict[Node, Shape]:
        """Every node's shape, given those of the slots. The term is computed on zeros, so errors name it."""
        values: dict[Node, np.ndarray] = {}
        shapes = {}
        for node, origin in self.origins:
            args = [values[arg] for arg in node.args]
            if node.op in _LEAF_SHAPES or node.op == "slot":
                shape = items[node.data.number] if node.op == "slot" else _LEAF_SHAPES[node.op]
                values[node] = np.broadcast_to(0.0, (1,) * LEAD * origin.varying + shape)
            else:
                indices = [np.zeros_like(arg) for arg in args[1:]] if node.op == "gather" else args[1:]
                with np.errstate(all="ignore"):
                    values[node] = compute(origin, [*args[:1], *indices], frames=1)
            shapes[node] = item_shape(origin, values[node])
        require_number(self.term, shapes[self.root])
        return shapes


_LEAF_SHAPES: dict[str, Shape] = {"kernel": (), "exponent": (), "displacement": (2,), "place": (2,)}


def require_number(term: Node, shape: Shape) -> None:
    if shape:
        raise ModelError(
            f"The term {printing.text(term)} has shape {shape}, and a term must be one number. "
            "Reduce it with .sum(), @ or pg.norm, or index it by a variable."
        )


def is_tuple(shape: Shape) -> bool:
    """Whether a kernel's argument of this shape arrives as a number or tuple, rather than an array."""
    return len(shape) <= 1 and all(0 < size <= LONGEST_TUPLE for size in shape)


def _lift(
    root: Node, scope: Sequence[Member], is_filler: Callable[[Node], bool], leaf: Callable[[Node], Node | None]
) -> Form:
    slots: dict[tuple[Node, bool], Slot] = {}
    origins: dict[Node, Node] = {}

    def visit(node: Node, whole: bool = False) -> Node:
        if special := leaf(node):
            lifted = special
        elif is_filler(node):
            axis = (scope.index(node.scope[0]) if scope else 0) if node.scope else None
            lifted = make("slot", (), slots.setdefault((node, whole), Slot(len(slots), axis, whole)))
        else:
            args = [visit(arg, node.op == "kernel") for arg in node.args[: 1 if _has_plain_exponent(node) else None]]
            if _has_plain_exponent(node):  # part of the structure: it is what makes a term quadratic
                args.append(make("exponent", (), float(node.args[1].data.value)))
                origins.setdefault(args[1], node.args[1])
            lifted = make(node.op, args, node.data)
        origins.setdefault(lifted, node)
        return lifted

    lifted = visit(root)
    fillers = tuple(node for node, _ in slots)
    return Form(lifted, max(len(scope), 1), tuple(slots.values()), fillers, tuple(origins.items()))


def _has_plain_exponent(node: Node) -> bool:
    return node.op == "power" and node.args[1].op == "constant" and np.ndim(node.args[1].data.value) == 0


def term_form(term: Node, scope: Sequence[Member]) -> Form:
    """The form of a term over two or more variables."""
    return _lift(term, scope, lambda node: len(node.scope) <= 1, lambda node: None)


def call_form(call: Node) -> Form:
    """The form of a kernel on its own, applied along one list of states."""
    return _lift(call, (), lambda node: node is not call, lambda node: None)


def depends_on_place(node: Node) -> bool:
    """False if all that it asks of its variables is their types."""
    readers = (n for n in walk([node], outside_domains) if any(arg.op == "variable" for arg in n.args))
    return any((reader.op, reader.data) != ("column", "type") for reader in readers)


def _is_position(node: Node) -> bool:
    return _is_position(node.args[0]) if node.op == "next" else (node.op, node.data) == ("column", "xy")


@dataclass(frozen=True, eq=False)
class SpringForm:
    """A term between two grids that reads only their types and places. Its slots have a value per type."""

    form: Form
    scope: tuple[Member, ...]  # from where the displacement points, and to where
    one_level: bool  # it holds on a single level only: it reads pixels, or has no offset that would pair levels


def spring_form(term: Node) -> SpringForm | None:
    """The term as a function of the displacement, if it reads nothing else of its variables but their types."""
    offsets = {node.scope for node in walk([term], outside_domains) if node.op == "offset"}
    scope = next(iter(offsets), term.scope)
    if len(offsets) > 1 or len(scope) != 2:
        return None

    def leaf(node: Node) -> Node | None:
        if node.op == "offset":
            return make("displacement")
        return make("place", (), scope.index(node.scope[0])) if _is_position(node) else None

    def is_filler(node: Node) -> bool:
        return len(node.scope) <= 1 and not depends_on_place(node)

    reached = list(walk([term], lambda node: not leaf(node) and not is_filler(node) and outside_domains(node)))
    if any(node.op in ("variable", "kernel", "next") and not leaf(node) and not is_filler(node) for node in reached):
        return None
    return SpringForm(_lift(term, scope, is_filler, leaf), scope, not offsets or any(map(_is_position, reached)))
