"""Where a release's lowest geographies are: their interior points, and their outlines if those are given."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj
import shapely
from shapely.geometry.base import BaseGeometry

from dpvar.arrays import Bools, Floats, Ints
from dpvar.errors import InputError
from dpvar.queries.layers import DEGREES, EQUAL_AREA, Layer, projector
from dpvar.queries.names import geography_names
from dpvar.release.model import Release

_POINT = (r"intptlon\d*|longitude|lon|lng", r"intptlat\d*|latitude|lat")
_SQUARE_METRES = (r"aland\d*", r"awater\d*")
_SLIVER = 0.02
"""A share of an area that two drawings of one boundary may differ by."""
_GRID = 40


@dataclass(frozen=True, eq=False)
class Territory:
    """Arrays have an entry for each leaf, in the projection `crs`."""

    crs: pyproj.CRS
    points: Floats
    """Of shape (leaves, 2). NaN for an empty leaf that has none."""
    outlines: np.ndarray | None
    square_metres: Floats | None

    @classmethod
    def of(cls, release: Release, shapes: Layer, blocks: Layer | None) -> Self:
        crs, place, level = shapes.projection, shapes.place, release.tree.levels[-1]
        table, outlines = release.geographies, None
        columns = {name: table[name] for name in table.column_names}
        if blocks is not None:
            rows, place = _rows_of_leaves(release, blocks), blocks.place
            outlines = np.append(blocks.geometries, [None])[rows]
            outlines = shapely.make_valid(
                shapely.transform(outlines, projector(blocks.projection, crs, place))
            )
            own = ((name.lower(), pa.array([*texts, ""])) for name, texts in blocks.columns.items())
            columns = {
                name: texts.take(rows % len(texts))
                for name, texts in own
                if name.lower().startswith("intptl")
            }
        if (degrees := _numbers(columns, _POINT)) is not None:
            points = projector(DEGREES, crs, shapes.place)(degrees)
        elif outlines is not None:
            points = shapely.bounds(shapely.point_on_surface(outlines))[:, :2]
        else:
            raise InputError.at(
                place,
                f"the release does not say where each {level} is. Give it the Bureau's TIGER/Line file "
                "as `geographies`, or a list with the columns INTPTLAT and INTPTLON. Or give that file as "
                "`blocks`, beside a plan or to `read_areas`.",
            )
        points[~np.isfinite(points).all(axis=1)] = np.nan
        lost = np.flatnonzero(np.isnan(points[:, 0]) & (release.totals(-1) != 0))
        for leaf in lost[:1].tolist():
            message = (
                f"there is no interior point for {len(lost):,} geographies with people, such as "
                f'"{release.tree.ids[-1][leaf]}". Use a file of the same census that has every {level}.'
            )
            raise InputError.at(place, message)
        sizes = _numbers(columns, _SQUARE_METRES)
        return cls(crs, points, outlines, None if sizes is None else np.nansum(sizes, axis=1))

    def within(self, shape: BaseGeometry) -> tuple[Ints, Bools]:
        """The leaves whose points it holds, and which of those lie on its very edge."""
        west, south, east, north = shape.bounds
        order, xs = self._from_west
        near = order[np.searchsorted(xs, west) : np.searchsorted(xs, east, "right")]
        near = near[(self.points[near, 1] >= south) & (self.points[near, 1] <= north)]
        shapely.prepare(shape)
        held = near[shapely.intersects_xy(shape, *self.points[near].T)]
        return held, ~shapely.contains_xy(shape, *self.points[held].T)

    def fit(self, shape: BaseGeometry, held: Ints) -> tuple[Ints, bool]:
        """The leaves that its boundary is known to cut, and whether it reaches beyond all of the leaves."""
        if self.outlines is not None:
            edge = self._index.query(shape.boundary, "intersects")
            sizes, inside = (
                shapely.area(self.outlines[edge]),
                shapely.area(shapely.intersection(self.outlines[edge], shape)),
            )
            covered = inside.sum() + shapely.area(self.outlines[np.setdiff1d(held, edge)]).sum()
            is_cut = (inside > _SLIVER * sizes) & (inside < (1 - _SLIVER) * sizes)
            return edge[is_cut], bool(covered < (1 - _SLIVER) * shape.area)
        if self.square_metres is None:
            beyond = 0 if self._hull.contains(shape) else shape.difference(self._surroundings).area
            return held[:0], bool(beyond > _SLIVER * shape.area)
        sizes, flat = self.square_metres, shapely.transform(shape, self._flatten)
        # Blocks that are cut make up for each other, but for the square root of their number.
        if (1 - _SLIVER) * flat.area <= sizes[held].sum() + np.linalg.norm(sizes[held]):
            return held[:0], False
        # Among the points, what is left over is a hole or a bay in the release, or part of a large neighbour.
        return held[:0], not self._hull.contains(shape) or self._has_gap(flat, np.sqrt(sizes))

    def _has_gap(self, flat: BaseGeometry, widths: Floats) -> bool:
        """Whether over a sliver of it is further from each leaf's point than that leaf is wide."""
        corners, (x, y) = np.reshape(flat.bounds, (2, 2)), self._flat_points.T
        grid = np.stack(np.meshgrid(*np.linspace(corners[0], corners[1], _GRID).T), axis=-1).reshape(-1, 2)
        inside = shapely.points(grid[shapely.contains_xy(flat, *grid.T)])
        (west, south), (east, north) = corners
        near = (x + widths > west) & (x - widths < east) & (y + widths > south) & (y - widths < north)
        _, reached = shapely.STRtree(inside).query(shapely.points(x[near], y[near]), "dwithin", widths[near])
        return len(np.unique(reached)) < (1 - _SLIVER) * len(inside)

    @cached_property
    def _flatten(self) -> Callable[[Floats], Floats]:
        return projector(self.crs, EQUAL_AREA, "crs")

    @cached_property
    def _flat_points(self) -> Floats:
        return self._flatten(self.points)

    @cached_property
    def _from_west(self) -> tuple[Ints, Floats]:
        order = np.argsort(self.points[:, 0])
        return order, self.points[order, 0]

    @cached_property
    def _index(self) -> shapely.STRtree:
        assert self.outlines is not None
        return shapely.STRtree(self.outlines)

    @cached_property
    def _located(self) -> Floats:
        return np.asarray(self.points[~np.isnan(self.points[:, 0])])

    @cached_property
    def _hull(self) -> BaseGeometry:
        return shapely.LineString(np.vstack([self._located, self._located[:1]])).convex_hull

    @cached_property
    def _surroundings(self) -> BaseGeometry:
        """The hull, and as far again as the points at its corners are from their nearest neighbours."""
        gaps = (np.hypot(*(self._located - corner).T) for corner in shapely.get_coordinates(self._hull)[:100])
        reach = max(gap[gap > 0].min(initial=np.inf) for gap in gaps)
        return self._hull.buffer(reach if np.isfinite(reach) else 1e9)


def _rows_of_leaves(release: Release, blocks: Layer) -> Ints:
    """-1 for a leaf that the layer lacks."""
    tree = release.tree
    if (name := blocks.column(r"geo_?id\d*|geocode|geography")) is None:
        raise InputError.at(
            blocks.place, "there is no column GEOID. Use the Census Bureau's TIGER/Line file."
        )
    leaves = geography_names(release).find_at(tree.leaf_depth, blocks.columns[name])
    rows = np.full(tree.size(tree.leaf_depth), -1)
    rows[leaves[leaves >= 0]] = np.flatnonzero(leaves >= 0)
    return rows


def _numbers(columns: Mapping[str, pa.Array], patterns: Sequence[str]) -> Floats | None:
    """Of shape (leaves, patterns), with NaN for what is no number. None if a column is lacking."""
    found = []
    for pattern in patterns:
        if (name := next((name for name in columns if re.fullmatch(pattern, name)), None)) is None:
            return None
        text = pc.replace_substring(pc.utf8_ltrim(columns[name].cast(pa.string()), "+"), ",", ".")
        is_number = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?$")
        found.append(pc.if_else(is_number, text, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False))
    return np.column_stack(found)
