"""Any table as Arrow text, for files other than a release's own."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.tables.codes import plain_digits
from dpvar.tables.column import Column
from dpvar.tables.findings import Findings
from dpvar.tables.formats.header import Expected
from dpvar.tables.formats.read import read_sheets
from dpvar.tables.formats.source import Source, check_size
from dpvar.tables.numbers import read_numbers
from dpvar.tables.sheet import Origin, Sheet, keyed_names, listing

ROW = "_row"


def read_table(
    source: Source,
    limits: Limits = DEFAULT_LIMITS,
    *,
    columns: Sequence[str] = (),
    optional_header: bool = False,
    is_known: Callable[[str], bool] | None = None,
) -> pa.Table:
    """A file's columns as trimmed text, and last the column `ROW`: each row's number in the file.

    Columns are named by `column_key`, but for those among the expected `columns`, which take that spelling.
    With `optional_header`, a file that starts with a numeric code, or one that `is_known`, has the columns
    column_1, column_2 and so on.
    """
    check_size([source], limits)
    sheet, *others = read_sheets(source, Expected(columns, optional_header, is_known), limits)
    if others:
        found = listing([table.name for table in (sheet, *others)])
        raise InputError.at(source.name, f"the archive holds several tables: {found}. Send one.")
    keyed = {key: sheet[name] for key, name in keyed_names(sheet, sheet.names, columns).items()}
    texts = {key: plain_digits(column.values).take(column.index) for key, column in keyed.items()}
    metadata = {"name": sheet.name.encode(errors="replace"), "separator": sheet.separator}
    return pa.table({**texts, ROW: sheet.origin.number_array()}, metadata=metadata)


def row_place(table: pa.Table, row: int, column: str | None = None) -> str:
    """Where a row of `read_table`'s result is in the user's file, for a message."""
    return _sheet(table.slice(row, 1), []).place(0, column)


def number_column(table: pa.Table, name: str, *, whole: bool = False) -> Floats:
    """The numbers in a column of `read_table`'s result, or an error that lists the first bad ones."""
    sheet, findings = _sheet(table, [name]), Findings()
    numbers = read_numbers(sheet, name, findings, whole=whole)
    if whole:
        fractions = np.flatnonzero(numbers % 1 > 0)
        findings.add_rows(sheet, fractions, name, lambda r: f"{sheet[name][r]} is not whole. Correct it.")
    findings.check()
    return numbers


def _sheet(table: pa.Table, names: Sequence[str]) -> Sheet:
    name, separator = (table.schema.metadata[key].decode() for key in (b"name", b"separator"))
    columns = tuple(Column.of(table[column].combine_chunks()) for column in names)
    return Sheet(name, "", tuple(names), columns, Origin.of(name, table[ROW].to_numpy()), separator)
