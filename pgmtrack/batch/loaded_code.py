"""The code that a process has loaded, as digests: a result is only as current as the code that made it.

That is every package which offers plugins, pgmtrack and its models among them, whole and with its data; and every
module that is not installed, such as a user's model files and what they import, each with the weights beside it.
Other installed libraries are left out.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from warnings import warn

from pgmtrack import plugins
from pgmtrack.batch.digests import stamp

_INSTALLED = {"site-packages", "dist-packages"}
_LEFT_OUT = {*sys.stdlib_module_names, "__main__", "__mp_main__", "torch"}  # whose compiler writes modules
_GENERATED = ("pgmtrack_form_", "_sysconfigdata")

_imported: dict[str, str] = {}  # Python imports a module once, so a process keeps the version that it first had


def code_digest(source: str) -> str:
    """Of a package by its name or a module by its path, as it is on disk now."""
    if source.isidentifier():
        spec = find_spec(source)
        paths = [*(spec.submodule_search_locations or [str(spec.origin)])] if spec else []
    else:
        paths = [source]
    files = [file for path in map(Path, paths) for file in (path, path.with_suffix(".npz"))]
    return " ".join(str(stamp(file).digest) for file in files)


class LoadedCode:
    """The record for one batch in one process. `update` it after anything that may have loaded code."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._seen: set[str] = set()

    def update(self) -> None:
        for name in sys.modules.copy().keys() - self._seen:
            self._seen.add(name)
            source = _source(name, sys.modules.get(name))
            if source is None or source in self.digests:
                continue
            now = code_digest(source)
            is_model_file = name.startswith("pgmtrack_model_")  # which is run anew whenever it is loaded
            self.digests[source] = now if is_model_file else _imported.setdefault(source, now)
            if self.digests[source] != now:
                warn(
                    f"{source} was edited after it was imported. Restart Python, or the workers, to use it.",
                    stacklevel=1,
                )


def _source(name: str, module: ModuleType | None) -> str | None:
    package = name.partition(".")[0]
    if package in plugins.packages():
        return package
    if package in _LEFT_OUT or package.startswith(_GENERATED) or not isinstance(module, ModuleType):
        return None
    file = vars(module).get("__file__")
    if not isinstance(file, str) or not _INSTALLED.isdisjoint(Path(file).parts):
        return None
    return file if Path(file).is_absolute() and Path(file).is_file() else None
