"""The user's file or frame, given back with its margins."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dpvar.by_name import in_place
from dpvar.by_name.annotation import ENDINGS, Annotation, annotate_sheet
from dpvar.by_name.census import DEFAULT_SEED, run_spec
from dpvar.by_name.state import Fetching, Report, states_of
from dpvar.errors import InputError, Problem
from dpvar.estimates.rows import FOOTNOTE
from dpvar.keys import loose_key
from dpvar.limits import DEFAULT_LIMITS
from dpvar.read.census.geography import without_labels
from dpvar.read.census.geoid import GEOID_COLUMNS
from dpvar.read.census.kinds import CODE_COLUMNS
from dpvar.read.census.reader import HEADER_HINTS
from dpvar.read.formats.header import Expected
from dpvar.read.formats.read import read_sheets
from dpvar.read.formats.source import Source, is_workbook, unpack
from dpvar.read.frames import as_table, is_frame
from dpvar.read.paths import Table, format_of, table_source
from dpvar.read.tables import Sheet, matches
from dpvar.read.tables.sheet import stack
from dpvar.replacing import replacing
from dpvar.scratch import scratch_folder
from dpvar.spec.job import DEFAULT_REPLICATES
from dpvar.write.tables import TableFormat, write_table

FORMATS = get_args(TableFormat)
_NUMBER = r"^(-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?)?$"
"""One that is written as a spreadsheet would write it, and is too short for a GEOID."""
_CODES = {loose_key(name) for names in (GEOID_COLUMNS, *CODE_COLUMNS.values()) for name in names}


def read_sheet(source: Source, worksheet: str | None = None) -> Sheet:
    try:
        sheets = read_sheets([source], Expected(HEADER_HINTS, worksheet=worksheet), DEFAULT_LIMITS)
    except InputError as error:
        hint = [Problem("", "With `annotate`, choose a worksheet with `--sheet`.")] * is_workbook(source)
        raise InputError(*error.problems, *hint) from None
    return stack([without_labels(one) for one in sheets])


def write_annotated(
    path: Path, source: Source, sheet: Sheet, found: Annotation, worksheet: str | None
) -> None:
    kind = format_of(path, FORMATS)
    with replacing(path) as draft, scratch_folder() as scratch:
        [plain, *others] = unpack([source], DEFAULT_LIMITS, scratch)
        if kind == "csv" and sheet.separator and not others:
            in_place.write_text(draft, plain, sheet, found)
        elif kind == "xlsx" == sheet.format and not others:
            in_place.write_workbook(draft, plain, sheet, found, worksheet)
        else:
            table = _with_margins(_own_table(source, sheet), sheet, found)
            rows = table.replace_schema_metadata({"footnote": FOOTNOTE}).to_reader()
            with draft.open("wb") as file:
                file.writelines(write_table(rows, cast(TableFormat, kind)))


def _added(rows: int, sheet: Sheet, found: Annotation) -> Iterator[tuple[str, int, str, pa.Array]]:
    """Each new column: the one that it follows, how closely, its name, and its `rows` numbers."""
    if rows != sheet.rows + bool(sheet.labels) and rows != sheet.rows:
        raise InputError.at(sheet.name, "some of its rows are empty. Drop them.")
    for column, margins in found.margins.items():
        for i, (ending, numbers) in enumerate(zip(ENDINGS, margins, strict=True), 1):
            padded = np.concatenate([np.full(rows - sheet.rows, np.nan), numbers])
            yield column, i, f"{column}_{ending}", pa.array(padded, from_pandas=True).cast(pa.int64())


def _with_margins(table: pa.Table, sheet: Sheet, found: Annotation) -> pa.Table:
    for column, i, name, numbers in _added(len(table), sheet, found):
        table = table.add_column([own.strip() for own in table.column_names].index(column) + i, name, numbers)
    return table


def _own_table(source: Source, sheet: Sheet) -> pa.Table:
    """Parquet keeps its types. Of other files' columns, those of plain numbers become numbers."""
    if Path(source.path).is_file() and source.head().startswith(b"PAR1"):
        return pq.read_table(source.path).replace_schema_metadata()
    columns = {}
    for name, column in zip(sheet.names, sheet.columns, strict=True):
        columns[name] = column.text()
        if loose_key(name) not in _CODES and matches(column.values, _NUMBER).all():
            numbers = pa.array([text or None for text in column.values.to_pylist()], pa.string())
            columns[name] = numbers.cast(pa.float64()).take(column.index)
    return pa.table(columns)


def annotate(
    table: Table,
    *,
    state: str | Sequence[str] = (),
    level: str | None = None,
    tables: Sequence[str] = (),
    replicates: int = DEFAULT_REPLICATES,
    seed: int = DEFAULT_SEED,
    workers: int = 1,
    progress: Report | None = None,
    test_data: bool = False,
    **reporting: Any,
) -> Any:
    """Your table of 2020 counts, with NAME_moe, NAME_lower and NAME_upper beside each census column NAME.

    A pandas frame comes back as a copy of itself, and any other frame or a file as a `pyarrow.Table`.
    A value that is not the Bureau's gets no margin, and a warning. If most are not, it raises `InputError`.
    """
    spec = run_spec(replicates, seed, **reporting)
    fetching = Fetching(test_data=test_data, workers=workers, report=progress or Fetching.report)
    frame: Any = table if hasattr(table, "iloc") else None
    if frame is not None:  # A column of mixed types need only pass through.
        table = frame.astype(
            {name: "string" for name, kind in frame.dtypes.items() if kind == np.dtype(object)}
        )
    with scratch_folder() as scratch:
        source = table_source(table, "table", scratch)
        sheet = read_sheet(source)
        found = annotate_sheet(sheet, spec, fetching, states_of(state), level, tables)
    for text in (*found.warnings, *summary_of(found.differing)):
        warnings.warn(text, stacklevel=2)
    if frame is None:
        return _with_margins(
            as_table(table, "table") if is_frame(table) else _own_table(source, sheet), sheet, found
        )
    frame = frame.copy()
    for column, i, name, numbers in _added(len(frame), sheet, found):
        at = [str(own).strip() for own in frame.columns].index(column) + i
        frame.insert(at, name, numbers.to_pandas().astype("Int64").array)
    return frame


def summary_of(differing: Sequence[str], most: int = 20) -> list[str]:
    more = [f"{len(differing) - most:,} more values differ too, and have no margin."] * (
        len(differing) > most
    )
    return [f"{text} It has no margin." for text in differing[:most]] + more
