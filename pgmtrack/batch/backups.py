"""Copies of files that a batch is about to replace and could not make again, such as a user's corrections."""

import shutil
from pathlib import Path
from typing import NamedTuple

from pgmtrack.atomic import atomic
from pgmtrack.batch.digests import stamp
from pgmtrack.batch.receipts import Receipt, receipt_path
from pgmtrack.batch.tasks import Task


class Backup(NamedTuple):
    path: Path
    copy: Path
    why: str

    def settle(self) -> str | None:
        """After the work: a word for the user, or none and no copy if the file is as it was."""
        if stamp(self.path).digest != stamp(self.copy).digest:
            return f"{self.path} {self.why}. It is now made anew, and the old one is kept as {self.copy}."
        self.copy.unlink(missing_ok=True)
        return None


def back_up(task: Task, receipt: Receipt | None) -> list[Backup]:
    backups = []
    for path in filter(Path.is_file, task.writes):
        if receipt is None or str(path) not in receipt.files:
            why = "was already there, with no record of its making"
        elif not receipt.is_unchanged(path):
            why = "was edited or cut after it was written"
        elif not any(str(step.reads[0]) in receipt.files for step in task.steps):
            why = "was made from another input"
        else:
            continue
        copy = receipt_path(task.output).with_name(f"{path.name}.{str(stamp(path).digest)[:8]}.bak")
        with atomic(copy) as temporary:
            shutil.copyfile(path, temporary)
        backups.append(Backup(path, copy, why))
    return backups
