"""Many arrays in one Arrow IPC file, written one at a time and read in parts.

Each array is a record batch of one row: `head`, which is JSON with its dtype, shape and labels, and `data`,
its bytes in C order. The schema's metadata holds the file's own JSON, with the format's version.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.replacing import replacing
from dpvar.stored import parsing, stored_file

FORMAT_VERSION = 1
_ROWS_WORTH_A_MAPPING = 32
_SCHEMA = pa.schema([("head", pa.string()), ("data", pa.large_binary())])


class ArrayWriter:
    def __init__(self, writer: pa.ipc.RecordBatchFileWriter) -> None:
        self._writer = writer

    def add(self, array: np.ndarray, **labels: Any) -> None:
        array = np.ascontiguousarray(array)
        head = json.dumps({"dtype": array.dtype.str, "shape": array.shape, **labels})
        buffers = [None, pa.py_buffer(np.array([0, array.nbytes], np.int64)), pa.py_buffer(array.reshape(-1))]
        data = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
        self._writer.write_batch(pa.record_batch([pa.array([head]), data], schema=_SCHEMA))


@contextmanager
def write_arrays(path: Path, about: Mapping[str, Any]) -> Iterator[ArrayWriter]:
    schema = _SCHEMA.with_metadata({"dpvar": json.dumps({"format_version": FORMAT_VERSION, **about})})
    with (
        replacing(path) as draft,
        pa.OSFile(str(draft), "wb") as sink,
        pa.ipc.new_file(sink, schema) as writer,
    ):
        yield ArrayWriter(writer)


class ArrayFile:
    """Holds no open file, so threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, stored_file(path)
        self.heads: list[dict[str, Any]] = []
        self._offsets: list[int] = []
        with parsing(path):
            self._read_heads()

    def _read_heads(self) -> None:
        """Walks the messages itself, since Arrow would read each array just to say where it is.

        A message is a marker, a length, that many bytes, and a body. Ours hold the head's two offsets and
        its text, then the data's two offsets and its bytes, each padded to 8. Length 0 ends the file.
        """
        at = 16 + self._second(8)
        schema = pa.ipc.read_schema(pa.py_buffer(self._file.read(8, at)))
        self.about: dict[str, Any] = json.loads(schema.metadata[b"dpvar"])
        if (version := self.about["format_version"]) > FORMAT_VERSION:
            message = f"they have format {version}, and this dpvar reads up to {FORMAT_VERSION}."
            raise InputError.at("replicates", f"{message} Upgrade dpvar.")
        while length := self._second(at):
            at += 8 + length
            length = self._second(at)
            self.heads.append(json.loads(self._file.read(at + 8, at + 8 + length).tobytes()))
            at += 8 + length + -length % 8 + 16
            self._offsets.append(at)
            length = np.dtype(self.heads[-1]["dtype"]).itemsize * math.prod(self.heads[-1]["shape"])
            at += length + -length % 8

    def _second(self, at: int) -> int:
        """The second of the two 32-bit numbers at an offset."""
        return int(self._file.read(at + 4, at + 8).view("<u4")[0])

    def read(self, positions: range) -> list[np.ndarray]:
        shapes = ((position, self.heads[position]["shape"]) for position in positions)
        return [self.spans(position, [(0, math.prod(shape))]).reshape(shape) for position, shape in shapes]

    def spans(self, position: int, spans: Iterable[tuple[int, int]]) -> np.ndarray:
        """The elements of a flattened array from each begin to its end, joined."""
        kind, origin = np.dtype(self.heads[position]["dtype"]), self._offsets[position]
        in_bytes = ((origin + begin * kind.itemsize, origin + end * kind.itemsize) for begin, end in spans)
        return np.asarray(self._file.read_spans(in_bytes).view(kind))

    def take(self, position: int, rows: Ints, columns: slice) -> np.ndarray:
        """A copy of `array[rows, columns]`, from a chunk that was verified as a whole.

        Many short reads cost far less through a mapping, which is the one read that is not checked here.
        """
        head = self.heads[position]
        _, width, *rest = head["shape"]
        if len(rows) <= _ROWS_WORTH_A_MAPPING:
            (start, stop, _), size = columns.indices(width), math.prod(rest)
            spans = (((row * width + start) * size, (row * width + stop) * size) for row in rows.tolist())
            return np.reshape(self.spans(position, spans), (len(rows), stop - start, *rest))
        with pa.memory_map(str(self.path)) as source:
            # No more than the array, since Arrow asks the system to fetch all that it is told to read.
            source.seek(self._offsets[position])
            data = source.read_buffer(np.dtype(head["dtype"]).itemsize * math.prod(head["shape"]))
        return np.asarray(np.frombuffer(data, head["dtype"]).reshape(head["shape"])[rows, columns])
