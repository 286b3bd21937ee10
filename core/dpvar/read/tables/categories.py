"""From the labels in a table to the cells of a schema."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from natsort import natsorted

from dpvar.arrays import Ints
from dpvar.errors import InputError, suggestion
from dpvar.limits import Limits
from dpvar.read.formats.builder import clean
from dpvar.read.tables import Column, Findings, listing, matches, positions, quoted
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.findings import IS_TOTAL, check_limit
from dpvar.read.tables.places import TOTAL
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.base import MAX_PROBLEMS

_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_DATE = rf"^(\d\d?-({_MONTHS})|({_MONTHS})-\d\d|\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{4}})$"
_SLIPS = r"\s|\x1b\[[\d;]*m|</?[a-z]+/?>|&nbsp;|\*\*|(?<=[^\W\d])\.$"
_RANGE = r"^\d{1,3}-\d{1,3}$"
_EVERYONE = r"(?i)^(all( (ages|races|persons|people))?|both sexes)$"
_FIRST_LINE = r"(?i)^([A-Z]{1,3}\d{1,5}[A-Z]?_001[EN]?|P00\d0?001)$"
_WAS_A_RANGE = "looks like a range, such as 5-9, that a spreadsheet turned into a date. Restore it as text."
_TO_KEEP = "If it is a category, list the attribute's `categories`."


def likeness(label: str) -> str:
    """What is left of a label without the slips of typing and pasting: case, width, spacing, markup."""
    return re.sub(_SLIPS, "", unicodedata.normalize("NFKC", label).casefold())


def check_cells(sizes: Iterable[int], limits: Limits) -> None:
    what, remedy = "cells in the schema", "Use fewer attributes or categories"
    check_limit(limits, "max_cells", math.prod(sizes), "attributes", what, remedy)


def read_cells(
    entries: SheetEntries, limits: Limits, findings: Findings, *, supplied: bool
) -> tuple[Schema, Ints]:
    """The schema, and each entry's cell, or -1. `supplied` says that a preset will add missing categories."""
    pairs = list(zip(entries.attributes, entries.labels, strict=True))
    check_cells((len(axis.categories or labels.values) or 1 for axis, labels in pairs), limits)
    attributes, cells = [], np.zeros(len(entries), np.int32)
    unknown = []
    for i, (axis, labels) in enumerate(pairs):
        categories = axis.categories or _inferred(entries, i, findings)
        if axis.categories is None and not supplied:
            findings.warn(
                f"The categories of {axis.name} were inferred from the counts: {listing(categories)}. "
                "An empty category gets noise too, and changes the answer: list them all in `categories`."
            )
        found = _positions(entries, i, categories, findings)
        cells *= len(categories)
        cells += found.astype(np.int32)[labels.index]
        unknown.append(labels.rows_where(found < 0))
        attributes.append(Attribute(axis.name, tuple(categories)))
    for rows in unknown:
        cells[rows] = -1
    return Schema(tuple(attributes)), cells


def _flag(
    entries: SheetEntries, axis: int, chosen: Ints, messages: dict[str, str] | str, findings: Findings
) -> None:
    labels = entries.labels[axis]
    for entry in chosen[:MAX_PROBLEMS].tolist():
        message = messages if isinstance(messages, str) else messages[labels[entry]]
        column = entries.label_columns[axis] or entries.value_column(entry)
        said = f"{quoted(labels[entry])} {message}"
        findings.add(entries.places.sheet, entries.row(entry), column, said, message is IS_TOTAL)


def _inferred(entries: SheetEntries, axis: int, findings: Findings) -> list[str]:
    """The labels that occur, unless some look like damage, which a declared list would have caught."""
    labels = entries.labels[axis]
    if not len(labels):
        message = f"there are no counts to infer the categories of {entries.attributes[axis].name} from."
        raise InputError.at(f"attributes[{axis}].categories", f"{message} List them.")
    rules = {
        "^$": f"is blank. Give the category, or remove the row if it is a total or a heading. {_TO_KEEP}",
        r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!)$": f"is a spreadsheet's error. Give the category. {_TO_KEEP}",
    }
    if len(labels.values) > 1:
        rules[TOTAL] = rules[_EVERYONE] = f"{IS_TOTAL} {_TO_KEEP}"
        rules[_FIRST_LINE] = f"is a Census total, and {IS_TOTAL} {_TO_KEEP}"
    if matches(labels.values, _RANGE).any():
        rules[_DATE] = _WAS_A_RANGE
    for pattern, message in rules.items():
        _flag(entries, axis, labels.rows_where(matches(labels.values, pattern)), message, findings)
    slips = misspellings(labels)
    messages = {
        slip: f"differs from {quoted(usual)} only in how it is typed. Spell both in one way. {_TO_KEEP}"
        for slip, usual in slips.items()
    }
    chosen = positions(labels.values, pa.array(slips, pa.string())) >= 0
    _flag(entries, axis, labels.rows_where(chosen), messages, findings)
    return natsorted(sorted(labels.values.to_pylist()), key=str.casefold)


def misspellings(labels: Column) -> dict[str, str]:
    """Each value that is like a commoner one, with that one."""
    values = labels.values.to_pylist()
    if len(set(map(likeness, values))) == len(values):
        return {}
    usual: dict[str, str] = {}
    commonest_first = [values[i] for i in np.argsort(-np.bincount(labels.index), kind="stable")]
    return {v: usual[likeness(v)] for v in commonest_first if usual.setdefault(likeness(v), v) != v}


def _positions(entries: SheetEntries, axis: int, categories: list[str], findings: Findings) -> Ints:
    """Each distinct label's place among the categories, or -1."""
    labels, name = entries.labels[axis], entries.attributes[axis].name
    cleaned = clean(pa.array(categories, pa.string()))
    if len(cleaned.unique()) < len(cleaned):
        message = "two categories differ only in spaces at their ends, or in how an accent is stored."
        raise InputError.at(f"attributes[{axis}].categories", f"{message} List one of them.")
    found = positions(labels.values, cleaned)
    if (found >= 0).all():
        return found
    by_number: dict[str, int] = {}
    for i, category in enumerate(categories):
        if re.fullmatch("[0-9]+", category):
            by_number[category.lstrip("0")] = -1 if category.lstrip("0") in by_number else i
    for i in np.flatnonzero((found < 0) & matches(labels.values, r"^(0|[1-9]\d*)(\.0+)?$")).tolist():
        found[i] = by_number.get(labels.values[i].as_py().split(".")[0].lstrip("0"), -1)
        if found[i] >= 0:
            findings.warn(f'Categories of {name} were matched as numbers, so that "1" stands for "01".')
    unknown = labels.rows_where(found < 0)[:MAX_PROBLEMS]
    messages = {label: _unknown(label, name, categories) for label in {labels[entry] for entry in unknown}}
    _flag(entries, axis, unknown, messages, findings)
    return found


def _unknown(label: str, name: str, categories: list[str]) -> str:
    if re.search(TOTAL, label):
        return IS_TOTAL
    if not label:
        return f"is blank, and not a category of {name}. Give one, or remove the row if it is a total."
    if re.search(_DATE, label) and any(re.search(_RANGE, category) for category in categories):
        return _WAS_A_RANGE
    alike = [category for category in categories[:10_000] if likeness(category) == likeness(label)]
    hint = f"Did you mean {quoted(alike[0])}?" if alike else suggestion(label[:200], categories)
    return f"is not a category of {name}. {hint} Correct it, or add it to `categories`."
