"""Each test is a process of its own, since what it guards against is a crash or a lost signal."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

GRAPHS = """
import os, signal, subprocess, time
from itertools import combinations
import numpy as np, pgmtrack as pg

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
ring = lambda n: pg.from_tables([3] * n, [((v, (v + 1) % n), rng.random((3, 3))) for v in range(n)])
complete = lambda n: pg.from_tables([4] * n, [(pair, rng.random((4, 4))) for pair in combinations(range(n), 2)])
"""


def run(program):
    subprocess.run([sys.executable, "-c", GRAPHS + program], check=True, timeout=300)


def test_ctrl_c_at_any_moment_is_a_keyboard_interrupt():
    run("""
large, small = ring(1500), ring(4)
tasks = [lambda: pg.solve(large, "junction_tree"), lambda: pg.marginals(large), lambda: pg.sample(small, 1)]
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
for task in tasks:
    task()
    for delay in rng.uniform(1e-4, 3e-3, 100):
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            for _ in range(2000):
                task()
        except KeyboardInterrupt:
            continue
        raise SystemExit("Ctrl-C was lost")
""")


def test_ctrl_c_stops_toulbar2_without_a_claim_and_it_gives_back_its_timer_and_signals():
    pytest.importorskip("pytoulbar2")
    run("""
def interrupted(task):
    sender = subprocess.Popen(["sh", "-c", f"sleep 0.5; kill -INT {os.getpid()}"])
    try:
        task()
    except KeyboardInterrupt:
        return sender.wait() == 0

hard = complete(40)
assert pg.solve(ring(4), "toulbar2", time_limit=100).optimal
assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)
assert interrupted(lambda: time.sleep(20))
assert interrupted(lambda: pg.solve(hard, "toulbar2"))
assert interrupted(lambda: pg.solve(hard, "toulbar2", time_limit=100))
cut = pg.solve(hard, "toulbar2", time_limit=1)
assert not cut.optimal and cut.bound > cut.score
""")
