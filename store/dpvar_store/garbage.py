"""Keeps the arrays in step with the records, though no transaction spans the two.

A folder is listed as garbage before it is written, and struck off in the transaction that records it. It is
listed again in the transaction that deletes the record. So a crash at any point leaves nothing behind for
good, and nothing is removed merely because no record was found for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, select

from dpvar_store.arrays import Arrays
from dpvar_store.checked import CheckedArrays
from dpvar_store.database import Database, Now
from dpvar_store.errors import StoreError, UnavailableError
from dpvar_store.schema import garbage

_STAGING_SECONDS = 6 * 3600


class Garbage:
    def __init__(self, database: Database, arrays: Arrays, checked: CheckedArrays) -> None:
        self._database = database
        self._arrays = arrays
        self._checked = checked

    @contextmanager
    def staged(self, source: Path, folder: str) -> Iterator[None]:
        """Stores a folder, which is removed again unless the block commits a `claim` of it."""
        with self._database.write() as connection:
            self.add(connection, folder, delay=_STAGING_SECONDS)
        try:
            self._checked.put_folder(source, folder)
            yield
        finally:
            # If the database cannot be asked, the listing stands and `collect` sees to it.
            with suppress(StoreError):
                self.remove_now(folder)

    def claim(self, connection: Connection, folder: str) -> None:
        listed = garbage.delete().where(garbage.c.folder == folder, garbage.c.due_at > Now())
        if not connection.execute(listed).rowcount:
            raise UnavailableError("Storing the files took too long, and they were removed. Try again.")

    def add(self, connection: Connection, folder: str, *, delay: float = 0) -> None:
        row = self._database.upsert(garbage).values(folder=folder, due_at=Now() + delay)
        connection.execute(
            row.on_conflict_do_update(index_elements=["folder"], set_={"due_at": Now() + delay})
        )

    def remove_now(self, folder: str) -> None:
        """Removes a folder if it is listed, whenever it was due."""
        this = garbage.c.folder == folder
        with self._database.read() as connection:
            if connection.scalar(select(garbage.c.folder).where(this)) is None:
                return
        # The update waits for any commit that is still in flight, and bars a later claim.
        with self._database.write() as connection:
            if not connection.execute(garbage.update().where(this).values(due_at=0)).rowcount:
                return
        self._remove(folder, due_at=0)

    def collect(self) -> None:
        listed = select(garbage).where(garbage.c.due_at <= Now()).order_by(garbage.c.due_at)
        with self._database.read() as connection:
            due = connection.execute(listed.limit(1000)).all()
        for row in due:
            try:
                self._remove(row.folder, row.due_at)
            except UnavailableError:
                # To the back of the line, so that a folder which the storage refuses holds up no other.
                with self._database.write() as connection:
                    self.add(connection, row.folder)
                raise

    def _remove(self, folder: str, due_at: float) -> None:
        self._arrays.remove(folder)
        with self._database.write() as connection:
            self._checked.forget(connection, folder)
            connection.execute(garbage.delete().where(garbage.c.folder == folder, garbage.c.due_at == due_at))
