"""Fits an upload's attributes to those of the 2020 redistricting file."""

import math
from collections.abc import Mapping, Sequence

from dpvar.census.vocabulary import HHGQ, HISPANIC, RACES, SINGLE_RACES, VOTING_AGE
from dpvar.errors import InputError, suggestion
from dpvar.release.schema import Attribute, Schema

FULL = {"hhgq": HHGQ, "voting_age": VOTING_AGE, "hispanic": HISPANIC, "race": RACES}

COMBINED = "race_ethnicity"
"""One attribute in place of `hispanic` and `race`, as redistricting tools tabulate them."""

_MULTIPLE = RACES[len(SINGLE_RACES) :]
_FINEST = FULL | {COMBINED: tuple(f"{prefix}_{race}" for prefix in ("nh", "h") for race in RACES)}

# The coarser categories that published tables use, and the preset's own that each stands for.
COARSER: dict[str, dict[str, tuple[str, ...]]] = {
    "hhgq": {"group_quarters": HHGQ[1:], "institutional": HHGQ[1:5], "noninstitutional": HHGQ[5:]},
    "race": {"two_or_more": _MULTIPLE},
    COMBINED: {
        "hispanic": tuple(f"h_{race}" for race in RACES),
        "nh_two_or_more": tuple(f"nh_{race}" for race in _MULTIPLE),
    },
}


def complete(schema: Schema, declared: Sequence[bool], warnings: list[str]) -> Schema:
    """The schema with every category that got noise. A declared order is kept, and the rest follow it."""
    attributes = []
    for i, axis in enumerate(schema.attributes):
        if axis.name not in _FINEST:
            message = f'census-2020-pl94 has no attribute "{axis.name}". {suggestion(axis.name, _FINEST)}'
            raise InputError.at(f"attributes[{i}].name", message)
        categories = _categories(axis, f"attributes[{i}]", warnings)
        first = axis.categories if declared[i] else ()
        attributes.append(Attribute(axis.name, tuple(dict.fromkeys([*first, *categories]))))
    covered = set(schema.names)
    if COMBINED in covered:
        if covered & {"race", "hispanic"}:
            raise InputError.at("attributes", f"{COMBINED} stands for `race` and `hispanic`. Remove those.")
        covered |= {"race", "hispanic"}
        warnings.append(
            f"{COMBINED} does not show race alone, so the race measurements are taken on it whole."
        )
    if "hhgq" not in covered:
        warnings.append(
            "There is no hhgq axis, so everyone is taken to live in a household. Each measurement keeps its "
            "variance and its pass, on the axes that remain."
        )
    for name in [name for name in FULL if name not in covered | {"hhgq"}]:
        warnings.append(_understated(f"There is no {name} axis, so each cell", len(FULL[name])))
    return Schema(tuple(attributes))


def _categories(axis: Attribute, place: str, warnings: list[str]) -> list[str]:
    finest, coarser = _FINEST[axis.name], COARSER.get(axis.name, {})
    owner: dict[str, str] = {}
    for category in axis.categories:
        if category not in finest and category not in coarser:
            hint = suggestion(category.lower(), [*coarser, *finest])
            raise InputError.at(place, f'"{category}" is not a {axis.name} category of the preset. {hint}')
        for part in coarser.get(category, (category,)):
            if owner.setdefault(part, category) != category:
                raise InputError.at(place, f'"{category}" and "{owner[part]}" overlap. Keep one of the two.')
        if category in coarser:
            warnings.append(_understated(f'The {axis.name} category "{category}"', len(coarser[category])))
    return list(dict.fromkeys(owner.get(part, part) for part in finest))


def _understated(subject: str, parts: int) -> str:
    return (
        f"{subject} stands for {parts} of the preset's categories, but gets one cell's noise. "
        f"That understates its noise by a factor of up to {math.sqrt(parts):.1f}."
    )


def grouped(axis: Attribute, groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The axis's categories under groups of the finest ones. A coarser one goes where its first part does."""
    coarser = COARSER.get(axis.name, {})
    found = {
        name: [category for category in axis.categories if coarser.get(category, (category,))[0] in parts]
        for name, parts in groups.items()
    }
    return {name: members for name, members in found.items() if members}
