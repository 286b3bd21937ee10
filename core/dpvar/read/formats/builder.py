"""Gathering a file's rows, batch by batch, into a sheet."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.effort import check_memory
from dpvar.errors import InputError, LimitError
from dpvar.limits import Limits
from dpvar.read.formats.header import Expected
from dpvar.read.tables import Column, Sheet, as_mask
from dpvar.read.tables.findings import check_limit
from dpvar.read.tables.sheet import Origin

_BYTES_PER_ROW, _BYTES_PER_FIELD = 40, 4
_BATCH_FIELDS = 200_000
_ALWAYS_AFFORDABLE = 20_000_000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\x1a\u200b\ufeff"


def clean(texts: pa.StringArray) -> pa.StringArray:
    """Trimmed, with plain spaces and composed accents, so that text that looks the same is the same."""
    texts = pc.utf8_trim(texts, _SPACES)
    if as_mask(pc.string_is_ascii(texts)).all():
        return texts
    texts = pc.replace_substring_regex(texts, "[\u00a0\u202f]", " ")
    return pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()], pa.string())


def check_density(name: str, rows: int, columns: int, size: int) -> None:
    """Refuse a file of `size` bytes that stands for far more fields, as blank rows under a wide header do."""
    if rows * columns > _ALWAYS_AFFORDABLE + 4 * size:
        message = f"the table has {columns:,} columns and {rows:,} rows or more, and is almost empty."
        raise LimitError.at(name, f"{message} Remove the blank rows, or write a row for each cell.")


def is_geometry(column: str) -> bool:
    return re.fullmatch(r"(?i)(the_|wkb_)?geom(etry)?|wkt|\.geo", column) is not None


def empty_file(name: str) -> InputError:
    return InputError.at(name, "the file is empty. Export it again, with a header row and the data.")


class SheetBuilder:
    """`first` is the number in the file of the first row that will be added."""

    def __init__(
        self, name: str, format: str, header: Sequence[Any], first: int, expected: Expected, limits: Limits
    ) -> None:
        header = [expected.as_text(name).strip() for name in header]
        check_limit(limits, "max_columns", len(header), name, "columns", "Write a row for each cell")
        self._name, self._format, self._header, self._limits = name, format, header, limits
        needs = zip(header, expected.needs(header), strict=True)
        self.needed = [i for i, (column, needed) in enumerate(needs) if needed and not is_geometry(column)]
        self._parts: list[list[Column]] = [[] for _ in self.needed]
        self._consume, self._first_row = expected.consumer(header), first
        self.rows = self._held = 0

    def add(self, columns: Sequence[Column], rows: int) -> None:
        """More rows of the needed columns."""
        self.rows, self._held = self.rows + rows, self._held + rows
        check_limit(self._limits, "max_rows", self.rows, self._name, "rows", "Add them up into counts")
        needed = self._held * (_BYTES_PER_ROW + _BYTES_PER_FIELD * len(columns))
        check_memory(needed, self._name, f"its first {self.rows:,} rows", "Add them up into counts.")
        for parts, column in zip(self._parts, columns, strict=True):
            parts.append(column)
        if self._consume:
            self._consume(self.finish())

    def add_rows(self, rows: Iterable[Sequence[str]]) -> None:
        """More rows, each with a field for every column of the header."""
        rows = iter(rows)
        while batch := list(itertools.islice(rows, 1 + _BATCH_FIELDS // max(1, len(self._header)))):
            self.add([Column.of([row[i] for row in batch]) for i in self.needed], len(batch))

    def finish(self, *, keep_blank_rows: bool = False) -> Sheet:
        """The rows held, without blank ones, repeated columns, or those with neither a name nor a value."""
        names, columns = list[str](), list[Column]()
        for i, parts in zip(self.needed, self._parts, strict=True):
            column = Column.join(parts)
            parts.clear()
            column = column.replaced(clean(column.values))
            name = unicodedata.normalize("NFC", self._header[i]) or f"column_{i + 1}"
            is_repeat = name in names and column.equals(columns[names.index(name)])
            if (self._header[i] or not column.blanks().all()) and not is_repeat:
                names.append(name)
                columns.append(column)
        end, held, self._held = self._first_row + self.rows, self._held, 0
        origin = Origin.of(self._name, range(end - held, end))
        sheet = Sheet(self._name, self._format, tuple(names), tuple(columns), origin)
        filled = None if keep_blank_rows else _filled_rows(sheet)
        return sheet if filled is None else _without_notes(sheet.take(filled))


def is_note(text: str) -> bool:
    """Whether text reads as a source or a footnote, and not as a code or a place's name."""
    return re.match(r"(?is)\W*(sources?|notes?)\s*:|(\S+\s+){5}\S", text) is not None


def _without_notes(sheet: Sheet) -> Sheet:
    """Without lines of prose at the end, if a blank row sets them off from the table."""
    numbers, end = sheet.origin.numbers, sheet.rows
    while end > 1 and len(sheet.columns) > 1 and is_note(sheet.columns[0][end - 1]):
        if any(column[end - 1] for column in sheet.columns[1:]):
            break
        end -= 1
    if end == sheet.rows or numbers[end] == numbers[end - 1] + 1:
        return sheet
    warning = f"{sheet.place(end)}: the notes from here on were not read."
    return replace(sheet.take(np.arange(end)), warnings=(warning,))


def _filled_rows(sheet: Sheet) -> Ints | None:
    """The rows that hold something, or None if all do."""
    if not all(column.blanks().any() for column in sheet.columns):
        return None
    filled = np.zeros(sheet.rows, np.bool_)
    for column in sheet.columns:
        filled |= ~column.blanks()[column.index]
    return None if filled.all() else np.flatnonzero(filled)
