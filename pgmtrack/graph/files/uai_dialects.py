"""UAI files whose tables are not in the format's order, and would silently be read as another model."""

import re

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.files.text import GraphText

# pyAgrum's comments: beside a Markov network's count, and beside the scope of a variable with several parents.
_AGRUM = re.compile(r"^\d+(?: # nbr Nodes|(?: \d+){3,}   # \S)", re.MULTILINE)
_ROUNDING = 0.01  # of a sum of probabilities that were written with few digits


def refuse_agrum(source: GraphText) -> None:
    """pyAgrum 3 lists a scope in another order than its table's axes."""
    if "#" in source.text and (found := _AGRUM.search(source.text)):
        raise source.error(
            found.start(),
            "this looks like pyAgrum's UAI, whose scopes are not in the order of their tables' axes. Save a Bayesian "
            "network as BIF, or give the tables to from_tables. If each scope's last variable does change fastest "
            "here, delete the comments.",
        )


def refuse_child_first(source: GraphText, graph: FactorGraph) -> None:
    """pgmpy 1 writes conditional probabilities with the child changing slowest, which shows in their sums."""
    as_defined = True
    for factor in graph:
        if factor.scope:
            with np.errstate(over="ignore"):
                entries = np.exp(factor.table())
            if not _are_ones(entries.reshape(factor.shape[-1], -1).sum(axis=0)):
                return
            as_defined = as_defined and _are_ones(entries.sum(axis=-1))
    if not as_defined:
        raise source.error(
            len(source.text) - len(source.text.lstrip()),
            "these tables sum to 1 only if the child changes slowest, as pgmpy writes them, and in UAI it changes "
            "fastest. Save the network as BIF. To read the tables as UAI defines them, change BAYES to MARKOV.",
        )


def _are_ones(sums: np.ndarray) -> bool:
    return bool(np.abs(sums - 1).max() <= _ROUNDING)
