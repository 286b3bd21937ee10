"""A table of text that remembers where each of its rows came from."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np

from dpvar.arrays import Ints, offsets
from dpvar.errors import InputError
from dpvar.keys import column_key, loose_key
from dpvar.read.tables.column import Column, distinct_rows

LEGACY_HEADER, LEGACY_SEGMENT = "legacy geographic header", "legacy segment"


def quoted(value: str) -> str:
    """A user's text, short and on one line, for a message."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in value[:60])
    return f'"{shown}{"..." if len(value) > 60 else ""}"'


def listing(values: Sequence[str], most: int = 8) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


@dataclass(frozen=True, eq=False)
class Origin:
    """Row r is row `numbers[r]` of the file `files[file_of_row[r]]`. Ranges and broadcasts take no memory."""

    files: tuple[str, ...]
    file_of_row: Ints
    numbers: range | Ints

    @classmethod
    def of(cls, file: str, numbers: range | Ints) -> Self:
        return cls((file,), np.broadcast_to(np.int16(0), len(numbers)), numbers)

    def __call__(self, row: int) -> tuple[str, int]:
        return self.files[self.file_of_row[row]], int(self.numbers[row])

    def number_array(self) -> Ints:
        numbers = self.numbers
        return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers

    def take(self, rows: Ints) -> Self:
        return type(self)(self.files, self.file_of_row[rows], self.number_array()[rows])

    @classmethod
    def join(cls, parts: Sequence["Origin"]) -> Self:
        firsts = offsets(np.array([len(part.files) for part in parts])).astype(np.int32)
        return cls(
            tuple(file for part in parts for file in part.files),
            np.concatenate([part.file_of_row + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.number_array() for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class Sheet:
    """Text is trimmed and in Unicode's composed form. `origin` gives a row's file, and its number there."""

    name: str
    format: str
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    origin: Origin
    separator: str = ""
    """What stood between the fields, which says something about the decimal mark. Typed formats have none."""
    file_name: str = ""
    """What the user called the file, and the archive that it came in."""
    title: str = ""
    """The text above the header."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What a second header row says of each column."""
    warnings: tuple[str, ...] = ()
    lent: Mapping[str, Origin] = field(default_factory=dict)
    """The origins of columns that were joined on from other files."""

    @property
    def rows(self) -> int:
        return len(self.origin.numbers)

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(loose_key(name), []).append(name)
        return found

    def find(self, *wanted: str) -> str | None:
        """The sheet's spelling of the first of these columns that it has."""
        for name in wanted:
            alike = self._by_key.get(loose_key(name), [])
            found = [other for other in alike if other == name] or alike
            if len(found) > 1:
                message = f'the columns {listing(found)} could each be "{name}". Remove or rename one.'
                raise InputError.at(self.name, message)
            if found:
                return found[0]
        return None

    def require(self, name: str, remedy: str = "Add it, or rename the column that holds it.") -> str:
        found = self.find(name)
        if found is None:
            raise InputError.at(self.name, f"{self.lacks(name)} {remedy}")
        return found

    def lacks(self, name: str) -> str:
        """Sentences that say that a column is missing, and what there is."""
        near = "".join(f' Did you mean "{own}"?' for own in get_close_matches(name, self.names, n=1))
        if any(name.isdigit() for name in self.names):
            near += " If the file has no header, name its columns in `reading.header`."
        return f'there is no column "{name}". The columns are {listing(self.names, 12)}.{near}'

    def groups(self, names: Sequence[str]) -> int:
        """How many different rows these columns have."""
        return len(distinct_rows([self[name] for name in names], self.rows)[0])

    def place(self, row: int, column: str | None = None) -> str:
        file, number = self.lent.get(column or "", self.origin)(row)
        return f"{file}, row {number}" + (f", column {quoted(column)}" if column else "")

    def only(self, names: Collection[str]) -> Self:
        return replace(self, names=tuple(names), columns=tuple(self[name] for name in names))

    def take(self, rows: Ints) -> Self:
        columns = tuple(column.take(rows) for column in self.columns)
        taken = {origin: origin.take(rows) for origin in {self.origin, *self.lent.values()}}
        lent = {name: taken[origin] for name, origin in self.lent.items()}
        return replace(self, columns=columns, origin=taken[self.origin], lent=lent)


def stack(sheets: Sequence[Sheet]) -> Sheet:
    """The rows of files that have the same columns, one file after another."""
    first, *others = sheets
    if not others:
        return first
    for other in others:
        if sorted(map(loose_key, other.names)) != sorted(map(loose_key, first.names)):
            message = f"its columns are {listing(other.names)}, but {first.name} has {listing(first.names)}."
            raise InputError.at(other.name, f"{message} Files that are sent together need the same columns.")
    for one, other in itertools.combinations(sheets, 2):
        if one.rows == other.rows > 0 and all(map(Column.equals, one.columns, other.columns)):
            message = f"it has the same rows as {one.name}, so people would be counted twice. Send it once."
            raise InputError.at(other.name, message)
    columns = tuple(Column.join([sheet[sheet.require(name)] for sheet in sheets]) for name in first.names)
    return replace(first, columns=columns, origin=Origin.join([sheet.origin for sheet in sheets]))


def keyed_names(sheet: Sheet, names: Sequence[str], spellings: Sequence[str] = ()) -> dict[str, str]:
    """Some of a sheet's columns by their `column_key`, or by the caller's spelling where it has one."""
    spelled = {found: wanted for wanted in reversed(spellings) if (found := sheet.find(wanted))}
    keyed: dict[str, str] = {}
    for name in names:
        key = spelled.get(name) or column_key(name)
        if key in keyed:
            message = f"the columns {listing([keyed[key], name])} have the same name. Remove or rename one."
            raise InputError.at(sheet.name, message)
        keyed[key] = name
    return keyed
