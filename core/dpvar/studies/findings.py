"""The talk's two findings: the bootstrap does better for larger counts, and for larger budgets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.studies.groups import CLASSES, TrueRows
from dpvar.studies.report import StudyComparison, StudyFinding

_WORST_RATIO = 4
"""A standard error of zero is a bad miss, but must not be an infinite one."""
_FEWEST_PLACES = 10
_STANDARD_ERRORS, _SMALLEST_CHANGE = 3, 0.05


@dataclass(frozen=True)
class Miss:
    """The mean of abs(log ratio) in a group of rows, and the variance of that mean."""

    group: str
    mean: float
    variance: float


@dataclass(frozen=True)
class Misses:
    """At one budget. None where too few geographies have such rows."""

    small: Miss | None
    large: Miss | None
    overall: Miss | None


def misses(rows: TrueRows, ratios: Floats, budget: str) -> Misses:
    sizes = np.abs(np.log(np.clip(ratios, 1 / _WORST_RATIO, _WORST_RATIO)))
    known, large = ~np.isnan(sizes) & rows.counts, rows.classes >= CLASSES.index("100-499")
    groups = {
        f"counts under 100, {budget}": known & ~large,
        f"counts of 100 or more, {budget}": known & large,
    }
    return Misses(
        *(_miss(name, sizes[of], rows.places[of]) for name, of in (groups | {budget: known}).items())
    )


def findings(by_budget: Sequence[Misses]) -> list[StudyFinding]:
    """From the smallest budget up."""
    return [
        _finding("larger_counts", [(at.small, at.large) for at in by_budget]),
        _finding("larger_budgets", [(low.overall, high.overall) for low, high in pairwise(by_budget)]),
    ]


def _miss(group: str, sizes: Floats, places: Ints) -> Miss | None:
    """The rows of one geography share their noise, so they count as one cluster."""
    clusters = len(np.unique(places))
    if clusters < _FEWEST_PLACES:
        return None
    residuals = np.bincount(places, sizes - sizes.mean())
    variance = (residuals**2).sum() * clusters / (clusters - 1) / len(sizes) ** 2
    return Miss(group, float(sizes.mean()), float(variance))


def _finding(
    name: Literal["larger_counts", "larger_budgets"], pairs: Sequence[tuple[Miss | None, Miss | None]]
) -> StudyFinding:
    comparisons = [_compare(smaller, larger) for smaller, larger in pairs if smaller and larger]
    better = [comparison.outcome == "better" for comparison in comparisons]
    if not comparisons:
        return StudyFinding(name=name, verdict="untested", comparisons=[])
    return StudyFinding(
        name=name,
        verdict="holds" if all(better) else "holds_in_part" if any(better) else "does_not_hold",
        comparisons=comparisons,
    )


def _compare(smaller: Miss, larger: Miss) -> StudyComparison:
    gain = smaller.mean - larger.mean
    chance = _STANDARD_ERRORS * math.sqrt(smaller.variance + larger.variance)
    return StudyComparison(
        smaller=smaller.group,
        larger=larger.group,
        smaller_miss=smaller.mean,
        larger_miss=larger.mean,
        outcome="same"
        if abs(gain) <= max(chance, _SMALLEST_CHANGE * smaller.mean)
        else "better"
        if gain > 0
        else "worse",
    )
