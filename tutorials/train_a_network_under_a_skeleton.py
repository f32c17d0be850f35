"""Train a small network under a skeleton, beside the same network trained joint by joint. It needs torch.

Each picture has an arm of four coloured dots among stray dots of the same colours. Joint by joint, the network has to
tell them apart by what lies within its few cells. Under a skeleton, the gradient of the whole arm's likelihood trains
the network and the springs together.
"""

from itertools import pairwise

import torch
from matplotlib.figure import Figure

import pgmtrack as pg
from pgmtrack.torch import Layer

SIDE, STEPS, BATCH = 20, 80, 12
COLOURS = {"shoulder": (1.0, 0, 0), "elbow": (0, 1.0, 0), "wrist": (0, 0, 1.0), "finger": (1.0, 1.0, 0)}


def arms(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures (count, 3, rows, columns), and their joints (count, joints, 2) as x, y."""
    limbs = torch.tensor([[0.0, 0], [1, 4], [4, 1], [3, -2]]) + 0.7 * torch.randn(count, 4, 2)
    xy = (1 + 10 * torch.rand(count, 1, 2) + limbs.cumsum(1)).round().clamp(0, SIDE - 1)
    dots = torch.stack([xy, *torch.randint(SIDE, (2, count, 4, 2))], 1)
    cells = torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)).flip(1)
    blobs = (-(cells - dots[..., None, :]).square().sum(-1).clamp(max=30)).exp().sum(1)
    pictures = (torch.tensor(list(COLOURS.values())).T @ blobs).reshape(count, 3, SIDE, SIDE)
    return pictures + 0.1 * torch.randn_like(pictures), xy


joints = [pg.Variable(name, pg.grid(pg.Input("maps")[index])) for index, name in enumerate(COLOURS)]
joint_by_joint = pg.Model(pg.patch(joint).sum() for joint in joints)
skeleton = joint_by_joint
for parent, child in pairwise(joints):
    d = pg.offset(parent, child)
    skeleton += pg.weight(("lean", child.name), 2) @ d - pg.weight(("stiff", child.name), 2, 0.1, lower=0.01) @ d**2


def trained(model: pg.Model) -> tuple[torch.nn.Module, Layer]:
    torch.manual_seed(0)  # the same start and the same pictures for both
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 5, padding=2), torch.nn.ReLU(), torch.nn.Conv2d(16, 4, 5, padding=2)
    )
    layer = Layer(model)
    optimiser = torch.optim.Adam([{"params": network.parameters()}, {"params": layer.parameters(), "lr": 0.05}], 0.01)
    for _ in range(STEPS):
        pictures, xy = arms(BATCH)
        truth = dict(zip(COLOURS, xy.unbind(1), strict=True))
        optimiser.zero_grad()
        layer.nll(truth, maps=network(pictures)).mean().backward()
        optimiser.step()
        layer.clamp_weights()
    return network, layer


results = {"Joint by joint": trained(joint_by_joint), "Under a skeleton": trained(skeleton)}
pictures, xy = arms(200)  # new to both
figure = Figure(figsize=(9, 5), layout="constrained")
for row, (title, (network, layer)) in zip(figure.subfigures(2), results.items(), strict=True):
    states = torch.stack(list(layer.decode(maps=network(pictures)).values()), 1)
    found = torch.stack([states % SIDE, states // SIDE], -1)
    row.suptitle(f"{title}: {((found - xy).norm(dim=-1) <= 1).float().mean():.0%} of joints within a pixel")
    print(row.get_suptitle())
    for axes, picture, points, true in zip(row.subplots(1, 4), pictures, found, xy, strict=False):
        axes.imshow(picture.permute(1, 2, 0).clamp(0, 1).numpy())
        axes.plot(*points.T.numpy(), color="white")
        axes.plot(*true.T.numpy(), "o", color="white", fillstyle="none", markersize=14)
        axes.set_axis_off()
figure.savefig("network_under_a_skeleton.png")
