import tracemalloc

import numpy as np
import pytest

from pgmtrack.graph.dense import Dense
from pgmtrack.jit import threads


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda a: np.repeat(a, 2, 0)[::2]])
@pytest.mark.parametrize("shape", [(1, 1), (7, 70), (67, 3), (5, 6, 35), (3, 1, 2, 4)])
def test_a_message_is_the_maximum_over_the_other_axes(shape, layout, dtype, monkeypatch):
    monkeypatch.setattr(threads, "CELLS_PER_THREAD", 50)
    rng = np.random.default_rng(0)

    def scores(shape):
        return np.where(rng.random(shape) < 0.3, -np.inf, rng.integers(-9, 9, shape)).astype(dtype)

    table, incoming = layout(scores(shape)), [scores(size) for size in shape]
    for axis in range(len(shape)):
        others = tuple(other for other in range(len(shape)) if other != axis)
        expected = (table + sum(np.ix_(*incoming)[other] for other in others)).max(axis=others)
        message = Dense(range(len(shape)), table).message(axis, incoming)
        assert message.dtype == dtype and np.array_equal(message, expected)


@pytest.mark.parametrize("axis", range(3))
def test_a_strided_table_is_read_in_blocks_and_never_copied_whole(axis):
    rng = np.random.default_rng(0)
    table = rng.random((150, 100, 400))[::-1, :, ::2]
    incoming = [rng.random(size) * (index != axis) for index, size in enumerate(table.shape)]
    expected = (table + sum(np.ix_(*incoming))).max(axis=tuple({0, 1, 2} - {axis}))
    factor = Dense((0, 1, 2), table)
    assert factor.message(axis, incoming) == pytest.approx(expected)
    tracemalloc.start()
    factor.message(axis, incoming)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * table.nbytes
