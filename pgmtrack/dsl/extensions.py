"""The two kinds of plugin: features, which are plain Python, and kernels, which are compiled into a term's loop."""

import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from types import ModuleType
from typing import Any, ParamSpec

import cloudpickle

from pgmtrack.dsl import printing
from pgmtrack.dsl.expression import Expr, checked, operand
from pgmtrack.dsl.fingerprint import fingerprint
from pgmtrack.dsl.node import Literal, Node, later, make, shown_as, substitute, walk
from pgmtrack.dsl.variables import as_is, point
from pgmtrack.errors import ModelError

Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class Plugin:
    """The data of a "feature" or "kernel" node. The last arguments are passed under the `keywords`."""

    function: Callable[..., Any]
    keywords: tuple[str, ...] = ()
    range: tuple[float, float] = (-math.inf, math.inf)
    revision: str = field(default="", repr=False)  # of a kernel's code, and of the globals that numba freezes into it

    @property
    def name(self) -> str:
        return self.function.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        """By name where another process can import the function, and otherwise with its code."""
        module = sys.modules.get(self.function.__module__)
        if module and module.__spec__ is None:  # a model file or a script
            cloudpickle.register_pickle_by_value(module)
        named = getattr(module, self.function.__qualname__, None)
        decorated = getattr(named, "__wrapped__", None) is self.function
        pickled = cloudpickle.dumps(named if decorated else self.function)
        return _unpickled, (pickled, decorated, self.keywords, self.range, self.revision)


def _unpickled(pickled: bytes, decorated: bool, *rest: Any) -> Plugin:
    function = cloudpickle.loads(pickled)
    sys.modules.setdefault(function.__module__, ModuleType(function.__module__))  # numba looks it up
    return Plugin(function.__wrapped__ if decorated else function, *rest)


def feature(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a Python function take part in models. It runs at bind, once for each distinct call.

    Parameters
    ----------
    function
        It is given the values of inputs and other features, a variable as its `States`, and an expression of a
        variable as an array (frames, states, ...). It takes at most one variable. With one, it returns such an array,
        or a domain; otherwise anything.

    Returns
    -------
    callable
        Called with expressions, it gives an expression. Called with plain values alone, it just runs.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if not _has_expression((args, options)):
            return function(*args, **options)
        bound = _bind(signature, function, args, options)
        nodes = [_argument(value) for value in (*bound.args, *bound.kwargs.values())]
        return Expr(_in_own_frame(checked("feature", nodes, Plugin(function, tuple(bound.kwargs))).node))

    return call


def kernel(
    function: Callable[..., float] | None = None, *, range: tuple[float, float] = (-math.inf, math.inf)
) -> Callable[..., Any]:
    """Let a scalar function, in numba's subset of Python, be part of a term over any number of variables.

    Parameters
    ----------
    function
        A number arrives as a number, a vector of up to four entries as a tuple (a variable as its `xy`), and anything
        else as an array, whose bounds numba does not check.
    range
        The least and greatest result. States that can't win even at the best of these are never computed.

    Returns
    -------
    callable
        Called with expressions, it gives an expression. Called with plain values alone, it just runs.
    """
    if function is None:
        return lambda function: kernel(function, range=range)
    plain = getattr(function, "py_func", function)
    signature = inspect.signature(plain)
    if not range[0] <= range[1]:
        raise ModelError(f'The range of kernel "{plain.__name__}" must be (least, greatest), not {range}.')
    if any(parameter.kind > parameter.POSITIONAL_OR_KEYWORD for parameter in signature.parameters.values()):
        raise ModelError(f'The kernel "{plain.__name__}" may have no *, *args or **options among its parameters.')

    @wraps(plain)
    def call(*args: Any, **options: Any) -> Any:
        if not _has_expression((args, options)):
            return plain(*args, **options)
        bound = _bind(signature, plain, args, options)
        bound.apply_defaults()
        plugin = Plugin(plain, range=(float(range[0]), float(range[1])), revision=fingerprint(plain))
        return checked("kernel", [operand(point(value)) for value in bound.args], plugin)

    return call


def term(function: Callable[Parameters, Expr]) -> Callable[Parameters, Expr]:
    """Let a function that builds an expression appear in formulas under its name, rather than spelled out.

    Parameters
    ----------
    function
        From expressions to an expression. What it computes does not change.
    """

    @wraps(function)
    def call(*args: Parameters.args, **options: Parameters.kwargs) -> Expr:
        built = function(*args, **options)
        if not isinstance(built, Expr):  # called with plain values, its features have just run
            return built
        given = [printing.as_shown(_argument(value)) for value in (*args, *options.values())]
        if built.node not in walk(given):
            shown_as[built.node] = make("feature", given, Plugin(function))
        return built

    return call


def _bind(signature: inspect.Signature, function: Any, args: Any, options: Any) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **options)
    except TypeError as error:
        raise ModelError(
            f"{function.__name__}({', '.join(signature.parameters)}) is called wrongly: {error}."
        ) from None


def _has_expression(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(_has_expression, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Expr)


def items(*values: Any) -> list[Any]:
    return list(values)


def mapping(keys: list[Any], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _argument(value: Any) -> Node:
    """A feature's argument. A list or dictionary of expressions is put together again at bind."""
    if isinstance(value, Expr) or not _has_expression(value):
        return as_is(value)
    if isinstance(value, dict):
        keys = make("constant", (), Literal.of(list(value)))
        return make("feature", [keys, *map(_argument, value.values())], Plugin(mapping))
    return make("feature", map(_argument, value), Plugin(items))


def _in_own_frame(call: Node) -> Node:
    """`f(video, v.next)` is `f(video, v).next`: a feature sees a variable beside that variable's own frame."""
    if len(call.scope) > 1:
        raise ModelError(
            f"{printing.text(call)} spans {len(call.scope)} variables, and a feature takes at most one. "
            "Combine one feature of each in the term, or write a @pg.kernel."
        )
    if not call.scope or not call.scope[0].lag:
        return call
    if any(node.op == "per_frame" for node in walk([call], lambda node: node.op not in ("next", "variable"))):
        raise ModelError(f"{printing.text(call)} mixes two frames. Apply .next to the feature's result instead.")
    return later(_in_own_frame(substitute(call, lambda node: node.args[0] if node.op == "next" else None)))
