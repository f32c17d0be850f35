"""The expression tree behind the DSL.

Nodes are interned: equal expressions are one object. So identity is structural equality, and a memo keyed on nodes
computes whatever is written twice only once.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

PATH_OPS = frozenset({"path_sum", "path_mean", "path_max", "path_var", "path_reach"})
COLLECTIVE_OPS = frozenset({"all_different", "count", "total"})  # one number from many variables or entries
_SUMS = ("add", "subtract")


class Member(NamedTuple):
    """A variable as a term meets it: in the term's own frame, or `lag` frames later."""

    name: str
    lag: int = 0


class Declaration(NamedTuple):
    """The data of a "variable" or "field" node, whose first argument is its domain."""

    name: str
    types: int = 1
    labels: tuple[Hashable, ...] | None = None
    path: bool = False  # one state holds for all frames
    optional: bool = False  # it has one more state, in which it is absent


class Node:
    """An operation `op` on `args`, with static `data`. Build one with `make`, and never change it."""

    op: str
    args: tuple["Node", ...]
    data: Any
    variable: "Node | None"  # the first that it depends on
    varying: bool  # has a value per state or frame, rather than just one
    timed: bool  # differs from frame to frame, outside any path operator
    span: int  # how many frames it looks ahead
    depth: int  # of the tree below it
    on_paths: bool  # its variables are whole paths
    weighted: bool  # has a weight that learning optimises
    tuned: bool  # changes with the weights, the fitted ones included
    on_fields: bool  # has a value for each entry of a field
    collective: bool  # has a field or one of the `COLLECTIVE_OPS`
    optional: bool  # reads an optional variable, outside those

    def __init__(self, op: str, args: tuple["Node", ...], data: Any) -> None:
        self.op, self.args, self.data, self.variable, self.span, self.depth = op, args, data, None, 0, 0
        self.varying = self.timed = self.on_paths = self.weighted = self.tuned = False
        self.on_fields = self.collective = self.optional = False
        for arg in args:
            self.variable = self.variable or (arg if arg.op == "variable" else arg.variable)
            self.span, self.depth = max(self.span, arg.span), max(self.depth, arg.depth + 1)
            self.varying |= arg.varying
            self.timed |= arg.timed
            self.on_paths |= arg.on_paths
            self.weighted |= arg.weighted
            self.tuned |= arg.tuned
            self.on_fields |= arg.on_fields
            self.collective |= arg.collective
            self.optional |= arg.optional
        if op not in _SUMS:
            self.scope = args[0].scope if len(args) == 1 else _members(args)
        if op == "variable":
            self.scope, self.span, self.on_paths, self.optional = (Member(data.name),), 0, data.path, data.optional
            self.varying = self.timed = True
        elif op == "field":
            self.scope, self.optional = (Member(data.name),), data.optional
            self.varying = self.on_fields = self.collective = True
        elif op in COLLECTIVE_OPS:
            self.varying, self.collective, self.on_fields, self.optional = True, True, False, False
        elif op == "weight":
            self.weighted, self.tuned = data.optimised, True
        elif op in ("per_frame", "per_entry"):
            self.varying = self.timed = True
        elif op in PATH_OPS:
            self.varying, self.timed, self.span = True, False, 0
        elif op == "next":
            self.span += 1
            if not self.on_paths:
                self.scope = tuple(Member(name, lag + 1) for name, lag in self.scope)

    @cached_property
    def scope(self) -> tuple[Member, ...]:
        """The variables that it depends on, in order of appearance.

        A sum's are listed only on demand, or adding up n terms would take n^2 steps.
        """
        return _members(node for node in walk([self], lambda node: node.op in _SUMS) if node.op not in _SUMS)

    def __reduce__(self) -> tuple[Any, ...]:
        return make, (self.op, self.args, self.data)


def _members(nodes: Iterable[Node]) -> tuple[Member, ...]:
    return tuple({member: None for node in nodes for member in node.scope})


_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()
shown_as: WeakKeyDictionary[Node, Node] = WeakKeyDictionary()  # the call of a `@term` that built a node, for printing


def make(op: str, args: Iterable[Node] = (), data: Hashable = None) -> Node:
    """The one node with this content."""
    key = (op, tuple(args), data)
    return _interned.get(key) or _interned.setdefault(key, Node(*key))


@dataclass(frozen=True)
class Literal:
    """A Python value in a node. Numbers, arrays and containers are equal by content, other objects by identity."""

    value: Any = field(compare=False)
    key: Hashable

    @classmethod
    def of(cls, value: Any) -> "Literal":
        # Copied, so that editing the original can't change a model.
        value = copy(value) if isinstance(value, np.ndarray | list | dict) else value
        return cls(value, _content(value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Literal.of, (self.value,)  # the key may hold an address


def _content(value: Any) -> Hashable:
    match value:
        case np.ndarray() if value.dtype != object:
            return value.dtype.str, value.shape, blake2b(value.tobytes()).hexdigest()
        case tuple() | list():
            return type(value).__name__, *map(_content, value)
        case dict():
            return "dict", *map(_content, value.items())
        case int() | float() | str() | slice() | np.generic() | None:
            return repr(value)
    return repr(value) if value is Ellipsis else id(value)


def walk(roots: Iterable[Node], enter: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each node once, after its arguments, which are visited only where `enter` allows. Sums of any length are safe."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(list(roots)))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                if enter(node) and node.args:
                    stack.append((node, iter(node.args)))
                    break
                yield node
        else:
            if finished := stack.pop()[0]:
                yield finished


def outside_domains(node: Node) -> bool:
    """For `walk`: a variable's domain is no part of the expression that uses the variable."""
    return node.op not in ("variable", "field")


def substitute(root: Node, replace: Callable[[Node], Node | None]) -> Node:
    """`root` with each topmost node for which `replace` gives a node exchanged for it."""
    new: dict[Node, Node] = {}

    def enter(node: Node) -> bool:
        replacement = replace(node)
        if replacement is not None or not outside_domains(node):
            new[node] = replacement or node
        return node not in new

    for node in walk([root], enter):
        if node not in new:
            new[node] = make(node.op, (new[arg] for arg in node.args), node.data)
            if node in shown_as and new[node] is not node:
                shown_as[new[node]] = substitute(shown_as[node], replace)
    return new[root]


def later(node: Node) -> Node:
    """The same expression one frame on. A "next" node wraps at most one variable, and no weight."""
    if not node.timed:
        return node
    if len(node.scope) > 1 or node.weighted:
        return make(node.op, map(later, node.args), node.data)
    return make("next", [node])
