"""The format of the UAI inference competitions: models, evidence and queries.

A model is a word and then numbers: the variables' sizes, the scopes, and each table's entries as factors, not logs,
with the last variable changing fastest. The file is parsed in one call, and nothing is allocated on a header's word.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import log, nan

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.files.text import MAX_CELLS, MAX_SCOPE, GraphText
from pgmtrack.graph.files.uai_dialects import refuse_agrum, refuse_child_first
from pgmtrack.graph.kernels.packed import count_cells
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables

_HEADER = re.compile(r"\s*(MARKOV|BAYES)\b", re.IGNORECASE)
_COMMENT = re.compile(r"#[^\n]*")
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_HUGE_EXPONENT = re.compile(r"e[-+]?0*(?:[3-9]\d\d|[1-9]\d\d\d)")
_FLOAT_RANGE = 690  # exp of a score within this of zero is a normal float64
_WRITTEN_AT_ONCE = 2**16


class _Numbers:
    """The numbers of a file from `start` on, read in order."""

    def __init__(self, source: GraphText, start: int = 0) -> None:
        self.source, self.start, self.next = source, start, 0
        self.body = source.text[start:].strip().lower()
        try:
            with warnings.catch_warnings(action="error", category=DeprecationWarning):  # NumPy 2.2 stops at a bad word
                self.values = np.fromstring(self.body, sep=" ")
        except (ValueError, DeprecationWarning):
            index, word = next((i, w[0]) for i, w in enumerate(self._words()) if not _NUMBER.fullmatch(w[0]))
            raise self.error(index, f'expected a number, and found "{word[:30]}".') from None

    def error(self, index: int, problem: str) -> InputError:
        word = next(islice(self._words(), index, None), None)
        return self.source.error(word.start() if word else len(self.source.text.rstrip()), problem)

    def whole(self, what: str, low: int, high: float) -> int:
        """The next number, which must be whole and within the range."""
        value = self.values.item(self.next) if self.next < len(self.values) else nan
        if not (low <= value <= high and value.is_integer()):
            self.wholes(np.array([self.next]), what, low, high)
        self.next += 1
        return int(value)

    def wholes(self, positions: np.ndarray, what: str, low: int, high: float) -> np.ndarray:
        """The numbers at ascending positions, which must be whole and within the range."""
        values = self.values[positions[positions < len(self.values)]]
        wrong = ~((low <= values) & (values <= high) & (values == np.floor(values)))
        if wrong.any():
            problem = f"{what} must be a whole number from {low} to {high:,}, and is {values[wrong][0]:g}."
            raise self.error(positions[wrong.argmax()], problem)
        if len(values) < len(positions):
            raise self.error(len(self.values), f"the file ends before {what}.")
        return values.astype(np.int64)

    def logs(self) -> np.ndarray:
        """The log of every number, also of those too large or small for a float."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if "e" not in self.body or "nan" in self.body or not _HUGE_EXPONENT.search(self.body):
                return np.log(self.values)
            parts = [word.partition("e") for word in self.body.split()]
            return np.log([float(part[0]) for part in parts]) + log(10) * np.array([float(p[2] or 0) for p in parts])

    def _words(self) -> Iterator[re.Match[str]]:
        return re.compile(r"\S+", re.ASCII).finditer(self.source.text, self.start)


def parse_uai(source: GraphText) -> FactorGraph:
    refuse_agrum(source)
    source = _without_comments(source)
    header = _HEADER.match(source.text)
    if not header:
        raise source.error(len(source.text) - len(source.text.lstrip()), "a UAI model begins with MARKOV or BAYES.")
    numbers = _Numbers(source, header.end())
    count = numbers.whole("the number of variables", 0, MAX_CELLS)
    sizes = numbers.wholes(
        1 + np.arange(min(count, len(numbers.values))), "a variable's number of states", 1, MAX_CELLS
    )
    if sizes.sum() > MAX_CELLS:
        raise numbers.error(1, f"the variables have {sizes.sum():,} states in all, and the limit is {MAX_CELLS:,}.")
    numbers.next += count
    starts, variables = _scopes(numbers, sizes)
    offsets = _offsets(numbers, count_cells(sizes, starts, variables))
    scores = numbers.logs()  # the tables stay where they are, among the other numbers
    if not scores.max() < np.inf:
        raise numbers.error(int((scores < np.inf).argmin()), "an entry must be finite and not negative: it is no log.")
    graph = FactorGraph(Variables(range(count), sizes), Tables(starts, variables, offsets, scores))
    if header[1].upper() == "BAYES":
        refuse_child_first(source, graph)
    return graph


def _without_comments(source: GraphText) -> GraphText:
    return replace(source, text=_COMMENT.sub("", source.text)) if "#" in source.text else source


def _scopes(numbers: _Numbers, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`starts` and `variables`, as in `Tables`."""
    tables, first, lengths = numbers.whole("the number of tables", 0, MAX_CELLS), numbers.next, [0]
    for _ in range(tables):
        lengths.append(numbers.whole("a scope's number of variables", 0, min(len(sizes), MAX_SCOPE)))
        numbers.next += lengths[-1]
    starts, owners = np.cumsum(lengths), np.arange(tables).repeat(lengths[1:])
    positions = first + 1 + owners + np.arange(len(owners))
    variables = numbers.wholes(positions, "a variable of a scope", 0, len(sizes) - 1)
    memberships = np.sort(owners * len(sizes) + variables)
    if (slot := _first(memberships[1:] == memberships[:-1])) is not None:
        raise numbers.error(positions[slot], f"the scope of table {owners[slot]} names a variable twice.")
    digits = np.bincount(owners, np.log10(sizes)[variables])
    if (table := _first(digits > log(MAX_CELLS + 1, 10))) is not None:
        problem = f"table {table} would have 10^{digits[table]:.1f} entries; the limit is {MAX_CELLS:,}."
        raise numbers.error(positions[starts[table]], problem)
    return starts, variables


def _offsets(numbers: _Numbers, cells: np.ndarray) -> np.ndarray:
    """Where each table's entries begin, just after their count."""
    ends = numbers.next + (cells + 1).cumsum()
    offsets, length = ends - cells, len(numbers.values)
    given = numbers.values[offsets[offsets <= length] - 1]
    if (table := _first(given != cells[: len(given)])) is not None:
        problem = f"the scope of table {table} calls for {cells[table]} entries, not {given[table]:g}."
        raise numbers.error(
            offsets[table] - 1, problem + " Has the table before it too few, or too many?" * bool(table)
        )
    if (table := _first(ends > length)) is not None:
        raise numbers.error(length, f"the file ends inside table {table}, of {cells[table]:,} entries.")
    if (end := ends.max(initial=numbers.next)) < length:
        raise numbers.error(end, "there are numbers after the last table. Is the number of tables right?")
    return offsets


def _first(wrong: np.ndarray) -> int | None:
    return int(wrong.argmax()) if wrong.any() else None


def parse_evidence(source: GraphText, sizes: np.ndarray) -> dict[int, int]:
    """The observed state of each variable: a count and then pairs, which may follow a count of samples, 1."""
    numbers, evidence = _Numbers(_without_comments(source)), dict[int, int]()
    if not len(numbers.values):
        warnings.warn(f'{source.path} is empty, so nothing is observed. To say that, write "0" in it.', stacklevel=3)
        return evidence
    if len(numbers.values) % 2 == 0 and numbers.values[0] == 1:  # one layout has an odd length, and the other an even
        numbers.next = 1
    count = numbers.whole("the number of observed variables", 0, MAX_CELLS)
    if len(numbers.values) != numbers.next + 2 * count:
        problem = (
            f"expected {count} pairs of variable and state, and found {len(numbers.values) - numbers.next} numbers."
        )
        raise numbers.error(numbers.next - 1, f"{problem} An evidence file holds one sample.")
    for _ in range(count):
        variable = numbers.whole("an observed variable", 0, len(sizes) - 1)
        state = numbers.whole(f"the state of variable {variable}", 0, sizes[variable] - 1)
        if evidence.setdefault(variable, state) != state:
            raise numbers.error(numbers.next - 1, f"variable {variable} is observed in two different states.")
    return evidence


def parse_query(source: GraphText, variables: int) -> list[int]:
    """The variables of a marginal MAP problem: a count, and then their indices."""
    numbers = _Numbers(_without_comments(source))
    count = numbers.whole("the number of query variables", 0, variables)
    if len(numbers.values) != 1 + count:
        problem = f"expected {count} variables after their count, and found {len(numbers.values) - 1}."
        raise numbers.error(0, f"{problem} A query file holds one count, and no states.")
    query = numbers.wholes(1 + np.arange(count), "a query variable", 0, variables - 1)
    if (at := _first(np.bincount(query)[query] > 1)) is not None:
        raise numbers.error(1 + at, f"variable {query[at]} is in the query twice.")
    return query.tolist()


def format_uai(graph: FactorGraph) -> Iterator[str]:
    """The pieces of a model file, whatever kinds of factor the graph has."""
    yield f"MARKOV\n{len(graph.variables)}\n{' '.join(map(str, graph.variables.sizes))}\n{len(graph.cells)}\n"
    for factor in graph:
        yield " ".join(map(str, (len(factor.scope), *factor.scope))) + "\n"
    for factor in graph:
        scores = np.ravel(factor.table())
        yield f"\n{len(scores)}\n"
        for start in range(0, len(scores), _WRITTEN_AT_ONCE):
            yield " ".join(_exponentials(scores[start : start + _WRITTEN_AT_ONCE].astype(np.float64))) + "\n"


def format_evidence(evidence: dict[int, int]) -> str:
    return " ".join([str(len(evidence)), *(f"{variable} {state}" for variable, state in evidence.items())]) + "\n"


def _exponentials(scores: np.ndarray) -> list[str]:
    """`exp(scores)` in decimal, with an exponent of any size."""
    tens = np.where(np.isfinite(scores) & (abs(scores) > _FLOAT_RANGE), np.floor(scores / log(10)), 0)
    mantissas = np.exp(np.where(tens != 0, np.clip(scores - tens * log(10), -3, 3), scores))
    return [f"{m!r}e{ten:.0f}" if ten else repr(m) for m, ten in zip(mantissas.tolist(), tens.tolist(), strict=True)]
