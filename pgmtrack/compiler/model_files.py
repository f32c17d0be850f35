"""Loading a model by its installed name, its `.py` file or its folder, and calling the hooks of `pgmtrack.protocol`."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from importlib import import_module, invalidate_caches
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from pgmtrack import plugins
from pgmtrack.atomic import PathLike
from pgmtrack.compiler.weight_files import Weights, as_weights, read_weights
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, guarded, unknown
from pgmtrack.protocol import TRAINING_FUNCTIONS, check_model_hooks, check_spelling

_folders: set[str] = set()  # of the users' models that have been loaded


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A loaded model: call `model(skeleton)`, or read its `weights`."""

    name: str
    module: ModuleType
    is_folder: bool = False

    @property
    def path(self) -> Path:
        return Path(str(self.module.__file__))

    @cached_property
    def weights(self) -> Weights | None:
        """Those beside the file, or else those that it names, if any."""
        if (beside := self.path.with_suffix(".npz")).exists():
            return read_weights(beside)
        return self.call("shipped_weights", Weights, (), {}) if self.defines("shipped_weights") else None

    @cached_property
    def training(self) -> ModuleType | None:
        """The folder's `training.py`, if it has one."""
        path = self.path.with_name("training.py")
        if not (self.is_folder and path.is_file()):
            return None
        module = guarded(str(path), import_module, ".training", self.module.__package__)
        check_spelling(module, TRAINING_FUNCTIONS)
        return module

    def weights_or(self, given: Mapping[Any, Any] | PathLike | None) -> Mapping[Any, Any] | None:
        """The given weights, or those of the given file, or else its own."""
        if given is None:
            return self.weights
        return (self.hook("migrate_weights") or as_weights)(as_weights(given))

    def hook(self, name: str) -> Callable[..., Any] | None:
        """The function of that name, if the model defines it."""
        function = None if name == "recipe" else getattr(self.module, name, None)
        if not callable(function) and name in TRAINING_FUNCTIONS:
            function = getattr(self.training, name, None)
        return function if callable(function) else None

    def defines(self, function: str) -> bool:
        return self.hook(function) is not None

    def options(self, function: str = "model", inputs: int = 1) -> tuple[str, ...] | None:
        """The names of the options that one of its functions takes after its `inputs`, or None if it takes any."""
        parameters = list(inspect.signature(self._function(function)).parameters.values())[inputs:]
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        return None if takes_any else tuple(parameter.name for parameter in parameters)

    def check_options(self, options: Mapping[str, Any], function: str = "model", inputs: int = 1) -> None:
        """Refuse a stray or mistyped option of one of its functions."""
        known = self.options(function, inputs)
        use = "training option" if function in TRAINING_FUNCTIONS else "option"
        if known is not None and (stray := [option for option in options if option not in known]):
            raise InputError(unknown(f'{use} of model "{self.name}" called', stray[0], known))
        parameters = inspect.signature(self._function(function)).parameters
        for option in options.keys() & parameters.keys():
            kind = _kind(parameters[option].default)
            if kind and options[option] is not None and _kind(options[option]) != kind:
                raise InputError(f'The {use} "{option}" of model "{self.name}" takes {kind}, not {options[option]!r}.')

    def call(self, function: str, result: Any, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        """Run one of its functions. A wrong option, a failure and a wrong kind of result are reported."""
        self.check_options(options, function, len(inputs))
        value = guarded(f'{function}() of the model "{self.name}"', self._function(function), *inputs, **options)
        if not isinstance(value, result):
            wanted = (*get_args(result), result)[0].__name__
            raise ModelError(f"{function}() in {self.path} must return a pg.{wanted}, not a {type(value).__name__}.")
        return value

    def model(self, skeleton: Any = None, **options: Any) -> AnyModel:
        """Declare the model for a skeleton."""
        return self.call("model", AnyModel, (skeleton,), options)

    def _function(self, name: str) -> Callable[..., Any]:
        if function := self.hook(name):
            return function
        raise ModelError(f'The model "{self.name}" defines no function {name}().')


def _kind(value: Any) -> str | None:
    kinds = ((bool, "true or false"), (Real, "a number"), (str | os.PathLike, "text"))
    return next((words for kind, words in kinds if isinstance(value, kind)), None)


def load_model(model: "PathLike | ModelFile") -> ModelFile:
    """Load a model, and check the names of its hooks.

    Parameters
    ----------
    model
        An installed model's name, the path of a `.py` file, or the path of a folder with a `model.py`. The file is run.
    """
    if isinstance(model, ModelFile):
        return model
    path = Path(model)
    if path.suffix.lower() == ".py":
        file = ModelFile(path.stem, _run_file(path))
    elif str(model) not in plugins.names("model") and (path / "model.py").is_file():
        file = ModelFile(path.resolve().name, _run_file(path / "model.py"), is_folder=True)
    elif str(model) not in plugins.names("model") and path.is_dir():
        raise InputError(f"The folder {path} has no model.py. Add one that defines model(skeleton).")
    else:
        module = plugins.load("model", str(model))
        file = ModelFile(str(model), module, is_folder=module.__name__.endswith(".model"))
    check_model_hooks(file.module)
    return file


def _run_file(path: Path) -> ModuleType:
    """Run the file as a module of a package of its own, whose other modules are the files beside it."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path; `pgmtrack list` shows the installed models.")
    place = path.resolve()
    try:
        # From the source: cached bytecode misses an edit that keeps the file's size within the same second.
        code = compile(place.read_bytes(), str(place), "exec")
    except (SyntaxError, ValueError) as error:
        raise ModelError(f"{path} is not valid Python: {error}.") from None
    # A cached kernel looks up its plugins' module by name, so the name is the same in every run.
    package = ModuleType("pgmtrack_model_" + blake2b(bytes(place), digest_size=8).hexdigest())
    package.__path__ = [str(place.parent)]
    module = ModuleType(f"{package.__name__}.{place.stem.replace('.', '_')}")
    module.__file__, module.__package__ = str(place), package.__name__
    _forget_modules(package.__name__)
    sys.modules.update({package.__name__: package, module.__name__: module})
    _import_first_from(place.parent)
    guarded(f"The model file {path}", exec, code, vars(module))
    return module


def _import_first_from(folder: Path) -> None:
    """Let a plain `import features` find this folder's module: after any library's, but before another model's."""
    others = _folders - {str(folder)}
    for name in {path.stem for path in folder.iterdir()} & sys.modules.keys():
        source = Path(getattr(sys.modules[name], "__file__", None) or "")
        if str(source.parent.parent if source.stem == "__init__" else source.parent) in others:
            _forget_modules(name)
    first = next((at for at, entry in enumerate(sys.path) if entry in others), len(sys.path))
    if str(folder) not in sys.path[:first]:
        sys.path[first:] = [str(folder), *(entry for entry in sys.path[first:] if entry != str(folder))]
    _folders.add(str(folder))
    invalidate_caches()


def _forget_modules(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
