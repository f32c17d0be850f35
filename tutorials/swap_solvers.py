"""Swap the solver: the same graph gives the same optimum, sooner or later.

The graph is the figure-eight of Tokola et al.: two arms, with edges between the shoulders, the elbows and the wrists.
"""

import time

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg

rng = np.random.default_rng(0)
rest = {"shoulder": (30, 0), "elbow": (45, 50), "wrist": (25, 90)}
rest = {
    f"{side} {joint}": np.array([sign * x, y])
    for joint, (x, y) in rest.items()
    for side, sign in [("left", 1), ("right", -1)]
}
edges = [
    (f"{side} {a}", f"{side} {b}") for side in ("left", "right") for a, b in [("shoulder", "elbow"), ("elbow", "wrist")]
]
edges += [(f"left {joint}", f"right {joint}") for joint in ("shoulder", "elbow", "wrist")]

# Each joint has 200 candidate places with a score of their own, and each edge is a spring.
places = {joint: centre + 30 * rng.normal(size=(200, 2)) for joint, centre in rest.items()}
factors = [((joint,), rng.normal(size=200)) for joint in places]
for a, b in edges:
    lengths = np.linalg.norm(places[a][:, None] - places[b], axis=-1)
    factors.append(((a, b), -(((lengths - np.linalg.norm(rest[a] - rest[b])) / 5) ** 2)))
graph = pg.from_tables(dict.fromkeys(places, 200), factors)

print(pg.explain(graph), end="\n\n")

# A solver that can't take a graph says so at once, and says which can.
try:
    pg.solve(graph, "tree")
except pg.SolverError as error:
    print(error, end="\n\n")

milliseconds = {}
for label, solver, options in [
    ("auto", "auto", {}),
    ("junction_tree", "junction_tree", {}),
    ("conditioning on an elbow", "conditioning", {"cutset": "left elbow"}),
    ("dual", "dual", {}),
    ("tree_ensemble (approximate)", "tree_ensemble", {}),
]:
    pg.solve(graph, solver, **options)  # the first call loads the solver's kernels, or compiles them
    start = time.perf_counter()
    solution = pg.solve(graph, solver, **options)
    milliseconds[label] = 1000 * (time.perf_counter() - start)
    print(f"{label:28} score {solution.score:7.3f}   bound {solution.bound:7.3f}   optimal {solution.optimal}")

# Max-marginals show how close the runners-up come: for each state, the best score that goes through it.
best, through = pg.solve(graph), pg.max_marginals(graph)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for joint, points in places.items():
    left.scatter(*points.T, s=1 + 60 * np.exp(through[joint] - best.score), alpha=0.5, label=joint)
for edge in edges:
    left.plot(*np.array([places[joint][best[joint]] for joint in edge]).T, color="black")
left.set(title="The best pose, and each state's max-marginal", aspect="equal")
left.invert_yaxis()
left.legend(fontsize="x-small")
right.barh(list(milliseconds), list(milliseconds.values()), log=True)
right.set(xlabel="milliseconds")
figure.savefig("swap_solvers.png")
