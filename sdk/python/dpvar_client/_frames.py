"""To and from pandas and polars, neither of which is imported until it is needed."""

import io
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, Literal, NotRequired, TypeAlias, get_origin, get_type_hints

from dpvar_client.types import Row

Frame: TypeAlias = Any
"""A pandas or polars DataFrame."""
Library: TypeAlias = Literal["pandas", "polars"]

_HINTS = get_type_hints(Row)
_OCCASIONAL = {
    name for name, hint in get_type_hints(Row, include_extras=True).items() if get_origin(hint) is NotRequired
}


def library_of(table: object) -> Library | None:
    libraries: tuple[Library, ...] = ("pandas", "polars")
    for name in libraries:
        if name in sys.modules and isinstance(table, sys.modules[name].DataFrame):
            return name
    return None


def chosen(library: Library | None) -> Library:
    if library not in (None, "pandas", "polars"):
        raise ValueError(f'library: this must be "pandas" or "polars", but got {library!r}.')
    candidates: tuple[Library, ...] = (library,) if library else ("pandas", "polars")
    for name in candidates:
        if find_spec(name):
            return name
    raise ImportError(
        f"A frame needs {' or '.join(candidates)}. Install it, or use `run` and `get_estimates`."
    )


def frame_file(table: Frame) -> bytes | None:
    """A frame as a file that dpvar reads, or None for anything else."""
    library, sink = library_of(table), io.BytesIO()
    if library is None:
        return None
    if library == "polars":
        table.write_parquet(sink)
        return sink.getvalue()
    # After `groupby` the codes are in the index.
    keys = [name for name in table.index.names if name is not None and name not in table.columns]
    (table.reset_index(keys) if keys else table).to_csv(sink, index=False)
    return sink.getvalue()


def reads_parquet(library: Library) -> bool:
    return library == "polars" or find_spec("pyarrow") is not None


def from_parquet(content: bytes, library: Library) -> Frame:
    if library == "polars":
        import polars

        return polars.read_parquet(content)
    import pandas

    frame = pandas.read_parquet(io.BytesIO(content))
    frame["flags"] = [list(flags) for flags in frame["flags"]]
    return frame


def to_frame(rows: Iterable[Row], library: Library | None = None) -> Frame:
    """Rows as a frame, with a text column for each attribute in place of `cell`."""
    library, listed = chosen(library), list[Any](rows)
    columns: dict[str, list[Any]] = {}
    for field in _HINTS:
        if field == "cell":
            for name in dict.fromkeys(name for row in listed for name in row["cell"]):
                columns[name] = [row["cell"].get(name) for row in listed]
        elif field not in _OCCASIONAL or any(field in row for row in listed):
            columns[field] = [row.get(field) for row in listed]
    kinds = {name: _kind(name) for name in columns}
    if library == "polars":
        import polars

        types = {str: polars.String(), float: polars.Float64(), int: polars.Int32()}
        schema = {name: types.get(kind, polars.List(polars.String)) for name, kind in kinds.items()}
        return polars.DataFrame(columns, schema)
    import pandas

    # Before pandas 3, text is `object`, and asking for `str` would turn a null into "None".
    names: dict[type, Any] = {str: pandas.Series([""]).dtype, float: "float64", int: "int32", list: object}
    return pandas.DataFrame(
        {name: pandas.Series(columns[name], dtype=names[kinds[name]]) for name in columns}
    )


def _kind(column: str) -> type:
    hint = _HINTS.get(column)
    if hint in (float, float | None):
        return float
    return int if hint is int else list if column == "flags" else str
