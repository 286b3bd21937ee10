"""Checks of the leaves, and the leaf that each count belongs to."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.read.tables.categories import misspellings
from dpvar.read.tables.column import Column, as_mask, distinct_rows, matches, positions
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.places import Places
from dpvar.read.tables.sheet import quoted
from dpvar.spec.base import MAX_PROBLEMS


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
