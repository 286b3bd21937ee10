"""A table as an xlsx workbook.

XlsxWriter makes the workbook. The cells are written here, a column at a time, and set into its worksheets:
its own call for each cell takes twelve times as long, and turns text such as `_x0041_x0042_` into other text.
"""

import io
import re
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from dpvar.read.tables.column import matches

_BOLD = ' s="1"'
_LONGEST_TEXT = 32_767
_ROWS_AT_ONCE = 4096
_NOT_IN_XML = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"


def write_xlsx(path: Path, names: Sequence[str], batches: Iterable[pa.RecordBatch], notes: list[str]) -> None:
    """Text goes in as text, so it is never a formula, and a code keeps its zeros."""
    body, last = path.with_suffix(".xml"), 1
    with body.open("wb") as out:
        out.write(_rows(pa.record_batch([[name] for name in names], names=names), 1, _BOLD))
        for batch in batches:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                out.write(_rows(batch.slice(start, _ROWS_AT_ONCE), last + start + 1))
            last += len(batch)
    is_large = body.stat().st_size > zipfile.ZIP64_LIMIT // 2
    # The default level of compression would take most of the time, to save a quarter of the size.
    with (
        zipfile.ZipFile(_without_cells(names, last, len(notes))) as parts,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        body.open("rb") as rows,
    ):
        noted = io.BytesIO(_rows(pa.record_batch([pa.array(notes, pa.string())], names=[""]), 1))
        cells: dict[str, IO[bytes]] = {"xl/worksheets/sheet1.xml": rows, "xl/worksheets/sheet2.xml": noted}
        for name in parts.namelist():
            with book.open(name, "w", force_zip64=is_large) as part:
                head, *tail = re.split(rb"(?<=<sheetData>).*(?=</sheetData>)", parts.read(name))
                part.write(head)
                if tail:
                    shutil.copyfileobj(cells[name], part)
                    part.write(tail[0])


def _without_cells(names: Sequence[str], rows: int, notes: int) -> io.BytesIO:
    """A blank in two corners gives each worksheet its extent."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        table, bold = book.add_worksheet(), book.add_format({"bold": True})
        table.freeze_panes(1, 0)
        for i, name in enumerate(names):
            table.set_column(i, i, max(12, len(name) + 2))
        corners = [(table, rows - 1, len(names) - 1)]
        corners += [(book.add_worksheet("Notes"), notes - 1, 0)] if notes else []
        for worksheet, row, column in corners:
            worksheet.write_blank(0, 0, None, bold)
            worksheet.write_blank(row, column, None, bold)
    return file


def _rows(batch: pa.RecordBatch, first: int, style: str = "") -> bytes:
    numbers = pa.array(np.arange(first, first + len(batch))).cast(pa.string())
    cells = (
        _joined(f'<c{style} r="{xl_col_to_name(i)}', numbers, _content(column)).fill_null("")
        for i, column in enumerate(batch.columns)
    )
    return "".join(_joined('<row r="', numbers, '">', *cells, "</row>").to_pylist()).encode()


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
    # Whatever follows, since the underscore that would end this escape may begin the next.
    own = pc.replace_substring_regex(own, "_x[0-9a-fA-F]{4}", r"_x005F\0")
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        own = pc.replace_substring(own, character, entity)
    if matches(own, _NOT_IN_XML).any():
        own = pa.array([re.sub(_NOT_IN_XML, lambda c: f"_x{ord(c[0]):04X}_", t) for t in own.to_pylist()])
    opening = pc.if_else(matches(own, r"^\s|\s$"), '<t xml:space="preserve">', "<t>")
    cells = _joined('" t="inlineStr"><is>', opening, own, "</t></is></c>")
    return pc.if_else(pc.equal(own, ""), None, cells).take(encoded.indices)


def _joined(*parts: pa.StringArray | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*parts, "")
