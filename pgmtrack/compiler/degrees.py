"""Recognising, without data, that terms are quadratic in continuous variables, or robust losses of such terms."""

from weakref import WeakKeyDictionary

from pgmtrack.dsl import printing
from pgmtrack.dsl.continuous import unit_huber
from pgmtrack.dsl.expression import Expr, operand
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Node, later, make
from pgmtrack.errors import ModelError

DATA, AFFINE, QUADRATIC, ROBUST = range(4)
PRODUCTS = ("multiply", "dot", "matmul")
_LINEAR = ("add", "subtract", "negative", "sum", "select", "vector", "next")


class Degrees:
    """A model's terms in few operators, and the degree of each of their nodes that has a variable.

    There, "next" wraps only variables, a square is a product, and Huber's loss is the one operator "huber".
    """

    def __init__(self, model: Model) -> None:
        self._degrees: dict[Node, int] = {}
        self._plain: dict[Node, Node] = {}
        self.terms: dict[Node, Node] = {}
        for self._term in model.terms:
            self.terms[self._term] = self._rewritten(self._term)

    def __getitem__(self, node: Node) -> int:
        return self._degrees.get(node, DATA)

    def is_atom(self, node: Node) -> bool:
        """Whether it is a product of variables or a loss, rather than a linear function of its arguments."""
        return self[node] > max(AFFINE, *(self[arg] for arg in node.args))

    def _rewritten(self, node: Node) -> Node:
        if not node.scope:
            return node
        if node not in self._plain:
            if (simpler := _simpler(node)) is not node:
                self._plain[node] = self._rewritten(simpler)
            else:
                plain = node if node.op == "variable" else make(node.op, map(self._rewritten, node.args), node.data)
                self._degrees[plain], self._plain[node] = self._degree(plain, node), plain
        return self._plain[node]

    def _degree(self, node: Node, written: Node) -> int:
        degrees = [self[arg] for arg in node.args]
        match node.op, degrees:
            case "variable", _:
                return AFFINE
            case "isnan", _:  # data make it so, whatever the variables' values
                return DATA
            case op, _ if not any(degrees) and op not in ("feature", "kernel"):
                return DATA
            case op, _ if op in _LINEAR or (op in PRODUCTS and not all(degrees)):
                return max(degrees)
            case ("divide", [_, 0]) | ("where", [0, _, _]):
                return max(degrees)
            case op, [1, 1] if op in PRODUCTS:
                return QUADRATIC
            case "log" | "log1p" | "huber", [2]:
                return ROBUST
        part = "" if written is self._term else f", because of {printing.text(written)}"
        raise ModelError(
            f"The term {printing.text(self._term)} is not quadratic in its continuous variables{part}. Use squares and "
            "products of sums of them, or pg.huber or pg.cauchy of such a sum. Linearise the rest about an estimate, "
            "and pg.clamp what is to be held."
        )


def _simpler(node: Node) -> Node:
    """The same value, one step nearer to the few operators."""
    first = node.args[0]
    if node.op == "next":
        inner = first if first.op != "next" else _simpler(first)
        return node if inner.op in ("variable", "next") else make(inner.op, map(later, inner.args), inner.data)
    if node.op == "squared_norm":
        return make("dot", [first, first])
    if node.op == "where" and first.op == "less" and node is _huber_of(first.args[0]):
        return make("huber", first.args[:1])
    if node.op == "power" and node.args[1] in (operand(2), operand(2.0)):
        if first.op in ("norm", "absolute"):
            return make("squared_norm", first.args) if first.op == "norm" else make("multiply", first.args * 2)
        if first.op in ("multiply", "divide") and any(arg.op in ("norm", "absolute") for arg in first.args):
            return make(first.op, [make("power", [arg, node.args[1]]) for arg in first.args])
        return make("multiply", [first, first])
    return node


def _huber_of(spread: Node) -> Node:
    return unit_huber(Expr(spread)).node


_known: WeakKeyDictionary[Model, Degrees] = WeakKeyDictionary()


def degrees(model: Model) -> Degrees:
    if model not in _known:
        _known[model] = Degrees(model)
    return _known[model]
