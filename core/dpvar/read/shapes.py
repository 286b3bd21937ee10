"""Shapes, however they are given: as a file, a GeoDataFrame, polygons or GeoJSON."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.queries.layers import Layer, as_label
from dpvar.queries.names import geography_names
from dpvar.read.formats.shapes import read_layer
from dpvar.read.formats.source import Source
from dpvar.release.model import Release
from dpvar.spec.base import parse
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.shapes import Shapes


def as_layer(given: Any, place: str, limits: Limits) -> Layer | None:
    """None if it is not shapes."""
    if isinstance(given, str | os.PathLike):
        given = Source(Path(given).name, Path(given))
    if isinstance(given, Source):
        return read_layer(given, limits)
    if hasattr(given, "crs") and hasattr(given, "geometry"):
        frame = given.to_frame() if given.ndim == 1 else given
        columns = {str(name): frame[name] for name in frame.columns if str(frame[name].dtype) != "geometry"}
        if frame.index.name is not None or frame.index.dtype.kind != "i":
            columns.setdefault(str(frame.index.name or "name"), frame.index.to_series())
        texts = {
            name: list(map(as_label, own.astype(object).where(own.notna(), None)))
            for name, own in columns.items()
        }
        return Layer(place, np.array(given.geometry, object), texts, given.crs and given.crs.to_wkt())
    if isinstance(given, Mapping) and isinstance(given.get("type"), str):
        return Layer.of_geojson(parse(Shapes, given, place), place)
    shapes = list(
        given.values()
        if isinstance(given, Mapping)
        else given
        if isinstance(given, list | tuple)
        else [given]
    )
    if not (shapes and all(isinstance(shape, shapely.Geometry) for shape in shapes)):
        return None
    return Layer(
        place,
        np.array(shapes, object),
        {"name": list(map(as_label, given))} if isinstance(given, Mapping) else {},
    )


def required_layer(given: Any, place: str, limits: Limits) -> Layer:
    if (layer := as_layer(given, place, limits)) is None:
        message = "this has no shapes. Give GeoJSON, a shapefile, a GeoPackage, GeoParquet or a GeoDataFrame."
        raise InputError.at(
            place, message + " For an assignment file, use `read_areas`." * place.endswith("areas")
        )
    return layer


def drawn_areas(
    given: Any, place: str, release: Release, spec: AssignmentSpec, limits: Limits
) -> Layer | None:
    """Its shapes, unless it is an assignment, as a map of blocks that has a column of districts is."""
    if spec.geography or spec.weight or isinstance(spec.area, list):
        return None
    if (layer := as_layer(given, place, limits)) is None:
        return None
    layer = replace(layer, area=spec.area or layer.area, crs=spec.crs or layer.crs)
    ids = layer.columns.get(layer.column(r"geography|geo_?(id|code)\d*|block_?id\d*") or "", [])
    # A district's own GEOID may be a county's too. But then no two rows have one district.
    if (
        len(set(ids)) == len(ids) > 0
        and (geography_names(release).find(ids)[1] >= 0).any()
        and layer.groups_rows()
    ):
        return None
    return layer
