"""Bayesian networks in the Bayesian Interchange Format (Cozman's version 0.15), as bnlearn and pgmpy write it.

Variables keep their names, and states the order of their declaration. Probabilities are used as written.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from pgmtrack.errors import unknown
from pgmtrack.graph.building import from_tables
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.files.text import MAX_CELLS, MAX_SCOPE, GraphText

_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_PROPERTY = rf'(?<=[{{;])(?:\s|{_COMMENT})*+property(?=[\s"])(?!\s*[,}}])(?:"[^"]*"?|[^;"])*+;?'
# A quoted name, and a first state that begins like a property, are matched only to be kept.
_IGNORED = re.compile(rf'("[^"\n]*"|\]\s*+\{{\s*+property)|{_PROPERTY}|{_COMMENT}', re.DOTALL | re.IGNORECASE)
_BLOCK = re.compile(r"\s*(network|variable|probability)\b([^{}]*)\{((?:[^{}]++|\{[^{}]*\})*+)\};?", re.IGNORECASE)
_TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,18})\s*\]\s*\{([^{}]*)\}\s*+;?\s*", re.IGNORECASE)
_ENTRY = re.compile(r'\s*+(?:\(((?:[^;"]*"[^"]*")*+[^;]*)\)|(table|default)\b)([^;()]*);', re.IGNORECASE)
_NAME = re.compile(r'"([^"]*)"|([^\s,|"]+)')
_LABEL = re.compile(r'(?:"[^"]*"|[(\[][^()\[\]]*+[)\]]|[^,])++')  # up to a comma that is not in quotes or an interval


def parse_bif(source: GraphText) -> FactorGraph:
    source = replace(source, text=_without_comments(source.text))
    blocks, states = list(_blocks(source)), dict[str, list[str]]()
    for block in blocks:
        if block[1].lower() == "variable":
            name = _plain(block[2])
            if name in states:
                raise source.error(block.start(1), f'variable "{name}" is declared twice.')
            states[name] = _states(source, block)
    if not states:
        raise source.error(0, "there is no variable. A BIF file has blocks such as: variable Rain { ... }.")

    scoped, room = {}, MAX_CELLS
    for block in blocks:
        if block[1].lower() == "probability":
            scope = _scope(source, block, states)
            room -= prod(len(states[name]) for name in scope)
            if room < 0:
                raise source.error(
                    block.start(1), f"with this one, the tables pass the limit of {MAX_CELLS:,} entries."
                )
            if scope[-1] in scoped:
                raise source.error(block.start(1), f'"{scope[-1]}" has a second probability block.')
            scoped[scope[-1]] = (scope, block)
    tables = [(scope, _table(source, block, scope, states)) for scope, block in scoped.values()]
    if missing := [name for name in states if name not in scoped]:
        raise source.error(len(source.text.rstrip()), f'the file ends without the probabilities of "{missing[0]}".')
    graph = from_tables({name: len(labels) for name, labels in states.items()}, tables)
    return replace(graph, variables=replace(graph.variables, labels=dict(enumerate(states.values()))))


def _without_comments(text: str) -> str:
    """The text without comments and properties, and with every line where it was."""
    if "/" not in text and "property" not in text.lower():  # far quicker than the search
        return text
    return _IGNORED.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def _names(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(text)]


def _plain(name: str) -> str:
    return name.strip()[1:-1] if name.strip().startswith('"') else " ".join(name.split())


def _labels(text: str, count: int) -> list[str]:
    """Names of states. They may hold spaces, or be intervals such as (0, 40], if that makes the `count` expected."""
    names = _names(text)
    if len(names) <= count:
        return names
    splits = ([_plain(label) for label in split if label.strip()] for split in (_LABEL.findall(text), text.split(",")))
    return next((labels for labels in splits if len(labels) == count), names)


def _matches(source: GraphText, pattern: re.Pattern[str], start: int, stop: int, what: str) -> Iterator[re.Match[str]]:
    """Matches that follow each other, and leave nothing but space before `stop`."""
    while found := pattern.match(source.text, start, stop):
        yield found
        start = found.end()
    if rest := source.text[start:stop].lstrip():
        raise source.error(stop - len(rest), f'expected {what}, and found "{rest[:40].splitlines()[0]}".')


def _blocks(source: GraphText) -> Iterator[re.Match[str]]:
    return _matches(source, _BLOCK, 0, len(source.text), "a whole network, variable or probability block")


def _states(source: GraphText, block: re.Match[str]) -> list[str]:
    declared = _TYPE.fullmatch(block[3])
    if not declared:
        raise source.error(block.start(1), "a variable needs a line such as: type discrete [ 2 ] { yes, no };")
    labels = _labels(declared[2], int(declared[1]))
    if not labels or not len(labels) == len(set(labels)) == int(declared[1]):
        position = block.start(3) + declared.start(1)
        raise source.error(position, f"{declared[1]} states are promised, and {len(set(labels))} different ones named.")
    return labels


def _scope(source: GraphText, block: re.Match[str], states: dict[str, list[str]]) -> list[str]:
    """The parents, and then the child."""
    listed = block[2].strip().removeprefix("(").removesuffix(")")
    names = [_plain(name) for side in listed.split("|") for name in _LABEL.findall(side.strip())]
    if not set(names) <= states.keys() and ("|" not in listed or set(_names(listed)) <= states.keys()):
        names = _names(listed)  # with only spaces between them
    for name in names:
        if name not in states:
            raise source.error(block.start(1), unknown("variable", name, states))
    if not names or len(set(names)) < len(names):
        raise source.error(block.start(1), "a probability block names its variable and then its parents, each once.")
    if len(names) > MAX_SCOPE:
        raise source.error(block.start(1), f"this table has {len(names)} variables, and the limit is {MAX_SCOPE}.")
    return [*names[1:], names[0]]


def _table(source: GraphText, block: re.Match[str], scope: list[str], states: dict[str, list[str]]) -> np.ndarray:
    shape = [len(states[name]) for name in scope]
    rows = np.full((prod(shape[:-1]), shape[-1]), np.nan)
    indices = [{label: index for index, label in enumerate(states[name])} for name in scope[:-1]]
    default = None
    for entry in _matches(source, _ENTRY, block.start(3), block.end(3), 'a row such as "(yes, no) 0.2, 0.8;"'):
        keyword = (entry[2] or "").lower()
        numbers = _probabilities(source, entry, rows.size if keyword == "table" else shape[-1])
        if keyword == "table":
            rows[:] = np.reshape(numbers, (shape[-1], -1)).T  # here the child changes slowest
        elif keyword == "default":
            default = numbers
        else:
            labels, row = _labels(entry[1], len(indices)), 0
            if len(labels) != len(indices):
                raise source.error(entry.start(1), f"expected the states of {len(indices)} parents, not {len(labels)}.")
            for parent, label, index in zip(scope, labels, indices, strict=False):
                if label not in index:
                    raise source.error(entry.start(1), unknown(f"state of {parent}", label, index))
                row = row * len(index) + index[label]
            if rows[row, 0] >= 0:
                raise source.error(entry.start(1), f"the row ({', '.join(labels)}) is given twice.")
            rows[row] = numbers
    missing = np.isnan(rows[:, 0])
    if missing.any():
        if default is None:
            raise source.error(block.start(1), f'"{scope[-1]}" lacks {missing.sum()} of its {len(rows)} rows.')
        rows[missing] = default
    with np.errstate(divide="ignore"):
        return np.log(rows).reshape(shape)


def _probabilities(source: GraphText, entry: re.Match[str], count: int) -> list[float]:
    try:
        numbers = list(map(float, entry[3].replace(",", " ").split()))
    except ValueError as error:
        raise source.error(entry.start(3), f"{error}. Is a semicolon missing?") from None
    if len(numbers) != count:
        raise source.error(entry.start(3), f"expected {count} probabilities, and found {len(numbers)}.")
    if not (sum(numbers) < np.inf and min(numbers) >= 0):
        raise source.error(entry.start(3), "a probability must be finite and not negative.")
    return numbers
