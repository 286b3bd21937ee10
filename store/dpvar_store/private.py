"""Keeps the machine's other users out of what is stored, which may be under embargo or a true table.

The folders that the operator names are left as they are. What dpvar makes inside them is private.
"""

import stat
from contextlib import suppress
from pathlib import Path

from dpvar_store.errors import SetupError


def private_folder(path: Path) -> None:
    """Makes it, or closes one that an earlier version or a restore left open."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    close_to_others(path)


def private_database(path: Path) -> None:
    """SQLite gives its journals the mode of this file."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    for ending in ("", "-wal", "-shm"):
        close_to_others(path.with_name(path.name + ending))


def close_to_others(path: Path) -> None:
    try:
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)
    except FileNotFoundError:
        pass
    except PermissionError:
        raise SetupError(
            f"{path} cannot be closed to other users, since it is not this user's. "
            "Run every dpvar process as the user who owns it."
        ) from None
