"""log Z and its gradients for a batch in float32: chains beside three torch peers, heat maps beside torch by hand."""

import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import torch

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.probabilities.heat_maps import CURVATURE, EDGES, LIMB
from pgmtrack.torch import Layer

BATCH, SIDE, SEED = 64, 64, 1000
MOST_CELLS = 2**26  # that a peer takes at once, which keeps its memory within about a gigabyte
LogZ = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of a batch of inputs, and the weights


def torch_loop(seen: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    first, *rest = seen.unbind(1)
    for own in rest:
        first = (first[:, :, None] + moves).logsumexp(1) + own
    return first.logsumexp(1)


def torch_products(seen: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """The loop as matrix products of exponentials. It is wrong where those underflow, at about 100 below the best."""
    (first, *rest), odds = seen.unbind(1), moves.exp()
    for own in rest:
        top = first.detach().amax(1, keepdim=True)
        first = ((first - top).exp() @ odds).log() + top + own
    return first.logsumexp(1)


def pytorch_crf(seen: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    from torchcrf import CRF

    crf = CRF(len(moves))
    del crf.transitions, crf.start_transitions, crf.end_transitions
    crf.transitions, crf.start_transitions, crf.end_transitions = moves, *torch.zeros(2, len(moves))
    return crf._compute_normalizer(seen.transpose(0, 1), torch.ones(seen.shape[1::-1], dtype=torch.bool))


def torch_struct(seen: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    from torch_struct import LinearChain

    edges = moves.T + seen[:, 1:, :, None]
    return LinearChain().sum(torch.cat([edges[:, :1] + seen[:, :1, None], edges[:, 1:]], 1))


def separable(rests: torch.Tensor) -> LogZ:
    """Each message as `down @ exp(map - max) @ across.T`. It is wrong where that underflows."""
    gaps = torch.arange(SIDE) - torch.arange(SIDE)[:, None]

    def log_z(maps: torch.Tensor, curvatures: torch.Tensor) -> torch.Tensor:
        beliefs = list(maps.to(rests.dtype).unbind(1))
        for parent, child in EDGES[::-1]:
            costs = curvatures[child] * (gaps - rests[child, :, None, None]) ** 2
            across, down = (-costs).exp() * (costs < 40)  # denormal numbers would make the products far slower
            top = beliefs[child].detach().amax((1, 2), keepdim=True)
            beliefs[parent] = beliefs[parent] + (down @ (beliefs[child] - top).exp() @ across.T).log() + top
        return beliefs[0].logsumexp((1, 2))

    return log_z


def of_layer(model: pg.Model, name: str) -> LogZ:
    layer = Layer(model)

    def log_z(inputs: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        layer._parameters.update(dict.fromkeys(layer._parameters, weights))
        return layer.log_z(**{name: inputs})

    return log_z


def compare(job: str, ours: LogZ, peers: dict[str, tuple[LogZ, float]], *leaves: torch.Tensor) -> Iterator[tuple]:
    """Each peer comes with its cells for one example. If the batch has too many, a part is timed and scaled up."""
    inputs, weights = leaves

    def run(log_z: LogZ, count: int) -> list[torch.Tensor]:
        some = inputs[:count].detach().requires_grad_()
        weights.data *= 1 + 2e-7 * weights.requires_grad  # as in training, nothing made from them can be kept
        found = log_z(some, weights)
        return [found, *torch.autograd.grad(found.sum(), [some, weights][: 1 + weights.requires_grad])]

    for name, (peer, cells) in peers.items():
        if not (count := min(BATCH, int(MOST_CELLS // cells))):
            yield job, name, "", f"over {4 * BATCH * cells / 1e9:.0f} GB", ""
            continue
        for own, other in zip(run(ours, count), run(peer, count), strict=True):
            assert (own - other).abs().max() <= 1e-3 * own.abs().max(), name
        times = seconds(lambda: run(ours, BATCH), lambda: run(peer, count), repeats=3, warm=False)  # noqa: B023
        theirs, part = times[1] * BATCH / count, f", {count} at a time" * (count < BATCH)
        yield (
            job,
            name + part,
            round(1e3 * times[0], 1 if times[0] < 0.1 else None),
            round(1e3 * theirs),
            theirs / times[0],
        )


def chain_rows(frames: int, states: int) -> Iterator[tuple]:
    tag, cells = pg.Variable("tag", states), frames * states**2
    moves = pg.weight("moves", (states, states))[tag, tag.next]
    model = pg.over_time(pg.Model(pg.per_frame(pg.Input("seen"))[tag]), moves)
    peers = {"a torch loop": (torch_loop, cells), "a loop of matrix products": (torch_products, frames * states)}
    peers |= {"pytorch-crf": (pytorch_crf, cells)} if find_spec("torchcrf") else {}
    peers |= {"torch-struct": (torch_struct, cells * states)} if find_spec("torch_struct") else {}
    leaves = torch.randn(BATCH, frames, states), torch.randn(states, states, requires_grad=True)
    return compare(f"Chains of {frames} x {states}", of_layer(model, "seen"), peers, *leaves)


def heat_map_rows(learned: bool) -> Iterator[tuple]:
    count = len(EDGES) + 1
    joints = [pg.Variable(f"joint {index}", pg.grid(pg.Input("maps")[index])) for index in range(count)]
    angles = np.random.default_rng(SEED).uniform(0, 2 * np.pi, count)
    rests = LIMB * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    curvatures = pg.weight("curvatures", count) if learned else [CURVATURE] * count
    springs = (-curvatures[b] * ((pg.offset(joints[a], joints[b]) - rests[b]) ** 2).sum() for a, b in EDGES)
    model = pg.Model((pg.patch(joint).sum() for joint in joints), springs)
    precisions = {"separable torch": torch.float32, "the same in float64": torch.float64}
    peers = {name: (separable(torch.tensor(rests, dtype=own)), count * SIDE**2) for name, own in precisions.items()}
    leaves = torch.randn(BATCH, count, SIDE, SIDE), torch.full((count,), CURVATURE, requires_grad=learned)
    job = f"{count} maps of {SIDE} x {SIDE}, {'learned' if learned else 'fixed'} springs"
    return compare(job, of_layer(model, "maps"), peers, *leaves)


def main() -> None:
    torch.manual_seed(SEED)
    warnings.filterwarnings("ignore", module="torch")  # of the peers' own
    rows = [*chain_rows(100, 20), *chain_rows(200, 200), *heat_map_rows(False), *heat_map_rows(True)]
    print_table([f"Batch of {BATCH}", "Peer", "Layer, ms", "Peer, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
