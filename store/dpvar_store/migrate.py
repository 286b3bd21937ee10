"""Brings a database and its arrays to this version's format, or refuses them."""

import json
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from dpvar_store import seals
from dpvar_store.arrays import Arrays
from dpvar_store.database import Database
from dpvar_store.errors import SetupError, UnavailableError
from dpvar_store.schema import identity

REVISION = "0005"
"""The newest migration."""

FORMAT = 1
"""The layout and encoding of the arrays. Raise it when older versions could misread what this one writes."""

MARKER = "dpvar.json"
_MIGRATION_LOCK = 0x6470766172
_UPGRADE = "Upgrade dpvar, or restore a backup from before the upgrade. Nothing was changed."


def prepare(database: Database, arrays: Arrays) -> None:
    """Safe to call from any number of processes at once."""
    marker = _read_marker(arrays)
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        if (revision := _revision(connection)) != REVISION:
            _upgrade(connection, revision)
        store_id = connection.execute(select(identity.c.id)).scalar_one()
        if marker is not None and marker["store"] != store_id:
            raise SetupError(
                f"The arrays at {arrays.location} belong to another database. Every process needs the same "
                "DPVAR_DATABASE_URL and DPVAR_STORAGE_URL, and a backup must be restored as a pair."
            )
        claimed = connection.execute(select(identity.c.has_arrays)).scalar_one()
    if marker is None and claimed and _read_marker(arrays) is None:
        raise SetupError(
            f"The database's arrays are not at {arrays.location}. Set DPVAR_STORAGE_URL to the same shared "
            "folder or bucket in every process."
        )
    if marker is None or marker["format"] != FORMAT:
        arrays.write_text(MARKER, json.dumps({"format": FORMAT, "store": store_id}))
    if not claimed:
        with database.write() as connection:
            connection.execute(identity.update().values(has_arrays=True))


def check_marker(arrays: Arrays) -> None:
    if arrays.read_text(MARKER) is None:
        raise UnavailableError("The storage is not there. Try again shortly.")


def _read_marker(arrays: Arrays) -> dict[str, object] | None:
    if (content := arrays.read_text(MARKER)) is None:
        return None
    try:
        marker = json.loads(content)
        marker = {"format": int(marker["format"]), "store": marker["store"]}
    except (ValueError, LookupError, TypeError):
        raise SetupError(f"{MARKER} at {arrays.location} is damaged. Restore it from a backup.") from None
    if marker["format"] > FORMAT:
        raise SetupError(
            f"The arrays at {arrays.location} have format {marker['format']}, which a newer dpvar wrote; "
            f"this one reads up to format {FORMAT}. {_UPGRADE}"
        )
    return dict(marker)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(connection: Connection, revision: str | None) -> None:
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if revision is not None and revision not in known:
        raise SetupError(
            f"The database is at revision {revision}, which a newer dpvar wrote; "
            f"this one reads up to revision {REVISION}. {_UPGRADE}"
        )
    command.upgrade(config, "head")
    for seal in seals.ALL:
        seal.set_missing(connection)
