"""The Census Bureau's settings, adapted to what was uploaded."""

from collections.abc import Sequence

from dpvar.census.presets import census_1940, census_2020
from dpvar.census.presets.adaptation import Expansion, Preset
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import PresetSpec
from dpvar.spec.release import ReleaseSpec

__all__ = ["Preset", "catalog", "expand"]

_PRESETS = {"census-1940": census_1940, "census-2020-pl94": census_2020}


def expand(spec: ReleaseSpec, schema: Schema, tree: Tree, columns: Sequence[str]) -> Expansion:
    """The `topdown` that a release's preset stands for. `columns` are those of its geography list."""
    assert isinstance(spec.mechanism, PresetSpec)
    expansion: Expansion = _PRESETS[spec.mechanism.name].expand(spec, spec.mechanism, schema, tree, columns)
    return expansion


def catalog() -> list[Preset]:
    """Each preset, as it expands for a complete upload."""
    return [preset.describe() for preset in _PRESETS.values()]
