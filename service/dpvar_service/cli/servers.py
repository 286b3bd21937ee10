"""The commands that keep running."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from dpvar.allocator import cores, loading
from dpvar.errors import InputError
from dpvar_service.cli.failures import reading_settings

if TYPE_CHECKING:
    from dpvar_worker.settings import WorkerSettings

S = TypeVar("S", bound="WorkerSettings")
DataDir = Annotated[
    Path | None,
    typer.Option(help="The folder for records and arrays.", show_default="DPVAR_DATA_DIR, or ./dpvar-data"),
]


def load_settings(kind: type[S], data_dir: Path | None) -> S:
    """Also starts logging."""
    from dpvar_worker import logs

    with reading_settings():
        settings = kind() if data_dir is None else kind(data_dir=data_dir)
        _ = settings.limits
    logs.configure(settings.log_level, settings.log_format)
    return settings


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, keys are needed.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Worker processes, when there is no broker.", show_default="the cores"),
    ] = None,
    require_keys: Annotated[
        bool, typer.Option("--require-keys", help="Let nobody in without a key, even before there is one.")
    ] = False,
) -> None:
    """Serve the HTTP API. It runs jobs itself, unless DPVAR_BROKER_URL is set."""
    with loading():
        from dpvar_service import server
        from dpvar_service.settings import ServiceSettings

    settings = load_settings(ServiceSettings, data_dir)
    if settings.broker_url and workers:
        server.log.warning("--workers is ignored, since with DPVAR_BROKER_URL `dpvar worker` runs the jobs")
    server.serve(settings, host, port, cores() if workers is None else workers, require_keys=require_keys)


def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Worker processes.", show_default="the cores")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Run jobs for the servers that share its DPVAR_BROKER_URL, database and storage."""
    from contextlib import closing

    from dpvar_store.store import Store
    from dpvar_worker import celery_worker
    from dpvar_worker.settings import WorkerSettings

    settings = load_settings(WorkerSettings, data_dir)
    if settings.broker_url is None:
        message = (
            "a worker needs this, such as redis://localhost:6379/0. Without it, `dpvar serve` runs the jobs."
        )
        raise InputError.at("DPVAR_BROKER_URL", message)
    with closing(Store.open(settings)) as store:
        raise typer.Exit(celery_worker.run(store, settings, settings.broker_url, concurrency or cores()))
