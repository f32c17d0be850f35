import runpy
import subprocess
import sys
from types import ModuleType

import numpy as np

KERNEL = """
from pgmtrack.jit.compiling import jit

@jit
def half(values):
    return values[0] / 2
"""


def test_a_cached_kernel_that_a_racing_process_replaced_with_one_for_other_types_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "halving.py").write_text(KERNEL)
    monkeypatch.setitem(sys.modules, "halving", ModuleType("halving"))
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def new_kernel():
        return runpy.run_path(str(tmp_path / "halving.py"), run_name="halving")["half"]

    half = new_kernel()
    half(np.array([3.0])), half(np.array([3]))
    for_floats, for_integers = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    half = new_kernel()
    assert (half(np.array([3.0])), half(np.array([3]))) == (1.5, 1.5)
    assert sum(half.stats.cache_hits.values()) == 1


def test_a_kernel_follows_an_edit_to_a_callee_two_files_away(tmp_path):
    kernel = "from pgmtrack.jit.compiling import jit\n{}\n@jit\ndef {}():\n    return {}\n"
    (tmp_path / "pgmtrack_outer.py").write_text(
        kernel.format("from pgmtrack_middle import middle", "outer", "middle()")
    )
    (tmp_path / "pgmtrack_middle.py").write_text(kernel.format("from pgmtrack_inner import inner", "middle", "inner()"))
    script = "from pgmtrack_outer import outer; print(outer(), len(outer.stats.cache_hits))"

    def result_and_cache_hits(inner):
        (tmp_path / "pgmtrack_inner.py").write_text(kernel.format("", "inner", inner))
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [result_and_cache_hits(inner) for inner in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
