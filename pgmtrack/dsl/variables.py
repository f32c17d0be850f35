"""Variables, their domains, and the inputs that a model is bound to."""

from collections.abc import Hashable, Iterable
from numbers import Real as Number
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgmtrack.dsl.continuous import Real
from pgmtrack.dsl.expression import Expr, apply, checked, operand
from pgmtrack.dsl.node import Declaration, Literal, Node, later, make
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.states import States

MOST_LABELS = 10_000_000


class Input(Expr):
    """A value that `bind` supplies: a video, labels, an array, a domain, anything that a feature takes.

    Its items and attributes are expressions too, as in `pg.Input("lengths")["arm"]`.

    Parameters
    ----------
    name
        The keyword under which `bind` gets it.
    """

    __slots__ = ()

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or name == "weights":
            raise ModelError(f'An input needs a name other than "weights", as in pg.Input("video"), not {name!r}.')
        super().__init__(make("input", (), name))


class GridDomain(NamedTuple):
    node: Node
    types: int


def grid(pyramid: Any, size: tuple[int, int] = (1, 1), types: int = 1) -> GridDomain:
    """The domain of all places, at all levels, where a window fits on a feature pyramid.

    Its columns are `xy` and `box`, in pixels, and `level`, `row` and `column`.

    Parameters
    ----------
    pyramid
        A `Pyramid`, or an input or feature that gives one. An array (rows, columns) or (rows, columns, channels) is a
        pyramid of one level, with cells of one pixel.
    size
        The window's rows and columns, in cells.
    types
        How many types the variable has at each place.
    """
    if np.shape(size) != (2,) or min(size) < 1:
        raise ModelError(f"A grid's size is (rows, columns), each at least 1, not {size!r}.")
    return GridDomain(make("grid", [as_is(pyramid)], (int(size[0]), int(size[1]))), types)


def as_is(value: Any) -> Node:
    """The node for a value that reaches Python code unchanged."""
    return value.node if isinstance(value, Expr) else make("constant", (), Literal.of(value))


class _Certain(Expr):
    """A variable compared with itself, which a dictionary does. That much is known without solving."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True


class Variable(Expr):
    """An unknown that takes one state of its domain.

    The domain's columns are its attributes: `wrist.xy`, `wrist.score`. There are always `state` and `type`.

    Parameters
    ----------
    name
        Unique in its model. Solutions and marginals are read by it, or by the variable itself.
    domain
        A number of states, a list of labels, a `grid`, or `States`, which an input or a feature may give. With
        `Real` the variable is continuous: it has no columns, and is itself a number or an array.
    types
        It also takes one of this many types, such as the components of a mixture. Weights may be indexed by `v.type`.
    optional
        Whether it may be absent, which `v.present` tells. The parts of a term that read any other column of it then
        add nothing.
    """

    __slots__ = ("_declared", "_lag")

    def __init__(self, name: str, domain: Any, types: int = 1, *, optional: bool = False) -> None:
        if not isinstance(name, str):
            raise ModelError(f'A variable needs a name first, as in pg.Variable("wrist", domain), not {name!r}.')
        labels = None
        if isinstance(domain, GridDomain):
            source, types = domain.node, domain.types if types == 1 else types
        elif isinstance(domain, Expr | States):
            source = as_is(domain)
        elif isinstance(domain, Real):
            if types != 1 or optional:
                raise ModelError(f'Variable "{name}" is continuous, so it can have no types, and can\'t be optional.')
            source = make("real", (), domain.shape)
        else:
            labels = _labels(name, domain)
            source = make("labels", (), Literal.of(labels))
        if not isinstance(types, int | np.integer) or types < 1:
            raise ModelError(f'Variable "{name}" needs a whole number of types, at least 1, not {types!r}.')
        if optional and (types > 1 or source.op == "grid"):
            raise ModelError(f'Variable "{name}" can be optional only without types, on labels or on pg.States.')
        declared = Declaration(name, int(types), labels, optional=bool(optional))
        self.node = self._declared = make("variable", [source], declared)
        self._lag = 0

    @property
    def name(self) -> str:
        return self._name

    @property
    def _name(self) -> str:
        return self._declared.data.name

    @property
    def _real(self) -> bool:
        return self._declared.args[0].op == "real"

    @property
    def next(self) -> "Variable":
        """This variable in the following frame."""
        following = object.__new__(Variable)
        following.node, following._declared, following._lag = later(self.node), self._declared, self._lag + 1
        return following

    @property
    def x(self) -> Expr:
        return self.xy[0]

    @property
    def y(self) -> Expr:
        return self.xy[1]

    if not TYPE_CHECKING:  # these are names of columns here, and not what they are for other expressions
        max, min, T = (property(itemgetter(name)) for name in ("max", "min", "T"))

    def _derive(self, op: str, *args: Node, data: Hashable = None) -> Node:
        node = make(op, [self._declared, *args], data)
        for _ in range(self._lag):
            node = later(node)
        return node

    def __getattr__(self, name: str) -> Expr:
        if name.startswith("_") or name == "node":
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: Any) -> Expr:
        """A column whose name can't be an attribute; of a continuous variable, some entries."""
        if self._real:
            value = Expr(self.node)
            return value[name] if not isinstance(name, str) else value if name == "xy" else getattr(value, name)
        if not isinstance(name, str):
            raise ModelError(f"{self}[{name!r}] names no column. Index a column instead, as in {self}.xy[0].")
        return Expr(self._derive("column", data=name))

    def as_index(self) -> Node:
        return self.node if self._real else self["state"].node

    def as_operand(self) -> Node:
        if self._real:
            return self.node
        labels = self._declared.data.labels
        if labels is None:
            raise ModelError(f'Variable "{self._name}" is not a number. Use one of its columns, such as {self}.xy.')
        if not are_numbers(labels):
            raise ModelError(
                f'The labels of "{self._name}" are not numbers. Compare it with ==, or index a table by it.'
            )
        return self["label"].node

    def __eq__(self, other: Any) -> Expr:  # type: ignore[override]
        mine = self._declared.data.labels
        if isinstance(other, Variable):
            return self._same_as(other)
        if mine is None or are_numbers(mine):
            return apply("equal", self, other)
        if isinstance(other, Expr):
            raise ModelError(
                f'The labels of "{self._name}" are not numbers. Compare {self}.state with {other} instead.'
            )
        if other not in mine:
            raise ModelError(unknown(f'label of "{self._name}" called', other, mine))
        return self["state"] == mine.index(other)

    def __ne__(self, other: Any) -> Expr:  # type: ignore[override]
        return ~(self == other)

    def _same_as(self, other: "Variable") -> Expr:
        mine, theirs = self._declared.data.labels, other._declared.data.labels
        if self._declared.args[0] is other._declared.args[0]:
            same = Expr(self.as_index()) == Expr(other.as_index())
            return _Certain(same.node) if self.node is other.node else same
        if mine is None or theirs is None:
            raise ModelError(
                f"{self} and {other} have different domains. Compare columns, as in {self}.xy == {other}.xy."
            )
        if are_numbers(mine) and are_numbers(theirs):
            return apply("equal", self, other)
        matches = np.array([theirs.index(label) if label in theirs else -1 for label in mine])
        return constant(matches)[self] == other["state"]

    __hash__ = Expr.__hash__


def labels_of(value: Any) -> tuple[Hashable, ...] | None:
    """The labels of a variable that was declared with some."""
    return value._declared.data.labels if isinstance(value, Variable) else None


def are_numbers(labels: Iterable[Hashable]) -> bool:
    return all(isinstance(label, Number) for label in labels)


def _labels(name: str, domain: Any) -> tuple[Hashable, ...]:
    labels = range(domain) if isinstance(domain, int | np.integer) else domain
    if isinstance(labels, np.ndarray) and labels.ndim == 1:
        labels = labels.tolist()
    if not isinstance(labels, list | tuple | range) or not 0 < len(labels) <= MOST_LABELS:
        raise ModelError(
            f'The domain of "{name}" must be a number of states or a list of labels (1 to {MOST_LABELS:,} of them), '
            "pg.grid(...), or candidates: pg.States(xy=points[None]), or an input or feature that gives those."
        )
    if not all(isinstance(label, Hashable) for label in labels) or len(set(labels)) < len(labels):
        raise ModelError(f'The labels of "{name}" must be different numbers, strings or tuples.')
    return tuple(labels)


def constant(value: Any) -> Expr:
    """An array as an expression, so that a variable can index it: `pg.constant(table)[a, b]`."""
    return Expr(operand(value))


def _on_grid(function: str, variable: Any) -> Node:
    domain = variable._declared.args[0] if isinstance(variable, Variable) else None
    if domain is None or domain.op != "grid":
        raise ModelError(f"pg.{function} needs a variable whose domain is a pg.grid, and {variable} is not one.")
    return domain


def patch(variable: Variable) -> Expr:
    """The window (rows, columns, channels) at a grid variable's place. `weights @ patch` is a correlation."""
    _on_grid("patch", variable)
    return Expr(variable._derive("patch"))


def offset(a: Variable, b: Variable) -> Expr:
    """The vector (x, y) from a to b. On grids it counts in b's cells, and its term pairs equal levels only."""
    if not any(isinstance(v, Variable) and v._declared.args[0].op == "grid" for v in (a, b)):
        return point(b) - point(a)
    _on_grid("offset", a)
    cells = _on_grid("offset", b)
    places = [v._derive("cells", cells) for v in (a, b)]
    return checked("offset", [*places, a["level"].node, b["level"].node])


def point(value: Any) -> Expr:
    """A variable's `xy`; anything else as it is."""
    return value.xy if isinstance(value, Variable) and value._declared.data.labels is None else constant(value)
