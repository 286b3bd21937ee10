"""A Celery worker on Redis, with a reconciler beside it."""

from contextlib import suppress
from functools import cache
from typing import Any

from celery import signals

from dpvar_store.errors import StoreError
from dpvar_store.store import Store
from dpvar_worker import logs, process
from dpvar_worker.broker import Broker
from dpvar_worker.celery_app import app
from dpvar_worker.dispatch import prompt_idle_workers
from dpvar_worker.reconciler import Reconciler
from dpvar_worker.settings import WorkerSettings

log = logs.logger("dpvar.worker")


def run(store: Store, settings: WorkerSettings, broker_url: str, concurrency: int) -> int:
    """Returns the exit code. SIGTERM lets the tasks in hand finish first."""
    process.limit_threads()
    # Celery's own pause between tries to reconnect grows to 30 s.
    patience = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 2}
    app.conf.broker_transport_options = {**app.conf.broker_transport_options, **patience}
    # Spawned children get this configuration, and import this module for its signal handlers.
    app.conf.update(broker_url=broker_url, imports=[__name__], dpvar_settings=settings)
    broker = Broker(broker_url)
    reconciler = Reconciler(store, broker, settings)

    def set_slots(count: int) -> None:
        broker.slots = count
        reconciler.wake()

    signals.worker_ready.connect(lambda **_: set_slots(concurrency), weak=False)
    signals.worker_shutting_down.connect(lambda **_: set_slots(0), weak=False)
    worker = app.Worker(
        concurrency=concurrency,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    log.info("worker starting", concurrency=concurrency)
    reconciler.start()
    try:
        worker.start()
    finally:
        reconciler.stop()
        broker.close()
    return int(worker.exitcode or 0)


@cache
def _broker() -> Broker:
    return Broker(app.conf.broker_url)


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""


def _start_process(**_: Any) -> None:
    process.start(app.conf.dpvar_settings)


def _prompt_for_more(retval: object = None, **_: Any) -> None:
    if retval is True:
        # Should this fail, a reconciler sends the prompt.
        with suppress(StoreError):
            prompt_idle_workers(process.runner().store, _broker())


signals.setup_logging.connect(_keep_our_logging)
signals.worker_process_init.connect(_start_process)
signals.task_postrun.connect(_prompt_for_more)
