"""Joint templates on a backbone's map, fitted to labelled frames by the model's training.py.

Each cell is projected to a few channels, and mixed with its neighbours and with the whole crop's mean. Linear templates
then say which of the cell's 3 x 3 parts holds each joint, where the other end of each limb lies (as in Papandreou et
al., ECCV 2018), and where the subject's box is. It all takes about 3% of the backbone's time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.weights import fitted
from pgmtrack.errors import ModelError
from pgmtrack_models.deep.features.crop_maps import CropMap

if TYPE_CHECKING:
    from torch import Tensor

WIDTH = 96  # channels
DILATIONS = (1, 2, 1)  # of each round of mixing
PARTS = 3  # along a cell's side
REACH = 4  # cells: the unit of an offset, which keeps the templates' outputs near 1


class Outputs(NamedTuple):
    """What the templates say of some crops. Lengths are in cells."""

    joints: "Tensor"  # (crops, PARTS * rows, PARTS * columns, joints): log-probabilities
    limbs: "Tensor"  # (crops, rows, columns, limbs, 2, 2): from each cell to a limb's parent and to its child
    subject: "Tensor"  # (crops, rows, columns): the log-probability of being the cell at the middle of the subject
    box: "Tensor"  # (crops, rows, columns, 4): to the centre of the joints' box, and the logarithms of its sides


@dataclass(frozen=True, eq=False)
class Readout:
    """The fitted arrays, and the skeleton that they are for."""

    skeleton: Skeleton
    arrays: Sequence[np.ndarray]

    @property
    def key(self) -> bytes:
        """Tells these templates from others, in what is kept on frames."""
        return self.arrays[-1].tobytes()

    def __call__(self, seen: CropMap) -> Outputs:
        import torch

        if not self.arrays[0].any() or self.arrays[0].shape[1] != seen.backbone.channels + 1:
            raise ModelError(
                f'There are no joint templates for the network "{seen.backbone.name}". Bind the model with the weights '
                "that hold them, and with the backbone that they were fitted on."
            )
        with torch.inference_mode():
            arrays = [torch.tensor(array, dtype=torch.float32) for array in self.arrays]
            return read_out(torch.from_numpy(seen.cells[None]), arrays, len(self.skeleton.joints))


def readout(skeleton: Skeleton, channels: int) -> Expr:
    """Declares templates for a skeleton's joints on maps of so many channels. They are stored with the weights."""
    return _readout(skeleton, *(fitted(("readout", key), shape) for key, shape in shapes(skeleton, channels).items()))


@feature
def _readout(skeleton: Skeleton, *arrays: np.ndarray) -> Readout:
    return Readout(skeleton, arrays)


def shapes(skeleton: Skeleton, channels: int) -> dict[str, tuple[int, ...]]:
    """Of the fitted arrays. The last column of each is a bias."""
    outputs = PARTS**2 * len(skeleton.joints) + 4 * len(skeleton.edges) + 5
    return {
        "projection": (WIDTH, channels + 1),
        "mixing": (len(DILATIONS), WIDTH, 10 * WIDTH + 1),
        "templates": (outputs, WIDTH + 1),
    }


def read_out(cells: "Tensor", arrays: Sequence["Tensor"], joints: int) -> Outputs:
    """Apply the arrays that `shapes` lists to a backbone's maps (crops, rows, columns, channels)."""
    from torch.nn import functional as nn

    def affine(values: "Tensor", matrix: "Tensor") -> "Tensor":
        return nn.linear(values, matrix[:, :-1], matrix[:, -1])

    projection, mixing, templates = arrays
    hidden = affine(cells, projection)
    for matrix, dilation in zip(mixing, DILATIONS, strict=True):
        active = nn.gelu(nn.layer_norm(hidden, (WIDTH,)))
        window = matrix[:, : 9 * WIDTH].reshape(WIDTH, 3, 3, WIDTH).permute(0, 3, 1, 2)
        near = nn.conv2d(active.permute(0, 3, 1, 2), window, padding=dilation, dilation=dilation)
        hidden = hidden + near.permute(0, 2, 3, 1) + affine(active.mean((1, 2), keepdim=True), matrix[:, 9 * WIDTH :])
    outputs = affine(nn.gelu(nn.layer_norm(hidden, (WIDTH,))), templates).float()
    parts, limbs, subject, box = outputs.tensor_split([PARTS**2 * joints, -5, -4], dim=-1)
    parts = parts.unflatten(-1, (PARTS, PARTS, joints)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
    return Outputs(_somewhere(parts), REACH * limbs.unflatten(-1, (-1, 2, 2)), _somewhere(subject)[..., 0], box)


def _somewhere(scores: "Tensor") -> "Tensor":
    """A softmax over places and one more outcome, with a score of 0: that it is nowhere in the crop."""
    total = scores.logsumexp((1, 2), keepdim=True)
    return scores - total.logaddexp(total.new_zeros(()))
