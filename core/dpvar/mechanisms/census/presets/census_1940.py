"""The 2019 TopDown code's settings for the 1940 census, which the talk's experiments used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dpvar.errors import InputError
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.base import parse
from dpvar.spec.preset import PresetSpec
from dpvar.spec.release import ROOT, AttributeSpec
from dpvar.spec.topdown import TopDownSpec

LEVELS = ("state", "county", "district")
STATES = 49
HOUSEHOLD_CAP, GROUP_QUARTERS_CAP = 99, 99_999


def expanded(release: Release, preset: PresetSpec) -> Release:
    """The settings are cut down to the upload's levels and attributes."""
    tree = release.tree
    if tree.leaf_depth > len(LEVELS):
        message = f"census-1940 has three levels beneath the nation, but got {tree.leaf_depth}."
        raise InputError.at("levels", f"{message} Add up the lower ones, or write out a `topdown`.")
    warnings = ["The talk gives no budget shares, so these are the ones in the Bureau's 2019 code."]
    levels = _solved_levels(tree, release.spec.top_level, warnings)
    mechanism = _mechanism(preset, release.schema, levels, release.geographies.column_names, warnings)
    top_depth = tree.levels.index(levels[0])
    return replace(release, mechanism=mechanism, top_depth=top_depth, warnings=(*release.warnings, *warnings))


def description() -> dict[str, Any]:
    names = ("hhgq", "voting_age", "hispanic", "citizen", "race")
    schema = Schema(tuple(Attribute(name, ("household",)) for name in names))
    preset = PresetSpec(type="preset", name="census-1940", epsilon=1)
    return {
        "name": preset.name,
        "description": (
            "The 2019 TopDown code's settings for the 1940 census. It needs `epsilon` (shown here at 1), and "
            "takes any attributes. Columns of `geographies` named `<hhgq category>_units` give bounds."
        ),
        "levels": list(LEVELS),
        "attributes": [AttributeSpec(name=name) for name in names],
        "mechanism": _mechanism(preset, schema, [ROOT, *LEVELS], ["household_units"], []),
    }


def _solved_levels(tree: Tree, top_level: str | None, warnings: list[str]) -> list[str]:
    """The levels from the top one down to the leaves."""
    # Enumeration districts go by many names, so whatever lies beneath the county is taken to be one.
    levels = (*LEVELS[:-1], tree.levels[-1] if tree.levels[-1] not in (ROOT, *LEVELS) else LEVELS[-1])
    given = list(tree.levels[1:])
    first = levels.index(given[0]) if given and given[0] in levels else 0
    if given != list(levels[first : first + len(given)]):
        message = (
            f"the preset needs consecutive levels out of {', '.join(levels)}, but got {', '.join(given)}."
        )
        raise InputError.at("levels", f"{message} Rename them, or add the level that is skipped.")
    top = top_level or _top_level(tree)
    if top == ROOT and first > 0:
        raise InputError.at("top_level", f'without states the nation cannot be the top. Use "{given[0]}".')
    if top != ROOT:
        warnings.append(
            f"The upload is taken to hold each {top} in full, and each is solved alone, without the "
            "measurements and invariants of the levels above it."
        )
    if first + len(given) < len(levels) and given:
        warnings.append(
            f"The upload stops at {given[-1]}. The shares of the levels beneath it are left unspent."
        )
    return list(tree.levels[tree.levels.index(top) :])


def _top_level(tree: Tree) -> str:
    if tree.levels[1:2] == LEVELS[:1] and tree.size(1) >= STATES:
        return ROOT
    if tree.leaf_depth == 1:
        return tree.levels[1]
    message = "this is not the whole nation, and its errors depend on which geographies you have all of."
    raise InputError.at("top_level", f"{message} Name the highest level that you have in full.")


def _mechanism(
    preset: PresetSpec, schema: Schema, levels: list[str], columns: Sequence[str], warnings: list[str]
) -> TopDownSpec:
    hhgq = [name for name in schema.names if name == "hhgq"]
    types = schema.attributes[schema.names.index("hhgq")].categories if hhgq else ("household",)
    household = "household" if "household" in types else types[0]
    if not hhgq:
        warnings.append(
            "There is no hhgq axis, so everyone is in a household, and `hhgq` measures the total."
        )
    elif household != "household":
        warnings.append(
            f'No hhgq category is called "household", so the first, "{household}", stands for it.'
        )
    bounds = [
        {
            "column": f"{kind}_units",
            "where": {name: [kind] for name in hhgq},
            "lower": 1,
            "upper": HOUSEHOLD_CAP if kind == household else GROUP_QUARTERS_CAP,
        }
        for kind in types
    ]
    settings = {
        "type": "topdown",
        "neighbors": "bounded",
        "noise": "geometric",
        "epsilon": preset.epsilon,
        "level_shares": dict.fromkeys(levels, "1/4") | (preset.level_shares or {}),
        "invariants": [{"level": level} for level in levels if level in (ROOT, "state")][-1:],
        "nonnegative": preset.nonnegative,
        "integer": preset.integer,
        "measurements": [
            {"name": "detailed", "by": list(schema.names), "share": 0.1},
            {"name": "hhgq", "by": hhgq, "share": 0.225},
            {"name": "other_attributes", "by": [n for n in schema.names if n != "hhgq"], "share": 0.675},
        ],
        "bounds": _with_units(bounds, preset, columns, warnings),
    }
    return parse(TopDownSpec, settings, "mechanism")


def _with_units(
    wanted: Sequence[dict[str, Any]], preset: PresetSpec, columns: Sequence[str], warnings: list[str]
) -> list[dict[str, Any]]:
    """Those of the bounds for which the geography list has unit counts."""
    if not preset.nonnegative:
        warnings.append("With `nonnegative` off, the bounds from unit counts are left out too.")
        return []
    if missing := [bound["column"] for bound in wanted if bound["column"] not in columns]:
        warnings.append(
            f"`geographies` has no column {', '.join(missing)}, so the bounds from those unit counts are "
            "left out, and noise can put people where there are no such units."
        )
    return [bound for bound in wanted if bound["column"] in columns]
