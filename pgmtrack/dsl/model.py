"""A model: a score that is a sum of terms. It holds no data, and `bind` turns it into a factor graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import GeneratorType
from typing import TYPE_CHECKING, Any, Literal

from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import guarded
from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.expression import Expr, operand
from pgmtrack.dsl.node import PATH_OPS, Node, make, outside_domains, substitute, walk
from pgmtrack.dsl.variables import point
from pgmtrack.dsl.weights import Key, Weight
from pgmtrack.errors import ModelError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Time = Literal["frame", "series", "paths"]  # a state for one frame, a state per frame, or one state for all frames
_JOINED_AT_ONCE = 100  # terms; up to so many, a clash of names is reported by the very `+` that causes it


class _Declared:
    """What a model and a choice among models have in common."""

    @property
    def alternatives(self) -> tuple["Model", ...]:
        """The models that this is the best of; for a plain model, itself."""
        raise NotImplementedError

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(walk(root for model in self.alternatives for root in model.roots))

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names that `bind` needs."""
        return tuple(node.data for node in self._nodes if node.op == "input")

    @cached_property
    def weights(self) -> dict[Key, Weight]:
        """The declaration of every weight and fitted value."""
        found: dict[Key, Weight] = {}
        for declared in (node.data for node in self._nodes if node.op == "weight"):
            if found.setdefault(declared.key, declared) != declared:
                raise ModelError(
                    f'Weight "{printing.key_text(declared.key)}" is declared twice, with different shapes, bounds or '
                    "starting values. Declare it once and use that, or give the two different keys."
                )
        return found

    @property
    def temporal(self) -> bool:
        """Whether it spans frames, through `over_time` or `collapse`."""
        return self.alternatives[0].time != "frame"

    def draw(self) -> "Figure":
        """A picture of the variables and the terms between them."""
        from pgmtrack.dsl.drawing import draw

        return draw([([*model.variables, *model.fields], model.terms) for model in self.alternatives])


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Model(_Declared):
    """A score to maximise: the sum of its terms. It holds no data. `model + term` is a new model.

    Parameters
    ----------
    *terms
        Expressions that are one number for each joint state of their variables. A model or a list gives all its terms.
    outputs
        What a solution reports, such as joints or a box, as expressions by name. By default each variable's `xy`.
    """

    terms: tuple[Node, ...]
    outputs: Mapping[str, Node]
    time: Time
    paths: Mapping[str, Node]  # once collapsed, the variable over paths that stands in for each name
    variables: Mapping[str, Node]
    fields: Mapping[str, Node]

    def __init__(self, *terms: Any, outputs: Mapping[str, Any] | None = None) -> None:
        parts = list(_flattened(terms))
        models = [part for part in parts if isinstance(part, Model)]
        nodes = [node for part in parts for node in (part.terms if isinstance(part, Model) else [_term(part)])]
        named = {name: node for model in models for name, node in model.outputs.items()}
        named |= {name: point(value).node for name, value in (outputs or {}).items()}
        times = {model.time for model in models} - {"frame"}
        if len(times) > 1:
            raise ModelError("A collapsed model can't be added to one that is not. Add them first, then collapse.")
        paths = {name: node for model in models for name, node in model.paths.items()}
        self._fill(nodes, named, times.pop() if times else "frame", paths)

    def _fill(self, terms: list[Node], outputs: Mapping[str, Node], time: Time, paths: Mapping[str, Node]) -> None:
        if paths:
            terms = [part for term in terms for part in _over_frames(_on_paths(term, paths))]
            outputs = {name: _on_paths(node, paths) for name, node in outputs.items()}
        variables: dict[str, Node] = {}
        for node in walk([*terms, *outputs.values()], outside_domains):
            if node.op in ("variable", "field") and variables.setdefault(node.data.name, node) is not node:
                raise ModelError(f'Two different variables are both called "{node.data.name}". Rename one.')
        fields = {name: variables.pop(name) for name, node in list(variables.items()) if node.op == "field"}
        vars(self).update(
            terms=tuple(terms), outputs=outputs, time=time, paths=paths, variables=variables, fields=fields
        )
        self.weights  # noqa: B018 (reports a clash now rather than at bind)

    def output(self, name: str) -> Expr:
        """An output, or a variable's `xy`, as an expression for further terms."""
        if name not in self.outputs and name not in self.variables:
            raise ModelError(unknown("output", name, self.outputs or self.variables))
        return Expr(self.outputs.get(name) or make("column", [self.variables[name]], "xy"))

    def retimed(self, time: Time, terms: list[Node], paths: Mapping[str, Node]) -> "Model":
        """A model with the same outputs. The transforms in `time.py` are built on this."""
        model = object.__new__(Model)
        model._fill(terms, self.outputs, time, paths)
        return model

    @property
    def alternatives(self) -> tuple["Model", ...]:
        return (self,)

    @property
    def roots(self) -> tuple[Node, ...]:
        return (*self.terms, *self.outputs.values())

    def __add__(self, other: Any) -> "Model":
        if isinstance(other, OneOf):
            return NotImplemented
        if "_summands" not in vars(self) and len(self.terms) < _JOINED_AT_ONCE:
            return Model(self, other)
        model = object.__new__(Model)
        vars(model)["_summands"] = (
            self,
            [p if isinstance(p, Model) else Expr(operand(p)) for p in _flattened([other])],
        )
        return model

    __radd__ = __add__

    def __sub__(self, other: Expr) -> "Model":
        return self + -other

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Join a long sum when it is first used. Doing so at each `model += term` would take quadratic time."""
            parts, first = [], self
            while summands := vars(first).get("_summands"):
                first = summands[0]
                parts.append(summands[1])
            if parts and name in self.__dataclass_fields__:
                self.__init__(first, *reversed(parts))
                vars(self).pop("_summands", None)
            return object.__getattribute__(self, name)

    def _lines(self, printer: printing.Printer) -> tuple[list[str], list[str]]:
        """The terms with their signs, and the definitions that they use."""
        terms, definitions = printer.formulas(self.terms)
        signed = [f"- {text[1:]}" if text.startswith("-") else f"+ {text}" for text in terms[1:]]
        return [*(terms[:1] or ["0"]), *signed], definitions

    def __repr__(self) -> str:
        terms, definitions = self._lines(printing.text)
        head = "score = sum over frames of\n        " if self.time == "series" else "score = "
        return head + "\n      ".join(terms) + "".join(f"\nwhere {line}" for line in definitions)

    def _latex(self) -> str:
        terms, definitions = self._lines(printing.latex)
        if self.time == "series":
            terms[0] = rf"\sum_t \Big( {terms[0]}"
            terms[-1] += r" \Big)"
        lines = r" \\ & ".join([*terms, *(rf"\text{{where }} {line}" for line in definitions)])
        return rf"\begin{{aligned}} & {lines} \end{{aligned}}"

    def _repr_latex_(self) -> str:
        return f"$${self._latex()}$$"


@dataclass(frozen=True, eq=False, repr=False)
class OneOf(_Declared):
    """The best of several models that share their weights. A term added to it is added to each."""

    models: tuple[Model, ...]

    @property
    def alternatives(self) -> tuple[Model, ...]:
        return self.models

    def __add__(self, other: Any) -> "OneOf":
        others = other.alternatives if isinstance(other, OneOf) else [other]
        return one_of(*(model + addend for model in self.models for addend in others))

    __radd__ = __add__

    def __sub__(self, other: Expr) -> "OneOf":
        return self + -other

    def __repr__(self) -> str:
        return "the best of\n\n" + "\n\n".join(map(repr, self.models))

    def _repr_latex_(self) -> str:
        return r"$$\max \begin{cases} " + r" \\[1ex] ".join(model._latex() for model in self.models) + r" \end{cases}$$"


AnyModel = Model | OneOf


def one_of(*models: AnyModel) -> OneOf:
    """The best of alternatives, such as components, mirror images or resolutions. Equal keys share a weight.

    Parameters
    ----------
    *models
        All for one frame, or all over time. `solution.alternative` is the position of the one that won.
    """
    if not models or not all(isinstance(model, AnyModel) for model in models):
        raise ModelError("pg.one_of takes one or more models, as in pg.one_of(pg.Model(...), pg.Model(...)).")
    choice = OneOf(tuple(member for model in models for member in model.alternatives))
    if len({model.temporal for model in choice.models}) > 1:
        raise ModelError("The models of pg.one_of must all be for one frame, or all over time.")
    choice.weights  # noqa: B018 (reports a clash now rather than at bind)
    return choice


def _term(value: Any) -> Node:
    return guarded(operand(value))


def _flattened(terms: Any) -> Iterator[Any]:
    for term in terms:
        if isinstance(term, OneOf):
            raise ModelError("A pg.one_of can't be a term. Add the other terms to it: pg.one_of(...) + term.")
        yield from _flattened(term) if isinstance(term, list | tuple | GeneratorType) else [term]


def _on_paths(root: Node, paths: Mapping[str, Node]) -> Node:
    def path_variable(node: Node) -> Node | None:
        if node.op == "variable" and node.data.name not in paths:
            raise ModelError(f'Variable "{node.data.name}" has no path hypotheses. Give it some in pg.collapse.')
        return paths[node.data.name] if node.op == "variable" else None

    def replacement(node: Node) -> Node | None:
        if node.on_paths:
            return node
        if node.op == "feature" and node.scope and not any(n.op in PATH_OPS for n in walk([node], outside_domains)):
            # Paths of state indices read the feature's values off the states, so it keeps its original too.
            return make("along", [substitute(node, path_variable)], node)
        return path_variable(node)

    return substitute(root, replacement)


def _over_frames(term: Node) -> list[Node]:
    """What differs from frame to frame is summed. An addend about whole paths counts once, however it is bracketed."""
    if not term.timed:
        return [term]
    parts = addends(term)
    once = [part for part in parts if part.varying and not part.timed]
    summed = [part for part in parts if part not in once] if once else [term]
    return [make("path_sum", [part], term.span) for part in summed] + once
