"""The dispatcher that sends prompts through Redis, to workers on any machine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kombu.exceptions import KombuError
from redis import RedisError

from dpvar_store.errors import UnavailableError
from dpvar_worker.celery_app import QUEUE, app, work

# A frozen Redis would otherwise hold a caller until it thawed.
_IMPATIENT = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
_UNTRUSTED = (
    "The broker's certificate is not trusted, or is for another host. To name a private authority, "
    "end DPVAR_BROKER_URL with ?ssl_ca_certs=/path/to/ca.pem."
)


class Broker:
    def __init__(self, url: str, slots: int = 0) -> None:
        self.slots = slots
        self._url = url
        self._lock = threading.Lock()
        self._connection: Any = None

    def prompt(self, count: int) -> None:
        with self._connected() as connection:
            # Prompts that are already waiting count, so that a long queue of jobs makes no long queue here.
            for _ in range(count - connection.default_channel.client.llen(QUEUE)):
                work.apply_async(connection=connection)

    def check(self) -> None:
        with self._connected() as connection:
            connection.default_channel.client.ping()

    def close(self) -> None:
        with self._lock:
            self._drop()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        message = "The broker does not answer. Jobs are accepted, and will start when it is back."
        if not self._lock.acquire(timeout=2):
            raise UnavailableError(message)
        try:
            if self._connection is None:
                self._connection = app.connection_for_write(self._url, transport_options=_IMPATIENT)
            yield self._connection
        except (KombuError, RedisError, OSError) as error:
            self._drop()
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                message = _UNTRUSTED
            raise UnavailableError(message) from error
        finally:
            self._lock.release()

    def _drop(self) -> None:
        if self._connection is not None:
            with suppress(KombuError, RedisError, OSError):
                self._connection.collect()
            self._connection = None
