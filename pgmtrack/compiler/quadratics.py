"""Springs, recognised by their algebra: a term between two grids, expanded as a polynomial in the displacement.

A polynomial maps each monomial to its coefficient, an array (frames, types of a, types of b, *item), so the operators
of `arithmetic` work on coefficients as they do on any other value.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, compute, numeric
from pgmtrack.compiler.forms import depends_on_place, plain_exponent, require_number
from pgmtrack.dsl.node import Member, Node, make, outside_domains, walk
from pgmtrack.dsl.weights import Key

Monomial = tuple[int, ...]  # its unknowns, in order: those below, and then square roots
Polynomial = dict[Monomial, Any]  # always with a constant, at ()

_DX, _DY, _X, _Y, _FIRST_ROOT = range(5)  # the displacement, and a's own place
_SEPARABLE = ((), (_DX,), (_DX, _DX), (_DY,), (_DY, _DY))
_AXES = np.eye(2).reshape(2, *(1,) * LEAD, 2)
_LINEAR = {"add", "subtract", "negative", "sum", "vector", "select"}
_LINEAR_IN = {"divide": [0], "gather": [0], "where": [1, 2]}  # given the other arguments


class _NotQuadraticError(Exception):
    pass


@dataclass(eq=False)
class Quadratic:
    """A term between two grids that reads only their types and places, and so may be a spring."""

    term: Node
    scope: tuple[Member, ...]  # from where the displacement points, and to where
    one_level: bool  # it holds on a single level only: it reads pixels, or has no offset that would pair levels
    _last: tuple[object, np.ndarray | None] = (None, None)  # what it last read, and what came of it
    _last_nearby: tuple[object, bool] = (None, False)

    @classmethod
    def of(cls, term: Node) -> "Quadratic | None":
        offsets = {node.scope for node in walk([term], outside_domains) if node.op == "offset"}
        scope = next(iter(offsets), term.scope)
        reached = list(walk([term], lambda node: not is_leaf(node) and outside_domains(node)))
        opaque = any(node.op in ("variable", "kernel", "next") and not is_leaf(node) for node in reached)
        if opaque or len(offsets) > 1 or len(scope) != 2:
            return None
        return cls(term, scope, not offsets or any(map(is_position, reached)))

    @cached_property
    def _weights(self) -> list[Key] | None:
        """The weights that it reads, or None if it reads data too."""
        nodes = list(walk([self.term], lambda node: outside_domains(node) and node.op != "offset"))
        if any(node.op in ("input", "feature", "per_frame") for node in nodes):
            return None
        return [node.data.key for node in nodes if node.op == "weight"]

    def coefficients(
        self, value: Callable[[Node], Any], weights: Mapping[Key, np.ndarray], step: np.ndarray
    ) -> np.ndarray | None:
        """Those of 1, dx, dx**2, dy and dy**2, (frames, types of a, types of b, 5); None if the term has others.

        The last ones are kept, since a detector binds the same weights to every picture.
        """
        read = None if self._weights is None else (step.tobytes(), *(weights[key].tobytes() for key in self._weights))
        last = self._last
        if read is None or read != last[0]:
            last = self._last = read, _Expansion(value, self.scope, step).coefficients(self.term)
        return last[1]

    def holds_nearby(self, value: Callable[[Node], Any], free: Callable[[Node], bool], step: np.ndarray) -> bool:
        """Whether it is still a spring at other values of the `free` leaves. A cross term's weight may just be 0."""
        fixed = [None if free(node) else np.asarray(numeric(node, value(node))) for node in self._leaves]
        read = step.tobytes(), [own if own is None else (own.shape, own.tobytes()) for own in fixed]
        if read == (last := self._last_nearby)[0]:
            return last[1]
        rng = np.random.default_rng(0)

        def nudged(node: Node) -> Any:
            return numeric(node, value(node)) + rng.random(np.shape(value(node))) if free(node) else value(node)

        holds = _Expansion(nudged, self.scope, step).coefficients(self.term) is not None
        self._last_nearby = read, holds
        return holds

    @cached_property
    def _leaves(self) -> list[Node]:
        """Those that have a value of their own."""
        nodes = walk([self.term], lambda node: not is_leaf(node))
        return [node for node in nodes if is_leaf(node) and node.op != "offset" and not is_position(node)]


def is_position(node: Node) -> bool:
    return is_position(node.args[0]) if node.op == "next" else (node.op, node.data) == ("column", "xy")


@lru_cache(4096)
def is_leaf(node: Node) -> bool:
    """A displacement, a place, or something that depends on one variable's type at most."""
    return node.op == "offset" or is_position(node) or (len(node.scope) <= 1 and not depends_on_place(node))


def _is_sum_of_squares(node: Node) -> bool:
    if node.op in ("add", "sum"):
        return all(map(_is_sum_of_squares, node.args))
    twice = node.op in ("multiply", "dot") and node.args[0] is node.args[1]
    return twice or node.op == "squared_norm" or plain_exponent(node) == 2


@dataclass
class _Expansion:
    value: Callable[[Node], Any]
    scope: tuple[Member, ...]
    step: np.ndarray  # pixels in a cell of b
    done: dict[Node, Polynomial] = field(default_factory=dict)
    squares: dict[int, Polynomial] = field(default_factory=dict)  # of each root

    def coefficients(self, term: Node) -> np.ndarray | None:
        try:
            for node in walk([term], lambda node: not is_leaf(node)):
                self.done[node] = {m: c for m, c in self._expanded(node).items() if not m or np.count_nonzero(c)}
        except _NotQuadraticError:
            return None
        found = self.done[term]
        require_number(term, found[()].shape[LEAD:])
        if not found.keys() <= set(_SEPARABLE):
            return None
        return np.stack(np.broadcast_arrays(*(found.get(m, 0.0) for m in _SEPARABLE)), axis=-1, dtype=float)

    def _leaf(self, node: Node) -> Polynomial:
        if node.op == "offset":
            return {(): 0 * _AXES[0], (_DX,): _AXES[0], (_DY,): _AXES[1]}
        of_b = node.scope == self.scope[1:]
        if is_position(node):
            dx, dy = of_b * self.step * _AXES
            return {(): 0 * _AXES[0], (_X,): _AXES[0], (_Y,): _AXES[1], (_DX,): dx, (_DY,): dy}
        value = numeric(node, self.value(node))
        return {(): value.swapaxes(1, 2) if of_b else value}

    def _expanded(self, node: Node) -> Polynomial:
        if is_leaf(node):
            return self._leaf(node)
        args = [self.done[arg] for arg in node.args]
        unknown = [at for at, arg in enumerate(args) if len(arg) > 1]
        if not unknown or node.op in _LINEAR:
            return _linear(node, args, range(len(args)))
        if set(unknown) <= set(_LINEAR_IN.get(node.op, ())):
            return _linear(node, args, _LINEAR_IN[node.op])
        if node.op in ("multiply", "dot", "matmul"):
            return self._product(node, *args)
        if plain_exponent(node) == 1:
            return args[0]
        if plain_exponent(node) == 2 or node.op == "squared_norm":
            return self._product(make("multiply" if node.op == "power" else "dot", node.args[:1] * 2), args[0], args[0])
        if node.op == "norm":
            return self._root(self._product(make("dot", node.args * 2), args[0], args[0]))
        if node.op == "sqrt" and _is_sum_of_squares(node.args[0]) and args[0][()].ndim == LEAD:
            return self._root(args[0])
        raise _NotQuadraticError

    def _root(self, square: Polynomial) -> Polynomial:
        """A further unknown, which is gone again once it is squared, as in `(distance / sigma) ** 2`."""
        self.squares[unknown := _FIRST_ROOT + len(self.squares)] = square
        return {(): np.zeros((1,) * LEAD), (unknown,): np.ones((1,) * LEAD)}

    def _product(self, node: Node, left: Polynomial, right: Polynomial) -> Polynomial:
        total: Polynomial = {}
        for (one, first), (other, second) in product(left.items(), right.items()):
            coefficient = compute(node, [first, second], 1)
            squared = one == other and len(one) == 1 and one[0] in self.squares
            parts = self.squares[one[0]] if squared else {tuple(sorted(one + other)): np.ones((1,) * LEAD)}
            for monomial, scale in parts.items():
                if len(monomial) > 2 and np.count_nonzero(coefficient):
                    raise _NotQuadraticError
                item = (..., *(None,) * (coefficient.ndim - LEAD))
                total[monomial] = total.get(monomial, 0) + coefficient * scale[item]
        return total


def _linear(node: Node, args: list[Polynomial], linear: Sequence[int]) -> Polynomial:
    """An operator that is linear in some of its arguments, applied monomial by monomial."""

    def part(at: int, monomial: Monomial) -> Any:
        return args[at].get(monomial, np.zeros_like(args[at][()])) if at in linear else args[at][()]

    monomials = dict.fromkeys(monomial for arg in args for monomial in arg)
    return {m: compute(node, [part(at, m) for at in range(len(args))], 1) for m in monomials}
