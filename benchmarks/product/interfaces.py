"""Every feature through Python and the command line, on a small and a large input, beside a peer or a lower limit.

Name features to run only those. The inputs are made here, and nothing was tuned on them. A command's time includes its
start. Growth is the large input's time over that of one a tenth its size, through Python: 10 is linear.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir

from benchmarks.measure import print_table
from benchmarks.product.interface_cases import FEATURES, Feature

WORTH_REPEATING = 0.3  # seconds of runs, after which the best so far is taken


def best_time(run: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < WORTH_REPEATING and len(times) < 100:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def command(line: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-m", "pgmtrack", *line.split()], check=True, capture_output=True)


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def rows(feature: Feature) -> Iterator[list[object]]:
    def row(size: int, tenth: float | None = None) -> list[object]:
        case = feature.case(size)
        if tenth is None:  # the small input also loads the kernels
            case.python()
        ours, theirs = best_time(case.python), best_time(case.peer)
        typed = shown(best_time(command(case.command))) if case.command else ""
        names = (feature.name, feature.peer) if tenth is None else ("", "")
        growth = ours / tenth if tenth else ""
        return [names[0], case.input, shown(ours), typed, names[1], shown(theirs), ours / theirs, growth]

    yield row(feature.small)
    tenth = feature.case(feature.large // 10)
    if tenth.compiles:
        tenth.python()
    yield row(feature.large, best_time(tenth.python))


def main() -> None:
    chosen = [own for own in FEATURES if not sys.argv[1:] or own.case.__name__ in sys.argv[1:]]
    warnings.filterwarnings("ignore", "serializing objects with pickle")  # as pandas does in an HDF5 file
    header = ["Feature", "Input", "Python", "Command", "Beside", "Its time", "Python / it", "Growth"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table(header, (row for feature in chosen for row in rows(feature)))


if __name__ == "__main__":
    main()
