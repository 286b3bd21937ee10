"""A table as an xlsx workbook.

XlsxWriter makes the workbook, its header and its notes. It takes a Python call for each cell, so the rows
are written here a column at a time, and set into its worksheet.
"""

import io
import re
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from dpvar.read.tables.column import matches

_WORKSHEET, _END_OF_ROWS = "xl/worksheets/sheet1.xml", b"</sheetData>"
_LONGEST_TEXT = 32_767
_ROWS_AT_ONCE = 4096
_NOT_IN_XML = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"


def write_xlsx(path: Path, names: Sequence[str], batches: Iterable[pa.RecordBatch], notes: list[str]) -> None:
    """Text goes in as text, so it is never a formula, and a code keeps its zeros."""
    body, last = path.with_suffix(".xml"), 1
    with body.open("wb") as out:
        for batch in batches:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                out.write("".join(_rows(batch.slice(start, _ROWS_AT_ONCE), last + start + 1)).encode())
            last += len(batch)
    # The default level of compression would take most of the time, to save a quarter of the size.
    with (
        zipfile.ZipFile(_without_rows(names, notes)) as parts,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in parts.namelist():
            if name != _WORKSHEET:
                book.writestr(name, parts.read(name))
        head, tail = parts.read(_WORKSHEET).split(_END_OF_ROWS)
        extent = f'<dimension ref="A1:{xl_rowcol_to_cell(last - 1, len(names) - 1)}"/>'
        is_large = body.stat().st_size > zipfile.ZIP64_LIMIT // 2
        with book.open(_WORKSHEET, "w", force_zip64=is_large) as sheet, body.open("rb") as rows:
            sheet.write(re.sub(rb"<dimension [^>]*>", extent.encode(), head))
            shutil.copyfileobj(rows, sheet)
            sheet.write(_END_OF_ROWS + tail)


def _without_rows(names: Sequence[str], notes: list[str]) -> io.BytesIO:
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        table, bold = book.add_worksheet(), book.add_format({"bold": True})
        table.freeze_panes(1, 0)
        for i, name in enumerate(names):
            table.set_column(i, i, max(12, len(name) + 2))
            table.write_string(0, i, name, bold)
        if notes:
            worksheet = book.add_worksheet("Notes")
            for row, note in enumerate(notes):
                worksheet.write_string(row, 0, note)
    return file


def _rows(batch: pa.RecordBatch, first: int) -> list[str]:
    numbers = pa.array(np.arange(first, first + len(batch))).cast(pa.string())
    cells = (
        _joined(f'<c r="{xl_col_to_name(i)}', numbers, _content(column)).fill_null("")
        for i, column in enumerate(batch.columns)
    )
    return list(_joined('<row r="', numbers, '">', *cells, "</row>").to_pylist())


def _content(column: pa.Array) -> pa.StringArray:
    """What follows each cell's address, or null for an empty cell."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, '" t="b"><v>1</v></c>', '" t="b"><v>0</v></c>')
    texts = column.cast(pa.string())
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return _as_text(texts)
    numbers, is_finite = _joined('"><v>', texts, "</v></c>"), pc.is_finite(column)
    return pc.if_else(is_finite, numbers, _as_text(texts)) if is_finite.false_count else numbers


def _as_text(texts: pa.StringArray) -> pa.StringArray:
    encoded = texts.dictionary_encode()
    own = pc.utf8_slice_codeunits(encoded.dictionary, 0, _LONGEST_TEXT)
    own = pc.replace_substring_regex(own, "_x[0-9a-fA-F]{4}_", r"_x005F\0")
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        own = pc.replace_substring(own, character, entity)
    if matches(own, _NOT_IN_XML).any():
        own = pa.array([re.sub(_NOT_IN_XML, lambda c: f"_x{ord(c[0]):04X}_", t) for t in own.to_pylist()])
    opening = pc.if_else(matches(own, r"^\s|\s$"), '<t xml:space="preserve">', "<t>")
    cells = _joined('" t="inlineStr"><is>', opening, own, "</t></is></c>")
    return pc.if_else(pc.equal(own, ""), None, cells).take(encoded.indices)


def _joined(*parts: pa.StringArray | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*parts, "")
