"""Requests' bodies, in forms that can be sent more than once."""

import io
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TypeAlias

from dpvar_client._frames import Frame, frame_file

Table: TypeAlias = "str | os.PathLike[str] | bytes | IO[bytes] | Frame"
"""A path, a file's bytes, an open file, or a pandas or polars frame."""
Tables: TypeAlias = "Table | list[Table]"
Part: TypeAlias = tuple[str, tuple[str, bytes | IO[bytes]]]


def encoded(document: object) -> bytes:
    return json.dumps(document, default=_plain).encode()


def _plain(value: object) -> object:
    """NumPy's numbers and arrays, and frames' columns, turn up in specs that are built from frames."""
    if isinstance(value, Mapping):
        return dict(value)
    for name in ("tolist", "to_list"):
        if hasattr(value, name):
            return getattr(value, name)()
    raise TypeError(f"A {type(value).__name__} cannot go in a spec. Pass a table as its own argument.")


def parts(files: ExitStack, spec: object, tables: "Mapping[str, Tables | None]") -> list[Part]:
    """A multipart body. Paths are opened in `files`, and streamed."""
    made: list[Part] = [] if spec is None else [("spec", ("spec.json", encoded(spec)))]
    for name, given in tables.items():
        if given is not None:
            several = given if isinstance(given, list | tuple) else [given]
            made += [(name, _file(files, name, table)) for table in several]
    return made


def _file(files: ExitStack, name: str, table: Table) -> tuple[str, bytes | IO[bytes]]:
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        # A pipe can be read only once.
        return path.name, files.enter_context(path.open("rb")) if path.is_file() else path.read_bytes()
    if isinstance(table, bytes):
        return name, table
    if (content := frame_file(table)) is not None:
        return name, content
    if isinstance(table, io.IOBase) or hasattr(table, "read"):
        content = table.read()
        return name, content.encode() if isinstance(content, str) else content
    raise TypeError(
        f"{name}: this must be a path, bytes, an open file or a pandas or polars DataFrame, but got a "
        f"{type(table).__name__}. Rows as dictionaries go in the release's own `counts`."
    )
