"""The DHC's table shells, read from dhc_tables.txt: whom each line counts, and which lines are sums."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import takewhile
from string import ascii_uppercase

from dpvar.census.vocabulary import HISPANIC, RACES, SEVEN_RACES, SINGLE_RACES

Conditions = Mapping[str, Sequence[str]]
Partition = Mapping[int, Mapping[str, str]]
"""Lines that count everyone in a table once, each with its category of every attribute."""

_LETTERS = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEFGH"))
_WITH_RACE = [[one for one in RACES if race in one.split("+")] for race in SINGLE_RACES]
ITERATIONS: dict[str, Conditions] = dict(
    zip(
        _LETTERS,
        [
            *({"race": [race]} for race in SEVEN_RACES),
            {"hispanic": [HISPANIC[1]]},
            *({"hispanic": [origin], "race": [race]} for origin in HISPANIC for race in SEVEN_RACES),
            *({"hispanic": [origin], "race": races} for origin in HISPANIC for races in _WITH_RACE),
        ],
        strict=True,
    )
)
"""Whom a table with each letter after its number is confined to."""


@dataclass(eq=False)
class Shell:
    subject: str
    universe: str
    confined: Conditions
    letters: list[str]
    """Those of its iterations, with "" for the table of everyone."""
    conditions: list[Conditions] = field(default_factory=lambda: [{}])
    """Each line's, beside `confined`."""
    sums: dict[int, list[int]] = field(default_factory=dict)

    def partitions(self) -> list[Partition]:
        """Each full crossing of some attributes that its lines make, the finest first."""
        found, everyone = [], sorted(self._finest(1))
        for names in dict.fromkeys(frozenset(own) for own in self.conditions[1:]):
            lines = {n: self.conditions[n - 1] for n in self._lowest(1, names)}
            is_whole = sorted(part for line in lines for part in self._finest(line)) == everyone
            if is_whole and all(len(labels) == 1 for own in lines.values() for labels in own.values()):
                labels = {n: {name: one for name, (one,) in own.items()} for n, own in lines.items()}
                if math.prod(len({own[name] for own in labels.values()}) for name in names) == len(labels):
                    found.append(labels)
        return sorted(found, key=len, reverse=True) or [{1: {}}]

    def _finest(self, line: int) -> list[int]:
        return (
            [own for part in self.sums[line] for own in self._finest(part)] if line in self.sums else [line]
        )

    def _lowest(self, line: int, names: frozenset[str]) -> list[int]:
        """The finest lines within this one that speak of just these attributes."""
        below = [own for part in self.sums.get(line, ()) for own in self._lowest(part, names)]
        return below or [line] * (self.conditions[line - 1].keys() == names)

    def add(self, rows: Sequence[str], parent: int, lists: Mapping[str, list[str]]) -> None:
        """Numbers the lines of rows whose least indented ones divide the line `parent`."""
        indent = len(rows[0]) - len(rows[0].lstrip()) if rows else 0
        for i, row in ((i, row) for i, row in enumerate(rows) if row[indent] != " "):
            beneath = list(takewhile(lambda other: other[indent] == " ", rows[i + 1 :]))
            *narrowed, (attribute, words) = _conditions(row.removesuffix("*")).items()
            for category in _expanded(words, lists):
                own = dict(narrowed) | {attribute: category.split("|")}
                self.conditions.append({**self.conditions[parent - 1], **own})
                if not row.endswith("*"):
                    self.sums.setdefault(parent, []).append(len(self.conditions))
                self.add(beneath, len(self.conditions), lists)


def read_shells() -> dict[str, Shell]:
    text = files(__package__).joinpath("dhc_tables.txt").read_text(encoding="utf-8")
    rows = [row for row in text.splitlines() if row and not row.startswith("#")]
    lists = {row.split()[0]: row.split()[1:] for row in rows if row.startswith("@")}
    shells: dict[str, Shell] = {}
    for i, head in ((i, row) for i, row in enumerate(rows) if row[0].isalpha()):
        name, subject, universe, confined, iterations = [*map(str.strip, head.split(";")), "", ""][:5]
        last, _, only = iterations.partition(" ")
        letters = [""] * (not only) + list(_LETTERS[: _LETTERS.index(last) + 1] if last else ())
        shell = shells[name] = Shell(subject, universe, _conditions(confined), letters)
        body = list(takewhile(lambda row: row.startswith(" "), rows[i + 1 :]))
        if body and (like := shells.get(body[0].removeprefix("  = "))):
            shell.conditions, shell.sums = like.conditions, like.sums
        else:
            shell.add(body, 1, lists)
    return shells


def _conditions(text: str) -> dict[str, list[str]]:
    pairs = (condition.split(":") for condition in text.split(",") if condition)
    return {attribute.strip(): words.split() for attribute, words in pairs}


def _expanded(words: Sequence[str], lists: Mapping[str, list[str]]) -> Iterator[str]:
    for word in words:
        first, dots, last = word.partition("..")
        yield from map(str, range(int(first), int(last) + 1)) if dots else lists.get(word, [word])
