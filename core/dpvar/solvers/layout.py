"""From margins and passes to the numbered terms that both solvers work with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dpvar.arrays import Ints
from dpvar.effort import check_memory, checkpoint
from dpvar.kernels.problem import HOLD, Layout

TOTAL = 0
_BYTES_PER_CELL = 60
_BYTES_PER_CELL_AND_MARGIN = 12


class Margins:
    """Distinct ways to partition the cells, numbered as they are added. Number 0 is the total.

    A row is labelled by the least rank among its cells, so equal partitions have equal labels.
    """

    def __init__(self, rank: Ints) -> None:
        self._rank = rank
        self._cell_of_rank = np.argsort(rank)
        self.labels = [np.zeros(len(rank), np.int32)]
        self.detail = self.add(rank)

    def add(self, rows: Ints) -> int:
        """The number of the partition in which cell i is in row `rows[i]`."""
        what = f"{len(self.labels) + 1} margins of {len(rows):,} cells"
        needed = len(rows) * (_BYTES_PER_CELL + _BYTES_PER_CELL_AND_MARGIN * len(self.labels))
        check_memory(needed, "mechanism", what, "Measure fewer margins, or merge categories.")
        least = np.full(rows.max() + 1, len(rows), np.int32)
        np.minimum.at(least, rows, self._rank)
        labels = least[rows]
        for number, known in enumerate(self.labels):
            if np.array_equal(known, labels):
                return number
        self.labels.append(labels)
        return len(self.labels) - 1

    def refines(self, fine: int, coarse: int) -> bool:
        """Whether each row of `fine` lies within one row of `coarse`."""
        checkpoint()
        labels = self.labels[coarse]
        return np.array_equal(labels[self._cell_of_rank[self.labels[fine]]], labels)

    def finest(self, margins: Iterable[int]) -> list[int]:
        """Those margins that are not sums of another one's rows."""
        distinct = list(dict.fromkeys(margins))
        return [a for a in distinct if not any(b != a and self.refines(b, a) for b in distinct)]

    def size(self, margin: int) -> int:
        return int(np.count_nonzero(self.labels[margin] == self._rank))


@dataclass(frozen=True)
class LevelTerms:
    layout: Layout
    margin: list[int]
    """Each term's margin."""
    measurement_term: list[int]
    """The term of each measurement given to `arrange`."""

    @property
    def constraint_margins(self) -> list[int]:
        return self.margin[self.layout.measurements : self.layout.measurements + self.layout.constraints]


def arrange(
    margins: Margins,
    measurements: Sequence[tuple[int, int]],
    constraints: Sequence[int],
    rounding: Sequence[Sequence[int]],
    *,
    nonnegative: bool = True,
    integer: bool = True,
    slack: float = HOLD,
) -> LevelTerms:
    """`measurements` are (pass, margin), with the detail in the last pass. No `rounding` means 2019's."""
    measured = sorted(set(measurements), key=lambda term: (term[0], term[1] == margins.detail, term[1]))
    passes = np.unique([number for number, _ in measured], return_inverse=True)[1].astype(np.int64)
    limited = list(dict.fromkeys([TOTAL, *constraints]))
    rounded = [margin for one_pass in rounding for margin in one_pass if margin != margins.detail]
    later = list(dict.fromkeys([*limited, *rounded]))
    costs = np.zeros((len(rounding), len(measured) + len(later) + 1), np.int64)
    for number, one_pass in enumerate(rounding):
        for margin in one_pass:
            costs[number, -1 if margin == margins.detail else len(measured) + later.index(margin)] += 1
    chain = sorted(later, key=margins.size)
    nested = all(margins.refines(fine, coarse) for coarse, fine in pairwise(chain))
    totals_first = measured[0][1] == TOTAL and bool((passes[1:] == 1).all())
    layout = Layout(
        measurements=len(measured),
        constraints=len(limited),
        passes=passes,
        rounding_costs=costs,
        chain=np.array([len(measured) + later.index(margin) for margin in chain if nested], np.int64),
        nonnegative=nonnegative,
        integer=integer,
        kernel_fits=bool(passes[-1] == 0 or totals_first),
        hold=HOLD if nonnegative or integer else 0.0,  # Any play would make the linear mechanism non-linear.
        slack=slack,
    )
    terms = [margin for _, margin in measured] + later
    return LevelTerms(layout, terms, [measured.index(measurement) for measurement in measurements])
