"""How often intervals hold the true answer, and how wide they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.spec.study import Measured
from dpvar.studies.groups import CLASSES, Stratum, TrueRows
from dpvar.studies.report import LARGE_CATEGORY_ROWS, StudyCategory, StudyCoverage

_RESIDUE = 1e-9
"""A true answer this close to an end is inside: a sum of fractions is not exact."""
TERMS = 9
"""How many sums a tally has for each query and class."""


@dataclass(frozen=True, eq=False)
class Intervals:
    """Of shape (rows,), with NaN where a row has no interval, or for an upper end that is no limit."""

    lower: Floats
    upper: Floats
    calibrated: Bools


def tally(
    rows: TrueRows, truth: Floats, scored: Bools, intervals: Intervals, yardstick: Floats
) -> tuple[Floats, Ints]:
    """One release's sums over the `scored` rows, of shape (TERMS, queries, classes) and (2, categories).

    `yardstick` is the width that each row's own is held against.
    """
    missing, above = np.isnan(intervals.lower), intervals.lower - _RESIDUE > truth
    covered = scored & ~(missing | above | (intervals.upper + _RESIDUE < truth))
    width = intervals.upper - intervals.lower
    present = scored & np.isfinite(width)
    both = present & np.isfinite(yardstick)
    terms = (
        *(scored, covered, scored & above, scored & missing, present, scored & intervals.calibrated),
        *(np.where(present, width, 0), np.where(both, width, 0), np.where(both, yardstick, 0)),
    )
    shape, categories = (len(rows.queries), len(CLASSES)), rows.categories
    bins = np.ravel_multi_index((rows.owners, rows.classes), shape)
    by_query = [np.bincount(bins, term, shape[0] * shape[1]).reshape(shape) for term in terms]
    by_category = [
        np.bincount(categories.of_rows[of], minlength=len(categories.cells)) for of in (scored, covered)
    ]
    return np.stack(by_query), np.stack(by_category)


def summarize_coverage(
    rows: TrueRows,
    groups: Sequence[Stratum],
    measured: Sequence[Measured],
    by_query: Floats,
    by_category: Ints,
) -> list[StudyCoverage]:
    """From tallies: `by_query` is stacked by release and then by interval; `by_category` is added up."""
    releases, found = len(by_query), []
    for index, (method, interval, confidence) in enumerate(measured):
        for group in groups:
            sums = by_query[:, index][:, :, group.queries, group.classes].sum(axis=(2, 3))
            count, covered, above, missing, present, calibrated, *widths = sums.sum(axis=0).tolist()
            if not count:
                continue
            width, shared_width, yardstick = widths
            inside = group.among(rows.categories.starts, rows.categories.classes)
            cells, positions = np.unique(rows.categories.cells[inside], return_inverse=True)
            sizes, hits = (np.bincount(positions, part[inside]) / releases for part in by_category[index])
            large = sizes >= LARGE_CATEGORY_ROWS
            found.append(
                StudyCoverage(
                    level=group.level,
                    count_class=group.count_class,
                    method=method,
                    interval=interval,
                    confidence=confidence,
                    rows=count / releases,
                    coverage=covered / count,
                    coverage_std_error=_std_error(sums[:, 1], sums[:, 0]),
                    false_yes_share=above / count,
                    missing_share=missing / count,
                    calibrated_share=calibrated / count,
                    mean_width=width / present if present else None,
                    relative_width=shared_width / yardstick if yardstick else None,
                    worst_category=_worst(rows, cells, sizes, hits, sizes > 0),
                    worst_large_category=_worst(rows, cells, sizes, hits, large) if large.any() else None,
                )
            )
    return found


def _std_error(covered: Floats, rows: Floats) -> float | None:
    """Of a ratio of sums. Releases are independent, whereas the rows of one release are not."""
    if len(rows) < 2:
        return None
    residuals = covered - rows * covered.sum() / rows.sum()
    return float(residuals.std(ddof=1) / np.sqrt(len(rows)) / rows.mean())


def _worst(rows: TrueRows, cells: Ints, sizes: Floats, hits: Floats, among: Bools) -> StudyCategory:
    coverage = hits[among] / sizes[among]
    worst = int(np.argmin(coverage))
    query, cell = rows.label(int(cells[among][worst]))
    return StudyCategory(query=query, cell=cell, rows=sizes[among][worst], coverage=coverage[worst])
