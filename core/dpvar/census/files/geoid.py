"""GEOIDs: the Census Bureau's codes for a place and its ancestors, run together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.tables.codes import ROUNDED, SCIENTIFIC, plain_digits
from dpvar.tables.column import Column, as_mask, distinct_rows, matches, positions
from dpvar.tables.findings import Findings
from dpvar.tables.places import Places
from dpvar.tables.sheet import Sheet, listing, quoted

GEOID_COLUMNS = ("geoid", "geoid20", "geoid10", "geocode", "blockid", "fips")
CODE_WIDTHS = dict(zip(LEVELS, (2, 3, 6, 1, 4), strict=True))
GEOID_WIDTHS = (0, 2, 5, 11, 12, 15)
"""By depth, from the nation. A block's own code starts with its block group's."""
OTHER_AREA, DAMAGED = -1, -2

_SUMMARY_LEVELS = {"010": 0, "040": 1, "050": 2, "140": 3, "150": 4, "100": 5, "101": 5, "750": 5}
_DEPTH_OF_LENGTH = {2: 1, 5: 2, 11: 3, 12: 4, 15: 5, 1: 1, 4: 2, 10: 3, 14: 5}
# The states whose code starts with a zero, each with the highest code among its counties.
_LAST_COUNTY = {"1": 133, "2": 290, "4": 27, "5": 149, "6": 115, "8": 125, "9": 190}


@dataclass(frozen=True, eq=False)
class Geoids:
    """Each row's GEOID without a prefix, and its depth: 0 to 5, `OTHER_AREA` or `DAMAGED`."""

    digits: Column
    depths: Ints


def depth_of(level: str) -> int | None:
    keys = [loose_key(name) for name in LEVELS]
    return keys.index(loose_key(level)) + 1 if loose_key(level) in keys else None


def level_depths(levels: Sequence[str]) -> list[int]:
    """The depth of each of a spec's levels, which must be the Bureau's, in its order."""
    depths = [depth_of(level) or 0 for level in levels]
    if 0 in depths or depths != sorted(set(depths)):
        message = f"a GEOID splits into {listing(LEVELS)}, but got {listing(levels)}."
        raise InputError.at(
            "levels", f"{message} Use those names in that order, or give each level a column."
        )
    return depths


def split(geoids: Column, levels: Sequence[str]) -> tuple[Column, ...]:
    """A code for each level. It takes in the digits of any level above that is left out."""
    codes, start = [], 0
    for depth in level_depths(levels):
        start = min(start, GEOID_WIDTHS[3])
        codes.append(geoids.replaced(pc.utf8_slice_codeunits(geoids.values, start, GEOID_WIDTHS[depth])))
        start = GEOID_WIDTHS[depth]
    return tuple(codes)


def places_of(sheet: Sheet, levels: Sequence[str], column: str, geoids: Column) -> Places:
    firsts, of_row = distinct_rows([geoids], sheet.rows)
    places = Places(sheet, tuple(levels), (column,) * len(levels), (), firsts, of_row, from_geoids=True)
    return places.recoded(split(geoids.take(firsts), levels))


def joined(codes: pa.Table) -> pa.StringArray:
    """The GEOIDs that `split` made these codes from."""
    depths = level_depths(codes.column_names)
    parts = [column.combine_chunks() for column in codes.columns]
    if depths[-2:] == [4, 5]:
        parts[-2] = pc.utf8_slice_codeunits(parts[-2], 0, -1)
    return pc.binary_join_element_wise(*parts, "")


def read_geoids(sheet: Sheet, name: str, texts: Column, level: str | None, findings: Findings) -> Geoids:
    """GEOIDs with or without a prefix. `level` is the deepest that is wanted, if that is known."""
    pattern = r"^(?:(?P<summary>\d{3})(?:\w\w)?(?P<part>\w\w)US)?(?P<digits>.*?)(?:\.0+)?$"
    parts = pc.extract_regex(plain_digits(texts.values), f"(?s){pattern}")
    summary, digits = parts.field("summary"), parts.field("digits")
    lengths = pc.utf8_length(digits).to_numpy()
    prefixed = as_mask(pc.not_equal(summary, ""))

    depths = np.full(len(digits), DAMAGED, np.int8)
    for length, depth in _DEPTH_OF_LENGTH.items():
        depths[lengths == length] = depth
    depths[_short_block_groups(sheet, digits, ~prefixed, lengths, level)] = 4
    stated = np.array([*_SUMMARY_LEVELS.values(), OTHER_AREA])[positions(summary, pa.array(_SUMMARY_LEVELS))]
    depths[prefixed] = np.where(as_mask(pc.equal(parts.field("part"), "00")), stated, OTHER_AREA)[prefixed]

    missing = np.array(GEOID_WIDTHS)[depths] - lengths
    short = (depths > 0) & (missing == 1) & matches(digits, r"^[1-9]\d*$")
    depths[(depths > 0) & ~short & ((missing != 0) | ~matches(digits, r"^\d+$"))] = DAMAGED
    if short.any():
        example = digits.filter(short)[0].as_py()
        findings.warn(
            f"{sheet.name}, column {quoted(name)}: lost leading zeros were restored, "
            f'as in "0{example}" for "{example}".'
        )
        digits = pc.if_else(short, pc.binary_join_element_wise("0", digits, ""), digits)
    damaged = texts.rows_where(depths == DAMAGED)
    findings.add_rows(sheet, damaged, name, lambda row: _damage(sheet[name][row]))
    return Geoids(texts.replaced(digits), depths[texts.index])


def _short_block_groups(
    sheet: Sheet, digits: pa.Array, bare: Bools, lengths: Ints, level: str | None
) -> Bools:
    """Which codes of 11 digits are block groups that lost a zero, and not tracts."""
    eleven = bare & (lengths == 11) & matches(digits, r"^[0-9]+$")
    possible: Bools = eleven.copy()
    possible[eleven] = [
        0 < int(code[1:4]) <= _LAST_COUNTY.get(code[0], 0) for code in digits.filter(eleven).to_pylist()
    ]
    if not eleven.any() or (possible != eleven).any() or (lengths == 10).any():
        return np.zeros(len(eleven), np.bool_)
    if (lengths >= 12).any():
        tracts = pc.utf8_slice_codeunits(digits.filter(lengths >= 12), 0, 11)
        return np.logical_and(possible, positions(digits, tracts) < 0)
    if level is None:
        example = quoted(digits.filter(eleven)[0].as_py())
        message = f"GEOIDs such as {example} could be tracts, or block groups that lost a leading zero."
        raise InputError.at(sheet.name, f'{message} End `levels` with "tract" or with "block_group".')
    return possible & (depth_of(level) == 4)


def _damage(text: str) -> str:
    if matches(pa.array([text]), SCIENTIFIC)[0]:
        return f"{quoted(text)} {ROUNDED}"
    return (
        f"{quoted(text)} is not a GEOID, which has 2, 5, 11, 12 or 15 digits. "
        "Correct it, or remove the row if it is a total or a note."
    )


def chosen_depth(sheet: Sheet, geoids: Geoids, levels: Sequence[str] | None) -> int:
    """The one summary level to read: the last of `levels` if the file has it, or else its deepest."""
    present = {int(depth) for depth in np.flatnonzero(np.bincount(geoids.depths[geoids.depths >= 0]))}
    if not present:
        message = f"no row is for one of the levels {listing(LEVELS)}, on which the noise was added."
        raise InputError.at(sheet.name, f"{message} Send blocks, and ask for other places as `areas`.")
    wanted = level_depths(levels)[-1] if levels else None
    if wanted is not None and wanted > max(present):
        found = ("the nation", *(f"the level {level}" for level in LEVELS))[max(present)]
        message = f"its GEOIDs go down to {found}, but `levels` goes down to {LEVELS[wanted - 1]}."
        raise InputError.at(sheet.name, f"{message} Shorten `levels`, or send the smaller geographies.")
    return wanted if wanted is not None and wanted in present else max(present)
