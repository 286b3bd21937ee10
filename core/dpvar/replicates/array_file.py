"""Many arrays in one Arrow IPC file, written one at a time and read by memory map.

Each array is a record batch of one row: `head`, which is JSON with its dtype, shape and labels, and `data`,
its bytes in C order. The schema's metadata holds the file's own JSON, with the format's version.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from dpvar.arrays import Ints
from dpvar.errors import InputError

FORMAT_VERSION = 1
_ROWS_WORTH_A_MAPPING = 32
_SCHEMA = pa.schema([("head", pa.string()), ("data", pa.large_binary())])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
    """Holds no open file. An array keeps its own mapping, whose pages are let go when the array is."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        with pa.memory_map(self._path) as source:
            reader = pa.ipc.open_file(source)
            self.about: dict[str, Any] = json.loads(reader.schema.metadata[b"dpvar"])
            version = self.about["format_version"]
            if version > FORMAT_VERSION:
                message = f"they have format {version}, and this dpvar reads up to {FORMAT_VERSION}."
                raise InputError.at("replicates", f"{message} Upgrade dpvar.")
            self.heads: list[dict[str, Any]] = []
            self._offsets: list[int] = []
            source.seek(0)
            origin = source.read_buffer(1).address
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                self.heads.append(json.loads(batch[0][0].as_py()))
                # Arrow maps the bytes where they lie. Knowing where spares each read the file's index.
                data = batch[1].buffers()[2]
                self._offsets.append(data.address - origin if data else 0)

    def read(self, positions: range) -> list[np.ndarray]:
        arrays = []
        with pa.memory_map(self._path) as source:
            for position in positions:
                kind, shape = np.dtype(self.heads[position]["dtype"]), self.heads[position]["shape"]
                # No more than the array, since Arrow asks the system to fetch all that it is told to read.
                source.seek(self._offsets[position])
                data = source.read_buffer(kind.itemsize * math.prod(shape))
                arrays.append(np.frombuffer(data, kind).reshape(shape))
        return arrays

    def take(self, position: int, rows: Ints, columns: slice) -> np.ndarray:
        """A copy of `array[rows, columns]`. For a few rows, plain reads cost far less than a mapping."""
        if len(rows) > _ROWS_WORTH_A_MAPPING:
            return np.asarray(self.read(range(position, position + 1))[0][rows, columns])
        head = self.heads[position]
        _, width, *rest = head["shape"]
        start, stop, _ = columns.indices(width)
        taken = np.empty((len(rows), stop - start, *rest), head["dtype"])
        with Path(self._path).open("rb") as file:
            for row, target in zip(rows.tolist(), taken, strict=True):
                file.seek(self._offsets[position] + (row * width + start) * target.itemsize * math.prod(rest))
                if file.readinto(target) != target.nbytes:
                    raise OSError(f"{self._path} has become shorter since it was opened")
        return taken


def narrowest(array: np.ndarray) -> np.ndarray:
    """Whole numbers in the smallest type that holds them all. Anything else is left as it is."""
    low, high = (array.min(), array.max()) if array.size else (0, 0)
    for dtype in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int64):
        if np.iinfo(dtype).min <= low and high < np.iinfo(dtype).max + 1:
            narrow = array.astype(dtype)
            return narrow if array.dtype.kind != "f" or np.array_equal(narrow, array) else array
    return array
