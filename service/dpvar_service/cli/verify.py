"""`dpvar verify`."""

import sys
from collections import Counter
from contextlib import closing
from typing import Annotated

import typer

from dpvar.errors import InputError
from dpvar_service.cli.failures import FAILED
from dpvar_service.cli.servers import DataDir, load_settings


def verify(
    data_dir: DataDir = None,
    add_checksums: Annotated[
        bool, typer.Option("--add-checksums", help="Give checksums to what version 0.1.0 stored.")
    ] = False,
) -> None:
    """Check every stored release, job and key, in a data folder or a restored backup."""
    from dpvar_service import verification
    from dpvar_store.store import DATABASE_FILE, Store
    from dpvar_worker.settings import WorkerSettings

    settings = load_settings(WorkerSettings, data_dir)
    if settings.database_url is None and not (settings.data_dir / DATABASE_FILE).exists():
        message = (
            f"{settings.data_dir} has no {DATABASE_FILE}. Name a data folder, or set DPVAR_DATABASE_URL."
        )
        raise InputError.at("--data-dir", message)
    states = Counter[str]()
    with closing(Store.open(settings)) as store:
        for finding in verification.verify(store, add_checksums=add_checksums):
            states[finding.state] += 1
            if finding.detail:
                print(finding.detail, flush=True)
    summary = f"Read {states.total():,} records: {states['damaged']:,} damaged."
    if states["added"]:
        summary += f" Gave checksums to {states['added']:,}."
    if states["unchecked"]:
        summary += (
            f" {states['unchecked']:,} can be read but have no checksums, so damage to them can go unseen. "
            "Run this again with --add-checksums."
        )
    print(summary, file=sys.stderr)
    if states["damaged"]:
        raise typer.Exit(FAILED)
