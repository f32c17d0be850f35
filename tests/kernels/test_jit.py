import runpy
import sys
from types import ModuleType

import numpy as np

KERNEL = """
from pgmtrack.kernels.jit import jit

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
