"""Temporary folders, which may hold a true table, and so must not outlast their process."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ENDING = (signal.SIGTERM, signal.SIGHUP)
"""Unless a program handles these, they end it with no chance to clear up."""

_owners: dict[Path, int] = {}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = new_scratch()
    try:
        yield folder
    finally:
        remove_scratch(folder)


def new_scratch() -> Path:
    """A folder that only this user can read."""
    folder = Path(tempfile.mkdtemp(prefix="dpvar-"))
    _owners[folder] = os.getpid()
    _swap_handlers(signal.SIG_DFL, _clear_and_end)
    return folder


def remove_scratch(folder: Path) -> None:
    """A forked child leaves its parent's folders alone."""
    if _owners.get(folder) == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)
    _owners.pop(folder, None)
    if not _owners:
        _swap_handlers(_clear_and_end, signal.SIG_DFL)


def _swap_handlers(old: object, new: "signal._HANDLER") -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _ENDING:
            if signal.getsignal(number) == old:
                signal.signal(number, new)


def _clear_and_end(number: int, _: object) -> None:
    for folder, owner in list(_owners.items()):
        if owner == os.getpid():
            with suppress(OSError):  # Moved first, so that worker processes can add nothing to it.
                folder = folder.rename(f"{folder}-ended")
            shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container is deaf to its own signals.
