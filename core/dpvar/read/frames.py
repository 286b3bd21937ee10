"""Data frames of pandas, polars, or any other library that speaks Arrow."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeGuard

import numpy as np
import pyarrow as pa

from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS


class AnyFrame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(given: object) -> TypeGuard[AnyFrame]:
    return hasattr(given, "__arrow_c_stream__")


def as_table(frame: AnyFrame, place: str) -> pa.Table:
    """A pandas index is kept as a column if it has a name. A GeoDataFrame's shapes are left out."""
    try:
        table = pa.table(_without_shapes(frame))
    except (pa.ArrowException, TypeError, ValueError) as error:
        message = f"this {type(frame).__name__} cannot be read as a table: {'; '.join(map(str, error.args))}."
        raise InputError.at(place, f"{message} Give a data frame with one type in each column.") from None
    unnamed = [name for name in table.column_names if name.startswith("__index_level_")]
    return table.cast(pa.schema(map(_without_views, table.schema))).drop_columns(unnamed)


def _without_shapes(frame: Any) -> Any:
    types = frame.dtypes.items() if hasattr(frame, "iloc") and frame.ndim == 2 else ()
    shapes = [name for name, kind in types if str(kind) == "geometry"]
    return frame.drop(columns=shapes) if shapes else frame


def _without_views(field: pa.Field) -> pa.Field:
    """polars holds text as views, which much of Arrow cannot work on."""
    if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
        return field.with_type(pa.dictionary(field.type.index_type, pa.large_string()))
    return field.with_type(pa.large_string()) if pa.types.is_string_view(field.type) else field


def as_json(request: Any, place: str, folder: Path = Path()) -> Any:
    """A request with rows for its frames, GeoJSON for its shapes, and Python's own types for NumPy's.

    The path of a file of shapes starts at `folder`.
    """
    if re.fullmatch(r"((?!rows\[|where).)*\bareas", place) and not _is_plain_areas(request):
        from dpvar.read.shapes import required_layer  # Only those who use shapes wait for their libraries.

        given = folder / request if isinstance(request, str | os.PathLike) else request
        return required_layer(given, place, DEFAULT_LIMITS).as_geojson()
    if isinstance(request, Mapping):
        if isinstance(request.get("type"), str) and request.keys() & {"features", "geometry", "coordinates"}:
            return request
        return {key: as_json(value, f"{place}.{key}".lstrip("."), folder) for key, value in request.items()}
    if isinstance(request, list | tuple):
        return [
            v if isinstance(v, str) else as_json(v, f"{place}[{i}]", folder) for i, v in enumerate(request)
        ]
    if isinstance(request, np.generic) or getattr(request, "ndim", None) == 1:
        return request.tolist()
    return as_table(request, place).to_pylist() if is_frame(request) else request


def _is_plain_areas(areas: Any) -> bool:
    if isinstance(areas, Mapping | list | tuple):
        items = areas.values() if isinstance(areas, Mapping) else areas
        return not any(hasattr(one, "__geo_interface__") for one in items)
    return not (isinstance(areas, str | os.PathLike) or hasattr(type(areas), "__geo_interface__"))
