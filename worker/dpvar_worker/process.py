"""A worker process: how it is set up under either dispatcher, and the state that its tasks share."""

import multiprocessing
import os
import socket
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from dpvar.allocator import loading
from dpvar_store.store import Store
from dpvar_worker import logs
from dpvar_worker.settings import WorkerSettings

if TYPE_CHECKING:
    from dpvar_worker.runner import Runner

_IDLE_SECONDS = 30

_runner: "Runner | None" = None
_busy = threading.Lock()
_worked_at = 0.0


def holder_name(pid: int, nonce: str) -> str:
    """Names a process in its leases. The nonce tells apart containers that share a host name and pids."""
    return f"{socket.gethostname()}/{pid}/{nonce}"


def start(settings: WorkerSettings, nonce: str = "") -> None:
    global _runner
    logs.configure(settings.log_level, settings.log_format)
    # Imported here, so that a supervising process does not load the numerical libraries.
    with loading():
        import dpvar.kernels.walk  # noqa: F401
        from dpvar.mechanisms import warm_up
        from dpvar_worker import rehearsal
        from dpvar_worker.runner import Runner

    warm_up()
    # A full disk must not keep a worker from starting.
    with suppress(OSError):
        rehearsal.run()
    # The API must stay quick to answer on a machine that it shares with busy workers.
    os.nice(5)
    _runner = Runner(Store(settings), settings, holder_name(os.getpid(), nonce))
    threading.Thread(target=_forget_when_idle, name="forget", daemon=True).start()


def runner() -> "Runner":
    if _runner is None:
        raise RuntimeError("this process was not started as a worker")
    return _runner


def run_next() -> bool:
    global _worked_at
    with _busy:
        worked = runner().run_next()
        _worked_at = time.monotonic()
    return worked


def exit_with_parent() -> None:
    """Without this, a pool's children would outlive a server that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, name="parent", daemon=True).start()


def _forget_when_idle() -> None:
    while True:
        time.sleep(_IDLE_SECONDS)
        with _busy:
            if time.monotonic() - _worked_at > _IDLE_SECONDS:
                runner().forget()
