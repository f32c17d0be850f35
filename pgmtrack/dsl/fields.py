"""`Field`: an array of variables, which terms use as NumPy uses an array."""

from collections.abc import Hashable, Iterator
from typing import Any, NoReturn

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.node import Node, make
from pgmtrack.dsl.variables import GridDomain, Variable, as_is
from pgmtrack.errors import ModelError


class Field(Variable):
    """An array of variables with equally many states: the pixels of a picture, or the rows of an assignment.

    Slices and index arrays pick entries, as in NumPy. A term over them counts once for each entry, and becomes one
    group of factors. Arrays in the term broadcast against the entries, and `table[..., x]` gives each its own row.

    Parameters
    ----------
    name
        What `solution[name]` finds it by.
    shape
        A whole number or a tuple of them. An input or a feature may give either, as `pg.Input("image").shape` does.
        None is one entry for each row of the domain.
    domain
        A number of states, a list of labels, or `States`, which an input or a feature may give. Their columns are
        shaped (entries, states, ...), with the entries in C order, or (1, states, ...) if all entries share them.
    optional
        Whether each entry may also be absent, as for a `Variable`.

    Examples
    --------
    >>> x = pg.Field("x", (480, 640), 16)
    >>> model = pg.Model(pg.Input("scores")[..., x], -2 * (x[:, 1:] != x[:, :-1]), -2 * (x[1:] != x[:-1]))
    """

    __slots__ = ()

    def __init__(self, name: str, shape: Any, domain: Any, *, optional: bool = False) -> None:
        if isinstance(domain, GridDomain):
            raise ModelError(f'Field "{name}" can\'t have a pg.grid as its domain. Give its places as pg.States.')
        if not isinstance(name, str):
            raise ModelError(f'A field needs a name first, as in pg.Field("x", (rows, columns), 16), not {name!r}.')
        entry = Variable(name, domain, optional=optional).node
        lengths = [] if shape is None else list(shape) if isinstance(shape, tuple | list) else [shape]
        if not all(isinstance(n, Expr) or (isinstance(n, int | np.integer) and n >= 0) for n in lengths):
            raise ModelError(
                f'The shape of field "{name}" must be whole numbers, as in (rows, columns), not {shape!r}.'
            )
        args = [entry.args[0], *map(as_is, lengths)]
        if any(arg.varying for arg in args):
            raise ModelError(f'The shape and domain of field "{name}" can\'t depend on a variable or on the frame.')
        self.node = self._declared = make("field", args, entry.data)
        self._lag = 0

    @property
    def name(self) -> Any:
        """The field's name, or `(name, row, column)` and the like for a part that whole numbers picked."""
        keys = _keys(self.node)
        if not all(key.op == "constant" and isinstance(key.data.value, int | np.integer) for key in keys):
            raise ModelError(f"{self} has no name of its own. Look up the whole field, and index the result.")
        return (self._name, *(int(key.data.value) for key in keys)) if keys else self._name

    @property
    def next(self) -> NoReturn:
        raise ModelError(f"{self} is a field, and has no frames. Give it an axis for time, and use x[1:] and x[:-1].")

    def _derive(self, op: str, *args: Node, data: Hashable = None) -> Node:
        return make(op, [self.node, *args], data)

    def __getitem__(self, key: Any) -> Any:
        """Some of the entries; or a column, if the key is a string."""
        if isinstance(key, str):
            return super().__getitem__(key)
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, Expr) and each.node.varying for each in keys):
            raise ModelError(f"The entries of {self} are picked by slices, numbers and arrays, and not by a variable.")
        view = object.__new__(Field)
        view.node, view._declared, view._lag = make("view", [self.node, *map(as_is, keys)]), self._declared, 0
        return view

    def __iter__(self) -> Iterator["Field"]:  # type: ignore[override]
        raise TypeError(f"{self} is one array, and terms use it whole. Pick entries by slices or by index arrays.")


def _keys(node: Node) -> list[Node]:
    return [*_keys(node.args[0]), *node.args[1:]] if node.op == "view" else []
