"""A finished job's rows: written once to Parquet, and then paged, filtered and streamed."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpvar.arrays import Ints, offsets
from dpvar.doubts import RaisedDoubt, warnings_of
from dpvar.effort import checkpoint
from dpvar.errors import InputError, suggestion
from dpvar.estimates.comparisons import Side
from dpvar.estimates.result import Result
from dpvar.estimates.row_tables import with_moe
from dpvar.jobs.computation import ESTIMATES_FILE, Finished
from dpvar.queries.names import geography_names
from dpvar.queries.places import AREA
from dpvar.release.model import Release
from dpvar.replacing import replacing
from dpvar.stored import StoredFile, parsing, stored_file

FORMAT_VERSION = 3
"""Format 1 has no `moe`, and format 2 never has `privacy_share`."""
_ROWS_IN_A_GROUP = 2**15


@dataclass(frozen=True)
class RowPage:
    table: pa.Table
    next_cursor: int | None
    """Where the next page starts, or None after the last row."""


def write_result(folder: Path, result: Result, see: Callable[[Side], None]) -> Finished:
    """`see` is shown each piece of the rows as it is made."""
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / ESTIMATES_FILE) as draft:
        _write_rows(draft, result, result.batches(see))
    source, rows = result.source, sum(query.rows for query in result.queries)
    summary = {"rows": rows, "replicates": source.replicates, "footnote": result.footnote}
    return with_doubts(summary, result.log.raised)


def with_doubts(summary: dict[str, Any], doubts: Sequence[RaisedDoubt]) -> Finished:
    return Finished(summary | {"doubts": [one.model_dump() for one in doubts]}, tuple(warnings_of(doubts)))


def doubts_in(summary: Mapping[str, Any]) -> list[RaisedDoubt]:
    return [RaisedDoubt(**one) for one in summary["doubts"]]


def _write_rows(path: Path, result: Result, batches: Iterable[pa.RecordBatch]) -> None:
    """The file's metadata says how many rows each query has, and at which level."""
    queries = [{"name": one.name, "level": one.places.level, "rows": one.rows} for one in result.queries]
    about = {"format_version": FORMAT_VERSION, "queries": queries}
    schema = result.schema.with_metadata({"dpvar": json.dumps(about), "footnote": result.footnote})
    texts = [field.name for field in schema if pa.types.is_string(field.type)]
    with pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[*texts, "flags.list.element"],
        write_statistics=["geography"],
    ) as writer:
        waiting = schema.empty_table()
        for batch in batches:
            waiting = pa.concat_tables([waiting, pa.table(batch)])
            if whole := len(waiting) - len(waiting) % _ROWS_IN_A_GROUP:
                writer.write_table(waiting[:whole], _ROWS_IN_A_GROUP)
                waiting = waiting[whole:]
        if len(waiting):
            writer.write_table(waiting)


def count_rows(folder: Path) -> int:
    with _opened(stored_file(folder / ESTIMATES_FILE)) as file:
        return int(file.metadata.num_rows)


def read_page(
    folder: Path,
    *,
    queries: Sequence[str] = (),
    geographies: Sequence[str] = (),
    release: Release | None = None,
    cursor: int = 0,
    limit: int = 1000,
) -> RowPage:
    """Up to `limit` matching rows from `cursor` on. With the `release`, geoids match too."""
    with _opened(stored_file(folder / ESTIMATES_FILE)) as file:
        selection = _Selection(file, queries, geographies, release)
        tables = [selection.schema.empty_table()]
        for group, first, rows in selection.matches(cursor):
            if limit:
                tables.append(selection.read(group, rows[:limit]))
            if len(rows) > limit:
                return RowPage(pa.concat_tables(tables), first + int(rows[limit]))
            limit -= len(rows)
        return RowPage(pa.concat_tables(tables), None)


def stream(
    folder: Path,
    *,
    queries: Sequence[str] = (),
    geographies: Sequence[str] = (),
    release: Release | None = None,
) -> pa.RecordBatchReader:
    """Every matching row. Filters and checksums are checked at once, and rows are read as they are used."""
    stored = stored_file(folder / ESTIMATES_FILE)
    with _opened(stored) as file:
        selection = _Selection(file, queries, geographies, release)
    if not geographies:
        stored.verify()

    def batches() -> Iterator[pa.RecordBatch]:
        with parsing(stored.path):
            for group, _, rows in selection.matches(0):
                yield from selection.read(group, rows).to_batches()

    return pa.RecordBatchReader.from_batches(selection.schema, batches())


@contextmanager
def _opened(stored: StoredFile) -> Iterator[pq.ParquetFile]:
    """It holds no descriptor, so it needs no closing and may outlive the block."""
    with parsing(stored.path):
        yield pq.ParquetFile(stored.open(), pre_buffer=False)


class _Selection:
    """The rows that pass the filters, found without reading the row groups that can hold none."""

    def __init__(
        self,
        file: pq.ParquetFile,
        queries: Sequence[str],
        geographies: Sequence[str],
        release: Release | None,
    ) -> None:
        self._file = file
        metadata = file.schema_arrow.metadata
        about = json.loads(metadata[b"dpvar"])
        if (version := about["format_version"]) > FORMAT_VERSION:
            message = f"they have format {version}, and this dpvar reads up to {FORMAT_VERSION}."
            raise InputError.at("estimates", f"{message} Upgrade dpvar.")
        self._lacks_moe = version == 1
        self.schema = self._current(file.schema_arrow.empty_table()).schema.with_metadata(
            {"footnote": metadata[b"footnote"]}
        )
        names = [query["name"] for query in about["queries"]]
        for name in queries:
            if name not in names:
                raise InputError.at(
                    "query", f'"{name}" is not a query of this job. {suggestion(name, names)}'
                )
        self._query_starts: Ints = offsets(np.array([query["rows"] for query in about["queries"]]))
        self._chosen = np.array([not queries or name in queries for name in names])
        self._is_area = np.array([query["level"] == AREA for query in about["queries"]])
        self._given, self._ids = list(geographies), list(geographies)
        if geographies and release is not None:
            self._ids = self._resolved(release)

    def _resolved(self, release: Release) -> list[str]:
        index = geography_names(release)
        ids = []
        for name, depth, node in zip(self._given, *index.find(self._given), strict=True):
            if node >= 0:
                ids.append(release.tree.ids[depth][node].as_py())
            elif not self._is_area.any():
                raise InputError.at("geography", index.explain(name))
        return ids

    def matches(self, cursor: int) -> Iterator[tuple[int, int, Ints]]:
        """For each row group with matches from `cursor` on: its number, its first row, and those matches."""
        metadata, stop = self._file.metadata, 0
        for group in range(metadata.num_row_groups):
            checkpoint()
            first, stop = stop, stop + int(metadata.row_group(group).num_rows)
            if stop <= cursor or (self._given and not self._may_hold(group)):
                continue
            owners = np.repeat(np.arange(len(self._chosen)), np.diff(self._query_starts.clip(first, stop)))
            wanted = self._chosen[owners]
            wanted[: max(cursor - first, 0)] = False
            if self._given and wanted.any():
                names = self._file.read_row_group(group, ["geography"], use_threads=False)["geography"]
                wanted &= np.where(
                    self._is_area[owners], _among(names, self._given), _among(names, self._ids)
                )
            if wanted.any():
                yield group, first, np.flatnonzero(wanted)

    def _may_hold(self, group: int) -> bool:
        range_ = (
            self._file.metadata.row_group(group).column(self.schema.get_field_index("geography")).statistics
        )
        if range_ is None or not range_.has_min_max:
            return True
        return any(range_.min <= name <= range_.max for name in {*self._given, *self._ids})

    def read(self, group: int, rows: Ints) -> pa.Table:
        table = self._file.read_row_group(group, use_threads=False)
        table = table.slice(rows[0], len(rows)) if rows[-1] - rows[0] < len(rows) else table.take(rows)
        return self._current(table).replace_schema_metadata(self.schema.metadata)

    def _current(self, table: pa.Table) -> pa.Table:
        return with_moe(table) if self._lacks_moe else table


def _among(names: pa.ChunkedArray, wanted: list[str]) -> np.ndarray:
    return np.asarray(pc.is_in(names, value_set=pa.array(wanted, pa.string())).to_numpy())
