"""Which parts of a term are over fields, which are constraints, and which are left for ordinary factors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations

from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import guarded
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import COLLECTIVE_OPS, Literal, Node, make, substitute, walk
from pgmtrack.errors import ModelError


@dataclass(frozen=True, eq=False)
class Collective:
    """A model's terms by kind. A constraint comes with the frames that its term looks ahead."""

    plain: list[list[Node]] = field(default_factory=list)  # for each of the model's terms, its ordinary parts
    on_fields: list[Node] = field(default_factory=list)
    all_different: list[tuple[Node, int]] = field(default_factory=list)
    counts: list[tuple[Node, int]] = field(default_factory=list)  # functions of one count
    scales: list[Node] = field(default_factory=list)  # a field's total times a value, which must be one number

    def __bool__(self) -> bool:
        return bool(self.on_fields or self.all_different or self.counts)


def sort_terms(model: Model) -> Collective:
    if model.fields and model.time != "frame":
        raise ModelError(
            f'Field "{next(iter(model.fields))}" can\'t be in a model over time. Give it an axis for the frames.'
        )
    found = Collective()
    for term in model.terms:
        found.plain.append([])
        found.scales.extend(_scaled_totals(term) if model.fields else ())
        for part in _summands(_spelled_out(term) if term.collective and model.time == "paths" else term):
            if not part.collective:
                found.plain[-1].append(part)
            elif part.on_fields:
                found.on_fields.append(part)
            elif part.op == "all_different":
                found.all_different.append((part, term.span))
            elif the_count(part):
                found.counts.append((part, term.span))
            elif any(node.op in ("field", "all_different") for node in walk([part])):
                raise ModelError(
                    f"{printing.text(part)} would be one table over all its variables. pg.all_different must be a term "
                    "by itself, and a field's count or sum may meet only numbers and weights."
                )
            else:
                found.plain[-1].append(_spelled_out(part))
    return found


def the_count(term: Node) -> Node | None:
    """The count or sum that a term is a function of, if it reads no variable outside that."""
    nodes = list(walk([term], lambda node: node.collective and node.op not in COLLECTIVE_OPS))
    readers = [node for node in nodes if node.op in COLLECTIVE_OPS or (node.scope and not node.collective)]
    return readers[0] if len(readers) == 1 and readers[0].op in ("count", "total") else None


def _summands(term: Node) -> Iterator[Node]:
    """Numbers that add up to the term. A count that it is linear in falls apart into its conditions."""
    stack = [term]
    while stack:
        node = stack.pop()
        linear = [at for at, arg in enumerate(node.args) if arg.collective or arg.scope]
        if not node.collective or node.on_fields:
            yield node
        elif node.op in ("add", "subtract") and _has_lines(node.args[0]) != _has_lines(node.args[1]):
            if not the_count(node):
                raise ModelError(
                    f"In {printing.text(node)}, one part has a value for each line, and the other is one number. "
                    "Give them to the model as separate terms, or take the .sum() of the lines."
                )
            yield _line_by_line(node)
        elif node.op == "add" or (node.op == "count" and node.data is None):
            stack += reversed(node.args)
        elif node.op == "subtract":
            stack += [make("negative", node.args[1:]), node.args[0]]
        elif node.op == "total" and node.data is None:
            yield make("sum", node.args)
        elif (node.op in ("negative", "divide") and linear == [0]) or (node.op == "multiply" and len(linear) == 1):
            at = linear[0]
            yield from (
                make(node.op, (*node.args[:at], part, *node.args[at + 1 :])) for part in _summands(node.args[at])
            )
        else:
            yield _line_by_line(node)


def _outside_counts(term: Node, *stops: str) -> Iterator[Node]:
    return walk([term], lambda node: node.collective and node.op not in (*COLLECTIVE_OPS, *stops))


def _has_lines(term: Node) -> bool:
    """Whether it has a value for each line of a field, from a count or a sum along an axis."""
    return any(node.op in COLLECTIVE_OPS and node.data is not None for node in _outside_counts(term, "sum"))


def _line_by_line(term: Node) -> Node:
    """The term, provided that it computes nothing from a sum over lines."""
    if any(node.op == "sum" and node is not term and _has_lines(node.args[0]) for node in _outside_counts(term)):
        raise ModelError(
            f"{printing.text(term)} is a function of a sum over lines. Count or sum once, with no axis, "
            "or take the .sum() last."
        )
    return term


def _scaled_totals(term: Node) -> Iterator[Node]:
    for node in _outside_counts(term):
        if node.op in ("multiply", "divide") and node.collective and not (node.on_fields or _has_lines(node)):
            yield node


def _spelled_out(term: Node) -> Node:
    """With each count as a sum, and `all_different` as a constraint on each pair."""

    def replacement(node: Node) -> Node | None:
        if node.op not in COLLECTIVE_OPS:
            return None
        differ = (
            make("greater", [make("sum", [make("not_equal", pair)]), zero]) for pair in combinations(node.args, 2)
        )
        parts = node.args if node.op == "count" else (guarded(make("require", [each])) for each in differ)
        return reduce(lambda total, part: make("add", [total, part]), parts, zero)

    zero = make("constant", (), Literal.of(0))
    return substitute(term, replacement)
