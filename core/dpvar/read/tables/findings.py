"""The problems and warnings that reading gathers, so that one reply can list them."""

from collections.abc import Callable

import numpy as np

from dpvar.arrays import Bools, Ints
from dpvar.errors import InputError, LimitError, Problem
from dpvar.limits import Limits
from dpvar.read.tables.column import Column
from dpvar.read.tables.sheet import Sheet, quoted
from dpvar.spec.base import MAX_PROBLEMS

IS_TOTAL = "marks a totals row, which would count people twice. Remove the row."


class Findings:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.guesses: list[str] = []
        self.evidence: list[str] = []
        self.codes: dict[str, str] = {}
        self._totals: set[tuple[str, int]] = set()
        self._problems: dict[Problem, tuple[str, int]] = {}

    def warn(self, *warnings: str) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]

    def guess(self, *warnings: str) -> None:
        """Warn of a guess that a draft will state as fact, so that the draft can carry the warning."""
        self.warn(*warnings)
        self.guesses += [warning for warning in warnings if warning not in self.guesses]

    def doubt(self, code: str, warning: str) -> None:
        """Warn of something that a program may want to tell from the other warnings."""
        self.warn(warning)
        self.codes[warning] = code

    def explain(self, *reasons: str) -> None:
        """Note why a file was taken for what it was."""
        self.evidence += [reason for reason in reasons if reason not in self.evidence]

    def add(self, sheet: Sheet, row: int, column: str | None, message: str, is_total: bool = False) -> None:
        """Note a problem, unless its field has one already, or it only follows from another in its row."""
        origin, place = sheet.origin(row), sheet.place(row, column)
        in_row = [problem for problem, other in self._problems.items() if other == origin]
        if is_total:
            self._totals.add(origin)
            for problem in in_row:
                del self._problems[problem]
        elif origin in self._totals or any(problem.place == place or column is None for problem in in_row):
            return
        self._problems[Problem(place, message)] = origin

    def add_rows(self, sheet: Sheet, rows: Ints, column: str | None, message: Callable[[int], str]) -> None:
        for row in rows[: MAX_PROBLEMS if len(self._problems) < 50 * MAX_PROBLEMS else 0].tolist():
            self.add(sheet, row, column, message(row))

    def add_values(
        self, sheet: Sheet, column: str, chosen: Bools, message: Callable[[str], str] | str
    ) -> None:
        """Note each row that holds one of the column's chosen values. Plain text follows the value."""
        texts = sheet[column]

        def describe(row: int) -> str:
            return f"{quoted(texts[row])} {message}" if isinstance(message, str) else message(texts[row])

        self.add_rows(sheet, texts.rows_where(chosen), column, describe)

    def add_repeats(self, sheet: Sheet, column: str | None, keys: Column, remedy: str) -> None:
        """Note each row whose key, unless it is blank, is that of an earlier row."""
        first = np.unique(keys.index, return_index=True)[1][keys.index]
        repeats = np.flatnonzero((first != np.arange(sheet.rows)) & ~keys.blanks()[keys.index])

        def describe(row: int) -> str:
            (file, number), here = sheet.origin(first[row]), sheet.origin(row)[0]
            return f"{quoted(keys[row])} is also in {f'{file}, ' * (file != here)}row {number}. {remedy}"

        self.add_rows(sheet, repeats, column, describe)

    def check(self) -> None:
        """Raise the first problems, in the order of the files, if there are any."""
        if self._problems:
            raise InputError(*sorted(self._problems, key=self._problems.__getitem__)[:MAX_PROBLEMS])


def check_limit(limits: Limits, name: str, size: int, place: str, what: str, remedy: str) -> None:
    limit = getattr(limits, name)
    if size > limit:
        message = f"there are more than {limit:,} {what}. {remedy}, or raise the limit `{name}`."
        raise LimitError.at(place, message)
