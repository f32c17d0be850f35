"""`pgmtrack list`: what is installed."""

import inspect
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, cast

from typer import Argument


class Topic(StrEnum):
    models = "models"
    solvers = "solvers"
    features = "features"
    formats = "formats"


def command(topic: Annotated[Topic | None, Argument(help="Only these.", show_default=False)] = None) -> None:
    """List the installed models, solvers, features and keypoint formats."""
    for each in [topic] if topic else Topic:
        rows = dict(_formats() if each is Topic.formats else _plugins(each))
        width = max(map(len, rows), default=0)
        print(each.capitalize(), *(f"  {name:<{width}}  {summary}" for name, summary in rows.items()), "", sep="\n")


def _plugins(topic: Topic) -> Iterator[tuple[str, str]]:
    from pgmtrack import plugins

    kind = cast(plugins.Kind, topic.removesuffix("s"))
    for name in plugins.names(kind):
        try:
            plugin = plugins.load(kind, name)
        except Exception as error:  # another package's broken plugin must not hide the rest
            yield name, f"(can't be loaded: {error})"
        else:
            yield name, " ".join((inspect.getdoc(plugin) or "").split("\n\n")[0].split())


def _formats() -> Iterator[tuple[str, str]]:
    from pgmtrack.io.keypoints.registry import FORMATS

    for name, entry in FORMATS.items():
        yield name, entry.description + ("" if entry.writable else " (read only)")
