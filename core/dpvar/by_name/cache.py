"""The cache. An entry is a folder with checksums, which appears whole or not at all and never changes."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

import platformdirs
from pydantic import ByteSize, TypeAdapter, ValidationError

from dpvar.checksums import CHECKSUMS_FILE, write_checksums
from dpvar.errors import InputError

_DEFAULT_BYTES = "20GB"


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    last_used: float

    @property
    def state(self) -> str:
        return self.path.name.split("-")[0].upper()


@dataclass(frozen=True)
class Cache:
    """Entries are named for their state first. Whoever makes or drops one holds that state's lock."""

    folder: Path
    most_bytes: int

    @classmethod
    def from_environment(cls) -> Self:
        root = Path(os.environ.get("DPVAR_CACHE_DIR") or platformdirs.user_cache_dir("dpvar")).expanduser()
        try:
            most = TypeAdapter(ByteSize).validate_python(
                os.environ.get("DPVAR_CENSUS_CACHE_SIZE") or _DEFAULT_BYTES
            )
        except ValidationError:
            raise InputError.at(
                "DPVAR_CENSUS_CACHE_SIZE", "this is not a size. Write it like 20GB."
            ) from None
        return cls(root.resolve() / "census-2020", most)

    def find(self, name: str) -> Path | None:
        """It counts as used."""
        if not (self.folder / name / CHECKSUMS_FILE).is_file():
            return None
        with suppress(OSError):  # Such as a cache that is shared read-only.
            os.utime(self.folder / name)
        return self.folder / name

    @contextmanager
    def lock(self, state: str, wait: bool = True) -> Iterator[Path]:
        """Gives a folder for drafts, without those of any process that was killed."""
        drafts = self.folder / f".{state.lower()}.drafts"
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f".{state.lower()}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait))
            try:
                shutil.rmtree(drafts, ignore_errors=True)
                drafts.mkdir()
                yield drafts
            finally:
                shutil.rmtree(drafts, ignore_errors=True)

    def keep(self, draft: Path, name: str) -> Path:
        write_checksums(draft)
        self.drop(name)
        return draft.rename(self.folder / name)

    def drop(self, name: str) -> None:
        """It is renamed first, so that nobody finds half of it."""
        with suppress(FileNotFoundError):
            shutil.rmtree((self.folder / name).rename(self.folder / f".{uuid4().hex}.dropped"))

    def entries(self) -> list[Entry]:
        """The least recently used first. A zip that the user put here is not one."""
        found = []
        for path in self.folder.glob("[a-z][a-z]-*/"):
            with suppress(FileNotFoundError):
                found.append(Entry(path, sum(f.stat().st_size for f in path.iterdir()), path.stat().st_mtime))
        return sorted(found, key=lambda entry: entry.last_used)

    def trim(self, spared: Callable[[str], bool]) -> None:
        """Down to the limit, but for the entries whose names are `spared`, and for busy states."""
        entries = self.entries()
        excess = sum(entry.size for entry in entries) - self.most_bytes
        for entry in entries:
            if excess > 0 and not spared(entry.path.name):
                with suppress(BlockingIOError), self.lock(entry.state, wait=False):
                    self.drop(entry.path.name)
                    excess -= entry.size

    def clear(self, states: list[str]) -> int:
        """Of these states or of all, and returns how many bytes that freed."""
        entries = [entry for entry in self.entries() if not states or entry.state in states]
        for entry in entries:
            with self.lock(entry.state):
                self.drop(entry.path.name)
        for leftover in self.folder.glob(".*.dropped"):
            shutil.rmtree(leftover, ignore_errors=True)
        return sum(entry.size for entry in entries)
