"""GEOIDs: the Census Bureau's codes for a geography and its ancestors, run together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints
from dpvar.census.geography import AREA_KINDS, could_be_county
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census.kinds import (
    CODE_COLUMNS,
    GEOID_WIDTHS,
    KINDS,
    NAME_PATTERNS,
    SEND_BLOCKS,
    filled_column,
    kind_of_codes,
    levels_of,
    plural,
)
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, listing, matches, quoted
from dpvar.read.tables.column import as_mask, distinct_rows, positions
from dpvar.read.tables.places import ROUNDED, SCIENTIFIC, plain_digits

# Those that have a prefix come first, since it says what a row is.
GEOID_COLUMNS = (
    *("geoidfq", "geoidfq20", "affgeoid", "affgeoid20", "geoid", "geoid20", "geoid10", "geocode", "blockid"),
    *("fips", "ucgid", "blockid10", "gisjoin"),
)
OTHER_AREA, DAMAGED = -1, -2
SUMMARY_LEVELS = {"010": 0, "040": 1, "050": 2, "140": 3, "150": 4, "100": 5, "101": 5, "750": 5} | {
    code: KINDS.index(level) for level, kind in AREA_KINDS.items() for code in kind.summary_levels
}
_PARTS = r"(?s)^(?:(?P<summary>\d{3})(?:\w\w)?(?P<part>\w\w)US)?(?P<digits>.*?)(?:\.0+)?$"
# NHGIS puts a zero after the state and after the county.
_GISJOIN = r"^G(?:(\d\d)0(?:(\d{3})0(\w{5,})?|(\w{2,3}|\d{5}))?|(\d{4,5}))$"
_SLASH = "\N{DIVISION SLASH}"
"""Stands for the slash in a precinct's code, since a plain one joins the codes in an id."""


@dataclass(frozen=True, eq=False)
class Geoids:
    """Each row's GEOID without a prefix, and its kind: a position in `KINDS`, `OTHER_AREA` or `DAMAGED`."""

    digits: Column
    kinds: Ints


def find_column(sheet: Sheet) -> str | None:
    """The column of GEOIDs. Of GEO_ID and GEOID, which must agree, the one with prefixes."""
    for key in GEOID_COLUMNS:
        named = (name for name in sheet.names if loose_key(name) == key)
        alike = [name for name in named if not sheet.rows or not sheet[name].blanks().all()]
        if not alike:
            continue
        first, *others = sorted(alike, key=lambda name: not matches(sheet[name].values, "US").any())
        for other in others:
            one, two = (
                pc.utf8_ltrim(_parts(sheet[name]).field("digits"), "0").take(sheet[name].index)
                for name in (first, other)
            )
            for row in np.flatnonzero(as_mask(pc.not_equal(one, two)))[:1].tolist():
                message = f"{quoted(first)} has {sheet[first][row]} here. Remove the wrong column."
                raise InputError.at(sheet.place(row, other), message)
        return first
    # With no column for the state, one named for a level may hold whole GEOIDs.
    for level in LEVELS[:0:-1] if sheet.rows and not sheet.find(*CODE_COLUMNS["state"]) else ():
        if name := sheet.find(level):
            width, values = GEOID_WIDTHS[KINDS.index(level)], sheet[name].values
            is_whole = matches(values, rf"^\d{{{width}}}$").any() and matches(values, r"^\d{4}").all()
            return name if is_whole else None
    return None


def _parts(texts: Column) -> pa.StructArray:
    plain = pc.replace_substring_regex(plain_digits(texts.values), _GISJOIN, r"\1\2\3\4\5")
    return pc.extract_regex(plain, _PARTS)


def kind_of(level: str) -> int | None:
    keys = [loose_key(name) for name in KINDS[1:]]
    return keys.index(loose_key(level)) + 1 if loose_key(level) in keys else None


def level_kinds(levels: Sequence[str]) -> list[int]:
    """The kind of each of a spec's levels, which must be the Bureau's, each within the one before."""
    kinds = [kind_of(level) or 0 for level in levels]
    path = levels_of(KINDS[kinds[-1]]) if kinds else ()
    if kinds != sorted(set(kinds)) or not all(KINDS[kind] in path for kind in kinds):
        known = path if kinds[-1] > len(LEVELS) else LEVELS
        message = f"a GEOID splits into {listing(known)}, but got {listing(levels)}."
        raise InputError.at("levels", f"{message} Use those in that order, or give each level a column.")
    return kinds


def split(geoids: Column, levels: Sequence[str]) -> tuple[Column, ...]:
    """A code for each level. It takes in the digits of any level above that is left out."""
    codes, start = [], 0
    for kind in level_kinds(levels):
        start = min(start, GEOID_WIDTHS[3])
        own = pc.utf8_slice_codeunits(geoids.values, start, GEOID_WIDTHS[kind])
        codes.append(geoids.replaced(pc.replace_substring(own, "/", _SLASH)))
        start = GEOID_WIDTHS[kind]
    return tuple(codes)


def places_of(sheet: Sheet, levels: Sequence[str], column: str, geoids: Column) -> SheetPlaces:
    firsts, of_row = distinct_rows([geoids], sheet.rows)
    places = SheetPlaces(sheet, tuple(levels), (column,) * len(levels), (), firsts, of_row, from_geoids=True)
    return places.recoded(split(geoids.take(firsts), levels))


def joined(codes: pa.Table) -> pa.StringArray:
    """The GEOIDs that `split` made these codes from."""
    parts = [column.combine_chunks() for column in codes.columns]
    if level_kinds(codes.column_names)[-2:] == [4, 5]:
        parts[-2] = pc.utf8_slice_codeunits(parts[-2], 0, -1)
    return pc.replace_substring(pc.binary_join_element_wise(*parts, ""), _SLASH, "/")


def read_geoids(sheet: Sheet, name: str, texts: Column, level: str | None, findings: Findings) -> Geoids:
    """GEOIDs with or without a prefix. `level` is the deepest that is wanted, if that is known."""
    # G and five digits are a ZIP area, or else a state, a zero and a congressional district.
    district = "congressional_district"
    if level != district and not filled_column(sheet, *CODE_COLUMNS[district]):
        texts = texts.replaced(pc.replace_substring_regex(texts.values, r"^G(\d{5})$", r"8600000US\1"))
    parts = _parts(texts)
    summary, digits = parts.field("summary"), parts.field("digits")
    lengths, prefixed = pc.utf8_length(digits).to_numpy(), as_mask(pc.not_equal(summary, ""))
    level = KINDS[kind] if level and (kind := kind_of(level)) else None

    area = kind_of_codes(sheet, name, texts.replaced(pc.if_else(prefixed, "", digits)), level, findings)
    kinds = np.full(len(digits), DAMAGED, np.int8)
    possible = [KINDS.index(above) for above in (levels_of(area) if area else LEVELS)]
    for lost in (1, 0):
        for kind in possible:
            kinds[lengths == GEOID_WIDTHS[kind] - lost] = kind
    if area is None:
        kinds[_short_block_groups(sheet, digits, ~prefixed, lengths, level)] = 4
    elif len(possible) == 1:
        kinds[:] = possible[0]
    stated = np.array([*SUMMARY_LEVELS.values(), OTHER_AREA])[positions(summary, pa.array(SUMMARY_LEVELS))]
    kinds[prefixed] = np.where(as_mask(pc.equal(parts.field("part"), "00")), stated, OTHER_AREA)[prefixed]

    widths = np.array(GEOID_WIDTHS)[kinds]
    is_national = np.isin(kinds, [KINDS.index(level) for level, kind in AREA_KINDS.items() if not kind.scope])
    # Districts' own codes may hold letters and dashes.
    is_district = (kinds > len(LEVELS)) & ~is_national
    is_code = np.where(is_district, matches(digits, r"^\d\d."), matches(digits, r"^\d+$"))
    could_be_short = (kinds > 0) & is_code & ~matches(digits, "^0")
    short = could_be_short & (lengths < widths) & (is_national | (lengths + 1 == widths))
    is_bad = (kinds > 0) & ~short & ((lengths != widths) | ~is_code)
    # Beside tracts or blocks, other areas are read only if they are asked for.
    is_unread = (kinds > len(LEVELS)) & (level not in AREA_KINDS and np.isin(kinds, (3, 4, 5)).any())
    kinds[is_bad] = np.where(is_unread, OTHER_AREA, DAMAGED)[is_bad]
    if short.any():
        example, width = digits.filter(short)[0].as_py(), widths[short][0]
        findings.warn(
            f"{sheet.name}, column {quoted(name)}: lost leading zeros were restored, "
            f'as in "{example.zfill(width)}" for "{example}".'
        )
        for width in np.unique(widths[short]).tolist():
            digits = pc.if_else(short & (widths == width), pc.utf8_lpad(digits, width, "0"), digits)
    damaged = texts.rows_where(kinds == DAMAGED)
    findings.add_rows(sheet, damaged, name, lambda row: _damage(sheet[name][row], area))
    return Geoids(texts.replaced(digits), kinds[texts.index])


def _short_block_groups(
    sheet: Sheet, digits: pa.Array, bare: Bools, lengths: Ints, level: str | None
) -> Bools:
    """Which codes of 11 digits are block groups that lost a zero, and not tracts."""
    eleven: Bools = bare & (lengths == 11) & matches(digits, r"^[0-9]+$")
    codes, none = digits.filter(eleven).to_pylist(), np.zeros(len(eleven), np.bool_)
    if not codes or (lengths == 10).any() or not all(could_be_county(f"0{code[:4]}") for code in codes):
        return none
    if (lengths >= 12).any():
        tracts = pc.utf8_slice_codeunits(digits.filter(lengths >= 12), 0, 11)
        return eleven & (positions(digits, tracts) < 0)
    if level is None and (label := sheet.find("NAME")):
        names = sheet[label].values
        level = next((kind for kind in LEVELS[2:4] if matches(names, NAME_PATTERNS[kind]).all()), None)
    if level is None and not all(could_be_county(code[:5]) for code in codes):
        level = "block_group"
    if level is None:
        message = f"GEOIDs like {quoted(codes[0])} could be tracts, or block groups that lost a leading zero."
        raise InputError.at(sheet.name, f'{message} End `levels` with "tract" or with "block_group".')
    return eleven if level == "block_group" else none


def _damage(text: str, area: str | None) -> str:
    if matches(pa.array([text]), SCIENTIFIC)[0]:
        return f"{quoted(text)} {ROUNDED}"
    if text.startswith("B_"):
        return (
            f"{quoted(text)} is a piece of a precinct that was split in Dave's Redistricting, and removing "
            "it would lose people. Send the state's blocks, with the plan as a block assignment file."
        )
    what = "a state, county, tract, block group or block, which has 2, 5, 11, 12 or 15 digits"
    if area:
        what = f"the other {plural(area)}, which have {GEOID_WIDTHS[KINDS.index(area)]} characters"
    remedy = "Correct it, or remove the row if it is a total, a note or of another kind."
    return f"{quoted(text)} is not a GEOID of {what}. {remedy}"


def chosen_kind(sheet: Sheet, kinds: Ints, levels: Sequence[str] | None) -> int:
    """The one summary level to read: the last of `levels` if the file has it, or else its deepest."""
    rows = np.bincount(kinds[kinds >= 0], minlength=len(KINDS))
    present = [KINDS[kind] for kind in np.flatnonzero(rows)]
    if not present:
        message = f"no row is of a kind that is read by itself: {', '.join(map(plural, KINDS[1:]))}."
        raise InputError.at(sheet.name, f"{message} {SEND_BLOCKS}")
    spine = [kind for kind in present if kind not in AREA_KINDS]
    if not levels:
        within = [kind for kind in present if kind in AREA_KINDS and {*spine} <= {KINDS[0], *levels_of(kind)}]
        return KINDS.index(max(within, key=lambda kind: rows[KINDS.index(kind)]) if within else spine[-1])
    wanted = KINDS[level_kinds(levels)[-1]]
    # Places do not fill their state, so only the levels of the spine are added up.
    if found := [kind for kind in (wanted, *spine[-1:]) if kind in present and wanted in levels_of(kind)]:
        return KINDS.index(found[0])
    message = f"its GEOIDs go down to the level {present[-1]}, but `levels` goes down to {wanted}."
    remedy = f"Set `levels` to [{listing(levels_of(present[-1]))}], or send other geographies."
    raise InputError.at(sheet.name, f"{message} {remedy}")
