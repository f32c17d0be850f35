"""Forms: terms with everything particular taken out.

Whatever depends on at most one variable is computed by NumPy and becomes a numbered *slot*. What remains is the same
for every limb of a model, holds no name or number of the user's, and is compiled once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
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
            if node.op in ("slot", "kernel", "exponent"):
                shape = items[node.data.number] if node.op == "slot" else ()
                values[node] = np.broadcast_to(0.0, (1,) * LEAD * origin.varying + shape)
            else:
                indices = [np.zeros_like(arg) for arg in args[1:]] if node.op == "gather" else args[1:]
                with np.errstate(all="ignore"):
                    values[node] = compute(origin, [*args[:1], *indices], frames=1)
            shapes[node] = item_shape(origin, values[node])
        require_number(self.term, shapes[self.root])
        return shapes


def require_number(term: Node, shape: Shape) -> None:
    if shape:
        raise ModelError(
            f"The term {printing.text(term)} has shape {shape}, and a term must be one number. "
            "Reduce it with .sum(), @ or pg.norm, or index it by a variable."
        )


def is_tuple(shape: Shape) -> bool:
    """Whether a kernel's argument of this shape arrives as a number or tuple, rather than an array."""
    return len(shape) <= 1 and all(0 < size <= LONGEST_TUPLE for size in shape)


def _lift(root: Node, scope: Sequence[Member], is_filler: Callable[[Node], bool]) -> Form:
    slots: dict[tuple[Node, bool], Slot] = {}
    origins: dict[Node, Node] = {}

    @cache
    def visit(node: Node, whole: bool) -> Node:
        if is_filler(node):
            axis = (scope.index(node.scope[0]) if scope else 0) if node.scope else None
            lifted = make("slot", (), slots.setdefault((node, whole), Slot(len(slots), axis, whole)))
        elif (exponent := plain_exponent(node)) is not None:  # part of the structure, so that a square is a product
            origins.setdefault(power := make("exponent", (), exponent), node.args[1])
            lifted = make("power", [visit(node.args[0], False), power])
        else:
            lifted = make(node.op, [visit(arg, node.op == "kernel") for arg in node.args], node.data)
        origins.setdefault(lifted, node)
        return lifted

    lifted = visit(root, False)
    fillers = tuple(node for node, _ in slots)
    return Form(lifted, max(len(scope), 1), tuple(slots.values()), fillers, tuple(origins.items()))


def plain_exponent(node: Node) -> float | None:
    """The exponent of a power, if it is one number that is written in the term."""
    plain = node.op == "power" and node.args[1].op == "constant" and np.ndim(node.args[1].data.value) == 0
    return float(node.args[1].data.value) if plain else None


def term_form(term: Node, scope: Sequence[Member]) -> Form:
    """The form of a term over two or more variables."""
    return _lift(term, scope, lambda node: len(node.scope) <= 1)


def call_form(call: Node) -> Form:
    """The form of a kernel on its own, applied along one list of states."""
    return _lift(call, (), lambda node: node is not call)


def depends_on_place(node: Node) -> bool:
    """False if all that it asks of its variables is their types."""
    readers = (n for n in walk([node], outside_domains) if any(arg.op == "variable" for arg in n.args))
    return any((reader.op, reader.data) != ("column", "type") for reader in readers)
