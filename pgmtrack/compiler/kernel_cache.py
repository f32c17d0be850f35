"""Generated modules, kept on disk because numba caches only what has a file.

A module's name is a hash of its source and its plugins' code.
"""

import importlib.util
import sys
from hashlib import blake2b
from threading import RLock
from types import ModuleType

import numba
import numpy as np

from pgmtrack.atomic import atomic
from pgmtrack.compiler import emit
from pgmtrack.compiler.forms import Form, Shape
from pgmtrack.compiler.scalars import scalar
from pgmtrack.dsl.fingerprint import fingerprint
from pgmtrack.dsl.node import Node, walk
from pgmtrack.jit.cache import cache_folder

_modules: dict[tuple[Node, int, tuple[Shape, ...], np.dtype], ModuleType] = {}
_lock = RLock()


def compiled(form: Form, items: tuple[Shape, ...], dtype: np.dtype) -> ModuleType:
    """The functions that `emit` writes for a form whose slots have these shapes."""
    key = (form.root, form.arity, items, dtype)
    if key not in _modules:
        with _lock:
            _modules[key] = _load(form, items, dtype)
    return _modules[key]


def _load(form: Form, items: tuple[Shape, ...], dtype: np.dtype) -> ModuleType:
    plugins = list(dict.fromkeys(node.data.function for node in walk([form.root]) if node.op == "kernel"))
    source = emit.source(scalar(form, form.shapes(items), plugins), form.arity, len(items), dtype.name)
    name = "pgmtrack_form_" + blake2b((source + fingerprint(tuple(plugins))).encode(), digest_size=12).hexdigest()
    if name in sys.modules:
        return sys.modules[name]
    path = cache_folder() / f"{name}.py"
    if not path.exists():
        with atomic(path) as temporary:
            temporary.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    for number, plugin in enumerate(plugins):
        setattr(module, f"plugin{number}", numba.njit(plugin, error_model="numpy", forceinline=True))
    spec.loader.exec_module(module)
    return sys.modules.setdefault(name, module)
