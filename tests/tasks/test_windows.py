from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pgmtrack.tasks.windows import cross_fade, slide, windows


@given(st.integers(0, 9), st.integers(1, 120), st.integers(0, 6), st.integers(1, 20))
def test_windows_cover_the_frames_and_join_up_again(start, count, overlap, stride):
    frames = range(start, start + count)
    spans = windows(frames, overlap + stride, overlap)
    assert max(map(len, spans)) <= overlap + stride
    assert all(first.stop - second.start == overlap for first, second in pairwise(spans))
    pieces = list(slide(iter(frames), spans))
    assert pieces == [list(span) for span in spans]
    assert np.allclose(cross_fade(map(np.array, pieces), overlap), frames)


def test_a_disagreement_is_spread_evenly_over_the_overlap():
    assert cross_fade([np.zeros(4), np.full(4, 8.0)], 3).tolist() == [0, 2, 4, 6, 8]


def test_where_one_window_has_no_value_the_other_counts_alone():
    assert cross_fade([np.array([1, np.nan, 2]), np.array([5, np.nan, 7])], 2).tolist() == [1, 5, 2, 7]
