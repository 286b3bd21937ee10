"""Replicates that were made elsewhere, read from a user's files. An absent row is zero."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.effort import check_memory
from dpvar.errors import InputError, LimitError, Problem, suggestion
from dpvar.limits import Limits
from dpvar.mechanisms.census.other_lines import without_lines
from dpvar.queries.labels import lookalikes
from dpvar.queries.names import geography_names
from dpvar.queries.places import repeated
from dpvar.read.census import ppmf
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source
from dpvar.read.likeness import (
    cannot_be_zero,
    check_none_is_the_release,
    check_nothing_vanished,
    check_totals,
)
from dpvar.read.microdata import GEOGRAPHY_COLUMNS, NUMBER_COLUMNS, Tally
from dpvar.read.tables.column import positions
from dpvar.read.tables.plain import number_column, read_table
from dpvar.read.tables.sheet import Sheet, listing
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.job import MAX_REPLICATES
from dpvar.spec.kept import HistogramImport

_VALUE_COLUMNS = ("count", "value")
_MAX_DENSE_VALUES = 2**27
_BYTES_PER_VALUE = 40
"""With the copies that are made on the way to its row, or to its page."""
_BUREAU_FILE = re.compile(r"PPMF20_([0-9]+)_(PER|UNIT)", re.IGNORECASE)
_WHOLE = "Noise cannot explain that. Send it, or number the replicates with no gaps, and check `replicates`."
_FEWER = "Check that the replicates are numbered 1, 2, 3 and so on, or send fewer."


@dataclass(frozen=True, eq=False)
class Tabulated:
    """`values` has shape (rows, 1 + replicates), with the release first. `labels` has a row for each."""

    labels: pa.Table
    values: Floats
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class LeafReplicates:
    """`histograms` has a row for each leaf and, within it, replicate."""

    histograms: Histograms
    replicates: int
    warnings: list[str]


def read_tabulated(
    source: Source, declared: int | None, nonnegative_counts: bool, limits: Limits
) -> Tabulated:
    """Every column but the replicate's number and the value labels the row. Rows keep the file's order."""
    names = [*NUMBER_COLUMNS, *_VALUE_COLUMNS, "query", *GEOGRAPHY_COLUMNS]
    table = read_table(source, Expected(names), limits)
    number_name = _column(table, NUMBER_COLUMNS, source)
    value_name = _column(table, _VALUE_COLUMNS, source)
    numbers = _replicate_numbers(table, number_name, declared)
    values = number_column(table, value_name)
    if nonnegative_counts:
        remedy = "is not a count. Correct it, or set `nonnegative_counts` to false."
        _refuse(table, (values < 0) | (values % 1 != 0), value_name, lambda i: f"{values[i]:g} {remedy}")
    if not (numbers == 0).any():
        raise InputError.at(
            source.name, f"no row has {number_name} 0. Add the release's own answers as that."
        )
    labels = pa.table({name: table[name].text() for name in table.names}).drop_columns(
        [number_name, value_name]
    )
    rows = np.zeros(table.rows, np.int64)
    for name in labels.column_names:
        codes = labels[name].combine_chunks().dictionary_encode()
        if len(codes.dictionary) == table.rows > 2:
            message = f'"{name}" differs on every row, so no answer would have two replicates. Remove it.'
            raise InputError.at(source.name, message)
        combined = pa.array(rows * len(codes.dictionary) + codes.indices.to_numpy())
        rows = combined.dictionary_encode().indices.to_numpy().astype(np.int64)
    _refuse_repeats(table, rows, numbers)
    count, warnings = _count(numbers, declared, source.name)
    firsts = np.unique(rows, return_index=True)[1]
    if len(firsts) * (count + 1) > _MAX_DENSE_VALUES or len(firsts) > limits.max_result_rows:
        message = f"{len(firsts):,} answers in {count:,} replicates are too many at once. Split the file."
        raise LimitError.at(source.name, message)
    what = f"{len(firsts):,} answers in {count:,} replicates"
    check_memory(len(firsts) * count * _BYTES_PER_VALUE, source.name, what, _FEWER)
    dense = np.zeros((len(firsts), count + 1))
    dense[rows, numbers] = values
    _refuse_strays(table, labels.take(firsts), rows, numbers, declared)
    present = np.zeros(dense.shape, bool)
    present[rows, numbers] = True
    lacks = ~present.all(axis=1) & cannot_be_zero(dense[:, 0], dense[:, 1:], present[:, 1:])
    _refuse(
        table,
        lacks[rows] & (numbers == 0),
        None,
        lambda i: (
            f"this is {values[i]:,.0f}, but has no row in replicate {present[rows[i]].argmin()}. {_WHOLE}"
        ),
    )
    if lacking := len(firsts) - int((numbers == 0).sum()):
        warnings.append(
            f"{lacking:,} of the answers have no row for the release, and are taken as zero in it."
        )
    return Tabulated(labels.take(firsts), dense, [*table.warnings, *warnings])


def _refuse_strays(table: Sheet, labels: pa.Table, rows: Ints, numbers: Ints, declared: int | None) -> None:
    """An absent row is zero, so a misspelt label or a totals row would change the numbers unnoticed."""
    released = np.bincount(rows[numbers == 0], minlength=len(labels)) > 0
    if released.all():
        return
    texts = list(zip(*(column.to_pylist() for column in labels.columns), strict=True))
    for first, second in lookalikes(texts):
        if not (released[first] and released[second]):
            one, other = next(
                pair for pair in zip(texts[first], texts[second], strict=True) if pair[0] != pair[1]
            )
            message = f'"{other}" looks like another way to write "{one}". Spell them alike.'
            raise InputError.at(table.place(int(np.argmax(rows == second))), message)
    highest = numbers == numbers.max()
    if declared is None and not released[rows[highest]].any() and numbers.max() - 1 not in numbers:
        remedy = "Remove it if it is a totals row, or else give the number of `replicates`."
        message = f"this row's replicate number, {numbers.max():,}, is well above the others. {remedy}"
        _refuse(table, highest, None, lambda _: message)


def geography_column(names: Sequence[str]) -> str | None:
    return next((name for name in GEOGRAPHY_COLUMNS if name in names), None)


def read_leaf_replicates(
    sources: Sequence[Source], release: Release, spec: HistogramImport, limits: Limits
) -> LeafReplicates:
    """Long tables or microdata. A file with no `replicate` column is numbered by its place in the list."""
    if not sources:
        raise InputError.at("replicates", "there are no files. Send the replicates as one or more tables.")
    notes, release = list[str](), without_lines(release)
    places = _positions(sources)
    read = [_entries(*one, release, spec, limits, notes) for one in zip(sources, places, strict=True)]
    parts, census_scale = [part for part, _ in read], read[0][1]
    numbers, leaves, cells, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    def source_of(number: int) -> str:
        holders = (source.name for source, part in zip(sources, parts, strict=True) if number in part[0])
        return next(holders, "replicates")

    if len(sources) > 1 and len(repeats := repeated(cells, leaves, numbers)):
        owner = sources[
            np.searchsorted(np.cumsum([len(part[0]) for part in parts]), repeats[0], side="right")
        ]
        message = f"an earlier file has the same cell of replicate {numbers[repeats[0]]}. Send it once."
        raise InputError.at(owner.name, message)
    alone = [i for i, part in zip(places, parts, strict=True) if not len(part[0]) and len(sources) > 1]
    count, warnings = _count(np.concatenate([numbers, alone]).astype(np.int64), spec.replicates, "replicates")
    shape = (release.tree.size(release.tree.leaf_depth), release.schema.size)
    if shape[0] * count > limits.max_rows:
        message = f"{count:,} replicates of {shape[0]:,} geographies are more than max_rows. Send fewer."
        raise LimitError.at("replicates", message)
    what = f"{count:,} replicates of {shape[0]:,} geographies"
    check_memory(2 * shape[0] * count * _BYTES_PER_VALUE, "replicates", what, _FEWER)
    own = numbers == 0
    if own.any():
        given = sparse.csr_array((values[own], (leaves[own], cells[own])), shape)
        if (differ := (given != release.counts[-1].matrix(shape[1])).tocoo()).nnz:
            where = release.tree.ids[-1][differ.row[0]].as_py()
            message = f'replicate 0 stands for the release, but differs from it in "{where}".'
            raise InputError.at(
                "replicates", f"{message} Number the replicates from 1, or use their own release."
            )
    kept = ~own & (values != 0)
    rows = leaves[kept] * count + numbers[kept] - 1
    matrix = sparse.csr_array((values[kept], (rows, cells[kept])), (shape[0] * count, shape[1]))
    totals = np.bincount(numbers, values, count + 1)[1:].astype(np.float64)
    present, released = np.bincount(numbers, minlength=count + 1)[1:] > 0, release.counts[0].values.sum()
    if not present.all() and cannot_be_zero(np.array([released]), totals[None], present[None])[0]:
        message = (
            f"replicate {present.argmin() + 1} has no rows in the release, which counts {released:,.0f}."
        )
        raise InputError.at("replicates", f"{message} {_WHOLE}")
    check_totals(release, totals, census_scale, source_of)
    if census_scale is None:
        check_nothing_vanished(release, matrix, source_of)
    check_none_is_the_release(release, matrix, source_of)
    return LeafReplicates(Histograms.from_matrix(matrix), count, [*dict.fromkeys(notes), *warnings])


def _positions(sources: Sequence[Source]) -> list[int]:
    """Each file's number, should it have no column for one. The Bureau's file number 0 is the release."""
    named = [int(found[1]) if (found := _BUREAU_FILE.search(source.name)) else None for source in sources]
    for i, number in enumerate(named):
        if number is not None and number in named[:i]:
            raise InputError.at(sources[i].name, f"an earlier file is number {number} too. Send each once.")
    is_replicate = [number != 0 for number in named]
    return [int(place) for place in np.cumsum(is_replicate) * is_replicate]


def _entries(
    source: Source, position: int, release: Release, spec: HistogramImport, limits: Limits, notes: list[str]
) -> tuple[tuple[Ints, Ints, Ints, Floats], float | None]:
    """The replicate, leaf, cell and value of each count, and `Tally.census_scale`. Warnings go in `notes`."""
    names = [*release.tree.levels[1:], *release.schema.names]
    number_names = [name for name in NUMBER_COLUMNS if name not in names]

    def numbers_of(sheet: Sheet) -> Ints:
        if number_name := sheet.find(*number_names):
            return _replicate_numbers(sheet, number_name, spec.replicates)
        if spec.replicates is not None and position > spec.replicates:
            message = f"this is file {position}, but `replicates` is {spec.replicates}. Raise it."
            raise InputError.at(source.name, message)
        return np.full(sheet.rows, position)

    def is_microdata(header: Sequence[str]) -> bool:
        return spec.layout == "persons" or ppmf.is_ppmf(header)

    tally = Tally(release, spec, numbers_of)
    expected = Expected(
        [*names, "count", *number_names, *ppmf.COLUMNS],
        needs=lambda header: tally.needs(header) if is_microdata(header) else [True] * len(header),
        consumer=lambda header: tally.add if is_microdata(header) else None,
    )
    table = read_table(source, expected, limits)
    notes += table.warnings
    if is_microdata(table.names):
        return tally.entries(source.name), tally.census_scale
    if spec.columns or spec.where:
        message = "`columns` and `where` are for microdata, and this is a table of counts. Remove them."
        raise InputError.at(source.name, message)
    if "count" not in table.names:
        remedy = 'Add it, or set `layout` to "persons" if each row is one.'
        raise InputError.at(source.name, f"{table.lacks('count')} {remedy}")
    numbers = numbers_of(table)
    leaves, cells = _leaves(table, release, source), np.zeros(table.rows, np.int64)
    for axis in release.schema.attributes:
        cells = cells * len(axis.categories) + _codes(
            table, _column(table, [axis.name], source), axis.categories
        )
    values = number_column(table, "count", whole=release.mechanism.integer)
    if release.mechanism.nonnegative:
        rule = "is negative, which the release's mechanism cannot produce. Correct it."
        _refuse(table, values < 0, "count", lambda i: f"{values[i]:g} {rule}")
    _refuse_repeats(table, cells, leaves, numbers)
    return (numbers, leaves, cells, values), None


def _codes(table: Sheet, name: str, categories: Sequence[str]) -> Ints:
    codes = positions(table[name].values, pa.array(categories, pa.string()))[table[name].index]

    def message(row: int) -> str:
        label = table[name][row]
        return f'"{label}" is not a category of {name}. {suggestion(label, categories)}'

    _refuse(table, codes < 0, name, message)
    return np.asarray(codes)


def _leaves(table: Sheet, release: Release, source: Source) -> Ints:
    tree, index = release.tree, geography_names(release)
    if not tree.leaf_depth:
        return np.zeros(table.rows, np.int64)
    single = geography_column(table.names)
    if single is not None and not set(tree.levels[1:]) <= set(table.names):
        ids = table[single].text()
    else:
        codes = (table[_column(table, [level], source)].text() for level in tree.levels[1:])
        ids = pc.binary_join_element_wise(*codes, "/")
    encoded = ids.dictionary_encode()
    leaves = index.find_at(tree.leaf_depth, encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]

    def message(row: int) -> str:
        name = ids[row].as_py()
        if index.find([name])[1][0] >= 0:
            return f'"{name}" is not at the lowest level, {tree.levels[-1]}. Give replicates at that level.'
        return index.explain(name)

    _refuse(table, leaves < 0, None, message)
    return np.asarray(leaves)


def _column(table: Sheet, names: Sequence[str], source: Source) -> str:
    found = [name for name in names if name in table.names]
    if len(found) > 1:
        raise InputError.at(source.name, f'there is both a "{found[0]}" and a "{found[1]}" column. Keep one.')
    if not found:
        present = listing(table.names, 12)
        raise InputError.at(source.name, f'there is no "{names[0]}" column, only {present}. Add it.')
    return found[0]


def _replicate_numbers(table: Sheet, name: str, declared: int | None) -> Ints:
    numbers, most = number_column(table, name, whole=True), declared or MAX_REPLICATES
    rule = f"is not from 0 to {most:,}. Number the replicates from 1, and the release 0."
    _refuse(table, (numbers < 0) | (numbers > most), name, lambda i: f"{numbers[i]:.0f} {rule}")
    return numbers.astype(np.int64)


def _count(numbers: Ints, declared: int | None, place: str) -> tuple[int, list[str]]:
    count = declared or int(numbers.max(initial=0))
    if count < 2:
        message = f"a variance needs two replicates or more, but there is {count}."
        raise InputError.at(place, f"{message} Number them in a `replicate` column.")
    empty = np.setdiff1d(np.arange(1, count + 1), numbers)
    listed = ", ".join(map(str, empty[:10])) + (", ..." if len(empty) > 10 else "")
    warning = f"{len(empty):,} of the {count:,} replicates have no rows ({listed}), and count as all zeros."
    return count, [warning] if len(empty) else []


def _refuse_repeats(table: Sheet, *keys: Ints) -> None:
    again = np.zeros(table.rows, bool)
    again[repeated(*keys)] = True
    _refuse(table, again, None, lambda _: "an earlier row gives this cell of this replicate. Keep one.")


def _refuse(table: Sheet, bad: Bools, column: str | None, message: Callable[[int], str]) -> None:
    if rows := np.flatnonzero(bad)[:MAX_PROBLEMS].tolist():
        raise InputError(*(Problem(table.place(row, column), message(row)) for row in rows))
