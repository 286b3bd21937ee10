"""The list of leaves, and the leaf that each count belongs to."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.census.files import geoid
from dpvar.census.files.geography import census_geography, is_census_geography
from dpvar.errors import InputError
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.mechanism import PresetSpec
from dpvar.spec.release import ReleaseSpec, TableSpec
from dpvar.spec.topdown import TopDownSpec
from dpvar.tables.categories import misspellings
from dpvar.tables.column import Column, as_mask, distinct_rows, matches, positions
from dpvar.tables.findings import Findings
from dpvar.tables.numbers import read_numbers
from dpvar.tables.places import Places, column_for, read_places
from dpvar.tables.sheet import Sheet, column_key, keyed_names, quoted


@dataclass(frozen=True, eq=False)
class Leaves:
    """`details` are the other columns of the list, with a value for each row of its sheet."""

    places: Places
    details: dict[str, Column]
    repeats_allowed: bool = False


def unit_columns(sheet: Sheet, spec: TableSpec) -> list[str]:
    """The columns of the geography list that the mechanism takes its bounds from."""
    mechanism = spec.mechanism if isinstance(spec, ReleaseSpec) else None
    if isinstance(mechanism, PresetSpec):
        return [key for key in map(column_key, sheet.names) if key.endswith("_units")]
    return [bound.column for bound in mechanism.bounds] if isinstance(mechanism, TopDownSpec) else []


def read_leaves(sheet: Sheet, spec: TableSpec, findings: Findings) -> Leaves:
    if not sheet.rows:
        raise InputError.at(sheet.name, "the list has no rows. List every leaf, or leave the list out.")
    if is_census_geography(sheet):
        found = census_geography(sheet, spec.levels, findings)
        details = {key: column.take(found.places.of_row) for key, column in found.details.items()}
        return Leaves(found.places, details, repeats_allowed=True)
    places, units = read_places(sheet, spec, findings), unit_columns(sheet, spec)
    others = keyed_names(sheet, [name for name in sheet.names if name not in places.columns], units)
    if second_name := column_for(sheet, spec, "geoid") or sheet.find("geoid20", "geoid10"):
        others = {"geoid" if name == second_name else key: name for key, name in others.items()}
    details = {key: sheet[name] for key, name in others.items() if key not in spec.levels}
    for key, name in others.items():
        if key in units or key == "housing_units":
            # Where no bound depends on the column, it need not be numbers.
            own = findings if key in units else Findings()
            details[key] = _units(sheet, name, spec, own)
    if "geoid" in details:
        findings.add_values(
            sheet, others["geoid"], matches(details["geoid"].values, geoid.SCIENTIFIC), geoid.ROUNDED
        )
        _check_repeats(sheet, others["geoid"], details["geoid"], findings)
    return Leaves(places, details)


def _units(sheet: Sheet, name: str, spec: TableSpec, findings: Findings) -> Column:
    """A column of unit counts in plain digits, whatever separators it came with."""
    numbers = read_numbers(sheet, name, findings, whole=True, decimal=spec.reading.decimal)
    message = "is negative, which a number of units cannot be. Correct it."
    findings.add_rows(sheet, np.flatnonzero(numbers < 0), name, lambda row: f"{sheet[name][row]} {message}")
    if np.isnan(numbers).any():
        return sheet[name]
    return Column.of(pa.array(numbers if (numbers % 1).any() else numbers.astype(np.int64)).cast(pa.string()))


def _check_repeats(sheet: Sheet, name: str, names: Column, findings: Findings) -> None:
    firsts, group = distinct_rows([names], sheet.rows)
    repeats = np.flatnonzero((firsts[group] != np.arange(sheet.rows)) & ~names.blanks()[names.index])
    findings.add_rows(
        sheet,
        repeats,
        name,
        lambda row: (
            f"{quoted(names[row])} is also in row {sheet.origin(firsts[group[row]])[1]}. Make it unique."
        ),
    )


def check_listed_once(places: Places, findings: Findings) -> None:
    sheet, first = places.sheet, places.firsts[places.of_row]

    def describe(row: int) -> str:
        place = "/".join(code[places.of_row[row]] for code in places.codes) or "root"
        return f"{quoted(place)} is also in row {sheet.origin(first[row])[1]}. List each leaf once."

    findings.add_rows(sheet, np.flatnonzero(first != np.arange(sheet.rows)), None, describe)


def check_spelling(places: Places, findings: Findings) -> None:
    """Where no list says otherwise, "Adams" and "ADAMS" under one parent are one place, typed twice."""
    for i, code in enumerate(places.codes):
        if matches(code.values, r"^\d*$").all() or not (slips := misspellings(code)):
            continue
        respelled = code.replaced(pa.array([slips.get(value, value) for value in code.values.to_pylist()]))
        merged = distinct_rows([*places.codes[:i], respelled], len(places))[1]
        is_slip = (positions(code.values, pa.array(list(slips))) >= 0)[code.index]
        message = (
            "differs from another code only in how it is typed. Spell both in one way, or send `geographies`."
        )
        places.flag(findings, i, is_slip & np.isin(merged, merged[~is_slip]), message)


def locate(places: Places, leaves: Places, findings: Findings) -> Ints:
    """Each place's number among the leaves, or -1."""
    depth = len(places.levels)
    found = positions(places.ids(depth), leaves.ids(depth))
    if (found >= 0).all():
        return found
    places = _with_only_children(places, leaves)
    found = positions(places.ids(depth), leaves.ids(depth))
    unknown = np.flatnonzero(found < 0)
    unknown = unknown[np.argsort(places.firsts[unknown])][:MAX_PROBLEMS]
    for i, level in enumerate(places.levels):
        known = positions(places.ids(i + 1).take(unknown), leaves.ids(i + 1)) >= 0
        for place in unknown[~known].tolist():
            parent = "/".join(code[place] for code in places.codes[:i])
            message = _not_listed(level, places.codes[i][place], parent, leaves.codes[i])
            findings.add(places.sheet, int(places.firsts[place]), places.columns[i], message)
        unknown = unknown[known]
    return found


def _with_only_children(places: Places, leaves: Places) -> Places:
    """With each blank code replaced by that of its parent's only child in the list, if it has just one."""
    for i in range(1, len(places.levels)):
        code = places.codes[i]
        if code.blanks().any():
            children = distinct_rows(leaves.codes[: i + 1], len(leaves))[0]
            parents = Column.of(leaves.ids(i).take(children))
            only = children[np.bincount(parents.index)[parents.index] == 1]
            child = positions(places.ids(i), leaves.ids(i).take(only))
            # Beside a row that names the child, a blank one is the parent's total.
            blank, parent = code.blanks()[code.index], distinct_rows(places.codes[:i], len(places))[1]
            filled = blank & (child >= 0) & ~np.isin(parent, parent[~blank])
            named = leaves.codes[i].text().take(only).take(pa.array(child, mask=~filled))
            codes = list(places.codes)
            codes[i] = Column.of(pc.coalesce(named, code.text()))
            places = replace(places, codes=tuple(codes))
    return places


def _not_listed(level: str, code: str, parent: str, listed: Column) -> str:
    if not code:
        return (
            f"the {level} is blank, though {parent} has others. Remove the row if it is a total, or give it."
        )
    message = f"{level} {quoted(code)} is not in the geography list{f' under {parent}' if parent else ''}."
    alike = as_mask(pc.equal(pc.utf8_lower(pc.utf8_ltrim(listed.values, "0")), code.lower().lstrip("0")))
    others = [other for other in listed.values.filter(alike).to_pylist() if other != code]
    if others and code.isdigit():
        return f"{message} It has {quoted(others[0])}; was a leading zero lost?"
    return (
        f"{message} Did you mean {quoted(others[0])}?"
        if others
        else f"{message} Add it, or correct the code."
    )
