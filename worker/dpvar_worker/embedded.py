"""The dispatcher that needs no broker: the Celery task, applied in a pool of spawned processes.

A worker may be killed at any time for its memory, which the ready-made pools do not bear. In loky 3.7, one
death fails the other workers' tasks and breaks the pool. Pebble 5.2 spares those, but its pool breaks for
good if a worker dies while all are idle. Either would still need the code here that starts one again.
"""

import multiprocessing
import secrets
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from dpvar.allocator import prepare_for_numerics
from dpvar_store.errors import StoreError
from dpvar_store.store import Store
from dpvar_worker import logs, process
from dpvar_worker.settings import WorkerSettings

_STOP_SECONDS = 5
log = logs.logger("dpvar.pool")


class EmbeddedPool:
    """Each process has a thread that tends it, so one that dies takes no other's task with it."""

    def __init__(self, store: Store, settings: WorkerSettings, size: int) -> None:
        self._store = store
        self._settings = settings
        self._nonce = secrets.token_hex(4)
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._children: set[BaseProcess] = set()
        self._ready: set[BaseProcess] = set()
        self._idle: list[Connection] = []
        self._prompts = 0
        prepare_for_numerics()
        self._threads = [threading.Thread(target=self._tend, name="pool", daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    @property
    def slots(self) -> int:
        return len(self._ready)

    def prompt(self, count: int) -> None:
        with self._lock:
            self._prompts += 1
            for _ in range(min(count, len(self._idle))):
                # The process that worked last has the warmest caches.
                with suppress(OSError):
                    self._idle.pop().send(None)

    def check(self) -> None:
        """There is no broker to fail."""

    def close(self) -> None:
        """Running tasks are handed back, to go on after the next start."""
        with self._lock:
            self._closing.set()
            for child in self._children:
                child.terminate()
            for pipe in self._idle:
                with suppress(OSError):
                    pipe.send(None)
        for thread in self._threads:
            thread.join(_STOP_SECONDS)
        with self._lock:
            for child in self._children:
                child.kill()

    def _tend(self) -> None:
        context = multiprocessing.get_context("spawn")
        while True:
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs, self._settings, self._nonce), daemon=True)
            with self._lock:
                if self._closing.is_set():
                    return
                child.start()
                self._children.add(child)
            theirs.close()
            with ours:
                self._converse(child, ours)
                with self._lock:
                    started = child in self._ready
                    self._ready.discard(child)
                    self._children.discard(child)
                    with suppress(ValueError):
                        self._idle.remove(ours)
            child.join()
            if not self._closing.is_set():
                log.warning("a worker process died", exit_code=child.exitcode)
                with suppress(StoreError):
                    holder = process.holder_name(child.pid or 0, self._nonce)
                    self._store.tasks.reclaim(self._settings.max_attempts, holder=holder)
                self._closing.wait(0 if started else 2)

    def _converse(self, child: BaseProcess, pipe: Connection) -> None:
        """The child says when it finds no work. It looks again if a prompt has come since it last did."""
        seen = -1
        with suppress(EOFError, OSError):
            while pipe in wait([pipe, child.sentinel]):
                pipe.recv()
                with self._lock:
                    self._ready.add(child)
                    if seen != self._prompts or self._closing.is_set():
                        seen = self._prompts
                        pipe.send(None)
                    else:
                        self._idle.append(pipe)


def _serve(pipe: Connection, settings: WorkerSettings, nonce: str) -> None:
    # Ctrl-C reaches every process on the terminal, but the order of stopping is the server's to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process.exit_with_parent()
    process.start(settings, nonce)
    from dpvar_worker.celery_app import work

    work.app.finalize()
    stopping = process.runner().stopping
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with suppress(EOFError, BrokenPipeError):
        while not stopping.is_set():
            pipe.send(None)
            pipe.recv()
            while not stopping.is_set() and work.apply(throw=True).result:
                pass
