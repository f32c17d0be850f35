"""Graphs from and to files, by their suffix."""

import gzip
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.errors import InputError
from pgmtrack.graph.clamping import allowed_states, clamp
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.files.bif import parse_bif
from pgmtrack.graph.files.text import MAX_CELLS, read_text
from pgmtrack.graph.files.uai import format_evidence, format_uai, parse_evidence, parse_query, parse_uai
from pgmtrack.graph.gaussian import GaussianGraph

_PARSERS = {".uai": parse_uai, ".bif": parse_bif}


def read_graph(path: PathLike, evidence: PathLike | Mapping[Any, Any] | None = None) -> FactorGraph:
    """Read a factor graph or a Bayesian network.

    Parameters
    ----------
    path
        A .uai or .bif file, which may be gzipped (.gz).
    evidence
        A UAI evidence file, or a mapping as for `clamp`. Observed variables stay in the graph.
    """
    file = Path(path)
    if _format(file) not in _PARSERS:
        raise InputError(f"{file} is not named as a graph file. Its name must end in .uai or .bif, or those and .gz.")
    graph = _PARSERS[_format(file)](read_text(file))
    if evidence is not None and not isinstance(evidence, Mapping):
        observed = parse_evidence(read_text(Path(evidence)), graph.variables.sizes)
        names, labels = graph.variables.names, graph.variables.labels
        evidence = {names[index]: labels[index][state] if labels else state for index, state in observed.items()}
    return clamp(graph, evidence) if evidence else graph


def read_query(path: PathLike, graph: FactorGraph) -> list[Hashable]:
    """Read the variables to maximise over in `marginal_map`.

    Parameters
    ----------
    path
        A UAI query file: a count, and then the variables' indices.
    graph
        The graph whose names for those variables are returned.
    """
    return [graph.variables.names[index] for index in parse_query(read_text(Path(path)), len(graph.variables))]


def write_graph(path: PathLike, graph: FactorGraph, evidence: Mapping[Any, Any] | None = None) -> None:
    """Write a graph as UAI.

    Parameters
    ----------
    path
        A .uai or .uai.gz file.
    graph
        Any graph. Its variables are numbered in the order of `graph.variables.names`.
    evidence
        One state for each observed variable. It goes to model.uai.evid, for model.uai or model.uai.gz.
    """
    file = Path(path)
    if _format(file) != ".uai":
        raise InputError(f"Graphs are written as UAI, so {file} must end in .uai or .uai.gz.")
    if isinstance(graph, GaussianGraph):
        raise InputError(graph.refusal)
    if isinstance(graph, Alternatives):
        raise InputError("A UAI file holds one graph, and a one_of has several. Write each of `graph.graphs`.")
    if not graph.variables.sizes.all():
        raise InputError("A UAI file needs a state for every variable, and one of this graph's has none.")
    if graph.cells.max(initial=0) > MAX_CELLS:
        raise InputError(
            f"A UAI file spells out every table, and one of this graph's has {graph.cells.max():,} entries; "
            f"the limit is {MAX_CELLS:,}. Bind the model to a smaller input."
        )
    observed = dict(allowed_states(graph.variables, evidence or {}))
    if any(mask.sum() != 1 for mask in observed.values()):
        raise InputError("An evidence file gives one state per variable. For sets of states, write a clamped graph.")
    zipped = file.suffix.lower() == ".gz"
    with atomic(file) as temporary, (gzip.open if zipped else open)(temporary, "wt", encoding="ascii") as out:
        out.writelines(format_uai(graph))
    if evidence is not None:
        with atomic(f"{file.with_suffix('') if zipped else file}.evid") as temporary:
            temporary.write_text(format_evidence({index: int(np.argmax(mask)) for index, mask in observed.items()}))


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
