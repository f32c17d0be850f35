from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from pgmtrack.solvers.elimination.kernels.ordering import min_fill


@pytest.mark.parametrize("seed", range(6))
def test_each_variable_eliminated_adds_the_least_fill(seed):
    graph, rng = nx.gnm_random_graph(30, 60, seed), np.random.default_rng(seed)
    weights, bits = rng.integers(1, 2 + seed, 30), rng.random(30)
    order, cliques = min_fill(
        np.arange(0, 121, 2), np.ravel(graph.edges), weights, bits, np.arange(30), np.zeros(30, bool)
    )

    def fill(v):
        return sum(weights[a] * weights[b] for a, b in combinations(graph[v], 2) if not graph.has_edge(a, b))

    for variable in order.tolist():
        assert fill(variable) == min(map(fill, graph))
        assert cliques[variable] == pytest.approx(bits[[variable, *graph[variable]]].sum())
        graph.add_edges_from(list(combinations(graph[variable], 2)))
        graph.remove_node(variable)
