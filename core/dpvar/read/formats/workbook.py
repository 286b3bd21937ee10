"""xlsx workbooks."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dpvar.errors import InputError, suggestion
from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder, check_density, empty_file
from dpvar.read.formats.header import SAMPLE_ROWS, Expected, Header, find_header
from dpvar.read.formats.json_text import check_document_size
from dpvar.read.formats.source import Source, reporting_damage
from dpvar.read.tables import Sheet, listing

WORKSHEET_ROWS = 1_048_576


def read_workbook(source: Source, expected: Expected, limits: Limits) -> Sheet:
    import openpyxl  # Here, since it takes a noticeable time to load and most files are not workbooks.

    with Path(source.path).open("rb") as file, reporting_damage(source, "xlsx"):
        with zipfile.ZipFile(file) as archive:
            size = sum(part.file_size for part in archive.infolist())
        check_document_size(size, source.name, limits)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        worksheet, header = _choose(book.worksheets, source, expected)
        first_row = header.rows_above_data + 1
        builder = SheetBuilder(source.name, "xlsx", header.names, first_row, expected, limits)
        builder.add_rows(_table_rows(worksheet, header, expected, source.name, size))
    sheet = replace(builder.finish(), title=header.title)
    if sheet.rows and sheet.origin(sheet.rows - 1)[1] >= WORKSHEET_ROWS:
        message = "the table fills the worksheet, so it was probably truncated. Send the original as CSV."
        raise InputError.at(sheet.place(sheet.rows - 1), message)
    return sheet


def _choose(worksheets: list[Any], source: Source, expected: Expected) -> tuple[Any, Header]:
    """The named worksheet, or else the visible one that has most of the expected columns."""
    titles = [worksheet.title for worksheet in worksheets]
    if expected.worksheet is None:
        worksheets = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    elif expected.worksheet in titles:
        worksheets = [worksheets[titles.index(expected.worksheet)]]
    else:
        hint = suggestion(expected.worksheet, titles)
        raise InputError.at(source.name, f'there is no worksheet "{expected.worksheet}". {hint}')
    tables = []
    for worksheet in worksheets:
        if header := find_header(list(itertools.islice(_rows(worksheet, expected), SAMPLE_ROWS)), expected):
            tables.append(((header.score, len(header.names) > 1), worksheet, header))
    if not tables:
        raise empty_file(source.name)
    best = [table for table in tables if table[0] == max(rank for rank, _, _ in tables)]
    if len(best) > 1:
        found = listing([worksheet.title for _, worksheet, _ in best])
        remedy = "Save one by itself, or for counts name it in `reading.sheet`."
        raise InputError.at(source.name, f"the worksheets {found} each hold a table. {remedy}")
    return best[0][1:]


def _table_rows(
    worksheet: Any, header: Header, expected: Expected, name: str, size: int
) -> Iterator[list[str]]:
    """The rows beneath the header, without any notes to their right."""
    width = widest = len(header.names)
    rows = itertools.islice(_rows(worksheet, expected), header.rows_above_data, None)
    for count, row in enumerate(rows, 1):
        widest = max(widest, len(row))
        check_density(name, count, widest, size)
        yield (row + [""] * width)[:width]


def _rows(worksheet: Any, expected: Expected) -> Iterator[list[str]]:
    # Some programs record a wrong size for the worksheet, which would cut the table short.
    worksheet.reset_dimensions()
    for row in itertools.islice(worksheet.iter_rows(), WORKSHEET_ROWS):
        yield [_shown(cell, expected) for cell in row]


def _shown(cell: Any, expected: Expected) -> str:
    """A cell's value, with the leading zeros that a format such as 000 shows."""
    value = cell.value
    if isinstance(value, str):
        escape = r"_x(00[01][0-9A-F]|005F)_"
        return re.sub(escape, lambda match: chr(int(match[1], 16)), value) if "_x" in value else value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    text = expected.as_text(value)
    if text.isdigit() and not cell.number_format.strip("0"):
        return text.zfill(len(cell.number_format))
    return text
