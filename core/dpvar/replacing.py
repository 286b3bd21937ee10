"""Writing over a file, so that it is always whole and no more people can read it than before."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. If the block ends well, it takes the place of `path`, or of what that links to."""
    if path.exists() and not path.is_file():  # Such as a pipe, which must stay one.
        yield path
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".dpvar-{uuid4().hex}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        keep_access(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename not in (draft, str(draft)):
            raise
        remedy = f"There is no folder {target.parent}. Make it, or name another"
        raise OSError(error.errno, error.strerror if target.parent.is_dir() else remedy, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def keep_access(old: Path, new: Path) -> None:
    """Gives `new` the mode and group of `old`, if there is one."""
    if not old.exists():
        return
    was = old.stat()
    mode = stat.S_IMODE(was.st_mode)
    try:
        os.chown(new, was.st_uid if os.geteuid() == 0 else -1, was.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG  # They were another group's rights.
    new.chmod(mode)


def flush(path: Path) -> None:
    """Of a file or a folder, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
