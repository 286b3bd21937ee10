"""Block assignment files, as redistricting tools write them: a geography and its district on each row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from natsort import natsorted
from pydantic import BaseModel, ConfigDict

from dpvar.arrays import Bools, Floats, Ints
from dpvar.census.geography import AREA_KINDS
from dpvar.effort import checkpoint
from dpvar.errors import InputError, suggestion
from dpvar.keys import column_key
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.queries.areas import Membership, checked_membership
from dpvar.queries.labels import DISTRICT_COLUMN, lookalikes, plain_form
from dpvar.queries.names import UNKNOWN, geography_names
from dpvar.read.census.details import area_geoids
from dpvar.read.census.kinds import CODE_COLUMNS, GEOID_WIDTHS
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source
from dpvar.read.tables import Column, Sheet, as_mask, listing, matches
from dpvar.read.tables.plain import number_column, read_table
from dpvar.release.model import Release
from dpvar.spec.base import parse
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.query import Area, Member

_KNOWN_NAMES = {
    "geography": re.compile(r"geography|geo_?(id|code)(_tabblock)?_?\d*|(tab)?block_?(id|code)?_?\d*|id"),
    "area": DISTRICT_COLUMN,
    "weight": re.compile(r"weight|wt|afact|fraction"),
}
_EXPECTED = ("geoid", "geoid20", "blockid", "block", "geography", "district", "assignment", "area", "weight")
_NO_AREA = r"^(#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!))?$"
_SLACK = 1e-3
"""Weights are rounded in files, so those of one geography may add up to a little more or less than 1."""
_FAR_SMALLER = 0.5
"""Of the median district. Lawful plans differ by a tenth or so."""
AREA_COLUMNS = {column_key(name): level for level in AREA_KINDS for name in CODE_COLUMNS[level]}
AREA_COLUMNS["precinct"] = "voting_district"
PART_COLUMNS = ("statefp", "countyfp", "tractce", "blockce", "comptyp", "comptype")
"""These only repeat or refine what the other columns say."""


class AreasReply(BaseModel):
    """An assignment file, or shapes, as areas."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    areas: list[Area]
    """Ready to be a query's `areas`."""
    left_out: int
    """How many more the file has, which are not wholly in the release. Give this to a plan too."""
    warnings: list[str]
    """What the file leaves out."""


class Assigned(NamedTuple):
    """One of a file's many plans."""

    names: list[str]
    membership: Membership
    left_out: int


def assignment_table(source: Source, release: Release, spec: AssignmentSpec, limits: Limits) -> Sheet:
    areas = spec.area if isinstance(spec.area, list) else [spec.area]
    named = [name for name in (spec.geography, *areas, spec.weight) if name]
    expected = Expected(
        [*named, *release.tree.levels[1:], *_EXPECTED],
        optional_header=True,
        is_known=lambda text: bool(geography_names(release).find([text])[1][0] >= 0),
    )
    return read_table(source, expected, limits)


def many_plans(table: Sheet, release: Release, spec: AssignmentSpec) -> tuple[dict[str, Assigned], list[str]]:
    """By the names of their columns, with warnings. There are none if the table is of one plan."""
    geographies, areas, weight, warnings = _columns(table, release, spec, many=True)
    if len(areas) == 1 and not isinstance(spec.area, list):
        return {}, []
    ids = pc.binary_join_element_wise(*(table[name].text() for name in geographies), "/")
    outside = _outside(ids, release)
    rows = np.flatnonzero(~outside)
    inside = table.take(rows) if outside.any() else table
    weights = np.ones(len(rows)) if weight is None else _weights(inside, weight)
    found = checked_membership(
        release, np.arange(len(rows)), ids.take(rows).to_pylist(), weights, inside.place
    )
    warnings += [*table.warnings, *_coverage(inside, release, found)]
    plans = {}
    for area in areas:
        checkpoint()
        codes, owners = _without_missing(table[area].values), table[area].index.astype(np.int64)
        titles, is_area = codes.to_pylist(), ~matches(codes, r"(?i)^(z{2,})?$")
        _check_names(table, [title or f"none {i}" for i, title in enumerate(titles)], owners)
        is_whole = is_area & (np.bincount(owners, outside) == 0)
        if not is_whole.any():
            message = f'no district of "{area}" is wholly in the release. Fill the column in, or remove it.'
            raise InputError.at(table.name, message)
        kept = is_whole[owners[rows]]
        numbers = (np.cumsum(is_whole) - 1)[owners[rows][kept]]
        membership = Membership(numbers, found.depths[kept], found.nodes[kept], found.weights[kept])
        left_out = int(is_area.sum() - is_whole.sum())
        plans[table.labels[area]] = Assigned(codes.filter(is_whole).to_pylist(), membership, left_out)
    if spec.area is None and len({len(plan.names) + plan.left_out for plan in plans.values()}) > 1:
        raise _unclear(table, "area", " If it has a column for each plan, give a list of those.")
    return plans, warnings


def read_assignment(
    source: Source, release: Release, spec: AssignmentSpec, limits: Limits = DEFAULT_LIMITS
) -> AreasReply:
    """The file's areas, sorted as 1, 2, 10, with warnings. No row is dropped unreported."""
    return assigned_areas(assignment_table(source, release, spec, limits), release, spec)


def assigned_areas(table: Sheet, release: Release, spec: AssignmentSpec) -> AreasReply:
    if isinstance(spec.area, list):
        raise InputError.at("area", "only a districting summary takes several columns. Name one.")
    geographies, [area], weight, warnings = _columns(table, release, spec)
    ids = pc.binary_join_element_wise(*(table[name].text() for name in geographies), "/")
    codes = _without_missing(table[area].text())
    codes, notes = qualified_areas(table.names, area, codes, ids, table.separator)
    warnings += [*table.warnings, *notes]
    codes, notes = _without_unassigned(table, codes, ids, release)
    warnings += notes
    if (blank := matches(codes, "^$")).any():
        place = table.place(int(blank.argmax()))
        warnings.append(f"{place}: {blank.sum():,} rows like this one are in no area.")
    if blank.all():
        message = f'no row has a value in "{area}". Name the column of districts as `area`.'
        raise InputError.at(table.name, message)
    assigned = np.flatnonzero(~blank)
    table, ids, labels = table.take(assigned), ids.take(assigned), codes.take(assigned).dictionary_encode()
    titles, owners = labels.dictionary.to_pylist(), labels.indices.to_numpy().astype(np.int64)
    warnings += _check_names(table, titles, owners)
    outside = _outside(ids, release)
    is_whole = np.bincount(owners, outside) == 0
    if outside.any() and is_whole.any():
        warnings.append(_about_the_rest(table.place(int(outside.argmax())), titles, owners, outside))
        table, ids, owners = table.take(np.flatnonzero(~outside)), ids.filter(~outside), owners[~outside]
    names = ids.to_pylist()
    weights = np.ones(table.rows) if weight is None else _weights(table, weight)
    membership = checked_membership(release, owners, names, weights, table.place)
    warnings += _coverage(table, release, membership)

    members = [
        name if share == 1 else Member(geography=name, weight=share)
        for name, share in zip(names, weights.tolist(), strict=True)
    ]
    groups = np.split(np.argsort(owners, kind="stable"), np.bincount(owners, None, len(titles)).cumsum()[:-1])
    areas = [
        parse(Area, {"name": label, "members": [members[i] for i in rows]}, table.place(int(rows[0])))
        for label, rows, whole in zip(titles, groups, is_whole, strict=True)
        if whole
    ]
    areas = natsorted(areas, key=lambda area: area.name)
    return AreasReply(areas=areas, left_out=len(titles) - len(areas), warnings=warnings)


def _without_missing(codes: pa.StringArray) -> pa.StringArray:
    """With a blank for a spreadsheet's error; and among numbers, for a data frame's missing value."""
    is_missing = matches(codes, r"(?i)^(n/?a|nan|null|none|unassigned)$")
    is_missing &= matches(codes, r"^([\d.]*|#.*)$")[~is_missing].all()
    return pc.if_else(is_missing | matches(codes, _NO_AREA), "", codes)


def _without_unassigned(
    table: Sheet, codes: pa.StringArray, ids: pa.StringArray, release: Release
) -> tuple[pa.StringArray, list[str]]:
    """With a blank for ZZ, and for a district 0 far smaller than the rest. Both would lower the ideal."""
    none, zero, warnings = matches(codes, r"(?i)^z{2,}$"), matches(codes, r"^0+(\.0)?$"), []
    if zero.any():
        depths, nodes = geography_names(release).find(ids.to_pylist())
        people = np.zeros(len(ids))
        for depth in np.unique(depths[nodes >= 0]):
            here = (depths == depth) & (nodes >= 0)
            people[here] = release.totals(depth)[nodes[here]]
        others = ~(zero | none | matches(codes, "^$")) & (nodes >= 0)
        sizes = np.bincount(Column.of(codes.filter(others)).index, people[others])
        if len(sizes) and (nodes[zero] >= 0).all() and people[zero].sum() < _FAR_SMALLER * np.median(sizes):
            none |= zero
            warnings.append(
                f'{table.place(int(zero.argmax()))}: district "0" has {people[zero].sum():,.0f} people, '
                "far fewer than the rest, so it was taken to mean unassigned. If it is a district, rename it."
            )
    return pc.if_else(none, "", codes), warnings


def _outside(ids: pa.StringArray, release: Release) -> Bools:
    """Which rows name no geography of the release, but have codes of the same form as those that do."""
    names = geography_names(release)
    unknown: Bools = names.find(ids.to_pylist())[1] == UNKNOWN
    if not unknown.any():
        return unknown
    forms = pc.replace_substring_regex(ids, r"\d", "0")
    alike = as_mask(pc.is_in(forms, forms.filter(~unknown).unique())) & matches(ids, r"\d{5}|\d/\d")
    return alike & unknown


def _about_the_rest(place: str, titles: list[str], owners: Ints, outside: Bools) -> str:
    beyond, size = np.bincount(owners, outside), np.bincount(owners)
    partly = [titles[i] for i in np.flatnonzero((beyond > 0) & (beyond < size))]
    message = (
        f"{place}: {outside.sum():,} rows like this one are outside the release, "
        f"so {np.count_nonzero(beyond):,} of the {len(titles):,} areas are left out."
    )
    remedy = "To get those, upload all their geographies, empty ones included."
    return f"{message} The release holds part of {listing(partly)}. {remedy}" if partly else message


def _columns(
    table: Sheet, release: Release, spec: AssignmentSpec, many: bool = False
) -> tuple[list[str], list[str], str | None, list[str]]:
    """The columns that name the geography, the area and the weight, with warnings.

    With `many`, there may be a column of areas for each of several plans.
    """
    names = table.names
    given = {role: name for role, name in spec if isinstance(name, str) and role in _KNOWN_NAMES}
    plans = spec.area if isinstance(spec.area, list) else []
    given |= {"area": plans[0]} if plans else {}
    for role, name in (*given.items(), *(("area", name) for name in plans)):
        if name not in names:
            raise InputError.at(role, f'"{name}" is not a column of {table.name}. {suggestion(name, names)}')
    levels = list(release.tree.levels[1:])
    by_codes = "geography" not in given and len(levels) > 1 and set(levels) <= set(names)
    free = [
        name for name in names if name not in (*given.values(), *plans) and not (by_codes and name in levels)
    ]
    for role, pattern in _KNOWN_NAMES.items():
        own = levels[-1:] if role == "geography" else []
        found = [name for name in free if pattern.fullmatch(name) or name in own]
        if role not in given and not (by_codes and role == "geography") and len(found) == 1:
            given[role] = found[0]
            free.remove(found[0])
    if "area" not in given and len(found := [name for name in free if name in AREA_COLUMNS]) == 1:
        given["area"] = free.pop(free.index(found[0]))
    if given.get("area") in AREA_COLUMNS or is_of_voting_districts(names, given.get("area")):
        free = [name for name in free if name not in PART_COLUMNS]
    lacking = [role for role in ("geography", "area")[by_codes:] if role not in given]
    if many and lacking == ["area"] and free[1:]:
        plans, free, lacking = free, [], []
    if lacking and len(free) != len(lacking):
        raise _unclear(table, lacking[0])
    given |= dict(zip(lacking, free, strict=False))
    unused = listing(free[len(lacking) :], 12)
    warnings = [f"{table.name}: these columns were not used: {unused}."] if unused else []
    return (
        levels if by_codes else [given["geography"]],
        plans or [given["area"]],
        given.get("weight"),
        warnings,
    )


def _unclear(table: Sheet, role: str, more: str = "") -> InputError:
    message = f"it is unclear which column holds the {role}, among {listing(table.names, 12)}."
    return InputError.at(table.name, f"{message} Name it as `{role}`.{more}")


def _check_names(table: Sheet, names: list[str], owners: Ints) -> list[str]:
    """A slip in a district's name would quietly take a block out of it."""
    for first, second in lookalikes([name] for name in names):
        message = f'"{names[second]}" looks like another way to write "{names[first]}". Spell them alike.'
        raise InputError.at(table.place(int(np.argmax(owners == second))), message)
    texts = [i for i, name in enumerate(names) if isinstance(plain_form(name), str)]
    if not 0 < len(texts) < len(names) / 2:
        return []
    place = table.place(int(np.argmax(owners == texts[0])))
    return [f'{place}: "{names[texts[0]]}" is taken as an area of its own, though most areas are numbers.']


def _weights(table: Sheet, name: str) -> Floats:
    weights = number_column(table, name)
    for row in np.flatnonzero((weights < 0) | (weights > 1))[:1].tolist():
        message = f"a weight is from 0 to 1, but got {weights[row]:g}. Write half as 0.5."
        raise InputError.at(table.place(row, name), message)
    return weights


def _coverage(table: Sheet, release: Release, membership: Membership) -> list[str]:
    """A plan puts each leaf in one district, in all. More than that is refused, and less is reported."""
    tree = release.tree
    shares = np.zeros(1)
    for depth in range(len(tree.levels)):
        here = np.flatnonzero(membership.depths == depth)
        shares += np.bincount(membership.nodes[here], membership.weights[here], tree.size(depth))
        for row in here[shares[membership.nodes[here]] > 1 + _SLACK][-1:].tolist():
            name, total = tree.ids[depth][membership.nodes[row]].as_py(), shares[membership.nodes[row]]
            message = f'"{name}" is assigned {total:g} times over, counting other rows. Put it in one area.'
            raise InputError.at(table.place(row), message)
        if depth < tree.leaf_depth:
            shares = np.repeat(shares, np.diff(tree.child_starts[depth]))
    left = np.flatnonzero(shares < 1 - _SLACK)
    if not len(left):
        return []
    first = tree.ids[-1][left[0]].as_py()
    return [f'{len(left):,} of {len(shares):,} geographies, such as "{first}", are not wholly assigned.']


def is_of_voting_districts(columns: Sequence[str], area: str | None) -> bool:
    """Of the Bureau's files that say only DISTRICT, theirs alone has the county too."""
    return area == "district" and {"blockid", "countyfp"} <= set(columns)


def qualified_areas(
    columns: Sequence[str], area: str, codes: pa.StringArray, geoids: pa.StringArray, separator: str
) -> tuple[pa.StringArray, list[str]]:
    """Each row's area, led by its county or state if a code comes up in two. The code for none is blank.

    A warning comes along where that is a guess.
    """
    level = AREA_COLUMNS.get(area)
    if is_of_voting_districts(columns, area):
        level = "voting_district"
    elif area == "district" and "blockid" in columns and separator == "|":
        level = "congressional_district"  # Or any other kind of district: all restart in each state.
    digits = pc.replace_substring_regex(geoids, r"^\w{7}US|/", "")
    if level is None or not matches(digits, r"^\d{11,15}$").any():
        return codes, []
    kind, is_guess = AREA_KINDS[level], area in ("district", "precinct") and separator != "|"
    whole = area_geoids(level, Column.of(codes), Column.of(digits)).text()
    plain = pc.if_else(pc.equal(whole, ""), "", codes) if not is_guess else codes
    if kind.scope < 2:
        plain = pc.if_else(matches(codes, "^(9{4,5}|Z{2,})?$"), "", codes)
        scope = pc.utf8_slice_codeunits(digits, 0, GEOID_WIDTHS[kind.scope])
        whole = pc.if_else(pc.equal(plain, ""), "", pc.binary_join_element_wise(scope, codes, ""))
    # Where no code comes up in two counties or states, the file's own names serve.
    areas, names = (len(pc.filter(own, pc.not_equal(whole, "")).unique()) for own in (whole, codes))
    if areas <= names or (kind.scope < 2 and not matches(digits, r"\d{15}").any()):
        return plain, []
    note = f'The codes of "{area}" were taken for {kind.plural}, which restart in each county.'
    remedy = "If they do not, give the file only two columns, `geoid` and `area`."
    return whole, [f"{note} {remedy}"] * (is_guess and kind.scope == 2)
