"""The arrays, held to the digests that the database has of them.

A folder's digest is that of its `checksums.json`, through which the core checks each read. So a list of
checksums that is lost, damaged or another folder's is noticed too. A chunk's digest is that of its bytes.
What version 0.1.0 stored has no digest until `dpvar verify --add-checksums` gives it one.
"""

import errno
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, select

from dpvar.checksums import CHECKSUMS_FILE, write_checksums
from dpvar.errors import DamagedError
from dpvar_store.arrays import Arrays
from dpvar_store.database import Database
from dpvar_store.errors import DamagedRecordError, NotFoundError, StoreError
from dpvar_store.migrate import check_marker
from dpvar_store.schema import checksums, jobs, releases

_RECORD = re.compile(r"(job|rel)_[0-9a-f]{30}")


class CheckedArrays:
    def __init__(self, database: Database, arrays: Arrays) -> None:
        self._database = database
        self._arrays = arrays

    def put_folder(self, source: Path, key: str) -> None:
        digest = _with_checksums(source)
        self._arrays.put_folder(source, key)
        self._record(key, digest)

    def put_file(self, source: Path, key: str) -> None:
        digest = _digest(source)
        self._arrays.put_file(source, key)
        self._record(key, digest)

    def folder(self, key: str) -> Path:
        if self._differs(key, (folder := self._arrays.folder(key)) / CHECKSUMS_FILE):
            # A local copy may be older than the folder's checksums.
            self._arrays.drop_copies(key)
            if self._differs(key, (folder := self._arrays.folder(key)) / CHECKSUMS_FILE):
                raise DamagedError(folder / CHECKSUMS_FILE, "is missing, or is not the one that was stored")
        return folder

    def file(self, key: str, spare: Path) -> Path:
        if self._differs(key, path := self._arrays.file(key, spare)):
            raise DamagedError(Path(key), "does not match its checksum")
        return path

    def digest(self, key: str) -> str | None:
        with self._database.read() as connection:
            digest: str | None = connection.scalar(select(checksums.c.sha256).where(checksums.c.key == key))
        return digest

    def add_checksums(self, key: str) -> None:
        """Takes a stored folder as it is now for the right one."""
        folder = self._arrays.folder(key)
        with self._arrays.scratch.folder() as links:
            for path in folder.iterdir():
                if path.name != CHECKSUMS_FILE:
                    (links / path.name).symlink_to(path)
            digest = _with_checksums(links)
            self._arrays.put_file(links / CHECKSUMS_FILE, f"{key}/{CHECKSUMS_FILE}")
        self._record(key, digest)

    def forget(self, connection: Connection, folder: str) -> None:
        within = checksums.c.key.startswith(folder, autoescape=True)
        connection.execute(checksums.delete().where(checksums.c.record_id == folder.split("/")[1], within))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns a failure to read a record's file into the error that says why."""
        try:
            yield
        except (DamagedError, OSError) as error:
            if (explained := self.explain(error)) is None:
                raise
            raise explained from error

    def explain(self, error: Exception) -> StoreError | None:
        """The record was just deleted, or the storage is away, or else the record is damaged."""
        match error:
            case DamagedError():
                path, fault = error.path, error.fault
            case OSError(errno=errno.ENOENT, filename=str(name)):
                path, fault = Path(name), "is missing"
            case OSError(errno=errno.EIO, filename=str(name)):
                path, fault = Path(name), "cannot be read from the disk"
            case _:
                return None
        if (found := _RECORD.search(str(path))) is None:
            return None
        record_id, (kind, table) = found[0], ("job", jobs) if found[1] == "job" else ("release", releases)
        try:
            with self._database.read() as connection:
                if connection.scalar(select(table.c.id).where(table.c.id == record_id)) is None:
                    return NotFoundError(f'There is no {kind} "{record_id}". It was just deleted.')
            check_marker(self._arrays)
        except StoreError as outage:
            return outage
        # Where the damage is in a local copy alone, the next try then succeeds.
        self._arrays.drop_copies(f"{table.name}/{record_id}")
        return DamagedRecordError(kind, record_id, f"{path.name} {fault}")

    def _differs(self, key: str, path: Path) -> bool:
        digest = self.digest(key)
        return digest is not None and not (path.exists() and _digest(path) == digest)

    def _record(self, key: str, digest: str) -> None:
        row = self._database.upsert(checksums).values(key=key, record_id=key.split("/")[1], sha256=digest)
        with self._database.write() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["key"], set_={"sha256": digest}))


def _with_checksums(folder: Path) -> str:
    """Writes the folder's checksums, and returns their digest."""
    write_checksums(folder)
    return _digest(folder / CHECKSUMS_FILE)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
