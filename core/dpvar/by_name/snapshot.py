"""The cache's entries as part of a job's result, which another machine and a later version can open.

A snapshot is a folder with a copy of each entry that the job used, named without its site and version.
"""

import os
import re
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from dpvar.by_name.cache import Cache
from dpvar.by_name.download import Site
from dpvar.by_name.state import Fetching
from dpvar.errors import DamagedError
from dpvar.stored import StoredFolder
from dpvar.version import __version__

SNAPSHOT_FOLDER = "census-1"
"""Its number is that of its format: the entries' names and files."""
_EDITION = re.compile(rf"-[0-9a-f]{{8}}-{re.escape(__version__)}(?=-)")


@dataclass(frozen=True)
class WorkersCache(Cache):
    """It raises `BlockingIOError` in place of waiting for another process, so that other work can be done."""

    snapshot: Path | None = None
    """Takes each entry as it is used, since the cache may drop it later."""

    def lock(self, state: str, wait: bool = True) -> AbstractContextManager[Path]:  # type: ignore[override]
        return super().lock(state, wait=False)

    def find(self, name: str) -> Path | None:
        """A damaged entry counts as absent, and so is made again. In a snapshot it never could be."""
        entry, own = super().find(name), _EDITION.sub("", name)
        if entry and self.snapshot and own != name and not (self.snapshot / own).exists():
            try:
                copy = StoredFolder(shutil.copytree(entry, self.snapshot / own))
                for file in copy.names():
                    copy.file(file).verify()
            except (DamagedError, FileNotFoundError):
                shutil.rmtree(self.snapshot / own, ignore_errors=True)
                return None
        return entry

    def keep(self, draft: Path, name: str) -> Path:
        if self.snapshot:  # It may replace one that was damaged.
            shutil.rmtree(self.snapshot / _EDITION.sub("", name), ignore_errors=True)
        entry = super().keep(draft, name)
        self.find(name)
        return entry


class _Snapshot(Cache):
    def find(self, name: str) -> Path | None:
        return super().find(_EDITION.sub("", name))

    def lock(self, state: str, wait: bool = True) -> AbstractContextManager[Path]:  # type: ignore[override]
        """It is asked for only to make an entry, and a snapshot was stored with all that it needs."""
        raise DamagedError(self.folder, "lacks a file, or has one that does not match its checksum")


def from_snapshot(folder: Path) -> Fetching:
    """It fetches nothing and reruns nothing."""
    return Fetching(Site(os.devnull), _Snapshot(folder / SNAPSHOT_FOLDER, 0), test_data=True)
