"""A greedy min-fill elimination order (Kjaerulff 1990), with every fill count kept up to date edge by edge.

A new edge costs the smaller of its ends' degrees, so long chains and hubs both take about linear time.
"""

import heapq

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit

_WIDEST = 48  # no table has more axes, so beyond this the fill-in is not worth adding
_FILL, _AROUND, _DEGREE, _HEAD, _TOUCHED, _GONE = range(6)  # columns of `nodes`; _AROUND sums the neighbours' weights
_MATRIX_BITS = 2**24  # edges are bits of a matrix up to this size. Beyond it, those only say which may be in a set.


@inner_jit
def _may_be_edge(matrix: np.ndarray, key: int) -> bool:
    return matrix[(key & (_MATRIX_BITS - 1)) >> 6] >> (key & 63) & 1 != 0


@jit
def _connect(
    a: int,
    b: int,
    nodes: np.ndarray,
    weights: np.ndarray,
    matrix: np.ndarray,
    edges: set[int],
    links: list[tuple[int, int]],
    touched: list[int],
) -> None:
    count = len(nodes)
    key, exact = min(a, b) * count + max(a, b), count**2 <= _MATRIX_BITS
    matrix[(key & (_MATRIX_BITS - 1)) >> 6] |= 1 << (key & 63)
    if not exact:
        edges.add(key)
    if nodes[a, _DEGREE] > nodes[b, _DEGREE]:
        a, b = b, a
    shared, link, previous = 0, nodes[a, _HEAD], 0
    while link:
        own, (other, link) = link, links[link]
        if nodes[other, _GONE] and previous:  # unlinked, so that it is passed over only once
            links[previous] = (links[previous][0], link)
            continue
        previous = own
        key = min(other, b) * count + max(other, b)
        if _may_be_edge(matrix, key) and not nodes[other, _GONE] and (exact or key in edges):
            shared += weights[other]
            nodes[other, _FILL] -= weights[a] * weights[b]
            if not nodes[other, _TOUCHED]:
                nodes[other, _TOUCHED] = 1
                touched.append(other)
    for here, there in ((a, b), (b, a)):
        nodes[here, _FILL] += weights[there] * (nodes[here, _AROUND] - shared)
        nodes[here, _AROUND] += weights[there]
        nodes[here, _DEGREE] += 1
        links.append((there, nodes[here, _HEAD]))
        nodes[here, _HEAD] = len(links) - 1


@jit
def min_fill(
    starts: np.ndarray, variables: np.ndarray, weights: np.ndarray, bits: np.ndarray, ties: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The order, and for each variable the sum of `bits` over its clique; a lower bound, past 48 neighbours.

    A missing edge counts the product of its ends' `weights`. Among equals goes the fewest neighbours, then `ties`,
    a permutation. The variables of the mask `last` go after all others.
    """
    count = len(weights)
    nodes, touched = np.zeros((count, 6), np.int64), list(range(count))
    edges, links = {-count}, [(count, count)]  # both begin with an entry that is never read, which gives their type
    nodes[:, _TOUCHED] = 1
    matrix, exact = np.zeros(min(count**2, _MATRIX_BITS) // 64 + 1, np.int64), count**2 <= _MATRIX_BITS
    for table in range(len(starts) - 1):
        for i in range(starts[table], starts[table + 1]):
            for j in range(starts[table], i):
                a, b = variables[i], variables[j]
                key = min(a, b) * count + max(a, b)
                if not (_may_be_edge(matrix, key) and (exact or key in edges)):
                    _connect(a, b, nodes, weights, matrix, edges, links, touched)

    order, cliques, around = np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64)
    heap, keys = links[:0], np.empty(count, np.int64)
    for position in range(count):
        while touched:
            v = touched.pop()
            nodes[v, _TOUCHED] = 0
            fill = min(nodes[v, _FILL], 2**24 - 1) + last[v] * 2**24
            keys[v] = (fill * 2**12 + min(nodes[v, _AROUND], 2**12 - 1)) * count + ties[v]
            heapq.heappush(heap, (keys[v], v))
        key, v = heapq.heappop(heap)
        while nodes[v, _GONE] or key != keys[v]:  # an entry that a later one replaced
            key, v = heapq.heappop(heap)
        order[position], cliques[v], degree, link = v, bits[v], 0, nodes[v, _HEAD]
        while link:
            other, link = links[link]
            if not nodes[other, _GONE]:
                around[degree], degree = other, degree + 1
                cliques[v] += bits[other]
        for i in range(degree if degree <= _WIDEST else 0):
            for j in range(i):
                a, b = around[i], around[j]
                key = min(a, b) * count + max(a, b)
                if not (_may_be_edge(matrix, key) and (exact or key in edges)):
                    _connect(a, b, nodes, weights, matrix, edges, links, touched)
        nodes[v, _GONE] = 1
        for other in around[:degree]:
            nodes[other, _AROUND] -= weights[v]
            nodes[other, _DEGREE] -= 1
            if degree <= _WIDEST:
                nodes[other, _FILL] -= weights[v] * (nodes[other, _AROUND] - nodes[v, _AROUND] + weights[other])
            if not nodes[other, _TOUCHED]:
                nodes[other, _TOUCHED] = 1
                touched.append(other)
    return order, cliques
