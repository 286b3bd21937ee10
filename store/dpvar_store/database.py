"""Connections and transactions, which behave alike on SQLite and PostgreSQL."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, exc, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from dpvar_store.errors import DiskFullError, SetupError, UnavailableError
from dpvar_store.schema import tenants

_POSTGRES_DISK_FULL = "53100"
_POSTGRES_SESSION_TIMED_OUT = "25P03"
_SQLITE_WAIT_SECONDS = 15
_DAMAGED = "The database is damaged. Restore it from a backup, together with the arrays."


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM statement_timestamp()) AS double precision)"


class Unreadable:
    """Stands for JSON that is damaged, so that the other rows of a query can still be read."""


def _from_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError):
        return Unreadable()


class Database:
    def __init__(self, url: str | URL) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite makes a blocked writer sleep and look again; a lock hands over at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with _translated(), self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def write_for(self, tenant: str) -> Iterator[Connection]:
        """A transaction that holds the tenant's lock.

        Every change to a tenant's releases, jobs and tasks takes it. That one rule makes quotas, idempotency
        keys and state changes free of races, and leaves no order of locks to get wrong.
        """
        with self.write() as connection:
            lock = select(tenants.c.name).where(tenants.c.name == tenant).with_for_update()
            if connection.scalar(lock) is None:
                connection.execute(
                    self.upsert(tenants).values(name=tenant, served_at=0).on_conflict_do_nothing()
                )
                connection.execute(lock)
            yield connection

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can say what to do on a conflict."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def check(self) -> None:
        with self.read() as connection:
            connection.execute(select(tenants.c.name).limit(1)).all()

    def check_integrity(self) -> None:
        """Of SQLite's file. PostgreSQL has `pg_checksums` for its own."""
        if self.is_sqlite:
            with self.read() as connection:
                if connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok":
                    raise SetupError(_DAMAGED)


def _engine(location: str | URL) -> Engine:
    remedy = "Set DPVAR_DATABASE_URL to postgresql://user:password@host/name, or leave it unset for SQLite."
    try:
        url = make_url(location)
    except exc.ArgumentError:
        raise SetupError(f"The database URL cannot be read. {remedy}") from None
    backend = url.get_backend_name()
    create = partial(create_engine, hide_parameters=True, json_deserializer=_from_json)
    if backend == "sqlite":
        connect_args = {"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None}
        engine = create(url, connect_args=connect_args, pool_size=16)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if backend not in ("postgresql", "postgres"):
        raise SetupError(f'dpvar does not support the database "{backend}". {remedy}')
    try:
        engine = create(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10},
            pool_pre_ping=True,
            pool_size=10,
            pool_timeout=10,
        )
    except ImportError:
        raise SetupError("PostgreSQL needs a driver. Install dpvar with its `postgres` extra.") from None
    event.listen(engine, "connect", _prepare_postgres)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.text_factory = lambda text: text.decode(errors="replace")
    # Switching to WAL ignores the busy timeout, and several processes may open a new file at once.
    deadline = time.monotonic() + _SQLITE_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _prepare_postgres(connection: Any, _: object) -> None:
    # A process that is paused inside a transaction must not keep its tenant's lock.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '20s'")
    connection.commit()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise UnavailableError("The database is overloaded. Try again shortly.") from error
    except exc.DBAPIError as error:
        state = getattr(error.orig, "sqlstate", None)
        code = getattr(error.orig, "sqlite_errorcode", 0)
        if state == _POSTGRES_DISK_FULL or code == sqlite3.SQLITE_FULL:
            raise DiskFullError from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise SetupError(_DAMAGED) from error
        lost = error.connection_invalidated or state == _POSTGRES_SESSION_TIMED_OUT
        if lost or isinstance(error, exc.OperationalError):
            raise UnavailableError("The database does not answer. Try again shortly.") from error
        raise
