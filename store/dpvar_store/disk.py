"""The local disks: whether they have room, and a little that is held back so that deleting still works."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dpvar_store.errors import DiskFullError

T = TypeVar("T")
_RESERVE_BYTES = 2**20


class Disk:
    def __init__(self, data_dir: Path, scratch: Path) -> None:
        self._folders = (data_dir, scratch)
        self._reserve = data_dir / "reserve"

    def check(self) -> None:
        for folder in (*self._folders, Path(tempfile.gettempdir())):
            if _is_full(folder):
                raise DiskFullError

    def hold_reserve(self) -> None:
        with suppress(OSError):
            if not self._reserve.exists() and not _is_full(self._reserve.parent):
                # Random, since a file system that compresses would hold no room for zeros.
                self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))

    def making_room(self, change: Callable[[], T]) -> T:
        """Makes a change on the way to freeing space. SQLite needs some space even to delete a row."""
        try:
            return change()
        except DiskFullError:
            self._reserve.unlink(missing_ok=True)
            return change()


def _is_full(folder: Path) -> bool:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(existing).free < 2 * _RESERVE_BYTES
