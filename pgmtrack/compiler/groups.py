"""From a term over fields to groups of factors. A weight for each entry stays apart from the table that they share."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pgmtrack.compiler.batches import Batch
from pgmtrack.compiler.forms import require_number
from pgmtrack.compiler.generated import invalid_score
from pgmtrack.dsl import printing
from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.node import Node
from pgmtrack.errors import ModelError
from pgmtrack.graph.groups import FactorGroup


def factor_groups(batch: Batch) -> Iterator[FactorGroup]:
    """A group for each addend of a term."""
    if not batch.count:
        return
    if batch.rank:
        raise ModelError(
            f"The term {printing.text(batch.expression)} has more than one number for each entry. To give each entry "
            "its own row of a table, write table[..., x]. Otherwise reduce it with pg.norm, @ or .sum()."
        )
    for part in addends(batch.root, whole_differences=True):
        scales, rest = _peeled(batch, part)
        tables = np.ascontiguousarray(batch.tables(rest), np.float64)
        require_number(part, tables.shape[1 + len(rest.scope) :])
        group = FactorGroup(batch.scopes(part), tables, np.arange(len(tables)), np.ascontiguousarray(scales))
        if group.is_scaled and not (np.isfinite(scales).all() and np.isfinite(tables.sum())):
            group = FactorGroup.of(group.scopes, batch.tables(part).astype(np.float64))
        if not group.is_scaled and not group.tables.max() < np.inf:
            raise invalid_score(part)
        yield from without_repeats(group)


def _peeled(batch: Batch, node: Node) -> tuple[np.ndarray, Node]:
    """A term as numbers (entries or 1,) times a rest."""
    scales = np.ones(1)
    while node.scope:
        numbers = [arg for arg in node.args if not arg.scope]
        if node.op == "negative":
            scales, node = -scales, node.args[0]
        elif node.op == "multiply" and numbers:
            scales, node = scales * batch.tables(numbers[0]), node.args[node.args[0] is numbers[0]]
        elif node.op == "divide" and numbers == [node.args[1]]:
            scales, node = scales / batch.tables(numbers[0]), node.args[0]
        else:
            break
    return scales, node


def without_repeats(group: FactorGroup) -> Iterator[FactorGroup]:
    """Where an entry meets itself, as in `x[i] != x[j]` with some i equal to j, the factor is its table's diagonal."""
    for first, second in combinations(range(len(group.shape)), 2):
        same = group.scopes[:, first] == group.scopes[:, second]
        if same.any():
            part = group.take(same)
            tables = np.moveaxis(part.tables.diagonal(axis1=1 + first, axis2=1 + second), -1, 1 + first).copy()
            yield from without_repeats(
                FactorGroup(np.delete(part.scopes, second, axis=1), tables, part.uses, part.scales)
            )
            if same.all():
                return
            group = group.take(~same)
    yield group
