import subprocess
import sys

PARENT = """
from pgmtrack.batch.executors import Processes

def work():
    import time

    print("working", flush=True)
    time.sleep(120)
    print("outlived its parent", flush=True)

with Processes(2, threads=1) as workers:
    [call.result() for call in [workers.submit(work), workers.submit(work)]]
"""


def test_workers_end_with_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        said = ""
        while said.count("working") < 2:
            said += (line := parent.stdout.readline())
            assert line
        parent.kill()
        assert "outlived" not in parent.stdout.read()  # which returns once no worker holds the pipe
