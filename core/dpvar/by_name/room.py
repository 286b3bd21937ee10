"""The memory that a census's open tables take.

Each line of a DHC table is held as a list of the run's cells that it counts, and a run has up to 1.5 million.
"""

import gc
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Generic, TypeVar

import numpy as np

from dpvar.arrays import Floats
from dpvar.by_name.inputs import DETAILED
from dpvar.by_name.state import State
from dpvar.by_name.tables import family_of, home_of, is_redistricting
from dpvar.census.variables import DEFINED_TABLES, Line, line_named, lines_of
from dpvar.effort import check_memory
from dpvar.jobs.cost import release_bytes

T = TypeVar("T")
_MOST_OPEN = 6
# Fitted to PCT12, PCT12A, P16 and PCT10, and to a state of 250,000 blocks.
_BYTES_PER_CELL, _BYTES_PER_LISTED_CELL, _COPIES_OF_A_STATE = 16, 24, 1.2
_PEAK = 2.5
"""While a table is opened and first asked about, it takes this many times what it then holds."""


def table_bytes(states: Sequence[State], name: str, lines: Sequence[Line]) -> int:
    """For the release with this name and these further lines."""
    found = int(_COPIES_OF_A_STATE * sum(release_bytes(state.people) for state in states))
    if not is_redistricting(name):  # Some families, such as PCT18, have no table without a letter.
        lines = [*lines, lines_of(name if name in DEFINED_TABLES else family_of(name)[0])[0]]
    for counts in {_counts(line) for line in lines if not is_redistricting(home_of(line))}:
        listed = sum(_share(line.name) for line in lines if _counts(line) == counts)
        found += int(len(DETAILED[counts]().rates) * (_BYTES_PER_CELL + _BYTES_PER_LISTED_CELL * listed))
    return found


def _counts(line: Line) -> str:
    return "housing units" if line.of_homes else "people"


@cache
def _share(name: str) -> float:
    """Of its run's cells, as if a line's conditions were independent."""
    line = line_named(name)
    views = DETAILED[counts := _counts(line)]().views
    return math.prod(
        float(_shares_of(counts, axis)[views[axis].holds(categories, axis)].sum())
        for axis, categories in line.conditions.items()
    )


@cache
def _shares_of(counts: str, axis: str) -> Floats:
    view = DETAILED[counts]().views[axis]
    return np.bincount(view.of_cell, minlength=len(view.finest)) / len(view.of_cell)


class OpenTables(Generic[T]):
    """The last few. Together they hold at most half of `memory_bytes`."""

    def __init__(self, memory_bytes: int) -> None:
        self._most = memory_bytes // 2
        self._open: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.RLock()
        self.on_opening: Callable[[], None] = lambda: None
        """Called when another table is open, for an owner that counts their memory."""

    @property
    def held_bytes(self) -> int:
        with self._lock:
            return sum(size for _, size in self._open.values())

    def get(self, key: Hashable, size: Callable[[], int], load: Callable[[], T]) -> T:
        with self._lock:
            if key in self._open:
                self._open.move_to_end(key)
                return self._open[key][0]
        needed = size()
        check_memory(_PEAK * needed, "variables", "these tables", "Ask for fewer tables or lines at once.")
        if self._make_room(needed):
            gc.collect()  # Tables hold cycles, and so few objects that the collector would seldom come.
        found = load()
        with self._lock:
            self._make_room(needed)  # Other threads may have opened some meanwhile.
            self._open[key] = found, needed
        self.on_opening()
        return found

    def _make_room(self, needed: int) -> bool:
        """Returns whether it closed any."""
        with self._lock:
            before = len(self._open)
            while self._open and (len(self._open) >= _MOST_OPEN or self.held_bytes + needed > self._most):
                self._open.popitem(last=False)
            return len(self._open) < before
