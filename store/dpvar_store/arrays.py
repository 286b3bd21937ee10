"""Files of arrays, addressed by keys such as `releases/rel_.../`, and the folder that can hold them."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from dpvar.replacing import flush
from dpvar_store.layout import TOP_FOLDERS
from dpvar_store.private import close_to_others, private_folder
from dpvar_store.scratch import Scratch, files_in


class Arrays(Protocol):
    """A file is stored whole or not at all. A folder is written once, before any record names it."""

    location: str
    scratch: Scratch
    """Where to make what will be stored."""

    def put_file(self, source: Path, key: str) -> None:
        """Stores the file durably. The source may be gone afterwards."""

    def put_folder(self, source: Path, key: str) -> None:
        """Stores the folder durably. The source may be gone afterwards."""

    def file(self, key: str, spare: Path) -> Path:
        """A local path of the file, which is `spare` if it had to be fetched. Raises FileNotFoundError."""

    def folder(self, key: str) -> Path:
        """A local path of the folder, for reading. Raises FileNotFoundError."""

    def remove(self, key: str) -> None:
        """Removes a folder, if it is there."""

    def drop_copies(self, key: str) -> None:
        """Removes any local copies of a folder and of those within it, so that they are fetched again."""

    def read_text(self, key: str) -> str | None: ...

    def write_text(self, key: str, content: str) -> None: ...

    def tidy(self) -> None:
        """Frees local space that is no longer needed."""

    def close_to_others(self) -> None:
        """Makes private whatever local folders it has already."""


class FolderArrays:
    """A local or shared folder. Its files are read in place."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.location = str(self._root)
        self.scratch = Scratch(self._root / "scratch")

    def put_file(self, source: Path, key: str) -> None:
        flush(source)
        self._move(source, key)

    def put_folder(self, source: Path, key: str) -> None:
        files = files_in(source)
        for path in {*files, *(file.parent for file in files)}:
            flush(path)
        self._move(source, key)

    def _move(self, source: Path, key: str) -> None:
        target, (top, _, rest) = self._root / key, key.partition("/")
        if rest:
            private_folder(self._root / top)
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        for parent in Path(key).parents:
            flush(self._root / parent)

    def file(self, key: str, spare: Path) -> Path:
        return self.folder(key)

    def folder(self, key: str) -> Path:
        path = self._root / key
        if not path.exists():
            raise missing(key)
        return path

    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / key)

    def drop_copies(self, key: str) -> None:
        """There are none."""

    def read_text(self, key: str) -> str | None:
        try:
            return (self._root / key).read_text(errors="replace")
        except FileNotFoundError:
            return None

    def write_text(self, key: str, content: str) -> None:
        with self.scratch.folder() as folder:
            (folder / "text").write_text(content)
            self.put_file(folder / "text", key)

    def tidy(self) -> None:
        self.scratch.sweep()

    def close_to_others(self) -> None:
        for top in TOP_FOLDERS:
            close_to_others(self._root / top)


def missing(key: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, "This is missing from the storage", key)
