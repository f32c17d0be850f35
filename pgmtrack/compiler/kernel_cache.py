"""Generated modules, kept on disk because numba caches only what has a file.

A module's name is a hash of its form, its plugins' code and the generator's. Finding it needs no sympy, so a second run
never imports that.
"""

import importlib.util
import sys
from functools import cache
from hashlib import blake2b
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

import numba
import numpy as np

from pgmtrack.atomic import atomic
from pgmtrack.compiler.forms import Form, Shape
from pgmtrack.dsl.fingerprint import fingerprint
from pgmtrack.dsl.node import Literal, Node, walk
from pgmtrack.jit.cache import cache_folder

_modules: dict[tuple[Node, int, tuple[Shape, ...], np.dtype, bool], ModuleType] = {}
_lock = RLock()


def compiled(form: Form, items: tuple[Shape, ...], dtype: np.dtype, spring: bool = False) -> ModuleType:
    """The functions that `emit` writes for a form whose slots have these shapes.

    With `spring`, `table` gives a quadratic's five coefficients, and is absent if the form is not such a quadratic.
    """
    key = (form.root, form.arity, items, dtype, spring)
    if key not in _modules:
        with _lock:
            _modules[key] = _load(form, items, dtype, spring)
    return _modules[key]


def _load(form: Form, items: tuple[Shape, ...], dtype: np.dtype, spring: bool) -> ModuleType:
    plugins = list(dict.fromkeys(node.data.function for node in walk([form.root]) if node.op == "kernel"))
    recipe = (_structure(form.root), form.arity, items, dtype.name, spring, _generator_version())
    name = "pgmtrack_form_" + blake2b(repr(recipe).encode(), digest_size=12).hexdigest()
    path = cache_folder() / f"{name}.py"
    if not path.exists():
        with atomic(path) as temporary:
            temporary.write_text(_generate(form, items, dtype, spring, plugins), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    for number, plugin in enumerate(plugins):
        setattr(module, f"plugin{number}", numba.njit(plugin, error_model="numpy", forceinline=True))
    spec.loader.exec_module(module)
    return module


def _generate(form: Form, items: tuple[Shape, ...], dtype: np.dtype, spring: bool, plugins: list[Any]) -> str:
    from pgmtrack.compiler import algebra, emit

    score = algebra.scalar(form, form.shapes(items), plugins)
    values = algebra.spring_coefficients(score, step_slot=len(items)) or [] if spring else [score]
    return emit.source(values, form.arity, len(items) + spring, dtype.name)


def _structure(root: Node) -> list[tuple[str, list[int], object]]:
    """The form, in terms that are the same in every process."""
    numbers = {node: number for number, node in enumerate(walk([root]))}

    def data(node: Node) -> object:
        if node.op == "kernel":
            return fingerprint(node.data.function)
        return node.data.key if isinstance(node.data, Literal) else node.data

    return [(node.op, [numbers[arg] for arg in node.args], data(node)) for node in numbers]


@cache
def _generator_version() -> str:
    here = Path(__file__).parent
    return blake2b(b"".join((here / name).read_bytes() for name in ("forms.py", "algebra.py", "emit.py"))).hexdigest()
