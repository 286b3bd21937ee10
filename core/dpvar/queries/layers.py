"""Shapes with their attributes and their projection, and the checks that make them fit to be areas."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pyproj
import shapely
import shapely.geometry
from natsort import natsorted
from shapely.geometry.base import BaseGeometry

from dpvar.arrays import Floats
from dpvar.effort import check_memory, checkpoint
from dpvar.errors import InputError, LimitError, suggestion
from dpvar.keys import column_key
from dpvar.queries.labels import DISTRICT_COLUMN, lookalikes
from dpvar.spec.shapes import Shapes

DEGREES = "EPSG:4269"
"""The Census Bureau's longitudes and latitudes. GeoJSON's own are within two metres of them."""
EQUAL_AREA = "EPSG:6933"

_NAME_COLUMNS = (r"name\d*", r"namelsad\d*", r"geo_?id\d*", "label", "id")
_A_CODE_OR_WKT = re.compile(r"(?i)(epsg|esri|ogc):\w+$|urn:ogc:def:crs:[\w:.]+$|[a-z_]+\[")
"""PROJ also takes text that names files to open."""
_SAY_PROJECTION = 'Give the projection as `crs`, such as "EPSG:3734", or export it in longitude and latitude.'
_MOST_PAIRS, _EDGES_INDEXED, _EDGES_SAMPLED = 4_000_000, 50_000, 500
_NETWORK = threading.Lock()
_network: Any = pyproj.network


@dataclass(frozen=True, eq=False)
class Layer:
    """`geometries` and each of `columns` have an entry for each feature."""

    place: str
    geometries: np.ndarray
    columns: Mapping[str, Sequence[str]]
    crs: str | None = None
    area: str | None = None
    """The column of names, if the user said which."""

    @classmethod
    def of_geojson(cls, shapes: Shapes, place: str) -> Self:
        features = shapes.features or []
        if shapes.type != "FeatureCollection":
            alone = {"type": shapes.type, "coordinates": shapes.coordinates}
            geometry = shapes.geometry if shapes.type == "Feature" else alone
            features = [{"geometry": geometry, "properties": shapes.properties}]
        geometries, columns = np.full(len(features), None), dict[str, list[str]]()
        for i, feature in enumerate(features):
            check_memory(
                8 * len(features) * len(columns), place, "these features' properties", "Keep only the names."
            )
            try:
                geometries[i] = (
                    shapely.geometry.shape(feature["geometry"]) if feature.get("geometry") else None
                )
                fields = {"id": feature["id"]} if "id" in feature else {}
                for key, value in (fields | (feature.get("properties") or {})).items():
                    if key not in columns:
                        columns[key] = [""] * len(features)
                    columns[key][i] = as_label(value)
            except (
                shapely.errors.ShapelyError,
                ValueError,
                TypeError,
                LookupError,
                AttributeError,
                OverflowError,
            ):
                message = (
                    "this is not a GeoJSON feature with rings of [x, y] points. Export the shapes again."
                )
                raise InputError.at(f"{place}, shape {i + 1}", message) from None
        crs = shapes.crs
        if isinstance(crs, dict):
            crs = str(named.get("name")) if isinstance(named := crs.get("properties"), dict) else str(crs)
        return cls(place, geometries, columns, crs, shapes.area)

    def as_geojson(self) -> dict[str, Any]:
        features = [
            {"type": "Feature", "properties": {"area": name}, "geometry": shapely.geometry.mapping(shape)}
            for name, shape in self.areas.items()
        ]
        return {"type": "FeatureCollection", "features": features, "crs": self.projection.to_wkt()}

    def column(self, pattern: str) -> str | None:
        """The first whose name matches."""
        return next((name for name in self.columns if re.fullmatch(pattern, column_key(name))), None)

    @cached_property
    def projection(self) -> pyproj.CRS:
        crs = pyproj.CRS(DEGREES)
        if self.crs is not None:
            try:
                crs = pyproj.CRS(self.crs if _A_CODE_OR_WKT.match(self.crs.strip()) else "")
            except (pyproj.exceptions.CRSError, UnicodeError):
                crs = pyproj.CRS("EPSG:4978")  # Neither kind of map.
            crs = (crs.source_crs if crs.is_bound else None) or crs
            if not (crs.is_geographic or crs.is_projected):
                message = f'the projection "{self.crs[:60]}" is not known.'
                raise InputError.at(self.place, f"{message} {_SAY_PROJECTION}")
        points = shapely.get_coordinates(self.geometries)
        for x, y in points[~(np.abs(points) <= ((360, 90) if crs.is_geographic else 1e9)).all(axis=1)][:1]:
            unknown = "nothing says what projection it is in" if self.crs is None else "it does not fit `crs`"
            message = f"({x:.8g}, {y:.8g}) is not a longitude and then a latitude, and {unknown}."
            raise InputError.at(self.place, f"{message} {_SAY_PROJECTION}")
        return crs

    @cached_property
    def areas(self) -> dict[str, BaseGeometry]:
        """By name, sorted as 1, 2, 10. The features of one district are joined."""
        if not len(self.geometries):
            raise InputError.at(self.place, "there are no shapes in it. Export it again with its features.")
        _ = self.projection
        _check_tangles(self.geometries, self.place)
        parts = dict[str, list[BaseGeometry]]()
        for i, (name, shape) in enumerate(zip(self._names(), self.geometries, strict=True)):
            checkpoint()
            if not re.fullmatch(r"[^\x00-\x1f]{1,200}", name):
                message = "its name is blank, or is no short line of text. Name it, or remove it."
                raise InputError.at(f"{self.place}, shape {i + 1}", message)
            if not re.fullmatch("ZZ+", name):  # The Bureau's water that is in no district.
                parts.setdefault(name, []).append(_sound(shape, f'{self.place}, shape {i + 1} ("{name}")'))
        names = natsorted(parts)
        for first, second in lookalikes([name] for name in names):
            message = f'"{names[second]}" looks like another way to write "{names[first]}". Spell them alike.'
            raise InputError.at(self.place, message)
        return {name: shapely.union_all(parts[name]) if parts[name][1:] else parts[name][0] for name in names}

    def groups_rows(self) -> bool:
        """Whether a column of areas gives several features one name."""
        wanted = re.escape(column_key(self.area)) if self.area else DISTRICT_COLUMN.pattern
        named = (texts for name, texts in self.columns.items() if re.fullmatch(wanted, column_key(name)))
        return any(
            len(set(texts)) < len(texts)
            for texts in (self.columns.values() if len(self.columns) == 2 else named)
        )

    def _names(self) -> Sequence[str]:
        count = len(self.geometries)
        if self.area is not None:
            if (
                own := self.area
                if self.area in self.columns
                else self.column(re.escape(column_key(self.area)))
            ) is None:
                message = f'`area` is "{self.area}", which the shapes do not have.'
                raise InputError.at(self.place, f"{message} {suggestion(self.area, self.columns)}")
            return self.columns[own]
        districts = [name for name in self.columns if DISTRICT_COLUMN.fullmatch(column_key(name))]
        # An `area` of fractions is a size.
        districts = [
            name for name in districts if not any(re.fullmatch(r"\d+\.\d+", x) for x in self.columns[name])
        ]
        if len(districts) == 1:
            return self.columns[districts[0]]
        # Two townships may have one name, and are not one area.
        others = [*map(self.column, _NAME_COLUMNS), *(self.columns if len(self.columns) == 1 else ())]
        for name in filter(None, [] if districts else others):
            if len({*self.columns[name]} - {""}) == count:
                return self.columns[name]
        if self.columns and count > 1:
            listed = ", ".join(f'"{name}"' for name in (districts or list(self.columns))[:12])
            message = f"it is unclear which column holds the areas' names, among {listed}. Name it as `area`."
            raise InputError.at(self.place, f"{message} Or keep only that column.")
        return [str(i + 1) for i in range(count)]


def as_label(value: object) -> str:
    """District 3.0 is district 3."""
    if isinstance(value, float) and (value != value or value.is_integer()):
        return str(int(value)) if value == value else ""
    return "" if value is None else str(value).strip()


def projector(source: pyproj.CRS | str, target: pyproj.CRS | str, place: str) -> Callable[[Floats], Floats]:
    """For points of shape (n, 2), x first. PROJ fetches no grid for it, whatever its settings."""

    made = cache(lambda: pyproj.Transformer.from_crs(source, target, always_xy=True))

    def project(points: Floats) -> Floats:
        with _NETWORK:
            was_enabled = _network.is_network_enabled()
            _network.set_network_enabled(False)
            try:
                return np.column_stack(made().transform(*points.T))
            except pyproj.exceptions.ProjError:
                raise InputError.at(
                    place, f"its projection is not one of the Earth. {_SAY_PROJECTION}"
                ) from None
            finally:
                _network.set_network_enabled(was_enabled)

    return project


def _check_tangles(shapes: np.ndarray, place: str) -> None:
    """Checking and joining shapes cannot be stopped, and is as slow as there are edges that may cross."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    starts = np.flatnonzero(owners[1:] == owners[:-1])
    check_memory(500 * len(starts), place, f"{len(starts):,} edges", "Simplify the shapes.")
    if len(starts) ** 2 <= _MOST_PAIRS:
        return
    # A sample of the edges tells how many pairs there are.
    starts = np.random.default_rng(0).permutation(starts)[:_EDGES_INDEXED]
    edges = np.asarray(shapely.linestrings(np.stack([points[starts], points[starts + 1]], axis=1)))
    index, sample = shapely.STRtree(edges), edges[:_EDGES_SAMPLED]
    near = sum(len(index.query(edge)) - 1 for edge in sample) / len(sample) / len(edges)
    if near * len(points) ** 2 > _MOST_PAIRS + 50 * len(points):
        message = "its outlines run across each other too often to be checked. Simplify them, or send fewer."
        raise LimitError.at(place, message)


def _sound(shape: BaseGeometry | None, place: str) -> BaseGeometry:
    """A ring that only touches itself, as Esri's do, has a clear inside. One that crosses itself has not."""
    if shape is None or shape.is_empty:
        raise InputError.at(place, "it has no outline. Draw it, or remove it.")
    if not shape.area and shapely.get_dimensions(shape) < 2:
        message = f"it is a {shape.geom_type}, which holds nobody. Use a polygon, such as a buffer around it."
        raise InputError.at(place, message)
    mended = shape if shape.is_valid else shapely.make_valid(shape)
    if not mended.area or abs(mended.area - shape.area) > 1e-4 * mended.area:
        message = f"its outline crosses itself, so its inside is unclear: {shapely.is_valid_reason(shape)}."
        raise InputError.at(place, f'{message} Mend it there, or with "Fix geometries" in QGIS.')
    if mended.geom_type != "GeometryCollection":
        return mended
    return shapely.union_all([part for part in shapely.get_parts(mended) if part.area])
