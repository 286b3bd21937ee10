"""The user's file or frame, given back with its margins."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast, get_args

import pyarrow as pa
import pyarrow.parquet as pq

from dpvar.by_name.annotation import ENDINGS, Annotation, annotate_sheet
from dpvar.by_name.census import DEFAULT_SEED, run_spec
from dpvar.by_name.state import Fetching, Report, states_of
from dpvar.errors import InputError
from dpvar.estimates.rows import FOOTNOTE
from dpvar.keys import loose_key
from dpvar.limits import DEFAULT_LIMITS
from dpvar.read.census.geography import without_labels
from dpvar.read.census.geoid import GEOID_COLUMNS
from dpvar.read.census.kinds import CODE_COLUMNS
from dpvar.read.census.reader import HEADER_HINTS
from dpvar.read.formats.header import Expected
from dpvar.read.formats.read import read_sheets
from dpvar.read.formats.source import Source
from dpvar.read.frames import as_table, is_frame
from dpvar.read.paths import Table, format_of, table_source
from dpvar.read.tables import Sheet, matches
from dpvar.read.tables.sheet import stack
from dpvar.replacing import replacing
from dpvar.scratch import scratch_folder
from dpvar.spec.job import DEFAULT_REPLICATES
from dpvar.write.tables import TableFormat, write_table

FORMATS = get_args(TableFormat)
_NUMBER = r"^(-?(0|[1-9]\d{0,8})(\.\d*[1-9])?)?$"
"""One that is written as a spreadsheet would write it, and is too short for a GEOID."""
_CODES = {loose_key(name) for names in (GEOID_COLUMNS, *CODE_COLUMNS.values()) for name in names}
_LABELS = ("Margin of error", "Lower end", "Upper end")


def read_sheet(source: Source) -> Sheet:
    return stack(
        [without_labels(one) for one in read_sheets([source], Expected(HEADER_HINTS), DEFAULT_LIMITS)]
    )


def with_margins(table: pa.Table, sheet: Sheet, found: Annotation) -> pa.Table:
    """`table` has the sheet's rows, after any row of labels."""
    spare = len(table) - sheet.rows
    for column, margins in found.margins.items():
        at = [name.strip() for name in table.column_names].index(column)
        for i, (ending, label, numbers) in enumerate(zip(ENDINGS, _LABELS, margins, strict=True), 1):
            added = pa.array(numbers, from_pandas=True).cast(pa.int64())
            if spare:
                added = pa.concat_arrays(
                    [pa.array([f"{label}: {sheet.labels[column]}"]), added.cast(pa.string())]
                )
            table = table.add_column(at + i, f"{column}_{ending}", added)
    return table


def own_table(source: Source, sheet: Sheet, kind: str) -> pa.Table:
    """What the file holds. Parquet keeps its types, and a CSV file its row of labels and all its text."""
    if sheet.format.lower() == "parquet" and source.head().startswith(b"PAR1"):
        return pq.read_table(source.path).replace_schema_metadata()
    columns = {}
    for name, column in zip(sheet.names, sheet.columns, strict=True):
        texts, is_code = column.text(), loose_key(name) in _CODES
        if kind == "csv" and sheet.labels:
            texts = pa.concat_arrays([pa.array([sheet.labels[name]]), texts])
        elif not is_code and matches(column.values, _NUMBER).all() and not column.blanks().all():
            texts = (
                pa.array([text or None for text in column.values.to_pylist()])
                .cast(pa.float64())
                .take(column.index)
            )
        columns[name] = texts
    return pa.table(columns)


def write_annotated(path: Path, source: Source, sheet: Sheet, found: Annotation) -> None:
    kind = format_of(path, FORMATS)
    table = with_margins(own_table(source, sheet, kind), sheet, found)
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(
            write_table(
                table.replace_schema_metadata({"footnote": FOOTNOTE}).to_reader(), cast(TableFormat, kind)
            )
        )


def annotate(
    table: Table,
    *,
    state: str | Sequence[str] = (),
    level: str | None = None,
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
    states = states_of(state)
    with scratch_folder() as scratch:
        source = table_source(table, "table", scratch)
        sheet = read_sheet(source)
        found = annotate_sheet(sheet, spec, fetching, states, level)
        own = as_table(table, "table") if is_frame(table) else own_table(source, sheet, "")
    if is_frame(table) and len(own) - bool(sheet.labels) != sheet.rows:
        raise InputError.at("table", "some of its rows are empty. Drop them.")
    for text in (*found.warnings, *summary_of(found.differing)):
        warnings.warn(text, stacklevel=2)
    result = with_margins(own, sheet, found)
    if not hasattr(table, "iloc"):
        return result
    frame = cast(Any, table).copy()
    for column in found.margins:
        at = [str(name).strip() for name in frame.columns].index(column)
        for i, name in enumerate((f"{column}_{ending}" for ending in ENDINGS), 1):
            frame.insert(at + i, name, result[name].to_pandas().convert_dtypes().array)
    return frame


def summary_of(differing: Sequence[str], most: int = 20) -> list[str]:
    more = [f"{len(differing) - most:,} more values differ too, and have no margin."] * (
        len(differing) > most
    )
    return [f"{text} It has no margin." for text in differing[:most]] + more
