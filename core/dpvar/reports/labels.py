"""Places and categories as the console names them. Both take their words from labels.json."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from dpvar.census.geography import STATES
from dpvar.census.products import PRESETS
from dpvar.census.variables import line_named
from dpvar.summary import ReleaseSummary

_WORDS: dict[str, dict[str, str]] = json.loads((files("dpvar.reports") / "labels.json").read_bytes())
ANSWERS = _WORDS["answers"]
_IN_A_STATE = ("county", "place", "county_subdivision")
"""Their names recur from state to state."""


class Labels:
    def __init__(self, release: ReleaseSummary) -> None:
        races = next((axis.categories for axis in release.attributes if axis.name == "race"), None) or ()
        # "White" means white alone only where people of several races have categories of their own.
        self._has_census_races = any(race == "two_or_more" or "+" in race for race in races)
        self._preset = release.preset if release.preset in PRESETS else None
        # Other countries have states with codes of two digits too.
        self._is_american = release.levels[:1] == ["state"] and bool(
            release.levels[1:2] == ["county"] or self._preset
        )
        self.category = cache(self._category)

    def _category(self, attribute: str, category: str) -> str:
        if attribute == "variable" and self._preset:
            return line_named(category).label
        return category_label(attribute, category, self._has_census_races)

    def place(self, row: Mapping[str, Any]) -> str:
        level, geography, geoid, name = (
            row[key] for key in ("level", "geography", "geoid", "geography_name")
        )
        if level == "root":
            return "The whole table"
        if name and re.fullmatch(r"[0-9.]+", name):
            name = f"{level_label(level)} {name}"
        if not geoid or not self._is_american:
            return str(name or geography)
        state, code = STATES.get(geoid[:2]), geography.rpartition("/")[2]
        if level == "state":
            return str(name or state or geography)
        if level == "tract" and re.fullmatch("[0-9]{6}", code):
            code = f"{int(code) / 100:.2f}".removesuffix(".00")
        name = name or f"{level_label(level)} {code}"
        is_unsaid = state and level in _IN_A_STATE and not f", {name}".endswith(f", {state}")
        return f"{name}, {state}" if is_unsaid else str(name)


def level_label(level: str) -> str:
    return "Geography" if level == "root" else _capital(_WORDS["levels"].get(level, level.replace("_", " ")))


def attribute_label(name: str) -> str:
    return _WORDS["attributes"].get(name) or _readable(name)


def category_label(attribute: str, category: str, has_census_races: bool = False) -> str:
    if attribute == "race_ethnicity" and category.startswith("nh_"):
        return f"{_race_label(category[3:]) or _readable(category[3:])}, not Hispanic"
    race = _race_label(category) if attribute == "race" and has_census_races else None
    return race or _WORDS["categories"].get(f"{attribute} {category}") or _readable(category)


def group_label(group: str) -> str:
    race, _, ending = group.partition("_")
    if race in _WORDS["races"] and ending in _WORDS["group_endings"]:
        return f"{_WORDS['races'][race]} {_WORDS['group_endings'][ending]}"
    return _WORDS["groups"].get(group) or _readable(group)


def _race_label(category: str) -> str | None:
    races = [_WORDS["races"].get(race, "") for race in category.split("+")]
    if not all(races):
        return _WORDS["categories"].get(f"race {category}")
    return " + ".join(races) if races[1:] else f"{races[0]} alone"


def _readable(name: str) -> str:
    """Only a name written for a program, in lower case with underscores, is reworded."""
    if not re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)+|[a-z]{2,}", name):
        return name
    spaced = re.sub(r"(?<=\d)_(?=\d)", " to ", re.sub(r"(?<=\d)_plus$", " and over", name), count=1)
    return _capital(spaced.replace("_", " "))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
