"""The Census Bureau's settings, by name, and the smallest of its runs that gives a release's errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.census.products import (
    AGE_PRESET,
    HOUSING_PRESETS,
    PERSONS_PRESET,
    TENURE_PRESET,
    UNFAITHFUL,
    UNITS_PRESET,
)
from dpvar.census.shells import Conditions
from dpvar.census.states import PUERTO_RICO
from dpvar.census.variables import line_named
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.mechanisms.census.frame import Frame
from dpvar.mechanisms.census.presets import census_1940, dhc, pl94, units
from dpvar.mechanisms.census.presets.households import households
from dpvar.mechanisms.census.production import Production, Stage
from dpvar.mechanisms.census.shown import Shown, members_of
from dpvar.mechanisms.census.wholeness import lacking
from dpvar.release.model import CensusMargin, Release
from dpvar.release.schema import Schema
from dpvar.spec.base import fraction
from dpvar.spec.preset import PresetName, PresetSpec
from dpvar.spec.release import AttributeSpec
from dpvar.spec.topdown import TopDownSpec


@dataclass(frozen=True)
class CensusPreset:
    description: str
    exact: str
    """What was published without noise. A later stage's invariants hold only an earlier one's output."""
    productions: Sequence[Callable[[], Production]]
    """From the smallest. The later ones are for what the first lacks, and are slow to set up."""


_OF_PEOPLE = (lambda: pl94.PERSONS, dhc.quick_persons, dhc.detailed_persons)
_OF_HOMES = (lambda: units.OCCUPIED_UNITS, lambda: units.TENURE, households)
_STATES, _UNITS = "each state's population", "each block's number of housing units"
PRODUCTIONS: dict[str, CensusPreset] = {
    PERSONS_PRESET: CensusPreset(
        "The production run of the 2020 redistricting file, for persons (tables P1 to P5). What an upload "
        "lacks is drawn, the run is made on the Bureau's own geography, and the upload's margins reported.",
        _STATES,
        _OF_PEOPLE,
    ),
    UNITS_PRESET: CensusPreset(
        "The production run of the 2020 redistricting file, for housing units (table H1). Every block's "
        "number of units is exact, and only how many are occupied has noise.",
        _UNITS,
        _OF_HOMES,
    ),
    AGE_PRESET: CensusPreset(
        "The production run of the 2020 Demographic and Housing Characteristics file, for persons by sex, "
        "age, origin, race and quarters. It is held to a replicate of the redistricting file, whose "
        "error it shares.",
        _STATES,
        _OF_PEOPLE[1:],
    ),
    TENURE_PRESET: CensusPreset(
        "The production run of the 2020 Demographic and Housing Characteristics file, for tenure, vacancy "
        "and households. It is held to a replicate of the redistricting file's occupied and vacant units.",
        _UNITS,
        _OF_HOMES[1:],
    ),
}
QUICK_LEVELS = ("root", "state", "county", "tract")
"""The leaves for which the quick run of sex by age has errors within a tenth of the detailed run's."""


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
    found = [Preset(**census_1940.description())]
    for name, about in PRODUCTIONS.items():
        preset = PresetSpec.model_validate({"type": "preset", "name": name})
        stage = about.productions[-(name == AGE_PRESET)]().stages[own_stage(preset)]
        axes = [
            AttributeSpec(name=one.name, categories=list(one.categories))
            for own in stage.schema.attributes
            for one in [pl94.PERSONS_SCHEMA.attributes[0] if own.name == "relationship" else own]
        ]
        fields = {"levels": list(LEVELS), "attributes": axes, "mechanism": _spelled(preset, stage, False)}
        found.append(Preset(name=preset.name, description=about.description, **fields))
    return found


def own_stage(preset: PresetSpec) -> int:
    """The stage that a preset names, which its release's `mechanism` spells out."""
    return int(preset.name in (AGE_PRESET, TENURE_PRESET))


def _smallest(
    choices: Sequence[Callable[[], Production]], tables: Sequence[Conditions], quick: bool
) -> Production:
    """If none gives them all, the largest, whose errors say what is amiss."""
    for choice in choices:
        if (quick or choice is not dhc.quick_persons) and all(map(choice().gives, tables)):
            break
    return choice()


def _categories(preset: PresetSpec, schema: Schema) -> Conditions:
    universe = preset.universe or {}
    return {**universe, **{a.name: [*a.categories, *universe.get(a.name, ())] for a in schema.attributes}}


def completed_schema(preset: PresetSpec, schema: Schema, declared: list[bool]) -> Schema:
    """The schema with every category that the preset gives noise to."""
    if preset.name not in PRODUCTIONS:
        return schema
    choices = PRODUCTIONS[preset.name].productions
    for name in _categories(preset, schema):
        if refusal := UNFAITHFUL.get((preset.name, name)):
            raise InputError.at("attributes", f"remove `{name}`. {refusal}")
    production = _smallest(choices if own_stage(preset) else choices[:1], [_categories(preset, schema)], True)
    return production.completed(schema, declared, preset.universe or {})


def shown_in(release: Release) -> list[Shown]:
    """What the release shows of the run that its preset names; and of the other, if it has its lines."""
    preset, spec = release.spec.mechanism.preset, release.spec.mechanism.spelled_preset
    assert preset is not None
    # The detailed run cannot leave out either step.
    quick = release.tree.levels[-1] in QUICK_LEVELS or not (
        (spec or preset).nonnegative and (spec or preset).integer
    )
    return _shown(preset.model_dump_json(include={"type", "name", "universe"}), release.schema, quick)


@lru_cache(8)
def _shown(described: str, schema: Schema, quick: bool) -> list[Shown]:
    preset = PresetSpec.model_validate_json(described)
    lines, of_homes = (
        dict(enumerate(map(line_named, schema.variables), schema.count_cells)),
        preset.name in HOUSING_PRESETS,
    )
    own, other = (
        {cell: one for cell, one in lines.items() if one.of_homes == kind}
        for kind in (of_homes, not of_homes)
    )
    tables = [_categories(preset, schema), *(line.conditions for line in own.values())]
    production = _smallest(PRODUCTIONS[preset.name].productions, tables, quick)
    found = [Shown(production, schema.size, production.cell_map(schema, preset.universe or {}), own)]
    if other:
        production = _smallest(
            _OF_PEOPLE if of_homes else _OF_HOMES, [one.conditions for one in other.values()], quick
        )
        anchor = list(other)[np.argmax(members_of(production, list(other.values())) @ production.rates)]
        cell_map = np.where(production.inside(other.pop(anchor).conditions), anchor, -1)
        found.append(Shown(production, schema.size, cell_map, other))
    return found


def expanded(release: Release, *, stored: bool = False) -> Release:
    """The release with the `topdown` that its preset stands for, and with what is whole in it."""
    preset, tree = release.spec.mechanism.preset, release.tree
    assert preset is not None
    if preset.name not in PRODUCTIONS:
        return census_1940.expanded(release, preset)
    production, frame = shown_in(release)[0].production, Frame.of(tree, release.geographies)
    everyone = release.has_counts and production.counts == "people" and not preset.universe
    _check_shares(preset)
    own = _spelled(preset, production.stages[own_stage(preset)], set(frame.states) == {PUERTO_RICO})
    bounds = [bound for bound in own.bounds if frame.has(bound.column)]
    mechanism, is_outdated = own.model_copy(update={"bounds": bounds}), False
    if edited := release.spec.mechanism.spelled_preset:
        is_outdated = (changed := _changed_constraint(edited, mechanism)) is not None
        if is_outdated and not stored:
            message = (
                "a spec that `expands` a preset keeps the Census Bureau's constraints. Put these back, or "
                "remove `expands` and use only your own table's levels and attributes."
            )
            raise InputError.at(f"mechanism.{changed}", message)
        mechanism = mechanism if is_outdated else edited
    added = [recode for recode in mechanism.recodes if recode not in own.recodes]
    census = CensusMargin(
        preset,
        production.counted(preset.universe or {}),
        lacking(frame, release.totals(-1), release.spec.top_level, everyone),
        [*production.recodes(release.schema), *added],
        is_outdated,
    )
    release = replace(release, mechanism=mechanism, census=census)
    whole = (depth for depth in range(len(tree.levels)) if release.whole(depth).all())
    return replace(release, top_depth=next(whole, 0))


def run_settings(
    release: Release, production: Production, stages: Sequence[Stage], puerto_rico: bool, alone: bool
) -> list[TopDownSpec]:
    """Of a production's first `stages`, and any up to the preset's own.

    `alone` is whether the upload is all in Puerto Rico or all outside it.
    The release's mechanism spells out one stage of one territory. Its budget scales the others', and its
    levels' shares those of the later passes of the same run.
    """
    preset, shown = release.spec.mechanism.preset, release.mechanism.spelled_preset
    assert preset is not None
    assert shown is not None
    number, first = own_stage(preset), shown_in(release)[0].production
    usual = _spelled(preset.model_copy(update={"rho": None}), first.stages[number], puerto_rico and alone)
    scale = shown.rho / usual.rho if shown.rho and usual.rho else 1
    specs = [stage.settings(puerto_rico) for stage in production.stages[: max(len(stages), number + 1)]]
    if (production.counts == "people") == (first.counts == "people"):
        plain = specs[number]
        specs[number] = _with_shares(plain, preset.level_shares or {})
        if alone or not puerto_rico:
            # The Bureau's constraints always have a solution, so there is no failsafe to run.
            fields = {"rho": usual.rho, "bounds": plain.bounds, "expands": None, "failsafe": False}
            specs[number] = shown.model_copy(update=fields)
        if number:
            specs[2:] = [_in_proportion(spec, specs[number], plain) for spec in specs[2:]]
    specs = [spec.model_copy(update={"rho": (spec.rho or 0) * scale}) for spec in specs]
    return [_with_steps(spec, shown.nonnegative, shown.integer) for spec in specs]


def _spelled(preset: PresetSpec, stage: Stage, puerto_rico: bool) -> TopDownSpec:
    settings = stage.settings(puerto_rico)
    settings = settings.model_copy(update={"rho": preset.rho or settings.rho, "expands": preset})
    return _with_steps(_with_shares(settings, preset.level_shares or {}), preset.nonnegative, preset.integer)


def _with_shares(settings: TopDownSpec, given: Mapping[str, float | str]) -> TopDownSpec:
    """A share that is given for one level takes nothing from the others, whatever they then add up to."""
    shares = {**(settings.level_shares or {}), **given}
    if (total := sum(map(fraction, shares.values()))) <= 1 + 1e-9:
        return settings.model_copy(update={"level_shares": shares})
    scaled = {level: fraction(share) / total for level, share in shares.items()}
    return settings.model_copy(update={"level_shares": scaled, "rho": (settings.rho or 0) * total})


def _in_proportion(spec: TopDownSpec, changed: TopDownSpec, plain: TopDownSpec) -> TopDownSpec:
    """With each level's budget changed as another stage's was."""
    own, new, old = (
        {level: fraction(share) * (one.rho or 0) for level, share in (one.level_shares or {}).items()}
        for one in (spec, changed, plain)
    )
    return _with_shares(
        spec, {level: own[level] / (spec.rho or 1) * new[level] / old[level] for level in own if level in new}
    )


def _with_steps(settings: TopDownSpec, nonnegative: bool, integer: bool) -> TopDownSpec:
    bounds = settings.bounds if nonnegative else []
    return settings.model_copy(update={"nonnegative": nonnegative, "integer": integer, "bounds": bounds})


def _changed_constraint(edited: TopDownSpec, own: TopDownSpec) -> str | None:
    """The completion and the rows' flags rest on the Bureau's constraints."""
    fields = ("invariants", "structural_zeros", *["bounds"] * edited.nonnegative)
    return next((field for field in fields if getattr(edited, field) != getattr(own, field)), None)


def _check_shares(preset: PresetSpec) -> None:
    if (total := sum(map(fraction, (preset.level_shares or {}).values()))) > 1 + 1e-9:
        message = f"the shares add up to {total:.6g}. Lower them to add up to at most 1."
        raise InputError.at("mechanism.level_shares", message)
