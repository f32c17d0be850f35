import subprocess
import sys


def test_numpy_functions_take_expressions_in_a_fresh_process():
    program = "import numpy as np, pgmtrack as pg; print(np.where(pg.Variable('v', 3) > 1, 2, 0))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "where(v > 1, 2, 0)"
