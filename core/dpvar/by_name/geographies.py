"""Finding a geography in a state's header, by its name or its GEOID, and the blocks that make it up.

A geography's blocks are those that have every code that its own row has. That is checked against the row's
counts, so no summary level needs a rule of its own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints, concatenated_ranges
from dpvar.by_name.state import State, state_of
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.states import POSTAL_CODES, state_code
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError, suggestion
from dpvar.read.census.segments import AREA_FIELDS
from dpvar.read.census.state_file import BLOCK_LEVEL
from dpvar.read.tables import as_mask, matches, positions
from dpvar.release.content import text_keys

_STATE_PARTS = {"aian_area": "280", "zcta": "871", "metro_area": "320", "metro_division": "323"}
_STATE_PARTS |= {"combined_statistical_area": "340"}
SUMMARY_LEVELS = (
    dict(zip(LEVELS, ("040", "050", "140", "150", BLOCK_LEVEL), strict=True))
    | {level: kind.summary_levels[0] for level, kind in AREA_KINDS.items()}
    | _STATE_PARTS
)
"""Those that have a name, and that a name is looked for in. Any other goes by its number."""
_IN_A_STATE = {"100": BLOCK_LEVEL, "101": BLOCK_LEVEL, "250": "280", "310": "320", "314": "323", "330": "340"}
_IN_A_STATE |= {"860": "871"}
_PREFIXED = re.compile(r"(\d{3})\w{2,4}US(\S+)")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Candidate:
    name: str
    level: str
    geoid: str
    """With its summary level, so that it names this geography alone."""
    counties: list[str]
    state: str

    def __str__(self) -> str:
        counties = self.counties * (self.level not in ("state", "county"))
        where = f"in {counties[0]}{' and others' * (len(counties) > 1)}, " if counties else ""
        return f"{self.name} ({self.level.replace('_', ' ')}, {where}{self.state}): {self.geoid}"


class AmbiguousError(InputError):
    """A name could be several places."""

    candidates: Sequence[Candidate] = ()


@dataclass(frozen=True, eq=False)
class Listed:
    """Rows of a state's header."""

    state: State
    rows: Ints

    def texts(self, field: str) -> pa.StringArray:
        return self.state.header[field].take(self.rows)

    def where(self, chosen: Bools | Ints | slice) -> "Listed":
        return Listed(self.state, self.rows[chosen])

    @property
    def names(self) -> pa.StringArray:
        """An area that reaches into another state says that this is a part of it."""
        names = self.texts("NAME")
        is_part = matches(self.texts("PARTFLAG"), "^P$") & ~matches(names, r"\(part\)")
        return pc.if_else(is_part, pc.binary_join_element_wise(names, "(part)", " "), names)

    def blocks(self) -> tuple[Ints, Ints]:
        """For each block of each geography, in their order: which geography, and which block."""
        header, parts = self.state.header, []
        codes = np.column_stack([header[field].to_numpy()[self.rows] for field in AREA_FIELDS])
        patterns, which = np.unique(codes > 0, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            keys, own = np.zeros(len(header.table), np.uint64), np.flatnonzero(which.ravel() == number)
            for field in np.array(AREA_FIELDS)[pattern].tolist():
                keys += header[field].to_numpy() * text_keys([field])
            wanted = keys[self.rows[own]]
            order = np.flatnonzero(np.isin(keys[: header.blocks], wanted))
            order = order[np.argsort(keys[order], kind="stable")]
            first, stop = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
            parts.append((np.repeat(own, stop - first), order[concatenated_ranges(first, stop)]))
        owners, blocks = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(owners, kind="stable")
        return owners[order], blocks[order]

    def of_blocks(self) -> Ints:
        """For geographies that do not overlap: the one that each of the state's blocks is in, or -1."""
        found, (owners, blocks) = np.full(self.state.header.blocks, -1), self.blocks()
        found[blocks] = owners
        return found

    def add_up(self, owners: Ints, blocks: Ints) -> Bools:
        """Which geographies' blocks add up to their own row, in every line of every table."""
        sums, found = self.state.header["SUM"].to_numpy(), np.zeros(len(self.rows), np.uint64)
        np.add.at(found, owners, sums[blocks])
        return np.asarray((found == sums[self.rows]) & (np.bincount(owners, minlength=len(found)) > 0))


def summary_level(level: str) -> str:
    if re.fullmatch(r"\d{3}", level):
        return _IN_A_STATE.get(level, level)
    if (key := re.sub(r"[ -]", "_", level.strip().lower())) not in SUMMARY_LEVELS:
        raise InputError.at("level", f'"{level}" is not a level. {suggestion(key, SUMMARY_LEVELS)}')
    return SUMMARY_LEVELS[key]


def level_name(code: str) -> str:
    return next((name for name, own in SUMMARY_LEVELS.items() if own == code), f"summary_level_{code}")


def at_level(state: State, level: str) -> Listed:
    """In the order of their GEOIDs."""
    code = summary_level(level)
    found = Listed(state, np.flatnonzero(as_mask(pc.equal(state.header["SUMLEV"], code))))
    if not len(found.rows):
        message = f"the Census Bureau's file for {STATES[state.code]} lists no {level_name(code)}."
        raise InputError.at("level", f"{message} Choose another level.")
    return found.where(pc.sort_indices(found.texts("GEOCODE")).to_numpy())


def rows_of(state: State, levels: pa.StringArray, codes: pa.StringArray) -> Ints:
    """The row for each summary level and GEOID, or -1. An area of the nation stands for the state's part."""
    national = positions(levels, pa.array(_IN_A_STATE))
    levels = pc.if_else(national >= 0, pa.array(_IN_A_STATE.values()).take(national.clip(0)), levels)
    needs_state = (national >= 0) & ~as_mask(pc.equal(levels, BLOCK_LEVEL))
    wanted = pc.binary_join_element_wise(levels, pc.if_else(needs_state, state.code, ""), codes, "")
    return positions(wanted, pc.binary_join_element_wise(state.header["SUMLEV"], state.header["GEOCODE"], ""))


def split_name(text: str, states: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name and those of the geographies around it; and the states to look in, which its end may give."""
    *parts, last = (part.strip() for part in re.split("[,;]", text))
    postal = re.sub(r"(?i) (metro|micro) (area|division)$| csa$", "", last).split("-")
    if (code := state_code(last)) in STATES and (parts or not last.isdecimal() or len(last) == 2):
        if states and code not in states:
            raise InputError.at("state", f'"{text}" names another state. Remove one of the two.')
        return parts or [f"0400000US{code}"], [code]
    if parts and all(one.upper() in POSTAL_CODES.values() for one in postal):  # As a metro area's name ends.
        return [f"{', '.join(parts)}, {last}"], sorted(map(state_code, postal))
    if states:
        return [*parts, last], list(states)
    digits = (
        found[2] if (found := _PREFIXED.fullmatch(last)) and found[1] not in ("250", "310", "860") else last
    )
    if not parts and re.match(r"\d\d\w", digits) and digits[:2] in STATES:
        return [last], [digits[:2]]
    if parts:
        state_of(last, "name")
    raise InputError.at("name", f'"{text}" does not say which state it is in. Write it like "Oak Park, IL".')


def find(parts: Sequence[str], states: Sequence[State], level: str | None) -> list[Listed]:
    """The one geography that a name stands for: a row, or one in each state that it reaches into."""
    found = [
        _named(state, ", ".join(parts), level) for state in states
    ]  # A name may have a comma of its own.
    if parts[1:] and not any(len(some.rows) for some in found):
        found = [_named(state, parts[0], level) for state in states]
        for outer in parts[1:]:
            found = [within(some, _named(some.state, outer, None)) for some in found]
    groups: dict[tuple[str, str], list[Listed]] = {}
    for some in found:
        for i, (code, geoid) in enumerate(
            zip(*(some.texts(f).to_pylist() for f in ("SUMLEV", "GEOCODE")), strict=True)
        ):
            key = code, geoid[2:] if code in _STATE_PARTS.values() else geoid
            groups.setdefault(key, []).append(some.where(slice(i, i + 1)))
    if not groups:
        raise InputError.at("name", _unknown(parts, states, level))
    first, *others = groups.values()
    # A village and its township may be one and the same.
    if len(others) < _MOST_LISTED and all(_content(other) == _content(first) for other in others):
        return first
    candidates = [_described(one) for one, *_ in list(groups.values())[:_MOST_LISTED]]
    more = f"\n  and {len(groups) - _MOST_LISTED:,} more" * (len(groups) > _MOST_LISTED)
    message = f'"{", ".join(parts)}" could be any of these. Give its full name, its county or its GEOID.'
    error = AmbiguousError.at("name", message + "".join(f"\n  {one}" for one in candidates) + more)
    error.candidates = candidates
    raise error


def within(some: Listed, outer: Listed) -> Listed:
    """Those that have a block in any of `outer`."""
    if not len(some.rows) or not len(outer.rows):
        return some.where(slice(0))
    owners, blocks = some.blocks()
    return some.where(np.unique(owners[np.isin(blocks, outer.blocks()[1])]))


def matching(some: Listed, search: str) -> Listed:
    """Those whose name holds the text, or whose GEOID starts with it. Names that start with it come first."""
    at = pc.find_substring(_folded(some.texts("NAME")), _folded(pa.array([search]))[0].as_py()).to_numpy()
    found = np.flatnonzero((at >= 0) | as_mask(pc.starts_with(some.texts("GEOCODE"), search.strip())))
    return some.where(found[np.argsort(at[found] != 0, kind="stable")])


def _named(state: State, name: str, level: str | None) -> Listed:
    """By GEOID, or else by its name with or without its kind. Levels keep their usual order."""
    header, wanted = state.header, [summary_level(level)] if level else list(SUMMARY_LEVELS.values())
    if prefixed := _PREFIXED.fullmatch(name):
        rows = rows_of(state, pa.array([prefixed[1]]), pa.array([prefixed[2]]))
        return Listed(state, rows[rows >= 0])
    ranks = positions(header["SUMLEV"], pa.array(wanted))
    rows = np.flatnonzero((ranks >= 0) & as_mask(pc.equal(header["GEOCODE"], name)))
    # Blocks are most of a header, and are searched only for a name that could be theirs.
    first = 0 if re.fullmatch(r"(?i)(block )?\d{4}", name) else header.blocks
    among = first + np.flatnonzero(ranks[first:] >= 0)
    key = _folded(pa.array([name]))[0]
    if not len(rows):
        named = [as_mask(pc.equal(_folded(header[field].take(among)), key)) for field in ("NAME", "BASENAME")]
        rows = among[named[0] | named[1]]
    # "New York, NY" is not the state, and precincts are often named for their town.
    if len(others := rows[~matches(header["SUMLEV"].take(rows), "^(040|700)$")]):
        rows = others
    return Listed(state, rows[np.argsort(ranks[rows], kind="stable")])


def _folded(names: pa.StringArray) -> pa.StringArray:
    """Without case, accents, punctuation or "(part)"."""
    bare = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(names, "NFKD")), r"\(part\)|\pM", "")
    bare = pc.replace_substring_regex(bare, r"\bsaint\b", "st")
    bare = pc.replace_substring_regex(bare, "^census tract", "tract")
    return pc.replace_substring_regex(
        pc.replace_substring_regex(bare, r"(\d)\.(\d)", r"\1_\2"), r"[^\pL\d_]", ""
    )


def _content(parts: Sequence[Listed]) -> list[tuple[str, list[int]]]:
    """The blocks that hold anyone or any home."""
    found = [(one.state, one.blocks()[1]) for one in parts]
    return [(state.code, own[state.header["SUM"].to_numpy()[own] != 0].tolist()) for state, own in found]


def _described(one: Listed) -> Candidate:
    code, geoid, name = (one.texts(field)[0].as_py() for field in ("SUMLEV", "GEOID", "NAME"))
    counties = within(at_level(one.state, "county"), one).texts("NAME").to_pylist()
    return Candidate(name, level_name(code), geoid, counties, POSTAL_CODES[one.state.code])


def _unknown(parts: Sequence[str], states: Sequence[State], level: str | None) -> str:
    message = f'the 2020 census has no "{", ".join(parts)}" in {" or ".join(STATES[s.code] for s in states)}.'
    if level:
        return f"{message[:-1]} at the level {level}. For those in a place, give it as `--within`."
    header = states[0].header
    named = positions(header["SUMLEV"], pa.array(["050", "160", "060", "280", "320", "970"])) >= 0
    hint = suggestion(parts[0].title(), pc.unique(header["BASENAME"].filter(named)).to_pylist())
    return f"{message} {hint if hint.startswith('Did') else 'Check its spelling, or give its GEOID.'}"
