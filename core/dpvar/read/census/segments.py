"""Census tables that come in several files: legacy segments, and one download for each table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census.codes import row_geoids
from dpvar.read.census.geography import only_names
from dpvar.read.census.kinds import KINDS
from dpvar.read.census.lines import race_columns
from dpvar.read.tables import Column, Findings, Sheet, as_mask, positions, quoted
from dpvar.read.tables.sheet import LEGACY_HEADER, LEGACY_SEGMENT, stack


def _lines(table: str, count: int) -> list[str]:
    return [f"{table}{line:04}" for line in range(1, count + 1)]


# The 2020 layout. Of the geographic header, only these fields are read.
_AREAS = {
    14: "COUNTY", 17: "COUSUB", 20: "SUBMCD", 26: "CONCIT", 29: "PLACE", 32: "TRACT", 33: "BLKGRP",
    34: "BLOCK", 35: "AIANHH", 36: "AIHHTLI", 40: "AITS", 44: "TTRACT", 45: "TBLKGRP", 46: "ANRC", 49: "CBSA",
    51: "CSA", 52: "METDIV", 53: "NECTA", 55: "CNECTA", 56: "NECTADIV", 62: "CD116", 63: "CD118",
    67: "SLDU18", 68: "SLDU22", 72: "SLDL18", 73: "SLDL22", 77: "VTD", 79: "ZCTA", 80: "SDELM", 81: "SDSEC",
    82: "SDUNI",
}  # fmt: skip
AREA_FIELDS = tuple(_AREAS.values())
GEOGRAPHY_FIELDS = _AREAS | {
    1: "STUSAB", 2: "SUMLEV", 4: "GEOCOMP", 7: "LOGRECNO", 8: "GEOID", 9: "GEOCODE", 86: "BASENAME",
    84: "ALAND", 85: "AWATER", 87: "NAME", 90: "POP100", 91: "HU100", 92: "INTPTLAT", 93: "INTPTLON",
    95: "PARTFLAG",
}  # fmt: skip
SEGMENTS = {
    "01": _lines("P001", 71) + _lines("P002", 73),
    "02": _lines("P003", 71) + _lines("P004", 73) + _lines("H001", 3),
    "03": _lines("P005", 10),
}
_HEADER_WIDTH, KEY_FIELDS = 97, 5


def is_legacy(sheet: Sheet) -> bool:
    if re.match(r"(PLST|SF1ST) +[A-Z]{2}\d{3}", "".join(sheet.names[:1])):
        message = "this is the fixed-width geographic header of 2000 or 2010, and only that of 2020 is read."
        raise InputError.at(sheet.name, f"{message} Download tables P1 to P4 from data.census.gov instead.")
    return sheet.names[:1] == ("column_1",) and sheet.rows > 0 and sheet.columns[0][0] == "PLST"


def name_legacy(sheet: Sheet) -> Sheet:
    """A legacy segment, with the names that its fields have by their position."""
    fields = {int(name.removeprefix("column_")) - 1: name for name in sheet.names}
    segment = sheet[fields[3]][0].zfill(2) if 3 in fields else ""
    last_filled = max(i for i, name in fields.items() if not sheet[name].blanks().all())

    def has_fields(count: int) -> bool:
        """Empty columns at the end do not matter."""
        return last_filled < count <= len(fields)

    if segment not in SEGMENTS and has_fields(_HEADER_WIDTH):
        kind, names = LEGACY_HEADER, GEOGRAPHY_FIELDS
    elif segment in SEGMENTS and has_fields(KEY_FIELDS + len(SEGMENTS[segment])):
        kind = LEGACY_SEGMENT
        names = {1: "STUSAB", 4: "LOGRECNO", **dict(enumerate(SEGMENTS[segment], KEY_FIELDS))}
    else:
        message = f"its rows have {len(fields)} fields, but 2020's legacy files have 97, 149, 152 or 15."
        raise InputError.at(sheet.name, f"{message} If the file is truncated, download it again.")
    columns = tuple(sheet[fields[i]] for i in names)
    return replace(sheet, format=kind, names=tuple(names.values()), columns=columns)


def side_by_side(sheets: Sequence[Sheet], level: str | None, findings: Findings) -> Sheet:
    """One sheet with the columns of them all. Files with the same columns, as of two states, are stacked."""
    alike: dict[frozenset[str], list[Sheet]] = {}
    for sheet in sheets:
        alike.setdefault(frozenset(map(loose_key, sheet.names)), []).append(sheet)
    first, *others = sorted(map(stack, alike.values()), key=lambda sheet: not sheet.find("SUMLEV"))
    if first.format == LEGACY_SEGMENT:
        message = "a legacy segment has no geography of its own."
        raise InputError.at(first.name, f"{message} Send the geographic header (xxgeo2020.pl) along with it.")
    if not others:
        return first
    by_record = all(sheet.find("LOGRECNO") and sheet.find("STUSAB") for sheet in (first, *others))
    keys, merged = _keys(first, by_record, level, findings), first
    for other in others:
        own = _keys(other, by_record, level, findings)
        rows = _rows_among(first, keys, other, own, findings)
        _rows_among(other, own, first, keys, findings)
        findings.check()
        merged = _widened(merged, other.take(rows), findings)
    return merged


def _keys(sheet: Sheet, by_record: bool, level: str | None, findings: Findings) -> Column:
    """What names a row in every one of the files."""
    if by_record:
        state, record = (sheet[sheet.require(name)].text() for name in ("STUSAB", "LOGRECNO"))
        keys = Column.of(pc.binary_join_element_wise(state, pc.utf8_ltrim(record, "0"), " record "))
    elif name := only_names(sheet):
        keys = sheet[name]
    else:
        name, geoids = row_geoids(sheet, level, findings)
        # A prefix may be in one file alone. What it says is kept, since a county and a district share codes.
        kinds = pa.array(KINDS).take(geoids.kinds.clip(0))
        read = pc.binary_join_element_wise(kinds, geoids.digits.text(), " ")
        keys = Column.of(pc.if_else(geoids.kinds >= 0, read, sheet[name].text()))
    findings.add_repeats(sheet, None, keys, "Send each row once.")
    return keys


def _rows_among(sheet: Sheet, keys: Column, other: Sheet, other_keys: Column, findings: Findings) -> Ints:
    rows = positions(keys.text(), other_keys.text())
    remedy = "If that file is truncated, or is for other geographies, download it again."
    absent = np.flatnonzero(rows < 0)
    findings.add_rows(sheet, absent, None, lambda i: f"{quoted(keys[i])} is not in {other.name}. {remedy}")
    return rows


def _widened(sheet: Sheet, other: Sheet, findings: Findings) -> Sheet:
    """With the other's columns too. A line of a table that both have must be the same in both."""
    keys = set(map(loose_key, sheet.names))
    added = [name for name in other.names if loose_key(name) not in keys]
    message = f"this differs from the same line in {sheet.name}. Send files of one release."
    for name in race_columns(other.names).values():
        if own := sheet.find(name):
            differing = np.flatnonzero(as_mask(pc.not_equal(sheet[own].text(), other[name].text())))
            findings.add_rows(other, differing, name, lambda _: message)
    columns = (*sheet.columns, *(other[name] for name in added))
    return replace(
        sheet,
        names=(*sheet.names, *added),
        columns=columns,
        labels={**other.labels, **sheet.labels},
        file_name=f"{sheet.file_name} {other.file_name}",
        lent={**sheet.lent, **dict.fromkeys(added, other.origin)},
    )
