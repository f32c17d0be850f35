import numpy as np
import pytest

import pgmtrack as pg


def herd(seed, parts, frames, pulls=0.0):
    """Three optional individuals of a few parts, among three random candidates a part and frame."""
    rng = np.random.default_rng(seed)
    domains = [pg.States(xy=rng.normal(size=(frames, 3, 2)), score=rng.normal(1, 1, (frames, 3))) for _ in range(parts)]
    each = [[pg.Variable(f"{who} {part}", own, optional=True) for part, own in enumerate(domains)] for who in range(3)]
    terms = [
        [v.score - pg.distance(v, v.next) for v in own] + [-pg.distance(own[0], v) for v in own[1:]] for own in each
    ]
    first = pulls * pg.per_frame(np.arange(frames) == 0) * each[0][0].x
    return pg.bind(pg.over_time(pg.Model([pg.all_different(own) for own in zip(*each, strict=True)], terms, first)))


def test_individuals_that_are_chains_are_proved_by_the_flow_alone():
    from pgmtrack.solvers.answers import Incumbent
    from pgmtrack.solvers.flows.individuals import Individuals

    def eliminate(best, budget):
        best.offer(pg.solve(best.graph, "junction_tree").states)

    graph = herd(0, parts=1, frames=40)
    Individuals.of(graph).solve(eliminate, best := Incumbent(graph), pg.Budget())
    assert best.closed and best.score == pytest.approx(pg.solve(graph, "junction_tree").score)


@pytest.mark.parametrize(("seed", "pulls"), [(0, 0), (1, 0), (2, 3)])
def test_individuals_with_cycles_or_a_term_of_their_own_get_the_optimum(seed, pulls):
    graph = herd(seed, parts=2, frames=7, pulls=pulls)
    assert "3 like individuals" in pg.explain(graph).reason
    assert (solution := pg.solve(graph)).optimal
    assert solution.score == pytest.approx(pg.solve(graph, "junction_tree").score)
