"""The elementwise operators, under their NumPy names, and how each operator is written."""

from enum import Enum
from typing import NamedTuple

import numpy as np

LOGIC, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(7)


class Notation(NamedTuple):
    """Templates over the arguments `{0}`, `{1}`, ... One that binds less tightly than it `needs` is bracketed."""

    text: str
    latex: str
    binds: int = ATOM
    needs: tuple[int, ...] = ()


class Rearrangement(Enum):
    """An index whose meaning depends on the shape of what it indexes."""

    TRANSPOSED = "T"
    FOLLOWING = 1  # for each entry of a cross product, the first of the two entries that it is made of
    PRECEDING = 2  # and the second

    def apply(self, array: np.ndarray) -> np.ndarray:
        if self is Rearrangement.TRANSPOSED:
            return array.T
        if array.shape not in ((2,), (3,)):
            raise ValueError
        return np.roll(array, -self.value) if len(array) == 3 else array[self.value - 1]


def _infix(text: str, latex: str, binds: int, left: int | None = None) -> Notation:
    return Notation(f"{{0}} {text} {{1}}", f"{{0}} {latex} {{1}}", binds, (left or binds, binds + 1))


def _compare(text: str, latex: str) -> Notation:
    return _infix(text, latex, COMPARISON, SUM)


def _connect(text: str, latex: str) -> Notation:
    return Notation(f"{{0}} {text} {{1}}", f"{{0}} {latex} {{1}}", LOGIC, (SUM, SUM))


# None of these is linear, so none may be applied to a weight.
FUNCTIONS: dict[str, Notation | None] = {
    "power": Notation("{0}**{1}", "{{{0}}}^{{{1}}}", POWER, (ATOM, ATOM)),
    "remainder": _infix("%", r"\bmod", PRODUCT),
    "floor_divide": _infix("//", "//", PRODUCT),
    "absolute": Notation("|{0}|", r"\left|{0}\right|"),
    "sqrt": Notation("sqrt({0})", r"\sqrt{{{0}}}"),
    "less": _compare("<", "<"),
    "less_equal": _compare("<=", r"\le"),
    "greater": _compare(">", ">"),
    "greater_equal": _compare(">=", r"\ge"),
    "equal": _compare("==", "="),
    "not_equal": _compare("!=", r"\ne"),
    "logical_and": _connect("&", r"\wedge"),
    "logical_or": _connect("|", r"\vee"),
    "logical_not": Notation("~{0}", r"\neg {0}", SIGN, (ATOM,)),
    **dict.fromkeys(["exp", "log", "log1p", "floor", "minimum", "maximum", "isnan"]),
    **dict.fromkeys(["sin", "cos", "tan", "tanh", "arcsin", "arccos", "arctan", "arctan2"]),
}

ARITHMETIC: dict[str, Notation | None] = {
    "add": Notation("{0} + {1}", "{0} + {1}", SUM, (SUM, SUM)),
    "subtract": _infix("-", "-", SUM),
    "multiply": _infix("*", r"\cdot", PRODUCT),
    "divide": Notation("{0} / {1}", r"\frac{{{0}}}{{{1}}}", PRODUCT, (PRODUCT, SIGN)),
    "negative": Notation("-{0}", "-{0}", SIGN, (SIGN,)),
}

ELEMENTWISE = FUNCTIONS | ARITHMETIC
COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
TRUTH_VALUED = COMPARISONS | {"logical_and", "logical_or", "logical_not", "isnan"}
STEPWISE = TRUTH_VALUED | {"floor", "floor_divide", "require"}  # constant but for jumps, so without a gradient

# An operator that is missing here is written as a call.
NOTATION = ELEMENTWISE | {
    "dot": _infix("@", r"\cdot", PRODUCT),
    "norm": Notation("|{0}|", r"\left\|{0}\right\|"),
    "squared_norm": Notation("|{0}|**2", r"\left\|{0}\right\|^2", POWER),
    "next": Notation("{0}.next", "{{{0}}}^{{\\prime}}", ATOM, (ATOM,)),
    "per_frame": Notation("{0}[t]", "{{{0}}}_t", ATOM, (ATOM,)),
}
