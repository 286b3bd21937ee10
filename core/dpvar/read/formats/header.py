"""Finding a table's header beneath its titles."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from dpvar.keys import loose_key
from dpvar.read.tables import Sheet

SAMPLE_ROWS = 100

_CODE = re.compile(r"(\w{7,9}US)?[0-9][0-9.E+/]*")


@dataclass(frozen=True)
class Expected:
    """What the caller knows about a file before it is read."""

    columns: Sequence[str] = ()
    """Names that the header may hold."""
    optional_header: bool = False
    """Whether a first row that starts with a code is data."""
    is_known: Callable[[str], bool] | None = None
    """Tells the caller's own codes, which need not be numeric."""
    encoding: str | None = None
    worksheet: str | None = None
    header: Sequence[str] | None = None
    """The names of the columns, for a file that has none."""
    decimal: str | None = None
    unheaded: str | None = None
    """What the first field holds in a kind of file that has no header."""
    needs: Callable[[Sequence[str]], Sequence[bool]] = lambda names: [True] * len(names)
    """Which of a header's columns are worth reading."""
    consumer: Callable[[Sequence[str]], Callable[[Sheet], None] | None] = lambda names: None
    """Given a header, what is to take its rows batch by batch, so that the sheet itself keeps none."""

    def as_text(self, value: object) -> str:
        """A typed value as the text that the user's CSV file would hold, with their decimal mark."""
        if isinstance(value, str):
            return value
        if value is None or isinstance(value, bytes):
            return ""
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        if isinstance(value, float | Decimal):
            return str(value).replace(".", self.decimal or ".")
        return json.dumps(value, default=str) if isinstance(value, bool | list | dict) else str(value)

    def is_code(self, text: str) -> bool:
        return bool(_CODE.fullmatch(text) or (self.is_known and self.is_known(text)))

    def score(self, row: Sequence[str]) -> int:
        """How many of the expected names a row holds."""
        return len({loose_key(cell[:200]) for cell in set(row) if cell} & self._keys)

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(loose_key, self.columns))


@dataclass(frozen=True)
class Header:
    names: list[str]
    """A name for each column up to the last named one; empty for a column without one."""
    rows_above_data: int
    score: int = 0
    title: str = ""


def numbered(count: int) -> list[str]:
    return [f"column_{i + 1}" for i in range(count)]


def find_header(sample: Sequence[Sequence[str]], expected: Expected) -> Header | None:
    """The header among a file's first rows, or None if they are all blank."""
    rows = [[cell.strip().strip("\ufeff\0") for cell in row] for row in sample]
    filled = [[i for i, cell in enumerate(row) if cell] for row in rows]
    candidates = [number for number, cells in enumerate(filled) if cells]
    if not candidates:
        return None
    if rows[candidates[0]][0] == expected.unheaded:
        return Header(numbered(len(rows[candidates[0]])), candidates[0])

    if expected.header:
        return Header(list(expected.header), candidates[0])

    # A title leaves most of the table's columns empty, and so does a row of group names.
    usual = sorted(len(filled[number]) for number in candidates)[len(candidates) // 2]
    full = [number for number in candidates if len(filled[number]) >= usual]
    scores = {number: expected.score(rows[number]) for number in candidates[: SAMPLE_ROWS // 2]}
    best = max(scores, key=lambda number: (scores[number], number in full, -number))
    if not scores[best] or (best not in full[:1] and scores[best] == 1 and expected.optional_header):
        best = _by_shape(rows, filled, candidates, usual, expected)
    names = rows[best][: filled[best][-1] + 1]
    if expected.optional_header and expected.is_code(rows[best][filled[best][0]]):
        return Header(numbered(max(cells[-1] + 1 for cells in filled[best:] if cells)), best)
    return Header(names, best + 1, scores.get(best, 0), " ".join(filter(None, itertools.chain(*rows[:best]))))


def _by_shape(
    rows: list[list[str]], filled: list[list[int]], candidates: list[int], usual: int, expected: Expected
) -> int:
    """The first row that is as full as the usual one, or the last of a block of headings that starts so."""
    for number, following in itertools.pairwise(candidates):
        cells = [rows[number][i] for i in filled[number]]
        if expected.is_code(cells[0]):
            return number
        # An index column, as R and pandas write it, has no name.
        unnamed_index = filled[number][0] == 1 and filled[number][-1] == len(cells) > 1
        is_full = len(cells) + unnamed_index >= usual
        is_detail = cells[0].endswith(":") or cells[0].startswith("#") or len(set(cells)) < len(cells)
        if is_full and not (is_detail and not expected.is_code(rows[following][filled[following][0]])):
            return number
    return candidates[0]
