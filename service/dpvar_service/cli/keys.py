"""`dpvar keys`. It works on the database, so a running server sees a change at once."""

import re
import sys
import time
from contextlib import AbstractContextManager, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dpvar.errors import InputError
from dpvar_service.cli.servers import DataDir, load_settings
from dpvar_store.records import DEFAULT_TENANT, Scope

if TYPE_CHECKING:
    from dpvar_store.store import Store

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")


@app.command()
def create(
    tenant: Annotated[
        str, typer.Option(help="Keys of one tenant share all their releases and jobs.")
    ] = DEFAULT_TENANT,
    scope: Annotated[
        list[Scope] | None,
        typer.Option(help="What it may do. Repeat for several.", show_default="read, write"),
    ] = None,
    name: Annotated[str | None, typer.Option(help="A label for people.")] = None,
    days: Annotated[
        float | None, typer.Option(min=0, max=36_500, help="How long it works.", show_default="for good")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. From the first one on, the server lets nobody in without a key."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,62}", tenant):
        raise InputError.at("--tenant", f'use up to 63 of a-z, 0-9, "_", "." and "-", but got "{tenant}".')
    if name is not None and not name.isprintable():
        raise InputError.at("--name", "this must be printable text on one line. Correct it.")
    with _store(data_dir) as store:
        scopes = scope or [Scope.READ, Scope.WRITE]
        key, secret = store.keys.create(
            tenant, scopes, name=name, seconds=None if days is None else days * 86_400
        )
    print(f"Made {key.id} for tenant {tenant}. Keep the key; it cannot be shown again.", file=sys.stderr)
    print(
        f"Every key of the tenant {tenant} shares its releases and jobs. "
        "To keep someone's work apart, give their key another --tenant.",
        file=sys.stderr,
    )
    print(secret)


@app.command("list")
def list_keys(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None, data_dir: DataDir = None
) -> None:
    """List keys and tokens, without their secrets."""
    with _store(data_dir) as store:
        keys = store.keys.all(tenant=tenant)
    rows = [["id", "tenant", "scopes", "state", "created", "job", "name"]]
    for key in keys:
        expired = key.expires_at is not None and key.expires_at <= time.time()
        state = "revoked" if key.revoked_at else "expired" if expired else "active"
        created = f"{datetime.fromtimestamp(key.created_at, UTC):%Y-%m-%d}"
        reach = key.job_id or key.publication_id or "-"
        rows.append([key.id, key.tenant, ",".join(key.scopes), state, created, reach, key.name or "-"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="As `dpvar keys list` shows it.")], data_dir: DataDir = None
) -> None:
    """Stop a key or a token from working."""
    with _store(data_dir) as store:
        store.keys.revoke(key_id)
    print(f"Revoked {key_id}.", file=sys.stderr)


def _store(data_dir: Path | None) -> AbstractContextManager["Store"]:
    from dpvar_store.store import Store
    from dpvar_worker.settings import WorkerSettings

    return closing(Store.open(load_settings(WorkerSettings, data_dir)))
