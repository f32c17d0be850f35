"""Run every benchmark, or those named: `python -m benchmarks [NAME ...]`. Each prints Markdown tables."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from pgmtrack.jit.threads import THREAD_SETTINGS

# A benchmark is a module of a topic's folder that can be run.
NAMES = {
    path.stem: f"benchmarks.{path.parent.name}.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("*/*.py"))
    if "\ndef main(" in path.read_text(encoding="utf-8")
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--threads", type=int, help="for us and the peers alike; by default every core")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    environment = os.environ | (dict.fromkeys(THREAD_SETTINGS, str(args.threads)) if args.threads else {})
    failed = 0
    for name in args.names or NAMES:  # a process each, so that none warms another's caches
        print(f"\n## {name}\n", flush=True)
        failed |= subprocess.call([sys.executable, "-m", NAMES[name]], env=environment) != 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
