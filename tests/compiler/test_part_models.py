"""Part models on tiny pyramids, against enumeration of every placement."""

import itertools

import numpy as np
import pytest

import pgmtrack as pg

CHANNELS = 2


def pyramid(rng, shapes, cell):
    steps = np.array([[cell * 1.3**level] * 2 for level in range(len(shapes))])
    return pg.Pyramid(tuple(rng.normal(size=(1, *shape, CHANNELS)) for shape in shapes), steps / 2, steps)


def places(features, size, level):
    """Each window of a level, with its centre in pixels."""
    cells, step = features.maps[level][0], features.steps[level, 0]
    for row, column in np.ndindex(cells.shape[0] - size[0] + 1, cells.shape[1] - size[1] + 1):
        centre = step * np.array([column + size[1] / 2, row + size[0] / 2])
        yield cells[row : row + size[0], column : column + size[1]], centre


def random_weights(model, rng):
    return {key: np.clip(rng.normal(size=w.shape), w.lower, w.upper) for key, w in model.weights.items()}


def stretch(spring, dx, dy):
    return -spring @ [dx**2, dx, dy**2, dy]


EDGES = [("head", "neck"), ("neck", "hand")]


def typed_parts(types=2):
    features = pg.Input("features")
    part = {name: pg.Variable(name, pg.grid(features, size=(2, 2), types=types)) for name in ("head", "neck", "hand")}
    terms = [pg.weight(("look", name), (types, 2, 2, CHANNELS))[p.type] @ pg.patch(p) for name, p in part.items()]
    for parent, child in EDGES:
        a, b = part[parent], part[child]
        d = pg.offset(a, b) - pg.fitted(("anchor", child), (types, 2))[b.type]
        spring = pg.weight(("spring", child), (types, 4), lower=(0.01, None, 0.01, None))[b.type]
        terms += [
            -spring @ pg.vector(d.x**2, d.x, d.y**2, d.y),
            pg.weight(("pair", child), (types, types))[a.type, b.type],
        ]
    return pg.Model(*terms, pg.weight("bias"))


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_of_typed_parts_finds_the_best_placement(seed):
    rng = np.random.default_rng(seed)
    model, features = typed_parts(), pyramid(rng, [(3, 4), (3, 3)], cell=4)
    w = random_weights(model, rng)
    poses = []
    for level in range(2):
        states = list(itertools.product(range(2), places(features, (2, 2), level)))
        for chosen in itertools.product(states, repeat=3):
            pose = dict(zip(("head", "neck", "hand"), chosen, strict=True))
            score = w["bias"] + sum(
                (w["look", name][kind] * window).sum() for name, (kind, (window, _)) in pose.items()
            )
            for parent, child in EDGES:
                (above, (_, start)), (kind, (_, end)) = pose[parent], pose[child]
                d = (end - start) / features.steps[level] - w["anchor", child][kind]
                score += stretch(w["spring", child][kind], *d) + w["pair", child][above, kind]
            poses.append((score, pose["hand"][0], pose["hand"][1][1]))
    score, kind, xy = max(poses, key=lambda pose: pose[0])

    graph = pg.bind(model, features=features, weights=w)
    solution = pg.solve(graph)
    assert [factor.kind for factor in graph.factors] == ["spring", "spring"]
    assert solution.optimal
    assert (solution.score, solution["hand"].type) == (pytest.approx(score), kind)
    np.testing.assert_allclose(pg.outputs(solution)["hand"], xy)


def star(component, size):
    root = pg.Variable("root", pg.grid(pg.Input("coarse"), size=size))
    terms = [pg.weight(("root", component), (*size, CHANNELS)) @ pg.patch(root), pg.weight(("bias", component))]
    for name in ("left", "right"):
        part = pg.Variable(name, pg.grid(pg.Input("fine"), size=(2, 2)))
        d = pg.offset(root, part) - pg.fitted(("anchor", component, name), 2)
        spring = pg.weight(("spring", name), 4, lower=(0.01, None, 0.01, None))  # shared by the components
        terms += [pg.weight(("look", component, name), (2, 2, CHANNELS)) @ pg.patch(part)]
        terms += [-spring @ pg.vector(d.x**2, d.x, d.y**2, d.y)]
    return pg.Model(*terms, outputs={"box": root.box})


@pytest.mark.parametrize("seed", range(4))
def test_a_two_component_star_has_parts_at_twice_the_resolution(seed):
    rng = np.random.default_rng(seed)
    sizes = [(2, 1), (1, 2)]
    model = pg.one_of(*(star(component, size) for component, size in enumerate(sizes)))
    coarse, fine = pyramid(rng, [(3, 3), (2, 2)], cell=8), pyramid(rng, [(6, 6), (4, 4)], cell=4)
    w = random_weights(model, rng)
    poses = []
    for (component, size), level in itertools.product(enumerate(sizes), range(2)):
        parts = list(places(fine, (2, 2), level))
        for (window, centre), *chosen in itertools.product(places(coarse, size, level), parts, parts):
            score = (w["root", component] * window).sum() + w["bias", component]
            for name, (look, xy) in zip(("left", "right"), chosen, strict=True):
                d = (xy - centre) / fine.steps[level] - w["anchor", component, name]
                score += (w["look", component, name] * look).sum() + stretch(w["spring", name], *d)
            poses.append((score, component, centre))
    score, component, centre = max(poses, key=lambda pose: pose[0])

    solution = pg.solve(pg.bind(model, coarse=coarse, fine=fine, weights=w))
    assert (solution.score, solution.alternative) == (pytest.approx(score), component)
    np.testing.assert_allclose(pg.outputs(solution)["box"].reshape(2, 2).mean(axis=0), centre)


SPELLINGS = {
    "norm": (lambda a, b: -0.3 * pg.norm(pg.offset(a, b) - (1, 0)) ** 2.0, "spring"),
    "pixels": (lambda a, b: -0.3 * ((b.x - 1 - a.x) * (b.x - a.x - 1) + (a.y - b.y) ** 2), "spring"),
    "scaled": (lambda a, b: -1.2 * (pg.distance(a, b.xy - (1, 0)) / 2) ** 2, "spring"),
    "matrix": (lambda a, b: -(pg.offset(a, b) - (1, 0)) @ np.diag([0.3, 0.3]) @ (b.xy - a.xy - (1, 0)), "spring"),
    "sheared": (lambda a, b: -0.3 * (pg.offset(a, b).x - pg.offset(a, b).y) ** 2, "dense"),
    "root": (lambda a, b: -0.3 * pg.distance(a, b), "dense"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_quadratic_is_recognised_however_it_is_spelled(name):
    term, kind = SPELLINGS[name]
    scores = np.random.default_rng(0).normal(size=(2, 4, 5))
    a, b = (pg.Variable(name, pg.grid(own)) for name, own in zip("ab", scores, strict=True))
    graph = pg.bind(pg.Model(pg.patch(a).sum(), pg.patch(b).sum(), term(a, b)))
    ay, ax, by, bx = np.indices((4, 5, 4, 5))
    dx, dy = bx - ax, by - ay
    cost = {"sheared": (dx - dy) ** 2, "root": np.hypot(dx, dy)}.get(name, (dx - 1) ** 2 + dy**2)
    assert (kind == "spring") == any(factor.kind == "spring" for factor in graph)
    assert pg.solve(graph).score == pytest.approx((scores[0][ay, ax] + scores[1][by, bx] - 0.3 * cost).max())


def test_any_term_with_an_offset_pairs_equal_levels():
    features = pyramid(np.random.default_rng(0), [(4, 4), (3, 3)], cell=4)
    a, b = (pg.Variable(name, pg.grid(features)) for name in "ab")
    model = pg.Model(10 * a.level - 9 * b.level, pg.require(pg.offset(a, b) == (2, -1)))
    solution = pg.solve(pg.bind(model))
    assert (solution.score, solution[b].level) == (1, 1)
    assert (solution[b].column - solution[a].column, solution[b].row - solution[a].row) == (2, -1)


def test_a_picture_smaller_than_the_model_is_infeasible():
    with pytest.raises(pg.InfeasibleError):
        pg.solve(pg.bind(typed_parts(), features=np.zeros((1, 1, CHANNELS))))


def test_statistics_times_weights_give_the_score():
    rng = np.random.default_rng(5)
    model, features = typed_parts(), pyramid(rng, [(4, 4), (3, 3)], cell=4)
    w = random_weights(model, rng)
    solution = pg.solve(pg.bind(model, features=features, weights=w))
    other = random_weights(model, rng) | {key: value for key, value in w.items() if key[0] == "anchor"}
    predicted = sum((other[key] * values).sum() for key, values in pg.statistics(solution).items())
    assert predicted == pytest.approx(pg.score(pg.bind(model, features=features, weights=other), solution.states))


def test_a_weight_changed_in_place_changes_the_spring():
    rng = np.random.default_rng(0)
    model, features = typed_parts(), pyramid(rng, [(3, 4)], cell=4)
    w = random_weights(model, rng)
    before = pg.bind(model, w, features=features).factors[0].table()
    w["pair", "neck"] += 1.5
    np.testing.assert_allclose(pg.bind(model, w, features=features).factors[0].table(), before + 1.5)
