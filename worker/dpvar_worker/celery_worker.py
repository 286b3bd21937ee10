"""A Celery worker on Redis, with a reconciler beside it."""

import logging
import os
import time
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from billiard.util import get_logger as get_pool_logger
from celery import current_app, signals
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from dpvar.allocator import prepare_for_numerics
from dpvar_store.errors import StoreError
from dpvar_store.store import Store
from dpvar_worker import logs, process
from dpvar_worker.broker import Broker
from dpvar_worker.celery_app import app
from dpvar_worker.dispatch import prompt_idle_workers
from dpvar_worker.reconciler import Reconciler
from dpvar_worker.settings import WorkerSettings

log = logs.logger("dpvar.worker")


class _EagerConsumer(Consumer):  # type: ignore[misc]
    """Tries Redis every second until it is back. Celery's own pause between tries grows to 30 s."""

    def ensure_connected(self, conn: Any) -> Any:
        def complain(error: Exception, _: float) -> None:
            if not causes:
                log.warning("the broker does not answer", cause=logs.cause_of(error))
            causes.add(type(error))

        causes: set[type] = set()
        pauses = {"interval_start": 1, "interval_step": 0, "interval_max": 1}
        return conn.ensure_connection(complain, None, callback=maybe_shutdown, **pauses)


def run(store: Store, settings: WorkerSettings, broker_url: str, concurrency: int) -> int:
    """Returns the exit code. SIGTERM lets the tasks in hand finish first."""
    prepare_for_numerics()
    logging.captureWarnings(True)
    # It announces a change of default, for a setting that we give explicitly.
    warnings.filterwarnings("ignore", r"\s*In Celery 5\.1 we introduced")
    # Spawned children find this in `current_app`, and import this module for its signal handlers.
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
        consumer_cls=_EagerConsumer,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    # A worker with a store of its own finds no work, and this line is where that shows.
    records = store.database.engine.url.set(query={}).render_as_string(hide_password=True)
    log.info("worker starting", concurrency=concurrency, records=records, arrays=store.arrays.location)
    reconciler.start()
    try:
        worker.start()
    finally:
        reconciler.stop()
        broker.close()
    return int(worker.exitcode or 0)


@cache
def _broker() -> Broker:
    return Broker(current_app.conf.dpvar_settings.broker_url)


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
    # Celery has just reset the pool's own logger, which would report a process's death outside our format.
    get_pool_logger().propagate = True


def _start_process(**_: Any) -> None:
    try:
        process.start(current_app.conf.dpvar_settings)
    except Exception as error:
        # Celery would carry on, with a process that swallows prompts and can do no work.
        log.error("a worker process cannot start", exc_info=error)
        time.sleep(2)
        os._exit(1)


def _prompt_for_more(retval: object = None, **_: Any) -> None:
    if retval is True:
        # Should this fail, a reconciler sends the prompt.
        with suppress(StoreError):
            prompt_idle_workers(process.runner().store, _broker())


signals.setup_logging.connect(_keep_our_logging)
signals.worker_process_init.connect(_start_process)
signals.task_postrun.connect(_prompt_for_more)
