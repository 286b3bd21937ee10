"""Whether a table is of the 2020 census. A preset needs evidence, and any sign against it wins."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dpvar.census.geography import EARLIER_COUNTIES, STATES, could_be_county
from dpvar.census.products import PERSONS_PRESET, TENURE_PRESET, UNITS_PRESET
from dpvar.census.states import COUNTIES, POPULATIONS
from dpvar.census.vocabulary import LEVELS
from dpvar.keys import column_key
from dpvar.read.census.kinds import KINDS, levels_of
from dpvar.read.census.reader import Recognised
from dpvar.read.release import UploadedTable
from dpvar.read.tables import Sheet, matches, quoted
from dpvar.read.tables.sheet import LEGACY_HEADER
from dpvar.spec.release import ReleaseSpec

_YEAR = r"(?<!\d)(?:19[5-9]|20[0-4])\d(?!\d|-\d\d-\d\d)"
_NOT_COUNTED = (
    r"(^|_)(acs|est|estimate[sd]?|proj|project(ed|ions?)|adj|adjusted|reallocated|cvap|demonstration)(_|\d|$)"
)
_SHORT_YEAR = r"(?<![a-z])(?:pl|cb|cen|census|dec|pop|(?:tab)?blocks?|bg|tracts?|vtds?)([01]0)(?!\d)"
_SUMMARY_FILE = r"(?<![a-z])(sf|summary_file)_?[1-4](?!\d)"
_DATED = "(census_?|data_?)?(year|yr)|vintage"
_SOURCE = "(data_?)?(source|src|set)|census|decennial|decade|survey|product|program|release|period"
_NAMES_A_SOURCE = r"(?i)census(?! (tract|area|block|sub|desig))|decennial|\b(sf ?1|acs\d?)\b"
_FEW_SOURCES = 20
_CAMEL_CASE = r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_MARGIN = r"(^|_)(moe|margins?_of_error|se|std_?err(or)?|standard_error)(_|\d|$)"
_EARLIER_CODES = (
    r"(geo_?id|blockid|(tract|blkgrp|block)ce|(state|county|cousub|place)fp|name(lsad)?|vtdst|zcta5?(ce)?)"
    r"_?(20)?[01]0"
)
_STATE_CODES = {name.casefold(): code for code, name in STATES.items()} | {code: code for code in STATES}
_OF_HOMES = (UNITS_PRESET, TENURE_PRESET)
_NEARLY_ALL = 0.8
"""No state grew by a quarter from 2010 to 2020, so a whole state of 2010 is above this share."""


def how_to_vouch(preset: str) -> str:
    """The remedy for a table that may be of the 2020 census, but does not show it."""
    what = "housing units" if preset in _OF_HOMES else "people"
    checking = "To check its values against the Bureau's and get their margins, run `dpvar annotate` on it. "
    return (
        f"{checking * (preset in (PERSONS_PRESET, UNITS_PRESET))}If you know that these are its counts of "
        f'{what}, unchanged, vouch for them: add "mechanism": {{"type": "preset", "name": "{preset}"}} to '
        "the release."
    )


def signs_in_words(sheet: Sheet, counted: list[str]) -> Iterator[str]:
    """What tells against 2020 in a sheet's name, titles and columns. `counted` are those that are read."""
    labels = [sheet.labels.get(name, "") for name in counted]
    texts = {"the file's name": sheet.file_name, "its title": sheet.title}
    texts |= {"the heading of its counts": " ".join([*counted, *labels])}
    for where, text in [*texts.items(), *_sources(sheet, counted)]:
        words = column_key(f"{text} {re.sub(_CAMEL_CASE, ' ', text)}")
        years = re.findall(_YEAR, text) + [f"20{year}" for year in re.findall(_SHORT_YEAR, words)]
        if years and "2020" not in years:
            yield f"{where} has the year {years[0]}."
        if re.search(_SUMMARY_FILE, words) and not years:
            yield f"{where} speaks of a summary file, and the last of those were of 2010."
        if word := re.search(_NOT_COUNTED, words):
            yield f"{where} has {quoted(word[2])}, which is no word for the census's own counts."
    for name in sheet.names:
        key, values = column_key(name), sheet[name].values
        if re.search(_MARGIN, key) and matches(values, r"\d").any():
            yield f"{quoted(name)} holds margins of error, and the census's tables have none."
        if re.fullmatch(_EARLIER_CODES, key) and not sheet.find("GEOID20", "STATEFP20"):
            yield f"{quoted(name)} holds the codes of an earlier census."
        if re.fullmatch(_DATED, key) and not matches(values, r"^(2020(\.0)?)?$").all():
            yield f"{quoted(name)} is not 2020 throughout."


def _sources(sheet: Sheet, counted: list[str]) -> Iterator[tuple[str, str]]:
    """Where a column says what its rows are from, and what it says."""
    for name in sheet.names:
        if name not in counted and len(sheet[name].values) <= _FEW_SOURCES:
            for text in sheet[name].values.to_pylist():
                if re.fullmatch(_SOURCE, column_key(name)) or re.search(_NAMES_A_SOURCE, text):
                    yield f"the column {quoted(name)}", text


def signs_in_counts(sheet: Sheet, table: UploadedTable) -> Iterator[str]:
    """What tells against 2020 in a table's counties, and in the totals of its states."""
    counties = _counties(table)
    for county in sorted(EARLIER_COUNTIES.intersection(counties)):
        yield f"the county {county} no longer existed in 2020."
    is_on_spine = table.tree.levels[-1] in (*LEVELS, "county_subdivision", "voting_district")
    for state, total, stated in _states(table):
        published = POPULATIONS[state]
        has_all = is_on_spine and sum(county[:2] == state for county in counties) >= COUNTIES[state]
        is_whole = table.tree.levels[-1] == "state" or (has_all and table.tree.levels[-1] == "county")
        if total > published or is_whole or (has_all and total > _NEARLY_ALL * published):
            stated = total
        elif sheet.format == LEGACY_HEADER:
            continue  # Its layout is of 2020 alone, and a state's row above a few counties is not read.
        if stated not in (None, published):
            yield f"{STATES[state]} has {stated:,.0f} people here, and the 2020 census counted {published:,}."


def evidence_for(found: Recognised, table: UploadedTable) -> str | None:
    """What shows a table to be of 2020, given the user's word on the year and no sign against it."""
    if found.is_published:
        return "Its columns are named as the Bureau, or one who republishes its tables, names them."
    states, levels = _states(table), table.tree.levels[1:]
    are_known = levels and levels[-1] in KINDS and set(levels) <= set(levels_of(levels[-1]))
    whole = sum(total == POPULATIONS[state] for state, total, _ in states)
    if are_known and whole == table.tree.size(1) and all(map(could_be_county, _counties(table))):
        return "It is of the 2020 census: each of its states adds up to the published population."
    return None


def _counties(table: UploadedTable) -> list[str]:
    """Their five digits, where the table has those."""
    if table.tree.levels[1:3] != LEVELS[:2]:
        return []
    codes = (name.replace("/", "")[-5:] for name in table.tree.ids[2].to_pylist())
    return [code for code in codes if re.fullmatch("[0-9]{5}", code)]


def _states(table: UploadedTable) -> list[tuple[str, float, float | None]]:
    """Each state's code, the sum of its rows, and the total in its own row; if the table counts everyone."""
    preset = table.spec.mechanism.preset if isinstance(table.spec, ReleaseSpec) else None
    tree = table.tree
    if not preset or preset.universe or preset.name in _OF_HOMES or "state" not in tree.levels[1:2]:
        return []
    firsts = tree.descendant_starts(1, tree.leaf_depth)[:-1]
    totals = np.add.reduceat(table.leaves.totals(), firsts)
    has_rows = "state_total" in table.geographies.column_names
    stated = table.geographies["state_total"].take(firsts) if has_rows else pa.nulls(len(firsts))
    return [
        (code, total, float(own) if own and own.isdecimal() else None)
        for name, total, own in zip(tree.ids[1].to_pylist(), totals, stated.to_pylist(), strict=True)
        if (code := _STATE_CODES.get(name.casefold()))
    ]
