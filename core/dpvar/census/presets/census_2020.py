"""The production settings of the 2020 census's P.L. 94-171 redistricting file, for persons."""

from collections.abc import Sequence
from typing import Any

from dpvar.census.presets.adaptation import Expansion, Preset, solved_levels, topdown, unit_bounds
from dpvar.census.presets.census_2020_schema import COMBINED, FULL, complete, grouped
from dpvar.census.vocabulary import HHGQ, LEVELS, RACES
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import PresetSpec
from dpvar.spec.release import ROOT, AttributeSpec, ReleaseSpec
from dpvar.spec.topdown import TopDownSpec

RHO = (542 / 339) ** 2
STATES = 51
UNIT_CAP = 99_999

# Source: the Bureau's DAS_2020_Redistricting_Production_Code. Columns run from the nation to blocks.
_ALL_LEVELS = (ROOT, *LEVELS)
_LEVEL_SHARES = (104, 1440, 447, 687, 1256, 165)
_DENOMINATORS = (4097, 4097, 4097, 4102, 4099, 4097)
_SMALL = (26, 6, 10, 5, 3, 5)
_MEASUREMENTS = {
    "total": ((), (0, 3773, 3126, 1567, 1705, 5)),
    "race": (("race",), (52, 6, 10, 8, 3, 9)),
    "hispanic": (("hispanic",), _SMALL),
    "voting_age": (("voting_age",), _SMALL),
    "hhgq": (("hhgq",), _SMALL),
    "hhgq_major": (("hhgq_major",), _SMALL),
    "voting_age_by_hispanic": (("voting_age", "hispanic"), _SMALL),
    "hispanic_by_race": (("hispanic", "race"), (130, 12, 28, 1933, 1055, 21)),
    "voting_age_by_race": (("voting_age", "race"), (130, 12, 28, 20, 9, 21)),
    "voting_age_by_hispanic_by_race": (("voting_age", "hispanic", "race"), (442, 34, 101, 67, 24, 71)),
    "detailed": (tuple(FULL), (3213, 230, 754, 482, 1288, 3945)),
}
_TWO_PASS_LEVELS = ("state", "county", "tract", "block_group")
# The detail is the last of the nested margins and is also listed itself, so it counts twice.
_NESTING = ("hhgq", "hispanic", "race", "voting_age")
_ROUNDING = (*(_NESTING[:length] for length in range(1, 5)), _NESTING)


def expand(
    spec: ReleaseSpec, preset: PresetSpec, schema: Schema, tree: Tree, columns: Sequence[str]
) -> Expansion:
    warnings = [
        "This is not the production run: the Bureau regrouped blocks into block groups of its own and split "
        "geographies at tribal boundaries, and the published geography shows neither."
    ]
    levels = solved_levels(spec, tree, LEVELS, STATES, warnings)
    schema = complete(schema, [axis.categories is not None for axis in spec.attributes], warnings)
    return Expansion(_mechanism(preset, schema, levels, columns, warnings), schema, levels[0], warnings)


def describe() -> Preset:
    schema = Schema(tuple(Attribute(name, categories) for name, categories in FULL.items()))
    columns = ["housing_units", *(f"{kind}_units" for kind in HHGQ[1:])]
    preset = PresetSpec(type="preset", name="census-2020-pl94")
    return Preset(
        name="census-2020-pl94",
        description=(
            "The production settings of the 2020 redistricting file, for persons. It adapts to part of the "
            "country, fewer levels and fewer attributes, and lists each approximation in `warnings`."
        ),
        levels=list(LEVELS),
        attributes=[AttributeSpec(name=name, categories=list(labels)) for name, labels in FULL.items()],
        mechanism=_mechanism(preset, schema, list(_ALL_LEVELS), columns, []),
    )


def _mechanism(
    preset: PresetSpec, schema: Schema, levels: list[str], columns: Sequence[str], warnings: list[str]
) -> TopDownSpec:
    axes = {axis.name: axis for axis in schema.attributes}
    recodes = _recodes(axes)
    present = {*axes, *(recode["name"] for recode in recodes)}

    def remaining(by: Sequence[str]) -> list[str]:
        if COMBINED in axes and "race" in by:
            by = [COMBINED, *(name for name in by if name != "hispanic")]
        return [name for name in by if name in present]

    def by_level(numerators: Sequence[int], denominators: Sequence[int]) -> dict[str, str]:
        fractions = zip(_ALL_LEVELS, numerators, denominators, strict=True)
        return {level: f"{top}/{bottom}" for level, top, bottom in fractions if top and level in levels}

    rounding = [remaining(by) for by in _ROUNDING]
    passes = [
        {
            "levels": [level for level in levels if level in _TWO_PASS_LEVELS],
            "least_squares": [["total"], list(_MEASUREMENTS)[1:]],
            "rounding": [[[]], rounding],
        },
        {
            "levels": [level for level in levels if level not in _TWO_PASS_LEVELS],
            "rounding": [[[], *rounding]],
        },
    ]
    has_nursing = "voting_age" in axes and "hhgq" in axes and "nursing" in axes["hhgq"].categories
    return topdown(
        preset,
        levels,
        by_level(_LEVEL_SHARES, [4099] * len(_ALL_LEVELS)),
        noise="discrete_gaussian",
        rho=preset.rho or RHO,
        recodes=recodes,
        measurements=[
            {"name": name, "by": remaining(by), "share": by_level(shares, _DENOMINATORS)}
            for name, (by, shares) in _MEASUREMENTS.items()
        ],
        structural_zeros=[{"hhgq": ["nursing"], "voting_age": ["under_18"]}] if has_nursing else [],
        bounds=_bounds(preset, axes, columns, warnings),
        passes=[entry for entry in passes if entry["levels"]],
        rounder="2020",
        move_only_child_share=True,
        failsafe=False,
    )


def _recodes(axes: dict[str, Attribute]) -> list[dict[str, Any]]:
    major = {"household": HHGQ[:1], "institutional": HHGQ[1:5], "noninstitutional": HHGQ[5:]}
    origin = {"not_hispanic": [f"nh_{race}" for race in RACES], "hispanic": [f"h_{race}" for race in RACES]}
    return [
        {"name": name, "attribute": attribute, "groups": grouped(axes[attribute], groups)}
        for name, attribute, groups in (("hhgq_major", "hhgq", major), ("hispanic", COMBINED, origin))
        if attribute in axes
    ]


def _bounds(
    preset: PresetSpec, axes: dict[str, Attribute], columns: Sequence[str], warnings: list[str]
) -> list[dict[str, Any]]:
    housing = {"column": "housing_units", "upper": UNIT_CAP}
    if "hhgq" in axes:
        facilities = [
            {"column": f"{kind}_units", "where": {"hhgq": [kind]}, "lower": 1, "upper": UNIT_CAP}
            for kind in axes["hhgq"].categories
            if kind != "household"
        ]
        return unit_bounds(
            [housing | {"where": {"hhgq": ["household"]}}, *facilities], preset, columns, warnings
        )
    return unit_bounds([housing | {"exempt_occupied": True}], preset, columns, warnings)
