"""Tables and releases as files."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dpvar.arrays import distinct, even_batches, offsets
from dpvar.errors import LimitError
from dpvar.read.formats.source import Source
from dpvar.read.formats.workbook import WORKSHEET_ROWS
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replacing import replacing
from dpvar.scratch import scratch_folder

TableFormat = Literal["csv", "parquet", "xlsx"]

MEDIA_TYPES: dict[str, str] = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# Less the header, and the last row, since a full worksheet looks truncated.
XLSX_MAX_ROWS = WORKSHEET_ROWS - 2

RELEASE_FILES = ("spec.json", "counts.csv", "geographies.csv", "other_tables.csv")

_BATCH_ROWS = 2**16
_BATCH_VALUES = 2**22


def write_table(reader: pa.RecordBatchReader, format: TableFormat) -> Iterator[bytes]:
    """The bytes of a file, piece by piece. In CSV and xlsx, a list is its items joined by semicolons."""
    return {"csv": _csv, "parquet": _parquet, "xlsx": _xlsx}[format](reader)


def _flat(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), ";")
    return column


def _guarded(column: pa.Array) -> pa.Array:
    """With an apostrophe before text that a spreadsheet would run as a formula. Reading takes it off."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if not pc.any(pc.match_substring_regex(column.unique(), r"^['\s=+\-@]")).as_py():
        return column
    return pc.replace_substring_regex(column, r"^('*[=+\-@]|[\t\r]|\s+[=+\-@])", r"'\1")


def _csv(reader: pa.RecordBatchReader) -> Iterator[bytes]:
    names = _guarded(pa.array(reader.schema.names, pa.string())).to_pylist()

    def written(batch: pa.RecordBatch, header: bool) -> bytes:
        sink = io.BytesIO()
        safe = pa.record_batch([_guarded(_flat(column)) for column in batch.columns], names=names)
        pyarrow.csv.write_csv(safe, sink, pyarrow.csv.WriteOptions(include_header=header))
        return sink.getvalue()

    yield written(pa.RecordBatch.from_pylist([], reader.schema), header=True)
    for batch in reader:
        yield written(batch, header=False)


def _parquet(reader: pa.RecordBatchReader) -> Iterator[bytes]:
    outbox = io.BytesIO()  # Emptied after each batch. Arrow counts the file's offsets itself.
    with pq.ParquetWriter(outbox, reader.schema, compression="zstd", write_page_checksum=True) as writer:
        for batch in reader:
            writer.write_batch(batch)
            yield outbox.getvalue()
            outbox.truncate(outbox.seek(0))
    yield outbox.getvalue()


def _xlsx(reader: pa.RecordBatchReader) -> Iterator[bytes]:
    from dpvar.write.xlsx import write_xlsx  # Here, since XlsxWriter takes a noticeable time to load.

    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in reader:
            if (rows := rows + len(batch)) > XLSX_MAX_ROWS:
                raise LimitError.at(
                    "format", f"a worksheet holds {XLSX_MAX_ROWS:,} rows. Use csv or parquet."
                )
            yield pa.record_batch(list(map(_flat, batch.columns)), names=batch.schema.names)

    metadata = reader.schema.metadata or {}
    notes = [metadata.get(b"footnote", b"").decode(), *json.loads(metadata.get(b"warnings", "[]"))]
    with scratch_folder() as scratch:
        write_xlsx(path := scratch / "table.xlsx", reader.schema.names, batches(), list(filter(None, notes)))
        yield from Source("table", path).blocks()


def write_release(release: Release, folder: Path) -> None:
    """Write spec.json, counts.csv and geographies.csv, which upload again as the same release.

    A release without counts gets no counts.csv, and one without levels or columns no geographies.csv.
    The lines of other census tables have no place in those three, and go in other_tables.csv.
    """
    folder.mkdir(parents=True, exist_ok=True)
    spec = release.spec.model_dump(mode="json", exclude_defaults=True, exclude={"reading", "duplicates"})
    spec["levels"] = list(release.tree.levels[1:])
    spec["attributes"] = [{"name": a.name, "categories": a.categories} for a in release.schema.attributes]
    with replacing(folder / "spec.json") as draft:
        draft.write_text(json.dumps(spec, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    codes, lines = release.tree.leaf_codes(), release.schema.variables
    geographies = {name: table[name] for table in (codes, release.geographies) for name in table.column_names}
    for name, content in zip(RELEASE_FILES[1:], (release.has_counts, geographies, lines), strict=True):
        if not content:
            (folder / name).unlink(missing_ok=True)
    if lines:
        _save(folder / "other_tables.csv", _other_lines(release, codes))
    if geographies:
        _save(folder / "geographies.csv", pa.table(geographies).to_reader(_BATCH_ROWS))
    if release.has_counts:
        fields = [(name, pa.string()) for name in (*codes.column_names, *release.schema.names)]
        schema = pa.schema([*fields, *((name, pa.float64()) for name in ("count", *release.schema.sums))])
        _save(
            folder / "counts.csv", pa.RecordBatchReader.from_batches(schema, _counts(release, codes, schema))
        )


def _save(path: Path, reader: pa.RecordBatchReader) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(write_table(reader, "csv"))


def _other_lines(release: Release, codes: pa.Table) -> pa.RecordBatchReader:
    """A row for each leaf, and a column for each line."""
    lines = release.counts[-1].matrix(release.schema.size)[:, release.schema.count_cells :]
    schema = pa.schema([*codes.schema, *((name, pa.float64()) for name in release.schema.variables)])

    def batches() -> Iterator[pa.RecordBatch]:
        for span in even_batches(len(release.counts[-1]), len(release.schema.variables), _BATCH_VALUES):
            labels = (column[span].combine_chunks() for column in codes.columns)
            yield pa.record_batch([*labels, *lines[span].toarray("F").T], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _counts(release: Release, codes: pa.Table, schema: pa.Schema) -> Iterable[pa.RecordBatch]:
    leaves, cells, amounts = release.counts[-1], release.schema.count_cells, []
    if release.schema.variables:
        leaves = leaves.keep(leaves.cells < cells)
    if release.schema.sums:
        # A cell has a row if it has a count or any sum.
        matrix, owners = leaves.matrix(release.schema.size), leaves.row_of_entries()
        owners, own = np.divmod(distinct(owners * cells + leaves.cells % cells), cells)
        counts, *amounts = (matrix[owners, own + first] for first in range(0, release.schema.size, cells))
        leaves = Histograms(offsets(np.bincount(owners, minlength=len(leaves))), own, counts)
    leaf_of_entry = leaves.row_of_entries()
    categories = [pa.array(axis.categories, pa.string()) for axis in release.schema.attributes]
    for start in range(0, len(leaves.values), _BATCH_ROWS):
        span = slice(start, start + _BATCH_ROWS)
        columns = [column.take(leaf_of_entry[span]).combine_chunks() for column in codes.columns]
        if categories:
            position = np.unravel_index(leaves.cells[span], release.schema.shape)
            columns += [labels.take(index) for labels, index in zip(categories, position, strict=True)]
        yield pa.record_batch(
            [*columns, *(pa.array(own[span]) for own in (leaves.values, *amounts))], schema=schema
        )
