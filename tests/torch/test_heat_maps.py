"""A skeleton on heat maps against the same sums in plain torch, over whole tables, in logs and in float64."""

import numpy as np
import pytest

import pgmtrack as pg

torch = pytest.importorskip("torch")

from pgmtrack.torch import Layer, batch, heat_maps  # noqa: E402

EDGES = [(0, 1), (2, 0), (2, 3)]
JOINTS = [pg.Variable(f"j{at}", pg.grid(pg.Input("maps")[at])) for at in range(5)]  # the last is on its own
LOOK, LEAN, STIFF = pg.weight("look", initial=0.8), pg.weight("lean", (3, 2), 0.3), pg.weight("stiff", (3, 2), 0.2)
OFFSETS = [pg.offset(JOINTS[a], JOINTS[b]) for a, b in EDGES]
MODEL = pg.Model(
    LOOK * pg.patch(JOINTS[0]).sum(),
    (pg.patch(joint).sum() for joint in JOINTS[1:]),
    (LEAN[at] @ d - STIFF[at] @ (d - (1.5, -at)) ** 2 for at, d in enumerate(OFFSETS)),
    2.5,
)


def plain_log_z(layer, maps):
    rows, columns = maps.shape[2:]
    xy = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1).double()
    d, beliefs = xy - xy[:, None], list(maps.double().flatten(2).unbind(1))
    tables = [d @ layer.lean[at] - (d - torch.tensor([1.5, -at])) ** 2 @ layer.stiff[at] for at in range(3)]
    first = torch.where(beliefs[0] > -np.inf, beliefs[0].nan_to_num(neginf=0) * layer.look, -np.inf)
    first = first + (tables[0] + beliefs[1][:, None]).logsumexp(2)
    root = beliefs[2] + (tables[1] + first[:, None]).logsumexp(2) + (tables[2] + beliefs[3][:, None]).logsumexp(2)
    return root.logsumexp(1) + beliefs[4].logsumexp(1) + 2.5


def compare(layer, maps, ours, plain, tolerance):
    leaves, shares = [maps.requires_grad_(), *layer.parameters()], torch.linspace(-1, 2, len(maps))
    both = [(own, *torch.autograd.grad((shares * own).sum(), leaves)) for own in (ours(), plain())]
    for found, expected in zip(*both, strict=True):
        assert (found - expected).abs().max() <= tolerance * max(1, expected.abs().max())


@pytest.fixture
def ways(monkeypatch):
    """The precision and number of examples of each sweep, and "logs" for the general way."""
    ways, swept, run = [], heat_maps.HeatTrees._swept, batch.Batch.run

    def listed(self, precision, maps, *rest):
        ways.append((np.dtype(precision.dtype).name, len(maps)))
        return swept(self, precision, maps, *rest)

    monkeypatch.setattr(heat_maps.HeatTrees, "_swept", listed)
    monkeypatch.setattr(batch.Batch, "run", lambda *given: ways.append("logs") or run(*given))
    return ways


def drawn(shape, dtype):
    return torch.tensor(np.random.default_rng(0).normal(size=(3, 5, *shape)), dtype=dtype)


@pytest.mark.parametrize("shape", [(2, 1), (5, 7), (35, 18)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-6), ("float64", 1e-11)])
def test_log_z_and_its_gradients_take_one_sweep_in_the_precision_of_the_maps(ways, shape, dtype, tolerance):
    layer, maps = Layer(MODEL), drawn(shape, getattr(torch, dtype))
    maps[1, :, 0, 0] = -np.inf
    compare(layer, maps, lambda: layer.log_z(maps=maps), lambda: plain_log_z(layer, maps), tolerance)
    assert ways == [(dtype, 3)]


@pytest.mark.parametrize(("height", "stiff", "rest"), [(5, 0.2, []), (60, 0.2, []), (3000, 2, ["logs"])])
def test_an_example_whose_peaks_pull_apart_is_redone_until_it_is_right(ways, height, stiff, rest):
    layer, maps = Layer(MODEL, {"stiff": np.full((3, 2), stiff)}), drawn((20, 20), torch.float32)
    maps[1, 0, 0, 0] = maps[1, 1, 19, 19] = height
    compare(layer, maps, lambda: layer.log_z(maps=maps), lambda: plain_log_z(layer, maps), 1e-5)
    assert ways == [("float32", 3), *[("float64", 1)] * (height > 5), *rest]


@pytest.mark.parametrize(("mask", "offset"), [(-1e9, 0), (np.finfo(np.float32).min, 0), (-np.inf, 1e5)])
def test_a_mask_or_an_offset_leaves_the_gradient_of_a_maps_weight_right(ways, mask, offset):
    layer, maps = Layer(MODEL), drawn((5, 7), torch.float32) + offset
    maps[:, :, 0] = float(mask)
    allowed = torch.zeros(3, 5, 5, 7)
    allowed[:, 0] = torch.where(torch.arange(35) == 17, 0, -np.inf).view(5, 7)

    def plain():
        return plain_log_z(layer, maps) - plain_log_z(layer, maps + allowed)

    compare(layer, maps, lambda: layer.nll({"j0": torch.full((3,), 17)}, maps=maps), plain, 1e-5)
    assert "logs" not in ways and not torch.autograd.grad(layer.log_z(maps=maps).sum(), maps)[0][:, :, 0].any()


def test_the_truth_may_be_states_or_points_or_unknown(ways):
    layer, maps = Layer(MODEL), drawn((5, 7), torch.float64)
    points = torch.tensor([[2.5, 0.6], [np.nan, 1], [-3, 9]])
    truth, allowed = {"j0": torch.tensor([3, 20, -1]), "j3": points}, torch.zeros(3, 5, 35)
    for example, joint, state in (0, 0, 3), (1, 0, 20), (0, 3, 9), (2, 3, 28):
        allowed[example, joint] = torch.where(torch.arange(35) == state, 0, -np.inf)

    def plain():
        return plain_log_z(layer, maps) - plain_log_z(layer, maps + allowed.view(maps.shape))

    compare(layer, maps, lambda: layer.nll(truth, maps=maps), plain, 1e-11)
    assert "logs" not in ways


@pytest.mark.parametrize(
    "more", [0.1 * JOINTS[1].x, pg.weight("cross", initial=0) * OFFSETS[0].x * OFFSETS[0].y, pg.weight("bias")]
)
def test_any_other_term_goes_the_general_way(ways, more):
    Layer(MODEL + more).log_z(maps=drawn((3, 2), torch.float64))
    assert ways == ["logs"]


@pytest.mark.parametrize(("value", "error"), [(np.nan, pg.ModelError), (-np.inf, pg.InfeasibleError)])
@pytest.mark.parametrize("truth", [{}, {"j1": torch.tensor([0, 0, 0])}])
def test_a_bad_map_in_a_later_example_is_refused(value, error, truth):
    maps = drawn((3, 2), torch.float32)
    maps[2, 1] = value
    with pytest.raises(error):
        Layer(MODEL).nll(truth, maps=maps)
