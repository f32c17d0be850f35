"""Receipts: what an output was made from, and what it then held. A rerun skips an output whose receipt still holds.

One is a JSON file in the hidden folder `.pgmtrack` beside its output. It is written last, and only after a success.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pgmtrack.atomic import atomic
from pgmtrack.backups import EDITED, OTHER_INPUT, UNRECORDED, Backup, hidden
from pgmtrack.batch.digests import Stamp, stamp
from pgmtrack.batch.tasks import Task


@dataclass(frozen=True)
class Receipt:
    task: str  # a digest of its settings, and which files it reads and writes
    code: Mapping[str, str]
    files: Mapping[str, Stamp]  # inputs as they were before the work, and outputs as they were after

    def write(self, output: Path) -> None:
        with atomic(hidden(output, "receipt")) as temporary:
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


def read_receipt(output: Path) -> Receipt | None:
    """None if there is none, or it is damaged."""
    try:
        fields = json.loads(hidden(output, "receipt").read_bytes())
        files = {path: Stamp(*own) for path, own in fields["files"].items()}
        return Receipt(fields["task"], dict(fields["code"].items()), files)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def task_digest(task: Task) -> str:
    calls = [(work.func.__name__, work.args) for work in (task.gather, *(step.work for step in task.steps)) if work]
    files = [(step.reads, step.writes) for step in task.steps]
    return hashlib.sha256(ascii((task.recipe.identity, calls, files)).encode()).hexdigest()


def back_up(task: Task, receipt: Receipt | None) -> Iterator[Backup]:
    """Copy the files that the task will replace and could not make again, such as a user's corrections."""
    for path in filter(Path.is_file, task.writes):
        if receipt is None or str(path) not in receipt.files:
            yield Backup.of(path, UNRECORDED)
        elif not receipt.is_unchanged(path):
            yield Backup.of(path, EDITED)
        elif not any(str(step.reads[0]) in receipt.files for step in task.steps):
            yield Backup.of(path, OTHER_INPUT)
