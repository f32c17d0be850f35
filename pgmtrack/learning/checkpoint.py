"""The state of a training run between rounds, in a NumPy file, so that an interrupted run can go on."""

import zipfile
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.errors import InputError
from pgmtrack.learning.examples import Example
from pgmtrack.learning.svm import Svm


class Checkpoint:
    """Without a `path` it does nothing. The other arguments identify the run, so that another's file is refused."""

    def __init__(
        self, path: PathLike | None, start: Mapping[Any, np.ndarray], examples: Sequence[Example], settings: object
    ) -> None:
        self.path = None if path is None else Path(path)
        digest = blake2b(repr((settings, list(start), [example.types for example in examples])).encode())
        for value in (*start.values(), *(value for example in examples for value in (example.truth or {}).values())):
            digest.update(np.asarray(value, np.float32).tobytes())
        self.run = digest.hexdigest()

    def save(self, rounds: int, svm: Svm) -> None:
        if self.path:
            with atomic(self.path) as temporary, temporary.open("wb") as file:
                np.savez(file, run=self.run, rounds=rounds, allow_pickle=False, **svm.state())

    def resume(self, svm: Svm) -> int:
        """Restore the saved state, if there is one, and return the number of rounds that it has behind it."""
        if self.path is None or not self.path.exists():
            return 0
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                if saved["run"].item() == self.run:
                    svm.restore(saved)
                    return int(saved["rounds"])
        except InputError:
            raise
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
            raise InputError(f"The checkpoint {self.path} is damaged. Delete it to start again.") from None
        raise InputError(
            f"The checkpoint {self.path} is of other labels, options or settings. Delete it to start again."
        )
