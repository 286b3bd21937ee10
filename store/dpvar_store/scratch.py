"""Temporary folders that are cleared away even after their owner is killed."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dpvar_store.private import private_folder

_GRACE_SECONDS = 60


class Scratch:
    """A folder is in use while its owner holds a lock in it. The system drops a dead process's locks."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder, which the caller may move away."""
        private_folder(self.root)
        outer = Path(tempfile.mkdtemp(dir=self.root))
        try:
            with (outer / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                (outer / "files").mkdir()
                yield outer / "files"
        finally:
            shutil.rmtree(outer, ignore_errors=True)

    def sweep(self) -> None:
        for outer in self.root.glob("*"):
            with suppress(OSError):
                if time.time() - outer.stat().st_mtime > _GRACE_SECONDS and not _is_locked(outer / "lock"):
                    shutil.rmtree(outer)


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder))
