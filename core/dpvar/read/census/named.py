"""Geographies that have only their full names, as in "Census Tract 301, Bristol County, Rhode Island"."""

import re

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.geography import ISLAND_AREAS, STATES
from dpvar.read.census.geoid import OTHER_AREA
from dpvar.read.census.kinds import KINDS, NAME_PATTERNS, UNREAD_NAMES, levels_of, unread_areas
from dpvar.read.tables.column import matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.sheet import Sheet, quoted

_STATE_CODES = {name: code for code, name in (STATES | ISLAND_AREAS).items()}
# Cities that are in no county, and stand for one.
_INDEPENDENT = r"^(.* city, Virginia|(Baltimore|St\. Louis) city, M.*|Carson City,|District of Columbia,)"


def name_parts(name: str) -> list[str]:
    """A geography's own name, and then each ancestor's."""
    return name.split("; " if "; " in name else ", ")


def read_names(sheet: Sheet, column: str, findings: Findings) -> tuple[Ints, list[dict[str, str]]]:
    """Each row's kind, and its code at each level. A name stands for any code that it does not give."""
    names = sheet[column].text().to_pylist()
    if (unread := matches(sheet[column].text(), UNREAD_NAMES)).all():
        raise unread_areas(sheet, names[0])
    has_counties = any(re.search(NAME_PATTERNS["county"], name) for name in names)
    found = [_codes(name, has_counties) for name in names]
    message = "does not say where it is. Download the table as ZIP instead, which has GEOIDs."
    unknown = np.flatnonzero(~unread & [codes is None for codes in found])
    findings.add_rows(sheet, unknown, column, lambda row: f"{quoted(names[row])} {message}")
    findings.check()
    codes = [own or {} for own in found]
    return np.where(unread, OTHER_AREA, [KINDS.index([KINDS[0], *own][-1]) for own in codes]), codes


def _codes(name: str, has_counties: bool) -> dict[str, str] | None:
    parts = name_parts(name.replace("/", "-"))
    if name == "United States":
        return {}
    if name in _STATE_CODES:
        return {"state": _STATE_CODES[name]}
    is_city = has_counties and re.match(_INDEPENDENT, ", ".join(parts))
    for kind, pattern in NAME_PATTERNS.items():
        levels = levels_of(kind)
        if len(levels) == 1 and re.search(pattern, name) and parts[-1] not in _STATE_CODES:
            return {kind: re.sub(r"^ZCTA5? ?", "", parts[0])}
        if (re.search(pattern, name) or (kind == "county" and is_city)) and len(parts) == len(levels):
            if parts[-1] not in _STATE_CODES:
                return None
            codes = dict(zip(levels, [_STATE_CODES[parts[-1]], *parts[-2::-1]], strict=True))
            return codes | {
                level: _number(level, codes[level])
                for level in ("tract", "block_group", "block")
                if level in codes
            }
    return None


def _number(level: str, name: str) -> str:
    whole, _, suffix = name.rpartition(" ")[2].partition(".")
    return f"{whole:0>4}{suffix:0<2}" if level == "tract" else whole
