"""How often comparisons hold the true difference: each row against that of the next geography."""

from collections.abc import Iterable

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.estimates.comparisons import Side, difference
from dpvar.flags import Flag
from dpvar.jobs.computation import Pulse
from dpvar.queries.compiled import Piece
from dpvar.spec.reporting import Reporting
from dpvar.studies.coverage import Intervals, tally
from dpvar.studies.groups import TrueRows


def tally_comparisons(
    rows: TrueRows,
    results: Iterable[tuple[Piece, Side]],
    undefined: Bools,
    reporting: Reporting,
    pulse: Pulse,
) -> tuple[Floats, Ints]:
    """Each comparison is tallied as its left row. A piece's last geography has none."""
    truth, lower, upper, yardstick = np.full((4, len(rows)), np.nan)
    scored, start = np.zeros(len(rows), bool), 0
    for piece, result in results:
        step, stop = len(piece.cells), start + piece.rows
        gap = difference(result.take(slice(None, -step)), result.take(slice(step, None)), reporting)
        left, right = slice(start, stop - step), slice(start + step, stop)
        truth[left], lower[left], upper[left] = rows.values[left] - rows.values[right], gap.lower, gap.upper
        scored[left] = ~(gap.has(Flag.INVARIANT) | undefined[left] | undefined[right])
        start = stop
        pulse(0)
    return tally(rows, truth, scored, Intervals(lower, upper, np.zeros(len(rows), bool)), yardstick)
