"""Stored files, read through checksums.

A read checks only the blocks that it touches, after they are copied into memory. Nothing is mapped, since a
mapping can change after it was checked, and kills the process if its file is cut short.
"""

import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bytes
from dpvar.checksums import BLOCK, BYTES_AT_ONCE, CHECKSUMS_FILE, block_sums
from dpvar.effort import checkpoint
from dpvar.errors import DamagedError, InputError

_MOST_IN_A_CALL = 2**30


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Reports a stored file that makes no sense as damaged. One without checksums has no other sign."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OSError, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise DamagedError(path, "cannot be understood") from error


class StoredFile:
    """Holds no open file, so threads may share it."""

    def __init__(self, path: Path, size: int, sums: bytes | None) -> None:
        self.path, self.size, self._sums = path, size, sums

    def read(self, begin: int = 0, end: int | None = None) -> Bytes:
        return self.read_spans([(begin, self.size if end is None else end)])

    def read_spans(self, spans: Iterable[tuple[int, int]]) -> Bytes:
        """The bytes from each begin to its end, joined. Neighbours in one block share a read."""
        parts, first, window = [], 0, np.empty(0, np.uint8)
        descriptor = os.open(self.path, os.O_RDONLY)  # A file object would double the time of a short read.
        try:
            for begin, end in spans:
                if not 0 <= begin <= end <= self.size:
                    raise DamagedError(self.path, "is cut short")
                if begin < end and not first <= begin < end <= first + len(window):
                    first = begin - begin % BLOCK
                    window = np.empty(min(end + -end % BLOCK, self.size) - first, np.uint8)
                    self._fill(window.data, descriptor, first)
                parts.append(window[begin - first : end - first])
        finally:
            os.close(descriptor)
        return parts[0] if len(parts) == 1 else np.concatenate([window[:0], *parts])

    def verify(self) -> None:
        for begin in range(0, self.size, BYTES_AT_ONCE):
            checkpoint()
            self.read(begin, min(begin + BYTES_AT_ONCE, self.size))

    def open(self) -> io.RawIOBase:
        """For a library that reads from a file object."""
        return _Reader(self)

    def _fill(self, window: memoryview, descriptor: int, first: int) -> None:
        done = 0
        while done < len(window):
            if not (count := os.preadv(descriptor, [window[done : done + _MOST_IN_A_CALL]], first + done)):
                raise DamagedError(self.path, "is cut short")
            done += count
        if self._sums is not None and not self._sums.startswith(block_sums(window), first // BLOCK * 4):
            raise DamagedError(self.path, "does not match its checksum")


class StoredFolder:
    """A folder with no `checksums.json` is read unchecked. Whoever stored it knows if it should have one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._listing: dict[str, dict[str, int | str]] | None = None
        if (path / CHECKSUMS_FILE).exists():
            with parsing(path / CHECKSUMS_FILE):
                self._listing = json.loads((path / CHECKSUMS_FILE).read_bytes())

    def names(self) -> list[str]:
        """The files that it should have."""
        return list(self._listing or (path.name for path in self._path.iterdir()))

    def file(self, name: str) -> StoredFile:
        path = self._path / name
        if self._listing is None:
            return StoredFile(path, path.stat().st_size, None)
        with parsing(self._path / CHECKSUMS_FILE):
            listed = self._listing[name]
            return StoredFile(path, int(listed["bytes"]), bytes.fromhex(str(listed["crc32"])))


def stored_file(path: Path) -> StoredFile:
    return StoredFolder(path.parent).file(path.name)


class _Reader(io.RawIOBase):
    def __init__(self, file: StoredFile) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        begin, left = self._at, self._file.size - self._at
        self._at += left if size < 0 else min(size, left)
        return self._file.read(begin, self._at).tobytes()
