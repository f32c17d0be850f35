"""The format of the UAI inference competitions: models and evidence.

A model is a word and then numbers: the variables' sizes, the scopes, and each table's entries as factors, not logs,
with the last variable changing fastest. The file is parsed in one call, and nothing is allocated on a header's word.
"""

import re
from collections.abc import Iterator
from itertools import islice
from math import log, prod

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables
from pgmtrack.io.graph_text import MAX_CELLS, GraphText

_HEADER = re.compile(r"\s*(MARKOV|BAYES)\b", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_HUGE_EXPONENT = re.compile(r"e[-+]?0*(?:[3-9]\d\d|[1-9]\d\d\d)")
_FLOAT_RANGE = 690  # exp of a score within this of zero is a normal float64
_WRITTEN_AT_ONCE = 2**16


class _Numbers:
    """The numbers of a file from `start` on, read in order."""

    def __init__(self, source: GraphText, start: int = 0) -> None:
        self.source, self.start, self.next = source, start, 0
        self.body = source.text[start:].strip().lower()
        try:
            self.values = np.fromstring(self.body, sep=" ")
        except (ValueError, DeprecationWarning):
            index, word = next((i, w[0]) for i, w in enumerate(self._words()) if not _NUMBER.fullmatch(w[0]))
            raise self.error(index, f'expected a number, and found "{word[:30]}".') from None

    def error(self, index: int, problem: str) -> InputError:
        word = next(islice(self._words(), index, None), None)
        return self.source.error(word.start() if word else len(self.source.text.rstrip()), problem)

    def whole(self, what: str, low: int, high: float) -> int:
        """The next number, which must be whole and within the range."""
        if self.next >= len(self.values):
            raise self.error(self.next, f"the file ends before {what}.")
        value = self.values.item(self.next)
        if not (low <= value <= high and value.is_integer()):
            raise self.error(self.next, f"{what} must be a whole number from {low} to {high:,}, and is {value:g}.")
        self.next += 1
        return int(value)

    def logs(self) -> np.ndarray:
        """The log of every number, also of those too large or small for a float."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if "e" not in self.body or not _HUGE_EXPONENT.search(self.body):
                return np.log(self.values)
            parts = [word.partition("e") for word in self.body.split()]
            return np.log([float(part[0]) for part in parts]) + log(10) * np.array([float(p[2] or 0) for p in parts])

    def _words(self) -> Iterator[re.Match[str]]:
        return re.compile(r"\S+", re.ASCII).finditer(self.source.text, self.start)


def parse_uai(source: GraphText) -> FactorGraph:
    header = _HEADER.match(source.text)
    if not header:
        raise source.error(len(source.text) - len(source.text.lstrip()), "a UAI model begins with MARKOV or BAYES.")
    numbers = _Numbers(source, header.end())
    count = numbers.whole("the number of variables", 0, MAX_CELLS)
    sizes = [numbers.whole("a variable's number of states", 1, MAX_CELLS) for _ in range(count)]
    if sum(sizes) > MAX_CELLS:
        raise numbers.error(1, f"the variables have {sum(sizes):,} states in all, and the limit is {MAX_CELLS:,}.")
    starts, variables, cells = [0], list[int](), []
    for table in range(numbers.whole("the number of tables", 0, MAX_CELLS)):
        first, arity = numbers.next, numbers.whole("a scope's number of variables", 0, count)
        scope = [numbers.whole("a variable of a scope", 0, count - 1) for _ in range(arity)]
        cells.append(prod([sizes[variable] for variable in scope]))
        if len(set(scope)) < arity:
            raise numbers.error(first, f"the scope of table {table} names a variable twice.")
        if cells[-1] > MAX_CELLS:
            digits = log(cells[-1], 10)
            raise numbers.error(first, f"table {table} would have 10^{digits:.1f} entries; the limit is {MAX_CELLS:,}.")
        variables += scope
        starts.append(len(variables))

    offsets = []
    for table, size in enumerate(cells):
        if numbers.whole("a table's number of entries", 0, np.inf) != size:
            given = numbers.values[numbers.next - 1]
            raise numbers.error(
                numbers.next - 1, f"the scope of table {table} calls for {size} entries, not {given:g}."
            )
        offsets.append(numbers.next)
        numbers.next += size
        if numbers.next > len(numbers.values):
            raise numbers.error(numbers.next, f"the file ends inside table {table}, of {size:,} entries.")
    if numbers.next < len(numbers.values):
        raise numbers.error(numbers.next, "there are numbers after the last table. Is the number of tables right?")
    scores = numbers.logs()  # the tables stay where they are, among the other numbers
    if not scores.max() < np.inf:
        raise numbers.error(int((scores < np.inf).argmin()), "an entry must be finite and not negative: it is no log.")
    arrays = (np.array(each, np.int64) for each in (starts, variables, offsets))
    return FactorGraph(Variables(range(count), np.array(sizes, np.int64)), Tables(*arrays, values=scores))


def parse_evidence(source: GraphText, sizes: np.ndarray) -> dict[int, int]:
    """The observed state of each variable: a count and then pairs, which may follow a count of samples, 1."""
    numbers, evidence = _Numbers(source), dict[int, int]()
    if not len(numbers.values):
        return evidence
    if len(numbers.values) % 2 == 0 and numbers.values[0] == 1:  # one layout has an odd length, and the other an even
        numbers.next = 1
    count = numbers.whole("the number of observed variables", 0, np.inf)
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
