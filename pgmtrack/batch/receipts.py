"""Receipts: what an output was made from, and what it then held. A rerun skips an output whose receipt still holds.

One is a JSON file in the hidden folder `.pgmtrack` beside its output. It is written last, and only after a success.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pgmtrack.atomic import atomic
from pgmtrack.batch.digests import Stamp, stamp
from pgmtrack.batch.tasks import Task


@dataclass(frozen=True)
class Receipt:
    task: str  # a digest of its settings, and which files it reads and writes
    code: Mapping[str, str]
    files: Mapping[str, Stamp]  # inputs as they were before the work, and outputs as they were after

    def write(self, output: Path) -> None:
        with atomic(receipt_path(output)) as temporary:
            temporary.write_text(json.dumps(vars(self), indent=1))

    def holds(self, task: Task, code_digest: Callable[[str], str]) -> bool:
        paths = [*(path for step in task.steps for path in step.reads), *task.writes]
        return (
            self.task == task_digest(task)
            and all(code_digest(source) == digest for source, digest in self.code.items())
            and all(map(self.is_unchanged, paths))
        )

    def is_unchanged(self, path: Path) -> bool:
        known = self.files.get(str(path), Stamp(None))
        return known.digest is not None and stamp(path, known).digest == known.digest


def receipt_path(output: Path) -> Path:
    return output.parent / ".pgmtrack" / f"{output.name}.receipt"


def read_receipt(output: Path) -> Receipt | None:
    """None if there is none, or it is damaged."""
    try:
        fields = json.loads(receipt_path(output).read_bytes())
        files = {path: Stamp(*own) for path, own in fields["files"].items()}
        return Receipt(fields["task"], dict(fields["code"].items()), files)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def task_digest(task: Task) -> str:
    return hashlib.sha256(ascii((task.recipe.identity, task.steps, task.gather)).encode()).hexdigest()
