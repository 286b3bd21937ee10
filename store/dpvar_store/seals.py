"""Checksums of the parts of records that never change, so that a damaged record is not taken for right.

A seal is the CRC-32 of some columns' values. A record that lacks one is given it after the next migration,
so a migration that rewrites sealed columns sets the seal to null.
"""

import json
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

from sqlalchemy import Column, ColumnElement, Connection, Row, select, true

from dpvar_store.database import Unreadable
from dpvar_store.schema import jobs, keys, releases

AnyRow: TypeAlias = Row[*tuple[Any, ...]]


class Seal:
    def __init__(
        self, column: Column[int], names: Sequence[str], final: ColumnElement[bool], later: Sequence[str] = ()
    ) -> None:
        """`final` says when the named columns have stopped changing.

        `later` columns count only where they are not null, so the seals from before they came still hold.
        """
        self._later = later
        self._column, self._table, self._names, self._final = column, column.table, names, final
        self.rows = select(column, *(self._table.c[name] for name in dict.fromkeys(("id", *names, *later))))

    def set(self, connection: Connection, record_id: str) -> None:
        this = self._table.c.id == record_id
        if (row := connection.execute(self.rows.where(this)).first()) and _is_readable(row):
            connection.execute(self._table.update().where(this).values({self._column: self._of(row)}))

    def set_missing(self, connection: Connection) -> None:
        unsealed = select(self._table.c.id).where(self._column.is_(None), self._final)
        for record_id in connection.scalars(unsealed).all():
            self.set(connection, record_id)

    def holds(self, row: AnyRow) -> bool:
        """`row` has at least the columns of `rows`."""
        return _is_readable(row) and getattr(row, self._column.name) in (None, self._of(row))

    def _of(self, row: AnyRow) -> int:
        values = [getattr(row, name) for name in self._names]
        values += [value for name in self._later if (value := getattr(row, name)) is not None]
        # In SQLite, one bit can turn text into bytes.
        return zlib.crc32(json.dumps(values, default=repr).encode())


def _is_readable(row: AnyRow) -> bool:
    return not any(isinstance(value, Unreadable) for value in row)


_ENDED = jobs.c.finished_at.is_not(None)
RELEASE = Seal(releases.c.seal, ("id", "tenant", "created_at", "inline", "summary", "stored_bytes"), true())
KEY = Seal(
    keys.c.seal,
    ("id", "tenant", "scopes", "job_id", "geography_columns", "expires_at"),
    true(),
    ["publication_id"],
)
JOB = Seal(
    jobs.c.seal,
    (
        *("id", "tenant", "release_id", "kind", "extends", "status", "engine_version", "input_hash", "seed"),
        *("total", "created_at", "started_at", "finished_at", "stored_bytes", "result"),
        *("cost", "diagnostics", "warnings", "error", "summary"),
    ),
    _ENDED,
)
# These two may be long, and are read apart from the record.
SPEC = Seal(jobs.c.spec_seal, ("spec",), true())
CHUNKS = Seal(jobs.c.chunks_seal, ("chunks",), _ENDED)
ALL = (RELEASE, KEY, JOB, SPEC, CHUNKS)
