"""The Census Bureau's settings, by name."""

from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from dpvar.census.states import PUERTO_RICO
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.mechanisms.census.frame import Frame
from dpvar.mechanisms.census.presets import census_1940, dhc, pl94, units
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.wholeness import lacking
from dpvar.release.model import CensusMargin, Release
from dpvar.release.schema import Schema
from dpvar.spec.base import fraction
from dpvar.spec.preset import PresetName, PresetSpec
from dpvar.spec.release import AttributeSpec
from dpvar.spec.topdown import TopDownSpec

PRODUCTIONS: dict[str, Production] = {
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
            mechanism=_last_stage(PresetSpec(type="preset", name=run.name), False),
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
    _check_shares(preset)
    own = _last_stage(preset, set(frame.states) == {PUERTO_RICO})
    bounds = [bound for bound in own.bounds if frame.has(bound.column)]
    mechanism = own.model_copy(update={"bounds": bounds})
    if edited := release.spec.mechanism.spelled_preset:
        _check_constraints(edited, mechanism)
        mechanism = edited
    added = [recode for recode in mechanism.recodes if recode not in own.recodes]
    census = CensusMargin(
        preset,
        production.counted(preset.universe or {}),
        lacking(frame, totals, release.spec.top_level, everyone),
        [*production.recodes(release.schema), *added],
    )
    release = replace(release, mechanism=mechanism, census=census)
    whole = (depth for depth in range(len(tree.levels)) if release.whole(depth).all())
    return replace(release, top_depth=next(whole, 0))


def run_settings(release: Release, puerto_rico: bool, alone: bool) -> list[TopDownSpec]:
    """Each stage's. `alone` is whether the upload is all in Puerto Rico or all outside it.

    The release's mechanism spells out one stage of one territory. Its budget scales the others'.
    """
    preset, shown = release.spec.mechanism.preset, release.mechanism.spelled_preset
    assert preset is not None
    assert shown is not None
    usual = _last_stage(preset.model_copy(update={"rho": None}), puerto_rico and alone)
    scale = shown.rho / usual.rho if shown.rho and usual.rho else 1
    *earlier, last = (stage.settings(puerto_rico) for stage in production_of(preset).stages)
    specs = [*earlier, _with_shares(last, preset)]
    specs = [spec.model_copy(update={"rho": (spec.rho or 0) * scale}) for spec in specs]
    if alone or not puerto_rico:
        # The Bureau's constraints always have a solution, so there is no failsafe to run.
        specs[-1] = shown.model_copy(update={"bounds": last.bounds, "expands": None, "failsafe": False})
    return [_with_steps(spec, shown.nonnegative, shown.integer) for spec in specs]


def _last_stage(preset: PresetSpec, puerto_rico: bool) -> TopDownSpec:
    settings = production_of(preset).stages[-1].settings(puerto_rico)
    settings = settings.model_copy(update={"rho": preset.rho or settings.rho, "expands": preset})
    return _with_steps(_with_shares(settings, preset), preset.nonnegative, preset.integer)


def _with_shares(settings: TopDownSpec, preset: PresetSpec) -> TopDownSpec:
    """A share that is given for one level takes nothing from the others, whatever they then add up to."""
    shares = (settings.level_shares or {}) | (preset.level_shares or {})
    if (total := sum(map(fraction, shares.values()))) <= 1 + 1e-9:
        return settings.model_copy(update={"level_shares": shares})
    scaled = {level: fraction(share) / total for level, share in shares.items()}
    return settings.model_copy(update={"level_shares": scaled, "rho": (settings.rho or 0) * total})


def _with_steps(settings: TopDownSpec, nonnegative: bool, integer: bool) -> TopDownSpec:
    bounds = settings.bounds if nonnegative else []
    return settings.model_copy(update={"nonnegative": nonnegative, "integer": integer, "bounds": bounds})


def _check_constraints(edited: TopDownSpec, own: TopDownSpec) -> None:
    """The completion and the rows' flags rest on the Bureau's constraints."""
    for field in ("invariants", "structural_zeros", *["bounds"] * edited.nonnegative):
        if getattr(edited, field) != getattr(own, field):
            message = (
                "a spec that `expands` a preset keeps the Census Bureau's constraints. Put these back, or "
                "remove `expands` and use only your own table's levels and attributes."
            )
            raise InputError.at(f"mechanism.{field}", message)


def _check_shares(preset: PresetSpec) -> None:
    if (total := sum(map(fraction, (preset.level_shares or {}).values()))) > 1 + 1e-9:
        message = f"the shares add up to {total:.6g}. Lower them to add up to at most 1."
        raise InputError.at("mechanism.level_shares", message)
