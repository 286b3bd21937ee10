"""Replicates in a folder of the user's: the files of a release and a kept job, `job.json` and checksums.

A save is written to a draft inside the folder, and one rename makes it final. Its files then replace the old
ones. If that is cut short, whoever next opens the folder finishes it, so there is always one whole copy.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpvar.assembly import open_release
from dpvar.checksums import BYTES_AT_ONCE, CHECKSUMS_FILE, write_checksums
from dpvar.errors import InputError
from dpvar.release.model import OwnFunction, Release
from dpvar.release.storage import save_release
from dpvar.replacing import flush, keep_access
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.replicates.pools import POOLS_FILE
from dpvar.spec.job import JobSpec
from dpvar.stored import StoredFolder, parsing, stored_file

T = TypeVar("T")
FORMAT_VERSION = 2
"""Format 1 has no `_FUNCTION_FILE`."""
_FUNCTION_FILE = "function.npz"
_HEAD = "job.json"
_DRAFT, _FINAL = ".saving", ".saved"


@dataclass(frozen=True)
class Run:
    """How some replicates were made."""

    spec: JobSpec
    version: str
    diagnostics: dict[str, int]
    precision: dict[str, Any] | None = None
    function: OwnFunction | None = None


def check_free(folder: Path) -> None:
    """Only a folder that is empty, or holds saved replicates and nothing else, may be written over."""
    if not folder.parent.is_dir():
        raise InputError.at(str(folder), f"there is no folder {folder.parent}. Make it, or name another.")
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    ours = {_DRAFT, _FINAL}
    for place in (folder, folder / _FINAL):
        if (place / CHECKSUMS_FILE).is_file() and _HEAD in (listed := StoredFolder(place).names()):
            ours |= {*listed, CHECKSUMS_FILE}
    if others := sorted(names - ours):
        raise InputError.at(str(folder), f'saving here would lose "{others[0]}". Name a new folder.')


def save(folder: Path, replicates: StoredFolder, release: Release, run: Run) -> None:
    """`replicates` is their folder as it was when they were opened, so no later save's can pass for them."""

    def write() -> None:
        try:
            _settle(folder)
            _write(folder / _DRAFT, replicates, release, run)
            (folder / _DRAFT).rename(folder / _FINAL)
            _settle(folder)
        except BaseException:
            _settle(folder)
            raise

    check_free(folder)
    is_new = not folder.exists()
    try:
        folder.mkdir(exist_ok=True)
        _under_lock(folder, write)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def _write(draft: Path, replicates: StoredFolder, release: Release, run: Run) -> None:
    head = {
        "format_version": FORMAT_VERSION,
        "spec": run.spec.model_dump(mode="json", exclude_unset=True, exclude={"release"}),
        "version": run.version,
        "diagnostics": run.diagnostics,
        "precision": run.precision,
        "function": run.function
        and {key: getattr(run.function, key) for key in ("name", "nonnegative", "integer")},
    }
    draft.mkdir(mode=0o700)
    save_release(release, draft)
    for name in {REPLICATES_FILE, POOLS_FILE} & {*replicates.names()}:
        with replicates.file(name).open() as source, (draft / name).open("wb") as copy:
            shutil.copyfileobj(source, copy, BYTES_AT_ONCE)
    if run.function:
        tables: dict[str, Any] = {"variances": run.function.variances, "limits": run.function.limits}
        np.savez_compressed(
            draft / _FUNCTION_FILE, **{key: own for key, own in tables.items() if own is not None}
        )
    (draft / _HEAD).write_text(json.dumps(head), encoding="utf-8")
    write_checksums(draft)
    for path in draft.iterdir():
        flush(path)
        keep_access(draft.parent / _HEAD, path)
    flush(draft)


def _settle(folder: Path) -> None:
    """Finishes a save that became final, and drops one that did not. It can be stopped and run again."""
    final = folder / _FINAL
    if (final / CHECKSUMS_FILE).exists():
        flush(folder)
        names = StoredFolder(final).names()
        if (folder / CHECKSUMS_FILE).exists():
            for stale in {*StoredFolder(folder).names()} - {*names}:
                (folder / Path(stale).name).unlink(missing_ok=True)
        for name in (*names, CHECKSUMS_FILE):
            with suppress(FileNotFoundError):
                (final / Path(name).name).replace(folder / Path(name).name)
        flush(folder)
    for leftover in (final, folder / _DRAFT):
        shutil.rmtree(leftover, ignore_errors=True)


def _under_lock(folder: Path, action: Callable[[], T]) -> T:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return action()
        finally:
            # Closing unlocks too, so no one Ctrl-C can leave a notebook's folder locked.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def load(folder: Path, build: Callable[[Release, Run], T]) -> T:
    """No save can change the folder until `build` has opened the rest of its files."""

    def read() -> T:
        if (folder / _FINAL).exists():
            _settle(folder)
        return build(*_load(folder))

    return _under_lock(folder, read) if folder.is_dir() else read()


def _load(folder: Path) -> tuple[Release, Run]:
    if not all((folder / name).is_file() for name in (_HEAD, CHECKSUMS_FILE)):
        raise InputError.at(
            str(folder), "this is not a folder of saved replicates. Name one that `save` wrote."
        )
    for name in StoredFolder(folder).names():
        if not (folder / name).exists():
            raise InputError.at(str(folder), f'"{name}" is missing. Copy the whole folder again.')
    with parsing(folder / _HEAD):
        head = json.loads(stored_file(folder / _HEAD).read().tobytes())
        if (version := head["format_version"]) > FORMAT_VERSION:
            message = f"it has format {version}, and this dpvar reads up to {FORMAT_VERSION}. Upgrade dpvar."
            raise InputError.at(str(folder), message)
        spec = JobSpec.model_validate(head["spec"] | {"release_id": folder.name[:200] or "saved"})
        function = head["function"] and OwnFunction(**head["function"])
        if _FUNCTION_FILE in StoredFolder(folder).names():
            with stored_file(folder / _FUNCTION_FILE).open() as file, np.load(file) as tables:
                function = replace(function, **tables)
        run = Run(spec, head["version"], head["diagnostics"], head["precision"], function)
    return open_release(folder), run
