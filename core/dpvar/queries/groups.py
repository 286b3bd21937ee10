"""The Census Bureau's named groups, in whichever categories a release has.

Every person is one of 252 *kinds*, by origin, race and voting age. A category or a group is a set of kinds,
and a release can give a group if each of its cells lies wholly inside the group or wholly outside it.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import get_args

import numpy as np

from dpvar.arrays import Bools, Ints
from dpvar.census.vocabulary import COMBINED, HISPANIC, RACES, SINGLE_RACES, VOTING_AGE
from dpvar.errors import InputError
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.selection import GroupName

_IS_HISPANIC, _RACE, _IS_ADULT = np.indices((2, len(RACES), 2)).reshape(3, -1)
_HISPANIC, _ADULT, _SEVERAL = _IS_HISPANIC == 1, _IS_ADULT == 1, len(SINGLE_RACES) <= _RACE
_EVERYONE = np.ones(len(_RACE), bool)
_RACES: dict[str, Bools] = {race: np.equal(_RACE, i) for i, race in enumerate(RACES)}
_RACES["two_or_more"] = np.asarray(_SEVERAL)
_ORIGINS: dict[str, Bools] = dict(zip(HISPANIC, (~_HISPANIC, _HISPANIC), strict=True))
_AGES: dict[str, Bools] = dict(zip(VOTING_AGE, (~_ADULT, _ADULT), strict=True))
_COMBINED: dict[str, Bools] = {"hispanic": _HISPANIC} | {
    f"{prefix}{race}": kinds & origin
    for prefix, origin in (("", ~_HISPANIC), ("nh_", ~_HISPANIC), ("h_", _HISPANIC))
    for race, kinds in _RACES.items()
}
_GROUPS: dict[str, Bools] = {
    **_ORIGINS,
    "minority": _HISPANIC | ~_RACES["white"],
    "voting_age": _ADULT,
    "under_18": ~_ADULT,
    "two_or_more_races": _SEVERAL,
    **{f"{race}_alone": _RACES[race] for race in SINGLE_RACES},
    **{f"{race}_alone_not_hispanic": _RACES[race] & ~_HISPANIC for race in SINGLE_RACES},
    **{
        f"{race}_alone_or_in_combination": np.array([race in one.split("+") for one in RACES])[_RACE]
        for race in SINGLE_RACES
    },
}


def group_cells(schema: Schema, groups: Sequence[GroupName], place: str) -> Bools:
    """The cells of the people who are in all of the groups, in a shape that broadcasts to the schema's."""
    distinct, cells = _cells(schema)
    wanted = np.logical_and.reduce([_GROUPS[group] for group in groups])
    inside, outside = (cells & wanted).any(axis=-1), (cells & ~wanted).any(axis=-1)
    named = " and ".join(f'"{group}"' for group in groups)
    remedy = "Choose categories with `where`, or upload a table with more detail."
    if not wanted.any():
        raise InputError.at(place, f"nobody is both {named}. For people in either, use `any_of`.")
    if (inside & outside).any():
        labels = [
            f'{schema.names[i]} "{schema.attributes[i].categories[int(np.argmax(codes == code))]}"'
            for (i, codes), code in zip(distinct.items(), np.argwhere(inside & outside)[0], strict=True)
        ]
        who = f"of the people with {', '.join(labels)}" if labels else "people"
        raise InputError.at(place, f"this release does not show which {who} are {named}. {remedy}")
    # A table with one race for each person has no say on combinations.
    lacks_combinations = not (cells & _SEVERAL).any() and any("combination" in group for group in groups)
    if lacks_combinations or not inside.any():
        raise InputError.at(place, f"this release has no categories for {named}. {remedy}")
    shape = [size if i in distinct else 1 for i, size in enumerate(schema.shape)]
    return np.asarray(inside)[np.ix_(*distinct.values())].reshape(shape)


@lru_cache(maxsize=16)
def available_groups(schema: Schema) -> list[GroupName]:
    found = []
    for group in get_args(GroupName):
        with suppress(InputError):
            group_cells(schema, [group], "")
            found.append(group)
    return found


@lru_cache(maxsize=4)
def _cells(schema: Schema) -> tuple[dict[int, Ints], Bools]:
    """By Census axis: a code that categories of the same kinds share. And the kinds of each mix of codes."""
    distinct, cells = {}, _EVERYONE
    for i, axis in enumerate(schema.attributes):
        if (kinds := _kinds(axis)) is not None:
            kinds, distinct[i] = np.unique(kinds, axis=0, return_inverse=True)
            cells = cells[..., None, :] & kinds
    return distinct, cells


def _kinds(attribute: Attribute) -> Bools | None:
    """Of shape (categories, kinds). A label that is not the Bureau's holds whoever is in none that is."""
    readers: dict[str, Callable[[str], Bools | None]] = {
        "hispanic": _ORIGINS.get,
        "voting_age": _AGES.get,
        "age": _of_ages,
        "race": _COMBINED.get if "hispanic" in attribute.categories else _RACES.get,
        COMBINED: _COMBINED.get,
    }
    if attribute.name not in readers:
        return None
    found = [readers[attribute.name](label) for label in attribute.categories]
    rest = ~reduce(np.logical_or, (kinds for kinds in found if kinds is not None), ~_EVERYONE)
    if attribute.name == "age" or not rest.any():
        rest = _EVERYONE
    return np.array([rest if kinds is None else kinds for kinds in found])


def _of_ages(label: str) -> Bools | None:
    """For a label of whole years, such as 0-4, 20 or 85+."""
    if not (band := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3})|(\+))?", label)):
        return _AGES.get(label)
    first, last = int(band[1]), math.inf if band[3] else int(band[2] or band[1])
    return np.asarray((_ADULT & (last >= 18)) | (~_ADULT & (first < 18)))
