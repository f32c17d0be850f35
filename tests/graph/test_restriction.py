from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmtrack as pg
from pgmtrack.graph import building, restriction
from pgmtrack.graph.restriction import restrict
from pgmtrack.testing import graphs


@settings(max_examples=60)
@given(graphs(), st.integers(0, 99), st.sampled_from([0, 2**16]))
def test_a_restricted_graph_scores_as_the_original_does(case, seed, packed_cells):
    rng = np.random.default_rng(seed)
    masks = [rng.permutation(size) < rng.integers(1, min(size, 2) + 1) for size in case.sizes.values()]
    with patch.object(building, "PACKED_CELLS", packed_cells), patch.object(restriction, "PACKED_CELLS", packed_cells):
        part = restrict(case.graph, np.concatenate(masks))
    for states in map(np.array, product(*map(range, part.graph.variables.sizes))):
        original = part.lift(states)
        assert all(mask[state] for mask, state in zip(masks, original, strict=True))
        assert pg.score(part.graph, states) == pytest.approx(case.scores[tuple(original)])


def test_untouched_tables_go_on_sharing_their_values():
    step = np.eye(10)
    graph = pg.from_tables([10] * 100, [((t, t + 1), step) for t in range(99)])
    assert len(restrict(graph, np.arange(1000) >= 5).graph.tables.values) == 50 + 100


@pytest.mark.parametrize(("allowed", "best"), [(1, 1), ([0, 1], 1), ({0, 2}, 2), (np.array([True, False, False]), 0)])
def test_a_clamped_variable_keeps_its_state_indices(allowed, best):
    graph = pg.from_tables({"a": 3, "b": 3}, [(("a", "b"), np.diag([1.0, 2.0, 3.0]))])
    solution = pg.solve(pg.clamp(graph, {"a": allowed}))
    assert (solution["a"], solution["b"], solution.score) == (best, best, best + 1)


@pytest.mark.parametrize("allowed", [{"a": 3}, {"a": -1}, {"a": "x"}, {"a": 0.5}, {"c": 0}])
def test_a_wrong_clamp_is_refused(allowed):
    with pytest.raises(pg.InputError):
        pg.clamp(pg.from_tables({"a": 3}, []), allowed)
