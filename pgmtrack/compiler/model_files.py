"""Model files: a Python module with `model(skeleton, **options)`, and its fitted weights beside it as `NAME.npz`."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from types import ModuleType
from typing import Any

from pgmtrack import plugins
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, PgmtrackError, failure, unknown
from pgmtrack.io.atomic import PathLike
from pgmtrack.io.weights import Weights, read_weights


@dataclass(frozen=True, eq=False)
class ModelFile:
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

    @property
    def initialise(self) -> Callable[..., Any] | None:
        """The file's function from examples to starting weights, if it has one."""
        return getattr(self.module, "initialise", None)

    def model(self, skeleton: Any = None, **options: Any) -> AnyModel:
        """Declare the model for a skeleton."""
        parameters = list(inspect.signature(self.module.model).parameters.values())[1:]
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            for option in options.keys() - {parameter.name for parameter in parameters}:
                raise InputError(unknown(f'option of model "{self.name}" called', option, (p.name for p in parameters)))
        try:
            model = self.module.model(skeleton, **options)
        except PgmtrackError:
            raise
        except Exception as error:
            raise failure(f'The model "{self.name}"', error) from error
        if not isinstance(model, AnyModel):
            raise ModelError(f"model() in {self.path} must return a pg.Model, and returned a {type(model).__name__}.")
        return model


def load_model(model: "PathLike | ModelFile") -> ModelFile:
    """An installed model by its name, or a user's by the path of its `.py` file."""
    if isinstance(model, ModelFile):
        return model
    path = Path(model)
    module = _run_file(path) if path.suffix.lower() == ".py" else plugins.load("model", str(model))
    if not callable(getattr(module, "model", None)):
        raise ModelError(f"{model} defines no function model(skeleton). Add one that returns a pg.Model.")
    return ModelFile(path.stem, module)


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path; `pgmtrack list` shows the installed models.")
    # A cached kernel looks up its plugins' module by name, so the name is the same in every run.
    name = "pgmtrack_model_" + blake2b(bytes(path.resolve()), digest_size=8).hexdigest()
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    try:
        # From the source: cached bytecode misses an edit that keeps the file's size within the same second.
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    except PgmtrackError:
        raise
    except SyntaxError as error:
        raise ModelError(f"{path}, line {error.lineno}, is not valid Python: {error.msg}.") from None
    except Exception as error:
        raise failure(f"The model file {path}", error) from error
    return module
