"""One districting plan less another."""

from itertools import pairwise

import numpy as np

from dpvar.analysis.differences import Compared, cancel, differences
from dpvar.analysis.district_figures import Calculator, Figures
from dpvar.arrays import Bools
from dpvar.doubts import Doubt, DoubtLog
from dpvar.estimates import plans
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag
from dpvar.queries.labels import plain_form
from dpvar.spec.reporting import Reporting


def plan_differences(
    calculator: Calculator,
    threshold: float,
    log: DoubtLog,
    ours: dict[str, int],
    left: dict[str, Figures],
    theirs: dict[str, int],
    right: dict[str, Figures],
) -> tuple[list[str], dict[str, Estimate]]:
    """The districts that both have, and each query's gaps. `ours` and `theirs` give positions by name."""
    reporting = calculator.reporting
    alike = {plain_form(name): position for name, position in theirs.items()}
    matched = {name: alike[form] for name in ours if (form := plain_form(name)) in alike} | theirs
    names = [name for name in ours if name in matched]
    if alone := len(ours) + len(theirs) - 2 * len(names):
        log.add(
            Doubt(
                "unmatched_districts",
                f"Districts are compared by name, and {alone:,} have no namesake in the other plan.",
            )
        )
    places = [np.array([positions[name] for name in names], np.int64) for positions in (ours, matched)]
    gaps = {}
    for query, some in left.items():
        if names or not some.of_districts:
            pairs = some.positions(places[0]), some.positions(places[1])
            gaps[query] = differences(some.rows, right[query].rows, pairs, reporting, calculator.allowance)
    if "deviation" in gaps:
        # A district that did not change has the same deviation, if the ideal did not either.
        unchanged = np.flatnonzero(_is_nothing(gaps["population"]) & _is_nothing(gaps["ideal_population"]))
        cancel(gaps["deviation"], unchanged, reporting)
    _cancel_shared_districts(gaps, left, right, threshold, reporting)
    return names, gaps


def _cancel_shared_districts(
    gaps: dict[str, Estimate],
    left: dict[str, Figures],
    right: dict[str, Figures],
    threshold: float,
    reporting: Reporting,
) -> None:
    """A district that is in both plans, under any names, is a majority in both or in neither."""
    ours, theirs = (_memberships(next(iter(figures.values())).rows) for figures in (left, right))
    shared = np.array([*map(set(theirs).__contains__, ours)])
    if sorted(ours) == sorted(theirs):
        for query in (query for query, some in left.items() if not some.of_districts):
            cancel(gaps[query], np.flatnonzero(~np.isnan(gaps[query].value)), reporting)
    elif (gap := gaps.get("majority_districts")) is not None:
        [shares] = (some.rows.side for some in left.values() if some.of_districts and some.groups)
        _, possibly = plans.majorities(shares.estimate, threshold)
        doubtful = possibly.reshape(len(ours), -1)[shared].sum(axis=0)
        gap.lower += doubtful
        gap.upper -= doubtful


def _memberships(districts: Compared) -> list[bytes]:
    """For each district: a key that is the same for the same leaves and weights."""
    assert districts.query
    assert districts.job
    tree = districts.job.release.tree
    weights = districts.query.places.matrix(tree, tree.leaf_depth).sorted_indices()
    return [
        weights.indices[start:stop].astype(np.int64).tobytes() + weights.data[start:stop].tobytes()
        for start, stop in pairwise(weights.indptr)
    ]


def _is_nothing(gap: Estimate) -> Bools:
    return np.asarray(gap.has(Flag.INVARIANT) & (gap.value == 0))
