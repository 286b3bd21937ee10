"""Arrays in an S3 bucket, with local copies of the folders in use."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import s3fs
from aiohttp import ClientError as TransportError
from botocore.exceptions import BotoCoreError, ClientError

from dpvar_store.arrays import missing
from dpvar_store.errors import DiskFullError, UnavailableError, is_disk_full
from dpvar_store.scratch import Scratch, files_in, size_of

_IN_USE_SECONDS = 300
_IDLE_SECONDS = 3600


class S3Arrays:
    def __init__(self, url: str, endpoint_url: str | None, local: Path, cache_bytes: int) -> None:
        self.location = url.rstrip("/")
        self.scratch = Scratch(local / "scratch")
        self._root = self.location.removeprefix("s3://")
        self._cache = local / "cache"
        self._cache_bytes = cache_bytes
        self._s3 = s3fs.S3FileSystem(
            endpoint_url=endpoint_url,
            use_listings_cache=False,
            skip_instance_cache=True,
            config_kwargs={"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 1}},
        )
        self._s3.retries = 2

    def put_file(self, source: Path, key: str) -> None:
        with _translated(reading=False):
            self._s3.put_file(str(source), f"{self._root}/{key}")

    def put_folder(self, source: Path, key: str) -> None:
        files = files_in(source)
        targets = [f"{self._root}/{key}/{file.relative_to(source).as_posix()}" for file in files]
        with _translated(reading=False):
            self._s3.put([str(file) for file in files], targets)
        self._keep(source, key)

    def file(self, key: str, spare: Path) -> Path:
        with _translated():
            self._s3.get_file(f"{self._root}/{key}", str(spare))
        return spare

    def folder(self, key: str) -> Path:
        with suppress(FileNotFoundError):
            os.utime(self._cached(key))
            return self._cached(key)
        prefix = f"{self._root}/{key}/"
        with self.scratch.folder() as copy, _translated():
            if not (names := self._s3.find(prefix)):
                raise missing(key)
            self._s3.get(names, [str(copy / name.removeprefix(prefix)) for name in names])
            self._keep(copy, key)
        return self._cached(key)

    def remove(self, key: str) -> None:
        with _translated():
            if names := self._s3.find(f"{self._root}/{key}/"):
                self._s3.rm(names)
        self.drop_copies(key)

    def drop_copies(self, key: str) -> None:
        for copy in self._cache.glob(f"{self._cached(key).name}*"):
            self._evict(copy)

    def read_text(self, key: str) -> str | None:
        try:
            with _translated():
                return str(self._s3.cat_file(f"{self._root}/{key}").decode(errors="replace"))
        except FileNotFoundError:
            return None

    def write_text(self, key: str, content: str) -> None:
        with _translated(reading=False):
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

    def _cached(self, key: str) -> Path:
        return self._cache / key.replace("/", "-")

    def _keep(self, copy: Path, key: str) -> None:
        self._cache.mkdir(parents=True, exist_ok=True)
        try:
            copy.rename(self._cached(key))
        except OSError:
            # Another process may have fetched the same folder first.
            if not self._cached(key).is_dir():
                raise

    def _evict(self, copy: Path) -> None:
        # Moved first, so that no reader finds half a folder.
        with self.scratch.folder() as bin_, suppress(FileNotFoundError):
            shutil.move(copy, bin_)


@contextmanager
def _translated(*, reading: bool = True) -> Iterator[None]:
    try:
        yield
    except (OSError, BotoCoreError, ClientError, TransportError) as error:
        if is_disk_full(error):
            raise DiskFullError from error
        if reading and isinstance(error, FileNotFoundError):
            raise
        raise UnavailableError("The S3 storage does not answer, or refuses. Try again shortly.") from error
