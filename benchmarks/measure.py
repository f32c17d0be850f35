"""How every benchmark takes a time, finds its data and prints its table."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def seconds(*rivals: Callable[[], object], repeats: int = 5, warm: bool = True) -> list[float]:
    """The best wall time of each function. They take turns, after one call each to `warm` the caches."""
    best = [float("inf")] * len(rivals)
    for run in rivals if warm else ():
        run()
    for _ in range(repeats):
        for index, run in enumerate(rivals):
            start = time.perf_counter()
            run()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def data_folder() -> Path:
    """The folder of real data sets. Without one, the benchmark ends here and says why."""
    if not os.environ.get("PGMTRACK_DATA"):
        print("Skipped: needs real data. Set PGMTRACK_DATA to the folder that docs/data.md describes.")
        sys.exit(0)
    return Path(os.environ["PGMTRACK_DATA"])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True)
    print()
