"""What both presets do to fit an upload that is only part of the census."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from dpvar.errors import InputError
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.base import parse
from dpvar.spec.mechanism import PresetName, PresetSpec
from dpvar.spec.release import ROOT, AttributeSpec, ReleaseSpec
from dpvar.spec.topdown import TopDownSpec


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


@dataclass(frozen=True)
class Expansion:
    mechanism: TopDownSpec
    schema: Schema
    top_level: str
    warnings: list[str]


def solved_levels(
    spec: ReleaseSpec, tree: Tree, levels: Sequence[str], states: int, warnings: list[str]
) -> list[str]:
    """The levels from the top one down to the leaves. `levels` and `states` describe the whole census."""
    given = list(tree.levels[1:])
    first = levels.index(given[0]) if given and given[0] in levels else 0
    if given != list(levels[first : first + len(given)]):
        message = (
            f"the preset needs consecutive levels out of {', '.join(levels)}, but got {', '.join(given)}."
        )
        raise InputError.at("levels", f"{message} Rename them, or add the level that is skipped.")
    top = spec.top_level or _top_level(tree, states)
    if top == ROOT and first > 0:
        raise InputError.at("top_level", f'without states the nation cannot be the top. Use "{given[0]}".')
    if top != ROOT:
        advice = " If only a lower level is complete, set `top_level` to it, or the errors are too small."
        warnings.append(
            f"The upload is taken to hold each {top} in full, and each is solved alone, without the "
            "measurements and invariants of the levels above it." + ("" if spec.top_level else advice)
        )
    elif not given:
        warnings.append("The upload has no levels, so it is taken to be the whole nation.")
    if first + len(given) < len(levels) and given:
        warnings.append(
            f"The upload stops at {given[-1]}. The shares of the levels beneath it are left unspent, "
            "even where an only child would have passed its share up."
        )
    return list(tree.levels[tree.levels.index(top) :])


def _top_level(tree: Tree, states: int) -> str:
    if tree.leaf_depth == 0 or (tree.levels[1] == "state" and tree.size(1) >= states):
        return ROOT
    single = [level for depth, level in enumerate(tree.levels) if depth and tree.size(depth) == 1]
    return single[-1] if single else tree.levels[1]


def topdown(
    preset: PresetSpec, levels: Sequence[str], shares: Mapping[str, str], **fields: Any
) -> TopDownSpec:
    """The settings common to both presets, with `fields` and the user's overrides."""
    exact = [level for level in levels if level in (ROOT, "state")]
    expanded = {
        "type": "topdown",
        "neighbors": "bounded",
        "level_shares": {level: shares[level] for level in levels} | (preset.level_shares or {}),
        "invariants": [{"level": level} for level in exact[-1:]],
        "nonnegative": preset.nonnegative,
        "integer": preset.integer,
    }
    return parse(TopDownSpec, expanded | fields, "mechanism")


def unit_bounds(
    wanted: Sequence[dict[str, Any]], preset: PresetSpec, columns: Sequence[str], warnings: list[str]
) -> list[dict[str, Any]]:
    """Those of the preset's bounds for which the geography list has unit counts."""
    if not preset.nonnegative:
        warnings.append("With `nonnegative` off, the bounds from unit counts are left out too.")
        return []
    if missing := [bound["column"] for bound in wanted if bound["column"] not in columns]:
        warnings.append(
            f"`geographies` has no column {', '.join(missing)}, so the bounds from those unit counts are "
            "left out, and noise can put people where there are no such units."
        )
    return [bound for bound in wanted if bound["column"] in columns]
