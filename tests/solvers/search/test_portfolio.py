import csv
from itertools import combinations

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.jit import threads
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import find_order
from pgmtrack.solvers.relaxation.cycles import Cycles
from pgmtrack.solvers.rewrites.evidence import Evidence
from pgmtrack.solvers.rewrites.packing import Packing
from pgmtrack.solvers.rewrites.rewrite import Chain
from pgmtrack.solvers.search import portfolio
from pgmtrack.solvers.search.annealing import Annealing
from pgmtrack.solvers.search.mini_buckets import search_buckets
from pgmtrack.solvers.search.propagation import Propagation
from pgmtrack.testing import check_solver

AGREE = np.array([[1.0, -1.0], [-1.0, 1.0]])


def spin_glass(rows, columns, seed=0, copies=1):
    rng, cells = np.random.default_rng(seed), np.arange(copies * rows * columns).reshape(copies, rows, columns)
    edges = [*zip(cells[..., 1:].flat, cells[..., :-1].flat, strict=True)]
    edges += zip(cells[:, :-1].flat, cells[:, 1:].flat, strict=True)
    fields = [((cell,), rng.normal() * AGREE[0]) for cell in cells.flat]
    return pg.from_tables([2] * cells.size, [(edge, 5 * rng.normal() * AGREE) for edge in edges] + fields)


def tangle(seed, count=14):
    """Tables of two to four variables, with ties or without, and some entries forbidden or heavily penalised."""
    rng = np.random.default_rng(seed)
    sizes, factors = rng.integers(2, 5, count), []
    for arity in rng.choice([1, 2, 2, 2, 2, 3, 4], 3 * count):
        scope = rng.permutation(count)[:arity]
        table = rng.normal(size=sizes[scope]).round(seed % 2 * 9)
        factors.append(
            (scope, np.where(rng.random(table.shape) < 0.1 * (seed % 3), [-np.inf, -1e9][seed % 5 == 0], table))
        )
    return pg.from_tables(sizes, factors)


def optimum(graph, solver="junction_tree"):
    try:
        solution = pg.solve(graph, solver)
    except pg.InfeasibleError:
        return -np.inf
    assert solution.optimal
    return solution.score


def test_each_method_leads_to_the_junction_trees_optimum(one_method):
    for graph in *map(tangle, range(12)), spin_glass(6, 6):
        assert optimum(graph, "conditioning") == pytest.approx(optimum(graph), abs=1e-8, rel=1e-12)


def test_propagation_alone_keeps_a_solvers_promises():
    def search(best, budget):
        if any(factor.bound() == -np.inf for factor in best.graph):
            best.close()
        else:
            Propagation(best.graph).run(best, budget, np.inf)

    check_solver(lambda graph: Chain([Evidence, Packing], search).solve(graph, None, None), 60, large=False)


def test_hard_parts_with_one_variable_between_them_are_searched_apart():
    rng = np.random.default_rng(0)
    scopes = [pair for first in range(0, 70, 7) for pair in combinations(range(first, first + 8), 2)]
    graph = pg.from_tables([3] * 71, [(scope, rng.normal(size=(3, 3))) for scope in scopes])
    best = Incumbent(graph)
    search_buckets(best, graph, find_order(graph), Budget(memory=5e4), 3e7)  # too little memory to eliminate
    assert best.closed and best.score == pytest.approx(optimum(graph))


def test_annealing_finds_the_optimum_of_a_glass_and_its_way_around_what_is_forbidden():
    for graph in spin_glass(10, 10), tangle(1), tangle(4):
        annealing = Annealing(graph)
        annealing.run(None, Budget(steps=3e7))
        assert annealing.best.score == pytest.approx(optimum(graph))


@pytest.mark.parametrize("length", [3, 4])
def test_cycles_close_the_gap_of_a_frustrated_ring(length):
    ring = [((v, (v + 1) % length), AGREE * (1 if v else -1)) for v in range(length)]
    graph = pg.from_tables([2] * length, ring)  # the plain dual's bound is `length`, and one edge must give way
    cycles, best = Cycles.of(graph, Budget()), Incumbent(graph, length - 3)
    cycles.lower(best, Budget(), 1e6)
    assert best.bound == pytest.approx(length - 2, abs=0.01)


def test_cycles_leave_every_score_as_it_was():
    graph, rng = tangle(3), np.random.default_rng(0)
    cycles = Cycles.of(graph, Budget())
    cycles.lower(Incumbent(graph), Budget(), 1e6)
    for states in rng.integers(graph.variables.sizes, size=(20, len(graph.variables))):
        assert pg.score(cycles.graph, states) == pytest.approx(pg.score(graph, states))
    assert cycles.bound >= optimum(graph) - 1e-9


def test_a_noisy_or_network_too_wide_to_eliminate_is_proved():
    """Each finding is a chain of noisy ORs over 25 of the causes. A cause costs more than one more could gain."""
    rng, causes = np.random.default_rng(0), 50
    factors, strengths = [((cause,), [0, -9 - rng.random()]) for cause in range(causes)], np.zeros((12, causes))
    last = causes - 1
    with np.errstate(divide="ignore"):
        for own in strengths:
            last += 1
            factors.append(((last,), [0, -np.inf]))
            for cause in rng.permutation(causes)[:25]:
                own[cause] = chance = rng.uniform(0.5, 0.7)
                factors.append(((last, cause, last + 1), np.log([[[1, 0], [1 - chance, chance]], [[0, 1], [0, 1]]])))
                last += 1
            factors.append(((last,), [-np.inf, 0]))
    graph = pg.from_tables([2] * (last + 1), factors)
    solution = pg.solve(graph, step_limit=1e9)
    sets = [own for size in (1, 2) for own in combinations(range(causes), size) if strengths[:, own].any(1).all()]
    clamped = (
        pg.clamp(graph, {cause: int(cause in own) for cause in range(causes)})
        for own in sets
        if len(own) <= len(sets[0])
    )
    assert solution.optimal and solution.score == pytest.approx(max(optimum(each, "tree") for each in clamped))


@pytest.mark.parametrize("graph", [spin_glass(24, 24), spin_glass(24, 24, copies=2), spin_glass(46, 46)], ids=repr)
def test_the_answer_only_improves_with_the_limit(graph):
    solutions = [pg.solve(graph, step_limit=limit) for limit in (0, *np.geomspace(1e5, 1e8, 8))]
    scores = [solution.score for solution in solutions]
    assert scores == sorted(scores) and scores[0] < scores[-1] <= min(solution.bound for solution in solutions)


def test_a_step_limit_gives_the_same_answer_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(portfolio, "_THREAD_STEPS", 1)
    graph, found = spin_glass(30, 30), []
    for count in (1, 2, 2):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        solution = pg.solve(graph, step_limit=1e8)
        found.append((solution.states.tolist(), solution.bound))
    assert found[0] == found[1] == found[2]


def test_the_hard_public_instances_with_few_causes_have_their_known_optima(data):
    with (data / "graphs/hard/answers.csv").open() as file:
        for row in csv.DictReader(file):
            if row["proved"] == "1" and row["name"].startswith(("Promedas", "wcsp", "Segmentation")):
                path = data / "graphs/hard" / row["name"]
                solution = pg.solve(pg.read_graph(f"{path}.uai.gz", f"{path}.uai.evid"), step_limit=1e9)
                assert solution.optimal and solution.score == pytest.approx(float(row["best_known"]), abs=1e-5)
