"""Which device does the heavy work, and the way there. With none, nothing here imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from pgmtrack.errors import InputError
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph

if TYPE_CHECKING:
    import torch

DeviceName: TypeAlias = "str | torch.device | None"

_current: ContextVar["torch.device | None"] = ContextVar("device", default=None)


@contextmanager
def use_device(device: DeviceName) -> Iterator[None]:
    """Within the block and on this thread, bind, solve and run networks on a torch device.

    A graph that is bound there keeps its large factors on the device afterwards.

    Parameters
    ----------
    device
        A name such as "cuda", "cuda:1" or "cpu", or a `torch.device`. None changes nothing.

    Raises
    ------
    InputError
        If torch or the device is not there.
    """
    token = _current.set(find_device(device))
    try:
        yield
    finally:
        _current.reset(token)


def find_device(name: DeviceName = None) -> "torch.device | None":
    """The named one, or else the one in use, if any."""
    return _current.get() if name is None else _opened(str(name).strip().lower())


def _opened(name: str) -> "torch.device":
    """Anew each time, since "cuda" follows `torch.cuda.set_device`."""
    if not find_spec("torch"):
        raise InputError(f'The device "{name}" needs torch. Install it: pip install "pgmtrack[torch]"')
    import torch

    try:
        probe = torch.zeros(1, dtype=torch.float64, device=name)
        probe.item()
    except Exception as error:  # each backend raises its own
        kind = torch.accelerator.current_accelerator(check_available=True)
        others = [f', "{kind.type}:{index}"' for index in range(torch.accelerator.device_count())] if kind else []
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f'Can\'t compute in float64 on the device "{name}": {cause}. torch {torch.__version__} finds '
            f'"cpu"{"".join(others) or " only"}. Leave the device out to use the processor.'
        ) from None
    return probe.device


def placed(graph: FactorGraph, device: "torch.device | None") -> FactorGraph:
    """The same scores, with the large tables and factors on the device."""
    if device is None or not isinstance(graph, FactorGraph):
        return graph
    from pgmtrack.device.placing import place_graph

    return place_graph(graph, device)


def placed_factors(factors: list[Factor], device: "torch.device | None") -> tuple[Factor, ...]:
    if device is None:
        return tuple(factors)
    from pgmtrack.device.placing import place_factors

    return place_factors(factors, device)
