"""What bare GEOIDs stand for. Five digits may be a county, a ZIP area or a senate district."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.census.geography import AREA_KINDS, ISLAND_AREAS, STATES, could_be_county
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.tables import Column, Findings, Sheet, as_mask, matches, quoted

KINDS = ("nation", *LEVELS, *AREA_KINDS)
CODE_WIDTHS = dict(zip(LEVELS, (2, 3, 6, 1, 4), strict=True)) | {k: v.width for k, v in AREA_KINDS.items()}
_ON_THE_SPINE = (0, 2, 5, 11, 12, 15)  # A block's own code starts with its block group's.
GEOID_WIDTHS = (*_ON_THE_SPINE, *(_ON_THE_SPINE[kind.scope] + kind.width for kind in AREA_KINDS.values()))
"""For each of `KINDS`."""

# In NHGIS, PPMF, the Census API, the geographic header and TIGER. The newest districts come first.
CODE_COLUMNS = {
    "state": ("STATEA", "TABBLKST", "STATEFP", "STATEFP20", "STATEFP10", "state"),
    "county": ("COUNTYA", "TABBLKCOU", "COUNTYFP", "COUNTYFP20", "COUNTYFP10", "county"),
    "tract": ("TRACTA", "TABTRACTCE", "TABTRACT", "TRACTCE", "TRACTCE20", "TRACTCE10", "tract"),
    "block_group": ("BLKGRPA", "BLCK_GRPA", "TABBLKGRPCE", "TABBLKGRP", "block_group", "BLKGRP", "BLKGRPCE"),
    "block": ("BLOCKA", "TABBLK", "BLOCKCE", "BLOCKCE20", "BLOCKCE10", "block"),
    "place": ("PLACEA", "PLACEFP", "PLACEFP20", "place"),
    "county_subdivision": ("COUSUBA", "COUSUBFP", "COUSUBFP20", "COUSUB", "county_subdivision"),
    "voting_district": ("VTDA", "VTDST20", "VTDST", "VTD", "voting_district"),
    **{
        f"{grades}_school_district": (
            *(f"{header}A", header, f"{header}LEA", f"{tiger}LEA", f"{tiger}LEA20"),
            *(f"school district ({grades})", f"{grades}_school_district"),
        )
        for grades, header, tiger in (
            ("unified", "SDUNI", "UNSD"),
            ("elementary", "SDELM", "ELSD"),
            ("secondary", "SDSEC", "SCSD"),
        )
    },
    "congressional_district": (
        *(f"CD{congress}{end}" for congress in (121, 120, 119, 118, 116) for end in ("", "A", "FP")),
        *("CDA", "CDCURRA", "CDFP", "congressional_district"),
    ),
    **{
        f"state_{chamber}_district": (
            *(f"{header}{end}" for end in ("28", "26", "24", "22", "18", "18A", "A", "ST", "ST20", "")),
            *(f"state legislative district ({which} chamber)", f"state_{chamber}_district"),
        )
        for chamber, header, which in (("senate", "SLDU", "upper"), ("house", "SLDL", "lower"))
    },
    "aian_area": (
        *("AIANHHA", "AIANHH", "AIANNHCE", "AIANNHCE20"),
        *("american indian area/alaska native area/hawaiian home land", "aian_area"),
    ),
    "zcta": (
        *("ZCTAA", "ZCTA5A", "ZCTA5CE20", "ZCTA5CE", "ZCTA5", "ZCTA", "ZCTA20", "geoid_zcta"),
        *("GEOID_ZCTA5_20", "zip code tabulation area"),
    ),
}
NAME_COLUMNS = ("NAME", "NAME20", "Geographic Area Name", "NAMELSAD", "NAMELSAD20")

_END = r"(?:[,;]|$)"
NAME_PATTERNS = {
    "zcta": r"^ZCTA5? ?\d",
    "block": r"^Block \d",
    "block_group": r"^Block Group \d",
    "tract": r"^(Census )?Tract \d",
    "voting_district": r"(?i)^[^,;]*(voting district|\bVTD\b)",
    "congressional_district": r"^(Congressional|Delegate|Resident Commissioner) District",
    "state_senate_district": r"^[^,;]*(Senate|Senatorial) District",
    "state_house_district": r"^[^,;]*(House|Assembly|Legislative|Delegate) (Subd|D)istrict",
    "county": rf"^[^,;]* (County|Parish|Borough|Census Area|Municipio|Municipality|Planning Region){_END}",
    "place": rf"^[^;]* (city|town|village|borough|CDP|comunidad|zona urbana|\(balance\)){_END}",
    "county_subdivision": rf"^[^;]* (city|town|village|borough|township|CCD|UT|barrio|precinct){_END}",
    "elementary_school_district": r"^[^,;]*Elementary (School )?District",
    "secondary_school_district": r"^[^,;]*(High School|Secondary)",
    "unified_school_district": r"^[^,;]*\bSchools?\b",
    "aian_area": r"\b(Reservation|Trust Land|ANVSA|OTSA|SDTSA|TDSA|Rancheria|Hawaiian Home Land)\b",
}
UNREAD_NAMES = (
    r" (Metro|Micro|Urban|Urbanized|Statistical) Area\b| Urban Cluster\b"
    r"| (CSA|MSA|PUMA|NECTA|Metro Division)\b|\(part\)|^Remainder of "
)
_FILE_NAMES = {
    "voting_district": "vtd|precinct",
    "zcta": "zcta|zip_?code",
    "state_senate_district": "sldu|stleg_up",
    "state_house_district": "sldl|stleg_lo",
    "county_subdivision": "cousub|cty_sub",
    "place": "place",
}
SEND_BLOCKS = "Send their blocks, and ask for them as `areas`."


def unread_areas(sheet: Sheet, example: str) -> InputError:
    kinds = "such as metropolitan areas and parts of places"
    message = f"rows like {quoted(example)} are of a kind that is not read by itself, {kinds}."
    return InputError.at(sheet.name, f"{message} {SEND_BLOCKS}")


def name_parts(name: str) -> list[str]:
    """A geography's own name, and then each ancestor's."""
    return name.split("; " if "; " in name else ", ")


def plural(kind: str) -> str:
    if kind in AREA_KINDS:
        return AREA_KINDS[kind].plural
    return {"county": "counties", "nation": "the nation"}.get(kind, f"{kind.replace('_', ' ')}s")


def levels_of(kind: str) -> tuple[str, ...]:
    return AREA_KINDS[kind].levels if kind in AREA_KINDS else LEVELS[: KINDS.index(kind)]


def filled_column(sheet: Sheet, *names: str) -> str | None:
    """The first of these columns that is not blank throughout."""
    return next((name for name in map(sheet.find, names) if name and not sheet[name].blanks().all()), None)


def kind_of_codes(
    sheet: Sheet, name: str, codes: Column, level: str | None, findings: Findings
) -> str | None:
    """The kind of area that the sheet's bare GEOIDs are, or None if they are on the path from state to block.

    `codes` is blank in the rows that have none, and `level` is the last that the spec gives.
    """
    lengths = pc.utf8_length(codes.values).to_numpy() * matches(codes.values, r"^\d\S*$")
    if not lengths.any() or (lengths.max() >= GEOID_WIDTHS[4] and level not in AREA_KINDS):
        return None
    usual = int(np.bincount(lengths[lengths > 0]).argmax())
    fitting = [kind for kind in ("county", "tract", *AREA_KINDS) if _fits(kind, usual, int(lengths.max()))]
    if not fitting:
        return level if level in AREA_KINDS else None
    rows = codes.rows_where(lengths == usual)[:5000]
    sample, values = sheet.take(rows), codes.take(rows).text()
    valid = [kind for kind in fitting if _are_valid(kind, values)]
    shown = dict(_shown_kinds(sample, name, values, fitting))
    if level is None and "county" not in valid:
        shown.pop("county", None)  # Other areas are named after counties too.
        if not shown and len(values) > 1 and matches(values, r"^[1-4]\d{3}0$").all():
            raise unread_areas(sheet, values[0].as_py())
    if usual <= GEOID_WIDTHS[1] and not shown and level not in AREA_KINDS:
        return None
    if level is not None:
        asked = level if level in AREA_KINDS else fitting[0] if fitting[0] in LEVELS else ""
        if all(kind.endswith("school_district") for kind in (asked, *shown)):
            return asked
        shown = {asked: f"`levels` ends in {level}"} | shown if asked else shown
    if len(shown) > 1 and not all(kind.endswith("school_district") for kind in shown):
        (first, why), (second, why_not) = list(shown.items())[:2]
        message = f"the rows are {plural(first)}, since {why}; but {plural(second)}, since {why_not}."
        raise InputError.at(sheet.name, f"{message} Send one kind, with {_levels_option(second)}.")
    lost_zero = level in LEVELS and usual not in GEOID_WIDTHS[: len(LEVELS) + 1]
    # A zero is not restored if that gives no county, and the codes as they stand are of another kind.
    if shown and not (lost_zero and fitting[0] not in valid and set(valid) - {"zcta", "aian_area"}):
        kind = "unified_school_district" if len(shown) > 1 else next(iter(shown))
        findings.explain(f"Its codes are of {plural(kind)}: {shown.get(kind, 'their names say so')}.")
    else:
        kind = _without_evidence(sample, values[0].as_py(), valid, level, findings)
    return kind if kind in AREA_KINDS else None


def _levels_option(kind: str) -> str:
    return f"`levels` set to [{', '.join(map(quoted, levels_of(kind)))}]"


def _fits(kind: str, usual: int, longest: int) -> bool:
    """Whether codes of the usual length are of the kind's, or would be with their leading zeros."""
    width = GEOID_WIDTHS[KINDS.index(kind)]
    most_lost = {"zcta": 2, "aian_area": 3}.get(kind, 1)
    return width - most_lost <= usual <= width and (kind in LEVELS or longest <= width)


def _are_valid(kind: str, values: pa.StringArray) -> bool:
    """Whether each starts with a state and a county that exist, where the kind's codes do."""
    codes = pc.utf8_lpad(values, GEOID_WIDTHS[KINDS.index(kind)], "0")
    if kind in LEVELS or AREA_KINDS[kind].scope == 2:
        if not matches(codes, r"^\d+$" if kind in LEVELS else r"^\d{5}").all():
            return False
        # Eleven digits may be a block group that lost its zero. No tract is numbered below 1.00.
        readings = [codes, pc.utf8_lpad(codes, GEOID_WIDTHS[4], "0")] if kind == "tract" else [codes]
        return any(
            all(map(could_be_county, pc.utf8_slice_codeunits(reading, 0, 5).unique().to_pylist()))
            and not (kind == "tract" and matches(reading, r"^\d{5}0000(0[1-9]|[1-9])").any())
            for reading in readings
        )
    states = set(pc.utf8_slice_codeunits(codes, 0, 2).to_pylist())
    return not AREA_KINDS[kind].scope or states <= {*STATES, *ISLAND_AREAS}


def _shown_kinds(
    sheet: Sheet, name: str, codes: pa.StringArray, fitting: list[str]
) -> Iterator[tuple[str, str]]:
    """Each kind that the rows' names, or a column of the kind's own codes, show them to be; and how."""
    for kind in fitting:
        if (column := filled_column(sheet, *CODE_COLUMNS[kind])) and column != name:
            width = CODE_WIDTHS[kind]
            ends = pc.utf8_slice_codeunits(pc.utf8_lpad(codes, width, "0"), -width)
            if as_mask(pc.equal(ends, pc.utf8_lpad(sheet[column].text(), width, "0"))).all():
                yield kind, f"their GEOIDs end in the codes of {quoted(column)}"
                return
    if label := filled_column(sheet, *reversed(NAME_COLUMNS)):
        names = sheet[label].values
        if (unread := matches(names, UNREAD_NAMES)).mean() > 0.5:
            raise unread_areas(sheet, names.filter(unread)[0].as_py())
        for kind, pattern in NAME_PATTERNS.items():
            if kind in fitting and (named := matches(names, pattern)).any():
                yield kind, f"one is named {quoted(names.filter(named)[0].as_py())}"
                names = names.filter(~named)


def _without_evidence(
    sheet: Sheet, example: str, valid: list[str], level: str | None, findings: Findings
) -> str:
    """The kind, where only the codes themselves and the file's name can tell. The guess is never silent."""
    hinted = [kind for kind in valid if re.search(_FILE_NAMES.get(kind, "$^"), sheet.file_name.lower())]
    # Dave's Redistricting publishes no tracts.
    if "voting_district" in valid and re.search("20cens|2020total", loose_key(" ".join(sheet.names))):
        hinted = ["voting_district"]
    # Any four or five digits pass for a tribal area or a ZIP area, so it says nothing that they do.
    likely = hinted or [kind for kind in valid if kind in LEVELS]
    likely = likely or [kind for kind in valid if AREA_KINDS[kind].scope == 2]
    if not valid:
        return LEVELS[0]  # The reader names the rows that are wrong.
    if len(likely) != 1 or level is not None:
        options = "; ".join(f"{plural(kind)}, with {_levels_option(kind)}" for kind in valid)
        message = f"GEOIDs like {quoted(example)} are of no county or tract, and nothing says what they are."
        raise InputError.at(sheet.name, f"{message} Say which: {options}. For other kinds: {SEND_BLOCKS}")
    # Districts and ZIP areas have no FIPS codes.
    if (others := [kind for kind in valid if kind != likely[0]]) and not sheet.find("fips"):
        findings.guess(
            f"GEOIDs such as {quoted(example)} were taken for {plural(likely[0])}, by their length. "
            f"If they are {' or '.join(map(plural, others))}, the errors are wrong: correct `levels`."
        )
    findings.explain(f"Its codes fit the numbering of {plural(likely[0])}.")
    return likely[0]
