"""Expressions as formulas, in plain text or LaTeX, in the user's names."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgmtrack.dsl.node import Node, outside_domains, shown_as, substitute, walk
from pgmtrack.dsl.operators import ATOM, NOTATION, SIGN, Rearrangement

_LONGEST = 40  # characters of a constant that are worth showing


def key_text(key: Hashable) -> str:
    """A weight's key without quotes: `("spring", "wrist")` reads `spring, wrist`."""
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _value_text(value: Any) -> str:
    if isinstance(value, slice):
        return ":".join(
            "" if part is None else str(part) for part in (value.start, value.stop, value.step)
        ).removesuffix(":")
    if isinstance(value, Rearrangement):
        return value.name.lower()
    if isinstance(value, np.ndarray):
        return str(value.tolist()) if value.size <= 4 else f"array{list(value.shape)}"
    if isinstance(value, str):
        return f"'{value[:_LONGEST]}'"
    text = f"{value:g}" if isinstance(value, float) else "..." if value is Ellipsis else str(value)
    return text if len(text) <= _LONGEST else type(value).__name__


def as_shown(root: Node) -> Node:
    """The expression with each named term folded into its call."""
    return substitute(root, shown_as.get)


@dataclass(frozen=True)
class Printer:
    latex: bool
    bare: frozenset[Node] = frozenset()  # features that are written without their arguments

    def __call__(self, root: Node) -> str:
        root = as_shown(root)
        done: dict[Node, tuple[str, int]] = {}  # each node's formula, and how tightly it binds
        for node in walk([root], outside_domains):
            parts = [done[arg] for arg in node.args] if outside_domains(node) else []
            done[node] = (self.name(node.data.name), ATOM) if node in self.bare else self._node(node, parts)
        return done[root][0]

    def formulas(self, terms: Sequence[Node]) -> tuple[list[str], list[str]]:
        """The terms, and definitions of the features without a variable that several parts of them share."""
        nodes = list(walk(map(as_shown, terms), outside_domains))
        uses = Counter(arg for node in nodes for arg in node.args)
        calls = [node for node in nodes if node.op == "feature"]
        namesakes = Counter(call.data.name for call in calls)
        shared = [call for call in calls if not call.varying and uses[call] > 1 and namesakes[call.data.name] == 1]
        brief = replace(self, bare=frozenset(shared))
        definitions = [f"{brief(call)} = {replace(self, bare=brief.bare - {call})(call)}" for call in shared]
        return list(map(brief, terms)), definitions

    def name(self, text: str) -> str:
        """A user's text, which in LaTeX must stay text."""
        if not self.latex:
            return text
        plain = re.sub(r"[^\w .,:'+\-\[\]()]", "?", text)
        return r"\mathrm{" + plain.replace("_", r"\_").replace(" ", r"\ ") + "}"

    def _bracket(self, text: str) -> str:
        return rf"\left({text}\right)" if self.latex else f"({text})"

    def _call(self, name: str, args: list[str]) -> str:
        return self.name(name) + self._bracket(", ".join(args))

    def _node(self, node: Node, parts: list[tuple[str, int]]) -> tuple[str, int]:
        notation = NOTATION.get(node.op)
        needs = notation.needs if notation else (ATOM,) if node.op in ("select", "gather", "attribute") else ()
        if self.latex and node.op == "divide":
            needs = ()
        args = [
            self._bracket(text) if i < len(needs) and binds < needs[i] else text
            for i, (text, binds) in enumerate(parts)
        ]
        if notation:
            template = notation.latex if self.latex else notation.text
            ending = "." + self.name("xy")
            if node.op == "next" and args[0].endswith(ending):  # as it was written: wrist.next.xy
                return template.format(args[0].removesuffix(ending)) + ending, ATOM
            return template.format(*args), notation.binds
        text = self._special(node, args)
        return text, SIGN if node.op == "constant" and "-" in text else ATOM

    def _special(self, node: Node, args: list[str]) -> str:
        match node.op:
            case "constant":
                return self.name(_value_text(node.data.value))
            case "input":
                return self.name(node.data)
            case "variable" | "field":
                return self.name(node.data.name)
            case "weight":
                letter, key = "w" if node.data.optimised else "c", self.name(key_text(node.data.key))
                return f"{letter}_{{{key}}}" if self.latex else f"{letter}[{key}]"
            case "column" | "attribute":
                return args[0] if node.data in ("state", "label") else f"{args[0]}.{self.name(node.data)}"
            case "cells" | "along":
                return args[0]
            case "per_entry":
                return args[0] if args else "..."
            case "total":
                return self._call("sum", args)
            case "offset":
                return self._call("offset", args[:2])
            case "select":
                key = node.data.value
                if type(key) is int and key in (0, 1) and node.args[0].varying:
                    return f"{args[0].removesuffix('.' + self.name('xy'))}.{'xy'[key]}"
                return f"{args[0]}[{self.name(', '.join(map(_value_text, key if isinstance(key, tuple) else [key])))}]"
            case "gather" | "view":
                return f"{args[0]}[{'..., ' * bool(node.data)}{', '.join(args[1:])}]"
            case "vector":
                return f"[{', '.join(args)}]"
            case "feature" | "kernel":
                return self._call(node.data.name, args)
        return self._call(node.op, args)


text, latex = Printer(latex=False), Printer(latex=True)
