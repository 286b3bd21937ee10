"""Arrays in an S3 bucket, with local copies of the folders in use."""

import os
import random
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import s3fs
from aiobotocore.session import AioSession  # type: ignore[import-untyped]
from aiohttp import ClientError as TransportError
from botocore.exceptions import BotoCoreError, ClientError

from dpvar_store.arrays import missing
from dpvar_store.errors import DiskFullError, UnavailableError, is_disk_full
from dpvar_store.private import close_to_others, private_folder
from dpvar_store.scratch import Scratch, files_in, size_of

_IN_USE_SECONDS = 300
_IDLE_SECONDS = 3600
_SILENCE_SECONDS = 4
_PAUSE_SECONDS = 1
_SLOWEST_BYTES_PER_SECOND = 100_000
_PASSING_ERRORS = (429, 500, 502, 503, 504)
_ATTEMPTS = 4
_DOWN = "The S3 storage does not answer, or refuses. Try again shortly."


class S3Arrays:
    def __init__(self, url: str, endpoint_url: str | None, local: Path, cache_bytes: int) -> None:
        self.location = url.rstrip("/")
        self.scratch = Scratch(local / "scratch")
        self._root = self.location.removeprefix("s3://")
        self._cache = local / "cache"
        self._cache_bytes = cache_bytes
        session = AioSession()
        session.register("needs-retry.s3", _pause_before_retry)
        self._s3 = s3fs.S3FileSystem(
            session=session,
            endpoint_url=endpoint_url,
            use_listings_cache=False,
            skip_instance_cache=True,
            config_kwargs={
                "connect_timeout": _SILENCE_SECONDS,
                "read_timeout": _SILENCE_SECONDS,
                "retries": {"total_max_attempts": 1},
            },
        )
        self._s3.retries = 2
        self._paused_until = 0.0

    def put_file(self, source: Path, key: str) -> None:
        with self._translated(reading=False):
            self._s3.put_file(
                str(source), f"{self._root}/{key}", timeout=_seconds_to_send(source.stat().st_size)
            )

    def put_folder(self, source: Path, key: str) -> None:
        files = files_in(source)
        targets = [f"{self._root}/{key}/{file.relative_to(source).as_posix()}" for file in files]
        with self._translated(reading=False):
            # A read, since it times out sooner, and a caller is waiting.
            self._s3.find(f"{self._root}/{key}/")
            self._s3.put([str(file) for file in files], targets, timeout=_seconds_to_send(size_of(source)))
        self._keep(source, key)

    def file(self, key: str, spare: Path) -> Path:
        with self._translated():
            self._s3.get_file(f"{self._root}/{key}", str(spare))
        return spare

    def folder(self, key: str) -> Path:
        with suppress(FileNotFoundError):
            os.utime(self._cached(key))
            return self._cached(key)
        prefix = f"{self._root}/{key}/"
        with self.scratch.folder() as copy, self._translated():
            if not (names := self._s3.find(prefix)):
                raise missing(key)
            self._s3.get(names, [str(copy / name.removeprefix(prefix)) for name in names])
            self._keep(copy, key)
        return self._cached(key)

    def remove(self, key: str) -> None:
        with self._translated():
            if names := self._s3.find(f"{self._root}/{key}/"):
                self._s3.rm(names)
                # s3fs says nothing when a bulk delete is refused key by key.
                if left := self._s3.find(f"{self._root}/{key}/"):
                    raise PermissionError(
                        f"{len(left)} objects of {key} were not deleted. Allow s3:DeleteObject"
                    )
        self.drop_copies(key)

    def drop_copies(self, key: str) -> None:
        for copy in self._cache.glob(f"{self._cached(key).name}*"):
            self._evict(copy)

    def read_text(self, key: str) -> str | None:
        try:
            with self._translated():
                return str(self._s3.cat_file(f"{self._root}/{key}").decode(errors="replace"))
        except FileNotFoundError:
            return None

    def write_text(self, key: str, content: str) -> None:
        with self._translated(reading=False):
            self._s3.pipe_file(f"{self._root}/{key}", content.encode())

    def tidy(self) -> None:
        """Drops copies that are idle, which also clears away those of deleted records, or over the limit."""
        self.scratch.sweep()
        with suppress(FileNotFoundError):
            total = 0
            for used_at, copy in sorted(
                ((c.stat().st_mtime, c) for c in self._cache.glob("*")), reverse=True
            ):
                total += size_of(copy)
                if time.time() - used_at > (_IN_USE_SECONDS if total > self._cache_bytes else _IDLE_SECONDS):
                    self._evict(copy)

    def close_to_others(self) -> None:
        close_to_others(self._cache)

    def _cached(self, key: str) -> Path:
        return self._cache / key.replace("/", "-")

    def _keep(self, copy: Path, key: str) -> None:
        private_folder(self._cache)
        try:
            copy.rename(self._cached(key))
        except OSError:
            # Another process may have fetched the same folder first.
            if not self._cached(key).is_dir():
                raise

    def _evict(self, copy: Path) -> None:
        # Renamed first, so that no reader finds half a folder. That needs no room on the disk.
        with suppress(FileNotFoundError):
            shutil.rmtree(copy.rename(self._cache / f"evicted-{secrets.token_hex(8)}"))

    @contextmanager
    def _translated(self, *, reading: bool = True) -> Iterator[None]:
        """After a call that got no answer, the next ones fail at once, so that their waits do not add up."""
        began = time.monotonic()
        if began < self._paused_until:
            raise UnavailableError(_DOWN)
        try:
            yield
        except (OSError, BotoCoreError, ClientError, TransportError) as error:
            if is_disk_full(error):
                raise DiskFullError from error
            if reading and isinstance(error, FileNotFoundError):
                raise
            if time.monotonic() - began >= _SILENCE_SECONDS:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            raise UnavailableError(_DOWN) from error


def _pause_before_retry(response: tuple[Any, Any] | None, attempts: int, **_: object) -> float | None:
    """S3 expects these errors to be retried. botocore's own retries would also multiply each silence."""
    if response is None or response[0].status_code not in _PASSING_ERRORS or attempts >= _ATTEMPTS:
        return None
    return random.uniform(0.05, 0.1) * 2.0**attempts


def _seconds_to_send(size: int) -> float:
    """The client's own timeout starts only once a request is sent, which a hung server never lets it be."""
    return 3 * _SILENCE_SECONDS + size / _SLOWEST_BYTES_PER_SECOND
