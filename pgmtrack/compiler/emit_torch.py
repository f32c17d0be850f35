"""From a scalar expression, the one that `emit` takes, to the source of a torch function over all entries at once.

Each loop becomes an axis. The statements are the same ones, with their branches and NumPy's names rewritten.
"""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from pgmtrack.compiler.arithmetic import LONGEST_UNROLLED
from pgmtrack.compiler.forms import Form, Shape
from pgmtrack.compiler.scalars import scalar
from pgmtrack.dsl.node import Node, walk
from pgmtrack.dsl.operators import STEPWISE

_NAMES = {"equal": "eq", "power": "pow"}
_PROCESSOR_ONLY = {"kernel", "remainder", "floor_divide"}  # torch's compiler does not round the last two as NumPy does
_ROUNDED_OTHERWISE = {"path_sum", "path_mean", "path_var", "exp", "log", "log1p", "tanh", "sin", "cos", "tan"}
_ROUNDED_OTHERWISE |= {"arcsin", "arccos", "arctan", "arctan2"}
_SUMS = {"sum", "dot", "matmul", "norm", "squared_norm"}


class TorchSource(NamedTuple):
    text: str
    nests: tuple[tuple[str, ...], ...]  # the extents of the loops around each reduction's body

    def width(self, frames: int) -> int:
        """The cells that one entry takes to compute."""
        sizes = ([frames if "frames" in extent else int(extent) for extent in nest] for nest in self.nests)
        return max(map(math.prod, sizes), default=1)


@lru_cache(256)
def torch_source(form: Form, items: tuple[Shape, ...]) -> TorchSource | None:
    """None if the form calls a kernel, or if a last bit that torch may round otherwise could decide a branch."""
    if any(node.op in _PROCESSOR_ONLY for node in walk([form.root])):
        return None
    shapes = form.shapes(items)
    steps = [arg for node in walk([form.root]) for arg in _deciding(node)]
    if any(_rounds_otherwise(node, shapes) for node in walk(steps)):
        return None
    writer = _Writer()
    result = writer.name(scalar(form, shapes, ()), {}, ())
    lines = [
        "real = lambda value: as_real(value, slot0)",
        "inf, nan = real(math.inf), real(math.nan)",
        *(f"state{axis} = ranks(states[{axis}])" for axis in range(form.arity)),
        *writer.lines,
        f"return {result}",
    ]
    slots = "".join(f", slot{slot.number}" for slot in form.slots)
    tree = ast.parse("\n    ".join([f"def entries(frame, frames, states{slots}):", *lines]))
    return TorchSource(ast.unparse(_OnTensors().visit(tree)), tuple(writer.nests))


def _deciding(node: Node) -> tuple[Node, ...]:
    """The arguments of a node at whose last bit its value may jump."""
    return node.args if node.op in STEPWISE else {"where": node.args[:1], "gather": node.args[1:]}.get(node.op, ())


def _rounds_otherwise(node: Node, shapes: Mapping[Node, Shape]) -> bool:
    if node.op == "power":
        return node.args[1].op != "exponent" or node.args[1].data not in (0.5, 1, 2)
    return node.op in _ROUNDED_OTHERWISE or (node.op in _SUMS and math.prod(shapes[node.args[0]]) > LONGEST_UNROLLED)


@dataclass
class _Writer:
    """One statement for each node, and for each choice of the loops whose indices it reads."""

    lines: list[str] = field(default_factory=list)
    nests: list[tuple[str, ...]] = field(default_factory=list)
    _names: dict[Any, str] = field(default_factory=dict)

    def name(self, root: Node, indices: Mapping[str, str], nest: tuple[str, ...]) -> str:
        names: dict[Node, str] = {}
        for node in walk([root], lambda node: node.op != "reduction"):
            if node.op == "reduction":
                loop, inner = node.data, (*nest, node.data.extent)
                index = self._assigned(f"loop({loop.extent}, {len(nest)}, frame)")
                body = self.name(node.args[0], {**indices, loop.loop_index: index}, inner)
                names[node] = self._assigned(f"reduction({loop.combine!r}, {body}, {index})")
                self.nests.append(inner)
            elif node.args:
                names[node] = self._assigned(node.data.template.format(*(names[arg] for arg in node.args)))
            else:
                names[node] = indices.get(node.data.template, node.data.template)
        return names[root]

    def _assigned(self, code: str) -> str:
        if code not in self._names:
            self._names[code] = f"v{len(self._names)}"
            self.lines.append(f"{self._names[code]} = {code}")
        return self._names[code]


class _OnTensors(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        return ast.Call(ast.Name("where"), [node.test, node.body, node.orelse], [])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        called = ast.unparse(node.func)
        if called in ("np.int64", "min"):
            method = "long" if called == "np.int64" else "clamp_max"
            return ast.Call(ast.Attribute(node.args[0], method), node.args[1:], [])
        if called == "np.sqrt":
            node.func = ast.Name("sqrt")
        elif called.startswith("np."):
            node.func = ast.Attribute(ast.Name("torch"), _NAMES.get(called[3:], called[3:]))
        return node
