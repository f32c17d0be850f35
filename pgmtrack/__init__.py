"""Declare factor graphs for pose and tracking, and solve them exactly.

The public names are those that the layers export. Each is imported on first use, so this import costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgmtrack.batch import *  # noqa: F403
    from pgmtrack.compiler import *  # noqa: F403
    from pgmtrack.data import *  # noqa: F403
    from pgmtrack.device import *  # noqa: F403
    from pgmtrack.dsl import *  # noqa: F403
    from pgmtrack.errors import *  # noqa: F403
    from pgmtrack.evaluation import *  # noqa: F403
    from pgmtrack.graph import *  # noqa: F403
    from pgmtrack.io import *  # noqa: F403
    from pgmtrack.learning import *  # noqa: F403
    from pgmtrack.solvers import *  # noqa: F403
    from pgmtrack.tasks import *  # noqa: F403
else:
    _LAYERS = (
        "errors",
        "graph",
        "device",
        "solvers",
        "dsl",
        "compiler",
        "learning",
        "data",
        "io",
        "evaluation",
        "tasks",
        "batch",
    )

    def __dir__() -> list[str]:
        return sorted(name for layer in _LAYERS for name in import_module(f"pgmtrack.{layer}").__all__)

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        for layer in _LAYERS:
            module = import_module(f"pgmtrack.{layer}")
            if name in module.__all__:
                globals()[name] = getattr(module, name)
                return globals()[name]
        raise AttributeError(f"module 'pgmtrack' has no attribute {name!r}")
