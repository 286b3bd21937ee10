"""CSV and its relatives.

Arrow reads regular rows. From the first irregular one, Python's slower reader goes on, since it can tell
a harmless row (spaces only, extra separators) from a damaged one, and say which row that is.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dpvar.errors import InputError, Problem
from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder, check_density, empty_file, is_geometry, is_note
from dpvar.read.formats.header import SAMPLE_ROWS, Expected, Header, find_header
from dpvar.read.formats.json_text import check_document_size
from dpvar.read.formats.source import BLOCK, Source, scratch_file
from dpvar.read.tables import Column, Findings, Sheet, matches, quoted
from dpvar.spec.base import MAX_PROBLEMS

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_LONGEST_LINE = 4 * BLOCK
_NARROW = 16
_TYPED_BY_HAND = 2**16
_TOO_LONG = "a row or a field is far too long. Is a quotation mark left open, or is this not a table?"
_UNCLOSED = "a quotation mark is never closed, so later rows ran into this one. Close or remove it."
_R_VECTOR = rb"(?:list\()*c\([-+\d\s.,eNA]*\)+"
_R_GEOMETRY = re.compile(rb"(?<=[,;\t])%s(?:,\s+%s)*" % (_R_VECTOR, _R_VECTOR))

csv.field_size_limit(_LONGEST_LINE)  # A county's outline, as text, is longer than the default.


@dataclass(frozen=True)
class _Dialect:
    separator: str
    header: Header
    fields: int
    """In the usual row, which may end in empty columns."""
    lines_above_data: int
    padded: bool
    """Whether spaces after a separator must be skipped, which Arrow cannot do."""


def without_r_geometry(source: Source, limits: Limits, scratch: Path) -> Source:
    """R's write.csv() leaves a shape unquoted, commas and all, as in list(c(-81.5, -81.4, 40, 40.1))."""
    if not re.search(rb"[,;\t](list\()*c\(-?\d[\d.e+]*, ", source.head(_TYPED_BY_HAND)):
        return source
    check_document_size(source.size(), source.name, limits)
    copy = replace(source, path=scratch_file(scratch))
    copy.path.write_bytes(_R_GEOMETRY.sub(b"", Path(source.path).read_bytes()))
    return copy


def read_delimited(source: Source, expected: Expected, limits: Limits) -> Sheet:
    """A sheet from a file in UTF-8."""
    dialect = _sniff(source, expected)
    names = (dialect.header.names + [""] * dialect.fields)[: dialect.fields]
    above = dialect.header.rows_above_data
    format = f"text with {_SEPARATORS[dialect.separator]}"
    builder = SheetBuilder(source.name, format, names, above + 1, expected, limits)
    if dialect.fields > _NARROW:
        lines = sum(max(block.count(b"\n"), block.count(b"\r")) for block in source.blocks())
        check_density(source.name, lines, dialect.fields, source.size())
    if dialect.padded or not _read_regular_rows(source, dialect, builder):
        builder.add_rows(_remaining_rows(source, dialect, above + builder.rows))
    sheet = builder.finish()
    _check_fields(sheet, dialect)
    return replace(
        sheet,
        columns=tuple(column.replaced(_unguarded(column.values)) for column in sheet.columns),
        separator=dialect.separator,
        title=dialect.header.title,
        warnings=(*sheet.warnings, *_check_ending(source, sheet, dialect)),
    )


def _sniff(source: Source, expected: Expected) -> _Dialect:
    head = source.head(_LONGEST_LINE).decode(errors="ignore").removeprefix("\ufeff")
    lines = list(itertools.islice(io.StringIO(head, newline=""), 4 * SAMPLE_ROWS))
    declared = re.match(r'"?sep=([,;\t|])"?\s*$', lines[0], re.IGNORECASE) if lines else None
    ranked, failure = [], empty_file(source.name)
    for separator in [declared[1]] if declared else _SEPARATORS:
        sample, ends = list[list[str]](), [0]
        try:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for row in itertools.islice(reader, SAMPLE_ROWS):
                sample.append(row)
                ends.append(reader.line_num)
        except csv.Error:
            failure = InputError.at(f"{source.name}, row {len(sample) + 1}", _TOO_LONG)
        if declared:
            sample[:1] = [[]]
        if (header := find_header(sample, expected)) is None:
            continue
        lengths = [len(row) for row in sample[header.rows_above_data :] if "".join(row).strip()]
        [(fields, times)] = Counter(lengths or [len(header.names)]).most_common(1)
        splits = min(len(header.names), fields) > 1
        rank = (splits and times > len(lengths) / 2, header.score, splits, -header.rows_above_data)
        # Names hold spaces too, so they part fields only after a code, and where nothing else does.
        if separator == " " and (any(mark in head for mark in ",;\t|") or not _codes_lead(sample, expected)):
            continue
        spaced = separator == " " or f'{separator} "' in head
        above = ends[header.rows_above_data]
        dialect = _Dialect(separator, header, max(fields, len(header.names)), above, spaced)
        ranked.append(((header.score > 1 and header.score, *rank, len(header.names), fields), dialect))
    if not ranked:
        raise failure
    return max(ranked, key=lambda pair: pair[0])[1]


def _codes_lead(sample: list[list[str]], expected: Expected) -> bool:
    rows = [row for row in sample if any(row)]
    return 2 * sum(len(row) > 1 and expected.is_code(row[0]) for row in rows) >= len(rows)


def _read_regular_rows(source: Source, dialect: _Dialect, builder: SheetBuilder) -> bool:
    """Add rows for as long as each has the usual number of fields. Returns whether that was all of them."""
    names = [str(i) for i in range(dialect.fields)]
    needed = [names[i] for i in builder.needed]
    reading = pyarrow.csv.ReadOptions(column_names=names, block_size=_LONGEST_LINE, use_threads=False)
    reading.skip_rows = dialect.lines_above_data
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    parsing.delimiter = dialect.separator
    types = dict.fromkeys(needed, pa.dictionary(pa.int32(), pa.string()))
    converting = pyarrow.csv.ConvertOptions(column_types=types, include_columns=needed)
    # Arrow closes the file itself, once its thread that reads ahead has let go of it.
    file = pa.OSFile(str(source.path))
    try:
        for batch in pyarrow.csv.open_csv(file, reading, parsing, converting):
            builder.add([Column.from_arrow(column) for column in batch.columns], batch.num_rows)
    except pa.ArrowInvalid:
        return False
    return True


def _lines(source: Source) -> Iterator[str]:
    with Path(source.path).open(encoding="utf-8-sig", newline="") as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise csv.Error
            yield line


def _remaining_rows(source: Source, dialect: _Dialect, skip: int) -> Iterator[list[str]]:
    """The rows after the first `skip`, each with the usual number of fields."""
    problems: list[Problem] = []
    named, number = len(dialect.header.names), skip
    reader = csv.reader(_lines(source), delimiter=dialect.separator, skipinitialspace=True)
    try:
        for number, row in enumerate(itertools.islice(reader, skip, None), skip + 1):
            if len(row) == dialect.fields:
                yield row
            elif not "".join(row).strip().strip("`\x1a"):
                yield [""] * dialect.fields
            elif (len(row) >= named and not "".join(row[dialect.fields :]).strip()) or (
                len(row) == 1 and is_note(row[0]) and not _has_line_break(row[0])
            ):
                yield (row + [""] * dialect.fields)[: dialect.fields]
            else:
                problems.append(Problem(f"{source.name}, row {number}", _irregular(row, dialect)))
                if len(problems) == MAX_PROBLEMS:
                    break
    except csv.Error:
        problems.append(Problem(f"{source.name}, row {number + 1}", _TOO_LONG))
    if problems:
        raise InputError(*problems)


def _has_line_break(field: str) -> bool:
    return re.search(r"[\r\n]", field.strip()) is not None


def _irregular(row: list[str], dialect: _Dialect) -> str:
    names = dialect.header.names
    if _has_line_break(row[-1]):
        return _UNCLOSED
    if len(row) > len(names):
        return _too_many_fields(dialect)
    return (
        f"the row {quoted(dialect.separator.join(row))} ends before column {quoted(names[len(row)])}. "
        "If the file is truncated, export it again; if the row is a note or a total, remove it."
    )


def _too_many_fields(dialect: _Dialect) -> str:
    remedy = f"Put a value that holds {quoted(dialect.separator)} in quotation marks, or name its column."
    if any(map(is_geometry, dialect.header.names)):
        remedy = "Export the table without its geometry, as st_drop_geometry() does in R."
    return f"the row has more fields than the header's {len(dialect.header.names)}. {remedy}"


def _check_fields(sheet: Sheet, dialect: _Dialect) -> None:
    """Refuse values beyond the header, as an unquoted "1,234" leaves, and values that swallowed rows."""
    findings, separator = Findings(), re.escape(dialect.separator)
    separators = min(len(dialect.header.names) - 1, 1000)
    swallowed = rf"[\r\n](?:[^\r\n{separator}]*{separator}){{{separators}}}"
    beyond = {f"column_{i + 1}" for i in range(len(dialect.header.names), dialect.fields)}
    for name, column in zip(sheet.names, sheet.columns, strict=True):
        if name in beyond and name not in dialect.header.names:
            rows = column.rows_where(~column.blanks())
            findings.add_rows(sheet, rows, None, lambda _: _too_many_fields(dialect))
        elif matches(column.values, r"[\r\n]").any():
            rows = column.rows_where(matches(column.values, swallowed))
            findings.add_rows(sheet, rows, name, lambda _: _UNCLOSED)
    findings.check()


def _check_ending(source: Source, sheet: Sheet, dialect: _Dialect) -> tuple[str, ...]:
    """Refuse a file that stops within quotes, and warn of a large one that stops within a line."""
    size = source.size()
    with Path(source.path).open("rb") as file:
        file.seek(max(0, size - _TYPED_BY_HAND))
        last = re.split(r"[\r\n]", file.read().decode(errors="ignore"))[-1]
    if not last.strip() or not sheet.rows:
        return ()
    place = sheet.place(sheet.rows - 1)
    if last.count('"') % 2 and re.search(rf'(^|{re.escape(dialect.separator)})"[^"]*$', last) and last != '"':
        raise InputError.at(place, "the file is truncated within a quoted value. Export it again.")
    warning = f"{place}: the file ends without a line break. Check that it is not truncated."
    return (warning,) if size > _TYPED_BY_HAND else ()


def _unguarded(texts: pa.StringArray) -> pa.StringArray:
    """Without what keeps text from being a number or a formula in a spreadsheet: ="01", and '=label."""
    if not matches(texts, "^['=]").any():
        return texts
    texts = pc.replace_substring_regex(texts, r'^="([0-9]*)"$', r"\1")
    return pc.replace_substring_regex(texts, r"^'(?:\s*([=+\-@])|('+[=+\-@])|[\t\r]\s*)", r"\1\2")
