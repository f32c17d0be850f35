"""Write a solver, and property-test it. This needs the extra: pip install ".[testing]".

The solver is iterated conditional modes: improve one variable at a time, until none can be improved.
"""

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg
from pgmtrack.testing import check_solver


def climb(graph: pg.FactorGraph) -> np.ndarray:
    sizes = graph.variables.sizes
    touching = [[] for _ in sizes]
    for factor in graph:  # every kind of factor has a scope, and gives entries
        for variable in factor.scope:
            touching[variable].append(factor)
    states, improved = np.zeros(len(sizes), int), True
    while improved:
        improved = False
        for variable, size in enumerate(sizes):
            scores = np.zeros(size)
            for factor in touching[variable]:
                scores += factor.entries([np.arange(size) if v == variable else states[[v]] for v in factor.scope])
            if scores.max() > scores[states[variable]] + 1e-9:
                states[variable], improved = scores.argmax(), True
    return states


# A first version claims too much. `bound=None` says that the states are proved optimal.
def overconfident(graph: pg.FactorGraph) -> pg.Solution:
    return pg.answer(graph, climb(graph), bound=None)


try:
    check_solver(overconfident, forbidden=False)
except AssertionError as failure:
    print(failure, end="\n\n")  # with a graph that has been shrunk, and can be pasted


# The honest version declares that it is approximate, and gives a bound that holds: no factor beats its own best entry.
@pg.solver("icm", exact=False)
def icm(graph: pg.FactorGraph) -> pg.Solution:
    return pg.answer(graph, climb(graph), bound=sum(factor.bound() for factor in graph))


check_solver("icm", examples=50)
print('"icm" keeps every promise that it makes.')

# It now works wherever a solver's name does. Here it cleans a noisy picture, beside the exact answer.
rng = np.random.default_rng(0)
y, x = np.mgrid[:24, :24]
noisy = (np.hypot(x - 11.5, y - 11.5) < 8) + 0.7 * rng.normal(size=x.shape)
pixels, agree = list(np.ndindex(noisy.shape)), np.eye(2)
factors = [((pixel,), -((noisy[pixel] - np.array([0, 1])) ** 2)) for pixel in pixels]
factors += [(((r, c), other), agree) for r, c in pixels for other in [(r + 1, c), (r, c + 1)] if max(other) < 24]
graph = pg.from_tables(dict.fromkeys(pixels, 2), factors)

figure, panels = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
panels[0].imshow(noisy, cmap="gray")
panels[0].set_title("noisy")
for panel, solver in zip(panels[1:], ["icm", "auto"], strict=True):
    solution = pg.solve(graph, solver)
    panel.imshow(solution.states.reshape(noisy.shape), cmap="gray")
    panel.set_title(f"{solver}: score {solution.score:.0f}, bound {solution.bound:.0f}")
figure.savefig("write_a_solver.png")
