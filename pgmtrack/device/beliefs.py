"""The beliefs of a forest whose cliques are all on one device. They stay there, and no message waits for another."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgmtrack.device.factor import OnDevice
from pgmtrack.device.tensors import fetch, upload
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.semiring import Semiring


class DeviceBeliefs:
    """What `tree_passes` does for arrays. `constant` is the sum of the factors without variables."""

    def __init__(self, graph: FactorGraph, device: torch.device, semiring: Semiring, kept: bool) -> None:
        self._graph, self._semiring, self._is_kept = graph, semiring, kept
        self._sent: dict[tuple[int, int], Tensor] = {}
        self._shifts: list[Tensor] = []
        held: list[Any] = [own for own in graph.factors if isinstance(own, OnDevice) and len(own.scope) == 1]
        rest = replace(graph, factors=tuple(own for own in graph.factors if not isinstance(own, OnDevice)))
        (scores, self.constant), (starts, variables) = unary_scores(rest), rest.scopes
        self._beliefs = upload(scores[:0], device).new_zeros(len(scores))
        if len(scored := variables[starts[:-1][np.diff(starts) == 1]]):
            span = slice(graph.variables.starts[scored.min()], graph.variables.starts[scored.max() + 1])
            self._beliefs[span] = upload(scores[span], device)
        for factor in held:
            self._of(factor.scope[0]).add_(factor.rows(slice(None)).to(device))

    def _of(self, variable: int) -> Tensor:
        return self._beliefs[self._graph.variables.span(variable)]

    def incoming(self, clique: int, scope: tuple[int, ...]) -> list[Any]:
        """The beliefs of a clique's variables, less what it has told them. What it forbade stays forbidden."""
        pairs = ((self._of(variable), self._sent.get((clique, axis))) for axis, variable in enumerate(scope))
        return [own if sent is None else torch.where(sent > -inf, own - sent, sent) for own, sent in pairs]

    def send(self, factor: Any, clique: int, axis: int) -> None:
        """Add a message, shifted to a maximum of zero, to the beliefs at that axis."""
        message = factor.send(axis, self.incoming(clique, factor.scope), self._semiring)
        self._shifts.append(top := message.amax())
        message = message - top.nan_to_num(neginf=0)
        self._of(factor.scope[axis]).add_(message)
        if self._is_kept:
            self._sent[clique, axis] = message

    def shift(self) -> float:
        """The sum of the shifts since the last call."""
        shifts, self._shifts = self._shifts, []
        return torch.stack(shifts).sum(dtype=torch.float64).item() if shifts else 0.0

    def fetch(self, variable: int | None = None) -> np.ndarray:
        """The beliefs of one variable, or of all."""
        return fetch(self._beliefs if variable is None else self._of(variable))

    def fetch_messages(self, size: int, places: np.ndarray) -> np.ndarray:
        """The last message through each slot, from that slot's place on."""
        messages, starts = self._beliefs.new_zeros(size), self._graph.scopes[0]
        for (clique, axis), message in self._sent.items():
            messages[places[starts[clique] + axis] :][: len(message)] = message
        return fetch(messages)
