"""The layer against enumeration of each example's own graph, and its gradients against `gradcheck`."""

import copy
import sys

import numpy as np
import pytest
from scipy.special import logsumexp

import pgmtrack as pg
from pgmtrack.compiler import expectations, factors

torch = pytest.importorskip("torch")

from pgmtrack.torch import Layer, batch  # noqa: E402
from pgmtrack.torch.pieces import Stack  # noqa: E402

SIZE = 3
tag, w, moves = pg.Variable("tag", 3), pg.weight("w"), pg.weight("moves", (3, 3))
a, b, c = (pg.Variable(name, pg.Input(name)) for name in "abc")
TAGGER = pg.over_time(pg.Model(pg.per_frame(pg.Input("seen"))[tag]), moves[tag, tag.next])


def plain(**inputs):
    return inputs


def candidates(**columns):
    return {name: pg.States(xy=columns[name], score=columns[name][..., 0] ** 2) for name in columns}


def on_maps(maps):
    p, q = (pg.Variable(name, pg.grid(maps[index])) for index, name in enumerate("pq"))
    d = pg.offset(p, q) - pg.Input("rest")
    spring = -pg.weight(("spring", "arm"), 2) @ d**2
    return pg.Model(sum([w * pg.patch(p).sum(), pg.patch(q).sum(), spring]))


def templates():
    p, q = (pg.Variable(name, pg.grid(pg.Input("cells"), size=(2, 1), types=2)) for name in "pq")
    looks = [pg.weight("look", (2, 2, 1, 2))[v.type] @ pg.patch(v) for v in (p, q)]
    return pg.Model(looks, moves[p.type, q.type] - w * (pg.offset(p, q) ** 2).sum())


def pyramid(cells):
    return {"cells": pg.Pyramid((cells,), np.zeros((1, 2)), np.full((1, 2), 4.0))}


x = pg.Field("x", (2, 2), 3)
limb = -w * (pg.distance(a, b) - pg.fitted("rest", initial=1.0)) ** 2
START = pg.where(pg.per_frame(np.arange(4) == 0), pg.weight("start", 3)[tag], 0)
LADDER = pg.over_time(pg.Model(a.score, limb), -w * pg.distance(a, a.next), b.score * b.next.x)
# A model, the shapes of its tensors for one example, how they become inputs, and whether its examples are stacked.
CASES = {
    "chain": (TAGGER + START, {"seen": (4, 3)}, plain, True),
    "own moves": (TAGGER + pg.Input("more")[tag, tag.next], {"seen": (3, 3), "more": (3, 3)}, plain, False),
    "next alone": (TAGGER + w * (tag.next == 1), {"seen": (3, 3)}, plain, False),
    "track": (pg.over_time(pg.Model(a.score), -w * pg.distance(a, a.next)), {"a": (3, 3, 2)}, candidates, True),
    "tree": (pg.Model(a.score, limb, c.score * b.score), dict.fromkeys("abc", (1, 3, 2)), candidates, True),
    "loop": (pg.Model(limb, -pg.distance(b, c), a.x * c.y), dict.fromkeys("abc", (1, 3, 2)), candidates, True),
    "ladder": (LADDER, dict.fromkeys("ab", (3, 3, 2)), candidates, True),
    "maps": (on_maps(pg.Input("maps")), {"maps": (2, 3, 2), "rest": (2,)}, plain, True),
    "templates": (templates(), {"cells": (1, 3, 2, 2)}, pyramid, True),
    "field": (pg.Model(pg.Input("own")[..., x], moves[x[1:], x[:-1]]), {"own": (2, 2, 3)}, plain, False),
    "one of": (pg.one_of(pg.Model(limb), pg.Model(a.score * b.x)), dict.fromkeys("ab", (1, 3, 2)), candidates, False),
}


@pytest.fixture(autouse=True)
def without_generated_code(monkeypatch):
    monkeypatch.setattr(factors, "INTERPRETED", 10**6)


def drawn(model, shapes, **options):
    rng = np.random.default_rng(0)
    weights = {key: rng.normal(size=own.shape) for key, own in model.weights.items()}
    tensors = {
        name: torch.tensor(rng.normal(size=(SIZE, *shape)), requires_grad=True) for name, shape in shapes.items()
    }
    return Layer(model, weights, **options), tensors


def enumerated(layer, inputs):
    """Each assignment's score, (alternatives, *states), and the graph's variables."""
    bound = pg.bind(layer.model, layer.weights, **inputs)
    graphs = getattr(bound, "graphs", [bound])
    states = np.indices(graphs[0].variables.sizes)
    tables = [sum(own.table()[tuple(states[v] for v in own.scope)] for own in graph) for graph in graphs]
    return np.array(tables), graphs[0].variables


def passes_gradcheck(function, layer, tensors):
    """gradcheck moves the very tensors that it is given, so the function needs no arguments."""
    torch.manual_seed(0)
    leaves = [*layer.parameters(), *tensors.values()]
    return torch.autograd.gradcheck(lambda *_: function(), leaves, fast_mode=True, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("hidden", [False, True], ids=["known", "latent"])
@pytest.mark.parametrize("case", CASES)
def test_every_answer_is_that_of_enumeration(case, hidden):
    model, shapes, given, stacked = CASES[case]
    layer, tensors = drawn(model, shapes)
    inputs = given(**tensors)
    best, chances = layer.decode(**inputs), layer(**inputs)
    truth = {name: (own + 1) % 3 for name, own in best.items()}
    if hidden:
        next(iter(truth.values())).view(SIZE, -1)[1:, 0] = -1
    found = torch.stack([layer.log_z(**inputs), layer.nll(truth, **inputs), layer.hinge(truth, **inputs)], 1)
    assert layer.exact and isinstance(layer._bound(inputs)[0].pieces[0], Stack) == stacked

    for example in range(SIZE):
        scores, variables = enumerated(layer, given(**{name: own[example] for name, own in tensors.items()}))
        states, errors, chosen = np.indices(variables.sizes), 0, np.zeros(len(variables), int)
        joint = np.exp(scores - logsumexp(scores)).sum(axis=0)
        for name in truth:
            chosen[variables.find(name)] = best[name][example]
            for at, variable in np.ndenumerate(variables.find(name)):
                errors += (states[variable] != (true := truth[name][example][at].item())) & (true >= 0)
                own = np.bincount(states[variable].ravel(), joint.ravel())
                assert chances[name][example][at].tolist() == pytest.approx(own)
        agreeing = scores[:, errors == 0]
        expected = logsumexp(scores), logsumexp(scores) - logsumexp(agreeing), (scores + errors).max() - agreeing.max()
        assert found[example].tolist() == pytest.approx(expected)
        assert scores.max(axis=0)[tuple(chosen)] == pytest.approx(scores.max())


@pytest.mark.parametrize("what", ["log_z", "nll", "latent", "hinge", "marginals"])
@pytest.mark.parametrize("case", CASES)
def test_gradients_reach_the_weights_and_every_tensor(case, what):
    model, shapes, given, _ = CASES[case]
    layer, tensors = drawn(model, shapes)
    truth = {name: (own + 1) % 3 for name, own in layer.decode(**given(**tensors)).items()}
    signs = torch.tensor([1.0, -2.0, 0.5])
    functions = {
        "log_z": lambda: signs * layer.log_z(**given(**tensors)),
        "nll": lambda: layer.nll(truth, **given(**tensors)),
        "latent": lambda: layer.nll({name: own - 1 for name, own in truth.items()}, **given(**tensors)),
        "hinge": lambda: layer.hinge(truth, **given(**tensors)),
        "marginals": lambda: torch.cat([own.flatten() for own in layer(**given(**tensors)).values()]),
    }
    assert passes_gradcheck(functions[what], layer, tensors)


@pytest.mark.parametrize("case", ["track", "tree"])
def test_joints_too_large_to_write_out_give_the_same_gradient(case, monkeypatch):
    monkeypatch.setattr(expectations, "_WHOLE", 0)
    monkeypatch.setattr(expectations, "_BLOCK", 7)
    layer, tensors = drawn(*CASES[case][:2])
    assert passes_gradcheck(lambda: torch.tensor([1, -2, 0]) * layer.log_z(**candidates(**tensors)), layer, tensors)


@pytest.mark.parametrize("ask", ["log_z", "marginals"])
def test_a_forbidden_example_among_stacked_loops_is_named(ask):
    model, shapes, given, _ = CASES["loop"]
    layer, tensors = drawn(model + pg.require(a.x < 50), shapes)
    tensors["a"].data[1] += 100
    with pytest.raises(pg.InfeasibleError, match="in example 1"):
        getattr(layer, ask)(**given(**tensors))


def test_loops_too_wide_to_stack_give_the_same(monkeypatch):
    layer, tensors = drawn(*CASES["loop"][:2])
    stacked = layer.log_z(**candidates(**tensors))
    monkeypatch.setattr(batch, "_MOST_CLIQUE_CELLS", 10)
    assert len(layer._bound(candidates(**tensors))[0].pieces) == SIZE
    assert torch.allclose(layer.log_z(**candidates(**tensors)), stacked)


def test_several_stacks_on_threads_give_what_one_gives(monkeypatch):
    layer, tensors = drawn(*CASES["maps"][:2])
    whole = layer.log_z(**tensors)
    monkeypatch.setattr(batch, "_MOST_STACKED", 16)
    monkeypatch.setattr(batch, "_STATES_PER_THREAD", 1)
    assert len(layer._bound(tensors)[0].pieces) > 1 and torch.allclose(layer.log_z(**tensors), whole)
    assert passes_gradcheck(lambda: layer.log_z(**tensors), layer, tensors)


def test_a_state_thousands_below_the_others_counts_where_it_is_the_only_way():
    layer = Layer(TAGGER + pg.require(tag == tag.next))
    seen = torch.tensor([[[0, -3000, -9000], [-4000, 0, 0]], [[0, 0, 0], [0, 0, 0]]], dtype=torch.float64)
    assert layer.log_z(seen=seen).tolist() == pytest.approx([-3000, np.log(3)])
    assert layer(seen=seen)[tag][0].tolist() == [pytest.approx([0, 1, 0])] * 2


def test_the_log_of_a_tiny_marginal_has_the_gradient_of_its_likelihood():
    layer, tensors = drawn(TAGGER, {"seen": (4, 3)})
    seen, leaves = 30 * tensors["seen"], [tensors["seen"], layer.moves]
    truth = torch.full((SIZE, 4), -1).index_fill(1, torch.tensor(2), 0)
    chance = layer(seen=seen)[tag][:, 2, 0]
    ours, expected = (
        torch.autograd.grad(own.sum(), leaves, retain_graph=True)
        for own in (-chance.log(), layer.nll(truth, seen=seen))
    )
    assert chance.min() < 1e-14 and all(torch.allclose(*pair, atol=1e-4) for pair in zip(ours, expected, strict=True))


@pytest.mark.parametrize("case", CASES)
def test_marginals_of_float32_inputs_have_the_gradient_of_float64_ones(case):
    model, shapes, given, _ = CASES[case]
    layer, tensors = drawn(model, shapes)

    def gradient(dtype):
        own = {name: tensor.detach().float().to(dtype).requires_grad_() for name, tensor in tensors.items()}
        loss = sum(chances.square().sum() for chances in layer(**given(**own)).values())
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, [*own.values(), *layer.parameters()])])

    np.testing.assert_allclose(gradient(torch.float32), gradient(torch.float64), atol=1e-5)


def test_a_variable_is_a_key_of_the_results():
    chances = Layer(TAGGER)(seen=torch.zeros(1, 2, 3))
    assert tag in chances and a not in chances and chances.get(tag) is chances["tag"]


def test_a_tensor_without_its_batch_axis_is_told_so():
    with pytest.raises(pg.ModelError, match=r"first axis is the batch.*'seen': \(3,\)"):
        Layer(TAGGER).log_z(seen=torch.zeros(4, 3))


def test_a_point_stands_for_its_nearest_state_and_nan_for_none():
    layer, tensors = drawn(*CASES["maps"][:2])
    points = torch.tensor([[0.9, 2.2], [np.nan, np.nan], [0.0, 0.6]])
    expected = layer.nll({"p": torch.tensor([5, -1, 2])}, **tensors)
    assert torch.allclose(layer.nll({"p": points}, **tensors), expected) and abs(expected[1]) < 1e-12


def test_candidates_of_a_still_may_be_a_dictionary_without_frames():
    layer, tensors = drawn(*CASES["tree"][:2])
    columns = {name: {"xy": own[:, 0], "score": own[:, 0, :, 0] ** 2} for name, own in tensors.items()}
    assert torch.allclose(layer.log_z(**columns), layer.log_z(**candidates(**tensors)))


def test_a_wide_graph_is_approximated_and_says_so():
    y = pg.Field("y", (40, 40), 2)
    model = pg.Model(pg.Input("own")[..., y], w * (y[1:] == y[:-1]), w * (y[:, 1:] == y[:, :-1]))
    layer, own = Layer(model, {"w": 0.0}), torch.linspace(-1, 1, 3200).reshape(1, 40, 40, 2).requires_grad_()
    with pytest.warns(UserWarning, match="approximate"):
        chances = layer(own=own)[y]
    slopes = [torch.autograd.grad(found[..., 0].sum(), own)[0] for found in (chances, own.softmax(-1))]
    assert not layer.exact and torch.allclose(chances, own.softmax(-1)) and torch.allclose(*slopes, atol=1e-4)


def test_results_have_the_precision_of_the_inputs_and_a_copy_gives_the_same():
    layer, seen = Layer(TAGGER), torch.zeros(2, 4, 3, dtype=torch.bfloat16, requires_grad=True)
    found = layer.log_z(seen=seen)
    found.sum().backward()
    assert found.dtype == torch.float32 and found.tolist() == pytest.approx([4 * np.log(3)] * 2)
    assert seen.grad.float().sum() == pytest.approx(8, abs=0.1) and layer.moves.grad.sum() == pytest.approx(6)
    assert torch.equal(copy.deepcopy(layer).log_z(seen=seen), found)


def test_weights_are_parameters_within_their_bounds_and_fitted_values_are_not():
    layer = Layer(pg.Model(pg.weight(("look", "a"), lower=0) * a.score, pg.weight("train") * a.x + pg.fitted("f")))
    layer.look_a.data -= 5
    layer.clamp_weights()
    assert {name: own.item() for name, own in layer.named_parameters()} == {"look_a": 0, "train_": 1}
    assert list(layer.state_dict()) == ["look_a", "train_", "f"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda layer, seen: layer.log_z(sen=seen), pg.ModelError, 'Did you mean "seen"'),
        (lambda layer, seen: layer.log_z(), pg.ModelError, "needs the input seen"),
        (lambda layer, seen: layer.log_z(seen=seen[:0]), pg.InputError, "one example or more"),
        (lambda layer, seen: layer.nll(torch.zeros(3, 4).long(), seen=seen), pg.InputError, "batch as its first axis"),
        (lambda layer, seen: layer.nll(torch.zeros(2, 4), seen=seen), pg.InputError, "Give whole numbers"),
        (lambda layer, seen: layer.nll(torch.full((2, 4), 3), seen=seen), pg.InputError, "has the state 3"),
        (lambda layer, seen: layer.nll(torch.ones(2, 4).long(), seen=seen), pg.InfeasibleError, "truth in example 1"),
        (lambda layer, seen: layer.log_z(seen=seen[..., [1, 1, 1]]), pg.InfeasibleError, "in example 1"),
        (lambda layer, seen: layer(seen=seen[..., [1, 1, 1]]), pg.InfeasibleError, "in example 1"),
        (lambda layer, seen: layer.log_z(seen=seen * np.nan), pg.ModelError, "seen.*NaN"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, error, message):
    seen = torch.zeros(2, 4, 3)
    seen[1, 2, 1] = -np.inf
    with pytest.raises(error, match=message):
        call(Layer(TAGGER), seen)


def test_without_torch_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "pgmtrack.torch")
    with pytest.raises(ImportError, match=r"pgmtrack\[torch\]"):
        import pgmtrack.torch  # noqa: F401
