"""A step as a worker runs it. Whatever goes wrong comes back as a message, so that the other steps go on."""

import threading
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from pgmtrack.batch.digests import Stamp, stamp
from pgmtrack.batch.recipe import Recipe
from pgmtrack.batch.tasks import Progress, Step
from pgmtrack.device.choice import use_device
from pgmtrack.errors import explained
from pgmtrack.jit.interrupts import interruptible

_one_at_a_time = threading.Lock()  # in a process: neither HDF5 nor the catching of warnings is safe on two threads


@dataclass
class Attempt:
    result: Any = None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    files: dict[str, Stamp] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)


def attempt(
    recipe: Recipe, step: Step, device: str | None = None, progress: Progress = lambda done, total: None
) -> Attempt:
    with _one_at_a_time, warnings.catch_warnings(record=True) as caught, ExitStack() as stack:
        try:
            stack.enter_context(use_device(device))
            loaded, code = recipe.loaded()
            caught.clear()  # planning has given the same warnings
            code.update()
            for path in recipe.changed_files():
                code.digests[str(path)] = ""  # which no receipt will find again
                warnings.warn(f"{path} changed during the batch, so the next run will do this again.", stacklevel=1)
            files = {str(path): stamp(path) for path in step.reads}
            for path in step.writes:
                path.parent.mkdir(parents=True, exist_ok=True)  # a bad place fails now, not after the work
            result = interruptible(step.work)(loaded, progress)
            code.update()
            files |= {str(path): stamp(path) for path in step.writes}
            done = Attempt(result, files=files, code=dict(code.digests))
        except Exception as error:
            done = Attempt(error=explained(error))
    done.warnings = [str(warning.message) for warning in caught]
    return done
