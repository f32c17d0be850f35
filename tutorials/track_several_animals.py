"""Track several animals that may not share a detection.

A detector finds heads and tails, misses some and invents others, and does not say whose they are.
"""

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg

rng = np.random.default_rng(0)
FRAMES, ANIMALS, LENGTH = 40, 3, 12
angles = np.linspace(0, 1.6, FRAMES)[:, None] + 2.1 * np.arange(ANIMALS)
heads = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * np.array([60, 45, 70])[:, None]
truth = {"head": heads, "tail": heads + LENGTH * np.stack([np.sin(angles), -np.cos(angles)], axis=-1)}


def detections(points: np.ndarray) -> pg.States:
    """The true points and two false ones in each frame, shuffled. One that was missed scores -inf."""
    xy = np.concatenate([points + rng.normal(size=points.shape), rng.uniform(-80, 80, (FRAMES, 2, 2))], axis=1)
    score = np.where(rng.random(xy.shape[:2]) < 0.1, -np.inf, rng.uniform(1, 3, xy.shape[:2]))
    order = np.arange(FRAMES)[:, None], rng.random(score.shape).argsort()
    return pg.States(xy=xy[order], score=score[order])


found = {part: detections(points) for part, points in truth.items()}

# An optional variable may be absent. A term that reads an absent variable adds nothing.
animals = [{part: pg.Variable(f"{part} {n}", pg.Input(part), optional=True) for part in truth} for n in range(ANIMALS)]
parts = [part for animal in animals for part in animal.values()]
alone = pg.over_time(
    pg.Model(
        [part.score for part in parts],
        [-(((pg.distance(animal["head"], animal["tail"]) - LENGTH) / 4) ** 2) for animal in animals],
    ),
    [-((pg.distance(part, part.next) / 8) ** 2) for part in parts],
    [-1.5 * (part.present != part.next.present) for part in parts],
)
together = alone + [pg.all_different(animal[part] for animal in animals) for part in truth]

figure, panels = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
for axes, title, model in zip(panels, ["Each on its own", "No detection shared"], [alone, together], strict=True):
    graph = pg.bind(model, **found)
    solution = pg.solve(graph, time_limit=10)
    print(f"{title}: score {solution.score:.1f}, proved: {solution.optimal}. {pg.explain(graph).reason}.")
    axes.scatter(*found["head"].xy[found["head"].score > 0].T, s=6, color="lightgray")
    for animal, size in zip(animals, (60, 30, 10), strict=True):
        axes.scatter(*solution[animal["head"]].xy.T, s=size)  # NaN where it is absent
    axes.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.savefig("track_several_animals.png")
