"""Model files: a Python module with `model(skeleton, **options)`, and its fitted weights beside it as `NAME.npz`."""

import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from pgmtrack import plugins
from pgmtrack.atomic import PathLike
from pgmtrack.compiler.weight_files import Weights, as_weights, read_weights
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, guarded, unknown


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A loaded model file: call `model(skeleton)`, or read its `weights`."""

    name: str
    module: ModuleType

    @property
    def path(self) -> Path:
        return Path(str(self.module.__file__))

    @cached_property
    def weights(self) -> Weights | None:
        """Those beside the file, if any."""
        beside = self.path.with_suffix(".npz")
        return read_weights(beside) if beside.exists() else None

    def weights_or(self, given: Mapping[Any, Any] | PathLike | None) -> Mapping[Any, Any] | None:
        """The given weights, or those of the given file, or else its own."""
        return self.weights if given is None else as_weights(given)

    def defines(self, function: str) -> bool:
        return callable(getattr(self.module, function, None))

    def options(self, function: str = "model", inputs: int = 1) -> tuple[str, ...] | None:
        """The names of the options that one of its functions takes after its `inputs`, or None if it takes any."""
        parameters = list(inspect.signature(getattr(self.module, function)).parameters.values())[inputs:]
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        return None if takes_any else tuple(parameter.name for parameter in parameters)

    def check_options(self, options: Mapping[str, Any], function: str = "model", inputs: int = 1) -> None:
        """Refuse a stray or mistyped option of one of its functions."""
        known, use = (
            self.options(function, inputs),
            "training option" if function in ("initialise", "fit") else "option",
        )
        if known is not None and (stray := [option for option in options if option not in known]):
            raise InputError(unknown(f'{use} of model "{self.name}" called', stray[0], known))
        parameters = inspect.signature(getattr(self.module, function)).parameters
        for option in options.keys() & parameters.keys():
            kind = _kind(parameters[option].default)
            if kind and options[option] is not None and _kind(options[option]) != kind:
                raise InputError(f'The {use} "{option}" of model "{self.name}" takes {kind}, not {options[option]!r}.')

    def call(self, function: str, result: Any, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        """Run one of its functions. A wrong option, a failure and a wrong kind of result are reported."""
        self.check_options(options, function, len(inputs))
        value = guarded(f'{function}() of the model "{self.name}"', getattr(self.module, function), *inputs, **options)
        if not isinstance(value, result):
            wanted = (*get_args(result), result)[0].__name__
            raise ModelError(f"{function}() in {self.path} must return a pg.{wanted}, not a {type(value).__name__}.")
        return value

    def model(self, skeleton: Any = None, **options: Any) -> AnyModel:
        """Declare the model for a skeleton."""
        return self.call("model", AnyModel, (skeleton,), options)


def _kind(value: Any) -> str | None:
    kinds = ((bool, "true or false"), (Real, "a number"), (str | os.PathLike, "text"))
    return next((words for kind, words in kinds if isinstance(value, kind)), None)


def load_model(model: "PathLike | ModelFile") -> ModelFile:
    """An installed model by its name, or a user's by the path of its `.py` file or of a folder with a `model.py`."""
    if isinstance(model, ModelFile):
        return model
    path = Path(model)
    if path.suffix.lower() == ".py":
        name, module = path.stem, _run_file(path)
    elif str(model) not in plugins.names("model") and (path / "model.py").is_file():
        name, module = path.resolve().name, _run_file(path / "model.py")
    else:
        name, module = str(model), plugins.load("model", str(model))
    if not callable(getattr(module, "model", None)):
        raise ModelError(f"{model} defines no function model(skeleton). Add one that returns a pg.Model.")
    return ModelFile(name, module)


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path; `pgmtrack list` shows the installed models.")
    # A cached kernel looks up its plugins' module by name, so the name is the same in every run.
    name = "pgmtrack_model_" + blake2b(bytes(path.resolve()), digest_size=8).hexdigest()
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    try:
        # From the source: cached bytecode misses an edit that keeps the file's size within the same second.
        code = compile(path.read_bytes(), module.__file__, "exec")
    except (SyntaxError, ValueError) as error:
        raise ModelError(f"{path} is not valid Python: {error}.") from None
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # last, so that a module beside the model shadows no library
    guarded(f"The model file {path}", exec, code, vars(module))
    return module
