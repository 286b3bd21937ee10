"""Margins put into a copy of the user's own CSV file or workbook, whose other cells stay as they are."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpvar.by_name.annotation import ENDINGS, Annotation
from dpvar.errors import InputError
from dpvar.read.formats.builder import clean
from dpvar.read.formats.encoding import TELLING_BYTES, encoding_of
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source
from dpvar.read.tables import Sheet

_LABELS = ("Margin of error", "Lower end", "Upper end")
Insertions = dict[int, dict[int, Sequence[Any]]]
"""By column, from the last: the cells that follow it in each record that has any."""


def write_text(path: Path, source: Source, sheet: Sheet, found: Annotation) -> None:
    encoding = encoding_of(source.head(TELLING_BYTES), source.name, [])
    with Path(source.path).open(encoding=encoding, newline="") as file:
        records: list[list[Any]] = list(csv.reader(file, delimiter=sheet.separator))
    for column, cells in (_insertions(records, sheet, found) or _refuse(sheet)).items():
        for number, record in enumerate(records):
            if column < len(record):
                record[column + 1 : column + 1] = cells.get(number, [None] * len(ENDINGS))
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=sheet.separator).writerows(records)


def write_workbook(path: Path, source: Source, sheet: Sheet, found: Annotation, title: str | None) -> None:
    """Formulas give way to their values, since they would not follow their cells."""
    import openpyxl  # Slow to import.

    with Path(source.path).open("rb") as file:
        book = openpyxl.load_workbook(file, data_only=True)
    fitting = (
        (own, _insertions(list(own.values), sheet, found)) for own in book if title in (None, own.title)
    )
    own, insertions = next(((own, cells) for own, cells in fitting if cells), None) or _refuse(sheet)
    for merged in list(own.merged_cells):
        own.unmerge_cells(str(merged))
    for column, cells in insertions.items():
        own.insert_cols(column + 2, len(ENDINGS))
        for number, values in cells.items():
            for i, value in enumerate(values):
                cell = own.cell(number + 1, column + 2 + i, value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(path)


def _insertions(records: Sequence[Sequence[Any]], sheet: Sheet, found: Annotation) -> Insertions:
    """Empty if these are not the sheet's records. A record is known by its values, and not by its number."""
    rows = _texts(records)
    header = next(((number, row) for number, row in rows if {*found.margins} <= {*row}), None)
    if header is None:
        return {}
    at = {name: header[1].index(name) for name in sorted(found.margins, key=header[1].index, reverse=True)}
    cells: Insertions = {i: {header[0]: [f"{name}_{end}" for end in ENDINGS]} for name, i in at.items()}
    done = 0
    for number, row in rows:
        values = {name: row[i] if i < len(row) else "" for name, i in at.items()}
        if done < sheet.rows and all(value == sheet[name][done] for name, value in values.items()):
            for name, i in at.items():
                cells[i][number] = [None if np.isnan(n) else int(n) for n in found.margins[name][:, done]]
            done += 1
        elif sheet.labels and all(value == sheet.labels[name] for name, value in values.items()):
            for name, i in at.items():
                cells[i][number] = [f"{label}: {values[name]}" for label in _LABELS]
    return cells if done == sheet.rows else {}


def _texts(records: Sequence[Sequence[Any]]) -> Iterator[tuple[int, list[str]]]:
    as_text = Expected().as_text
    for number, record in enumerate(records):
        texts = [as_text(cell).strip() for cell in record]
        yield number, texts if all(map(str.isascii, texts)) else clean(pa.array(texts)).to_pylist()


def _refuse(sheet: Sheet) -> Any:
    message = (
        "its rows could not be matched with their margins in place. Name a .parquet file for the output."
    )
    raise InputError.at(sheet.name, message)
