"""Which factors go to a device: large tables, springs, and any kind that offers `on_device(device)`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from pgmtrack.device.factor import OnDevice, is_worth_moving
from pgmtrack.device.springs import DeviceSpring
from pgmtrack.device.tables import UploadedTable
from pgmtrack.device.tensors import upload
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring


def place_graph(graph: FactorGraph, device: torch.device) -> FactorGraph:
    """A large table that is packed because many factors share it becomes a factor too. Groups stay as they are."""
    tables, factors = graph.tables, list(graph.factors)
    if not tables.groups and (large := (tables.arities > 1) & is_worth_moving(graph.cells[: len(tables)])).any():
        factors += map(graph.factor, np.flatnonzero(large).tolist())
        tables = tables.take(np.flatnonzero(~large))
    moved = place_factors(factors, device)
    return graph if moved == graph.factors else replace(graph, tables=tables, factors=moved)


def place_factors(factors: Sequence[Factor], device: torch.device) -> tuple[Factor, ...]:
    """One that is on a device already stays there. An array that several share is uploaded once."""
    loads: dict[Any, Callable[[], torch.Tensor]] = {}

    def place(factor: Any) -> Any:
        if isinstance(factor, OnDevice) or len(factor.scope) < 2:
            return factor
        if isinstance(factor, Dense) and is_worth_moving(factor.cost):
            values = factor.values
            key = values.ctypes.data, values.shape, values.strides, values.dtype
            return UploadedTable(device, factor, loads.setdefault(key, cache(partial(upload, values, device))))
        if isinstance(factor, Spring) and is_worth_moving(factor.cost):
            return DeviceSpring(factor.scope, factor.grids, factor.coefficients, factor.dtype, device)
        return factor.on_device(device) if hasattr(factor, "on_device") else factor

    return tuple(map(place, factors))
