"""Checks of the leaves' codes, and the leaf that each count belongs to."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.read.tables import (
    Column,
    Findings,
    SheetPlaces,
    as_mask,
    distinct_rows,
    matches,
    positions,
    quoted,
)
from dpvar.read.tables.categories import misspellings
from dpvar.spec.base import MAX_PROBLEMS

_LONG = 5


def check_spelling(places: SheetPlaces, findings: Findings) -> None:
    """Where no list says otherwise, "Adams" and "ADAMS" under one parent are one place, typed twice."""
    for i, code in enumerate(places.codes):
        if matches(code.values, r"^\d*$").all() or not (slips := misspellings(code)):
            continue
        respelled = code.replaced(pa.array([slips.get(value, value) for value in code.values.to_pylist()]))
        merged = distinct_rows([*places.codes[:i], respelled], len(places))[1]
        is_slip = (positions(code.values, pa.array(list(slips))) >= 0)[code.index]
        message = "differs from another code only in how it is typed. Spell alike, or send `geographies`."
        places.flag(findings, i, is_slip & np.isin(merged, merged[~is_slip]), message)


def locate(places: SheetPlaces, leaves: SheetPlaces, findings: Findings) -> Ints:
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


def _with_only_children(places: SheetPlaces, leaves: SheetPlaces) -> SheetPlaces:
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
        return f"the {level} is blank, though {parent} has others. Give it, or remove the row of a total."
    message = f"{level} {quoted(code)} is not in the geography list{f' under {parent}' if parent else ''}."
    alike = as_mask(pc.equal(pc.utf8_lower(pc.utf8_ltrim(listed.values, "0")), code.lower().lstrip("0")))
    others = [other for other in listed.values.filter(alike).to_pylist() if other != code]
    if others and code.isdigit():
        return f"{message} It has {quoted(others[0])}; was a leading zero lost?"
    hint = f"Did you mean {quoted(others[0])}?" if others else "Add it, or correct the code."
    return f"{message} {hint}"


def restore_zeros(
    tables: list[SheetPlaces], usual_widths: Mapping[str, int], is_census: bool, findings: Findings
) -> list[SheetPlaces]:
    """Pad the codes of each level whose width is known, and warn where they only look short.

    A width is known from the codes that kept their zeros, in any of the tables, or from the
    `usual_widths` if the release `is_census`.
    """
    codes = [list(places.codes) for places in tables]
    for i, level in enumerate(tables[0].levels):
        as_floats = [matches(own[i].values, r"^(\d+\.0)?$").all() for own in codes]
        if is_census or not all(as_floats):
            # A data frame turns a column of codes with one blank into 1.0, 3.0 and so on.
            for own in itertools.compress(codes, as_floats):
                own[i] = own[i].replaced(pc.replace_substring(own[i].values, ".0", ""))
        values = pa.concat_arrays([own[i].values for own in codes])
        if not (numeric := values.filter(matches(values, r"^\d+$"))):
            continue
        lengths = pc.utf8_length(numeric)
        shortest, longest = pc.min(lengths).as_py(), pc.max(lengths).as_py()
        padded = set(lengths.filter(matches(numeric, "^0.")).to_pylist())
        usual = usual_widths.get(level, 0)
        width = usual if is_census and longest <= usual else longest if padded == {longest} else 0
        for places, own in zip(tables, codes, strict=True):
            place = f"{places.sheet.name}, column {quoted(places.columns[i])}"
            short = matches(own[i].values, r"^\d+$") & as_mask(pc.less(pc.utf8_length(own[i].values), width))
            if short.any():
                example = own[i].values.filter(short)[0].as_py()
                restored = f'as in "{example.zfill(width)}" for "{example}"'
                findings.warn(f"{place}: lost leading zeros were restored, {restored}.")
                padded_codes = pc.utf8_lpad(own[i].values, width, "0")
                own[i] = own[i].replaced(pc.if_else(short, padded_codes, own[i].values))
        # Long codes that are all but equal in length are of a fixed width, as postal codes are.
        looks_short = longest <= usual or (longest >= _LONG and longest - shortest <= 2)
        if not width and not padded and shortest < longest and looks_short:
            example = numeric.filter(pc.equal(lengths, shortest))[0].as_py()
            findings.warn(
                f"The codes of {level} have from {shortest} to {longest} digits; {quoted(example)} is short. "
                "If leading zeros were lost, the ids in the results lack them too."
            )
    return [
        places if all(a is b for a, b in zip(own, places.codes, strict=True)) else places.recoded(own)
        for places, own in zip(tables, codes, strict=True)
    ]
