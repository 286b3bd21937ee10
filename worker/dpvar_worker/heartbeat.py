"""Keeps a lease alive while its task makes progress, and ends the task when it should not go on."""

import faulthandler
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Self

from dpvar_store.errors import StoreError
from dpvar_store.records import Failure, Json, Lease
from dpvar_store.tasks import Tasks
from dpvar_worker.logs import logger
from dpvar_worker.settings import WorkerSettings

_BEAT_SECONDS = 0.5
_GRACE_SECONDS = 2.0
log = logger("dpvar.worker")


class StoppedError(Exception):
    """The lease is gone, or the process is shutting down."""


class Heartbeat:
    """A task stops at its next pulse. Native code cannot be interrupted, so one that gives no pulse in time
    is ended along with its process, which the pool then replaces.
    """

    def __init__(
        self, tasks: Tasks, lease: Lease, settings: WorkerSettings, stopping: threading.Event
    ) -> None:
        self._tasks = tasks
        self._lease = lease
        self._settings = settings
        self._stopping = stopping
        self._over = threading.Event()
        self._lost = False
        self._progress = 0
        self._pulses = 0
        self._step: Json | None = None

    def __enter__(self) -> Self:
        self._arm()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    def pulse(self, progress: int) -> None:
        self._pulses += 1
        if self._lease.kind == "chunk":
            self._progress = progress
        if self._lost or self._stopping.is_set():
            raise StoppedError

    def report(self, what: str, done: int, total: int) -> None:
        """A pulse that says what the task is doing."""
        self._step = {"name": what, "done": done, "total": total}
        self.pulse(0)

    def _arm(self) -> None:
        # A hang that holds the interpreter's lock stops this thread too. This timer needs no such lock.
        seconds = self._settings.hang_seconds + 2 * self._settings.lease_seconds
        faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)

    def _beat(self) -> None:
        # Time is counted in beats, so that a process which was paused does not take itself for hung.
        interval = min(_BEAT_SECONDS, self._settings.lease_seconds / 4)
        seen, quiet, overdue = self._pulses, 0.0, 0.0
        renewed_at, reported = time.monotonic(), 0
        while not self._over.wait(interval):
            self._arm()
            seen, quiet = self._pulses, quiet + interval if seen == self._pulses else 0.0
            if self._lost or self._stopping.is_set():
                if (overdue := overdue + interval) > _GRACE_SECONDS:
                    self._abort(None)
            elif quiet > self._settings.hang_seconds:
                self._abort(Failure("hung", f"it made no progress for {self._settings.hang_seconds:g} s."))
            elif self._progress != reported or time.monotonic() - renewed_at > 1.5 * interval:
                reported, renewed_at = self._progress, time.monotonic()
                with suppress(StoreError):
                    seconds = self._settings.lease_seconds
                    self._lost = not self._tasks.renew(self._lease, seconds, reported, self._step)

    def _abort(self, failure: Failure | None) -> None:
        reason = "hung" if failure else "told to stop"
        log.warning("ending a process whose task does not return", job_id=self._lease.job_id, reason=reason)
        try:
            if failure:
                self._tasks.fail(self._lease, failure, self._settings.max_attempts)
            else:
                self._tasks.give_back(self._lease)
        finally:
            os._exit(1)
