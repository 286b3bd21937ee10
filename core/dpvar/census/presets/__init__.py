"""The Census Bureau's settings, by name."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict

from dpvar.census.frame import Frame
from dpvar.census.presets import census_1940, dhc, pl94, units
from dpvar.census.production import Production
from dpvar.census.states import PUERTO_RICO
from dpvar.census.vocabulary import LEVELS
from dpvar.census.wholeness import lacking
from dpvar.errors import InputError
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.spec.base import fraction
from dpvar.spec.mechanism import PresetName, PresetSpec
from dpvar.spec.release import AttributeSpec
from dpvar.spec.topdown import TopDownSpec

PRODUCTIONS = {
    production.name: production
    for production in (pl94.PERSONS, units.OCCUPIED_UNITS, dhc.AGE_AND_SEX, units.TENURE)
}


class Preset(BaseModel):
    """A named set of mechanism settings."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: PresetName
    """The name to give as the mechanism's `name`."""
    description: str
    """What it stands for, and what it needs."""
    levels: list[str]
    """The levels of a complete upload."""
    attributes: list[AttributeSpec]
    """The attributes of a complete upload, with their categories where the preset fixes them."""
    mechanism: TopDownSpec
    """What it expands to for a complete upload."""


def catalog() -> list[Preset]:
    """Each preset, as it expands for a complete upload."""
    runs = [
        Preset(
            name=run.name,
            description=run.description,
            levels=list(LEVELS),
            attributes=[
                AttributeSpec(name=axis.name, categories=list(axis.categories))
                for axis in run.schema.attributes
            ],
            mechanism=run.stages[-1].settings(False),
        )
        for run in PRODUCTIONS.values()
    ]
    return [Preset(**census_1940.description()), *runs]


def production_of(preset: PresetSpec) -> Production:
    return PRODUCTIONS[preset.name]


def completed_schema(preset: PresetSpec, schema: Schema, declared: list[bool]) -> Schema:
    """The schema with every category that the preset gives noise to."""
    if preset.name not in PRODUCTIONS:
        return schema
    return production_of(preset).completed(schema, declared, preset.universe or {})


def expanded(release: Release) -> Release:
    """The release with the `topdown` that its preset stands for, and with what is whole in it."""
    preset, tree = release.spec.mechanism.preset, release.tree
    assert preset is not None
    if preset.name not in PRODUCTIONS:
        return census_1940.expanded(release, preset)
    production, frame, leaves = production_of(preset), Frame.of(tree, release.geographies), release.counts[-1]
    totals = leaves.totals()
    everyone = release.has_counts and production.counts == "people" and not preset.universe
    settings = production.stages[-1].settings(set(frame.states) == {PUERTO_RICO})
    _check_shares(preset)
    mechanism = _overridden(settings, preset, preset.rho or settings.rho)
    bounds = [bound for bound in mechanism.bounds if frame.has(bound.column)]
    release = replace(
        release,
        mechanism=mechanism.model_copy(update={"bounds": bounds}),
        lacking=lacking(frame, totals, release.spec.top_level, everyone),
        groupings=production.recodes(release.schema),
    )
    whole = (depth for depth in range(len(tree.levels)) if release.whole(depth).all())
    return replace(release, top_depth=next(whole, 0))


def run_settings(release: Release, puerto_rico: bool) -> list[TopDownSpec]:
    """Each stage's. A budget other than the production one scales them all."""
    preset = release.spec.mechanism.preset
    assert preset is not None
    *earlier, last = (stage.settings(puerto_rico) for stage in production_of(preset).stages)
    scale = (release.mechanism.rho or 0) / (last.rho or 1)
    unshared = preset.model_copy(update={"level_shares": None})
    specs = [_overridden(spec, unshared, (spec.rho or 0) * scale) for spec in earlier]
    last = _overridden(last, preset, release.mechanism.rho)
    # A share that is given for one level takes nothing from the others, whatever they then add up to.
    shares = {level: fraction(share) for level, share in (last.level_shares or {}).items()}
    if (total := sum(shares.values())) > 1 + 1e-9:
        scaled = {level: share / total for level, share in shares.items()}
        last = last.model_copy(update={"level_shares": scaled, "rho": (last.rho or 0) * total})
    return [*specs, last]


def _overridden(settings: TopDownSpec, preset: PresetSpec, rho: float | None) -> TopDownSpec:
    changes: dict[str, Any] = {
        "rho": rho,
        "level_shares": (settings.level_shares or {}) | (preset.level_shares or {}),
        "nonnegative": preset.nonnegative,
        "integer": preset.integer,
        "bounds": settings.bounds if preset.nonnegative else [],
    }
    return settings.model_copy(update=changes)


def _check_shares(preset: PresetSpec) -> None:
    if (total := sum(map(fraction, (preset.level_shares or {}).values()))) > 1 + 1e-9:
        message = f"the shares add up to {total:.6g}. Lower them to add up to at most 1."
        raise InputError.at("mechanism.level_shares", message)
