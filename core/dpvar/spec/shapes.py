"""Areas that are given by their shapes."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dpvar.spec.base import Name


class Shapes(BaseModel):
    """GeoJSON. A block goes to the shape that holds its interior point."""

    # GeoJSON allows any other member.
    model_config = ConfigDict(extra="ignore", frozen=True, use_attribute_docstrings=True)

    type: Literal["FeatureCollection", "Feature", "Polygon", "MultiPolygon"]
    """The kind of GeoJSON object."""
    features: list[dict[str, Any]] | None = None
    """Those of a FeatureCollection."""
    geometry: dict[str, Any] | None = None
    """That of a Feature."""
    properties: dict[str, Any] | None = None
    """Those of a Feature."""
    coordinates: list[Any] | None = None
    """Those of a Polygon or a MultiPolygon."""
    area: Name | None = None
    """The property that holds the areas' names. It is recognised if left out."""
    crs: str | dict[str, Any] | None = None
    """The projection, such as `EPSG:3734`, where the coordinates are not longitude and latitude."""
