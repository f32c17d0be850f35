"""What a factor on a device offers besides `Factor`, which is all that solvers know of devices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pgmtrack.graph.semiring import Semiring

if TYPE_CHECKING:
    import torch

LEAST_CELLS = 2**18  # of a dense product; the processor is done with fewer before a device has answered


class OnDevice:
    """Its `message` takes and gives NumPy arrays, and so waits for the device. Its `argmax` takes tensors too."""

    device: "torch.device"

    def send(self, axis: int, incoming: Sequence["torch.Tensor"], semiring: Semiring) -> "torch.Tensor":
        """`message` from tensors to a tensor, without waiting."""
        raise NotImplementedError


def is_worth_moving(cells: Any) -> Any:
    return cells >= LEAST_CELLS
