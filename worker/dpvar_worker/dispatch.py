"""What the reconciler and the API need from either way of running tasks."""

from typing import Protocol

from dpvar.version import __version__
from dpvar_store.store import Store


class Dispatcher(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks this process's own children can run at once, as of now."""

    def prompt(self, count: int) -> None:
        """Wakes that many idle worker processes. Raises UnavailableError."""

    def check(self) -> None:
        """Raises UnavailableError if prompts cannot be sent."""

    def close(self) -> None: ...


def prompt_idle_workers(store: Store, dispatcher: Dispatcher) -> None:
    """Busy workers need no prompt, since each looks for more work when it is done."""
    load = store.workers.load(__version__)
    if load.ready and load.slots:
        # Leases of dead workers count as busy until they run out, so one prompt goes out regardless.
        dispatcher.prompt(min(load.ready, max(load.slots - load.leased, 1)))
