"""The one door for features, solvers, models and weight formats: the entry-point groups `pgmtrack.features` and so on.

An entry point names one plugin. One that points at `module:__all__` offers every name that the module exports.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Literal, get_args

from pgmtrack.errors import InputError, unknown

Kind = Literal["feature", "solver", "model", "weight_format"]


@cache
def _loaders(kind: Kind) -> dict[str, Callable[[], Any]]:
    loaders: dict[str, Callable[[], Any]] = {}
    # Ours come last, so that installing a package can't change what a built-in name means.
    for entry in sorted(
        entry_points(group=f"pgmtrack.{kind}s"), key=lambda e: getattr(e.dist, "name", "") == "pgmtrack"
    ):
        if entry.attr == "__all__":
            module = import_module(entry.module)
            loaders |= {name: partial(getattr, module, name) for name in module.__all__}
        else:
            loaders[entry.name] = entry.load
    return loaders


def names(kind: Kind) -> list[str]:
    """The installed plugins of one kind."""
    return sorted(_loaders(kind))


@cache
def packages() -> frozenset[str]:
    """The top-level packages that offer any."""
    found = entry_points()
    groups = (found.select(group=f"pgmtrack.{kind}s") for kind in get_args(Kind))
    return frozenset(entry.module.partition(".")[0] for group in groups for entry in group)


def load(kind: Kind, name: str) -> Any:
    """Import a plugin by name."""
    if name not in _loaders(kind):
        raise InputError(unknown(kind, name, names(kind)))
    return _loaders(kind)[name]()
