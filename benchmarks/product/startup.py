"""How long the command takes to start, and the demo on its first run, which compiles, and on later ones."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.measure import print_table, seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        empty_caches = {"NUMBA_CACHE_DIR": f"{folder}/numba", "PGMTRACK_CACHE": f"{folder}/generated"}

        def python(*arguments: str) -> None:
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=os.environ | empty_caches, check=True, capture_output=True)

        demo = partial(python, "-m", "pgmtrack", "demo")
        start = time.perf_counter()
        demo()
        first = time.perf_counter() - start
        runs = {
            "Python alone": partial(python, "-c", "pass"),
            "`import pgmtrack`": partial(python, "-c", "import pgmtrack"),
            "`pgmtrack --help`": partial(python, "-m", "pgmtrack", "--help"),
            "`pgmtrack demo`, later runs": demo,
        }
        rows = list(zip(runs, seconds(*runs.values(), repeats=3), strict=True))
    print_table(["Command", "Seconds"], [*rows, ("`pgmtrack demo`, first run", first)])


if __name__ == "__main__":
    main()
