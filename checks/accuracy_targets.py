"""The accuracy that dpvar aims for, as checks of a study's report. The benchmark and the tests share them."""

import math
from dataclasses import dataclass

from dpvar.studies.groups import CLASSES
from dpvar.studies.report import budget_label, interval_label

CLASS_ROWS = 1000
"""Coverage is promised for classes with this many rows in one release."""
CLASS_SHORTFALL, CATEGORY_SHORTFALL = 0.02, 0.05
"""How far below its confidence an interval may cover: at 90%, 0.88 in a class and 0.85 in a category."""
MOST_WIDTH_UNDER_BIAS = 1.5
"""Relative to `census`, for counts of 100 or more whose bias is large. Others' must be no wider than it."""


@dataclass(frozen=True)
class Figure:
    """A measured number. With neither `least` nor `most`, it is only reported."""

    where: str
    what: str
    value: float
    least: float = -math.inf
    most: float = math.inf
    note: str = ""

    @property
    def met(self):
        return (
            None
            if math.isinf(self.least) and math.isinf(self.most)
            else self.least <= self.value <= self.most
        )

    @property
    def missed(self):
        return self.met is not None and not self.met

    def __str__(self):
        bounds = [
            f"{sign} {end:.3f}" for sign, end in ((">=", self.least), ("<=", self.most)) if math.isfinite(end)
        ]
        verdict = {None: "", True: "ok", False: "MISSED"}[self.met]
        target = f"{' '.join(bounds):<8} {verdict:<6}"
        return f"{self.where:<40} {self.what:<26} {self.value:6.3f} {target} {self.note}".rstrip()


def median_ratio(report):
    """The bootstrap's standard errors for counts of 100 or more. A level of few rows has no target."""
    for label, budget in _budgets(report):
        for row in budget.ratios:
            if (row.estimator, row.count_class) == ("bootstrap", "100+"):
                bounds = (0.95, 1.05) if row.rows >= 100 else ()
                where = f"{label}, {row.level or 'all levels'}, 100+"
                yield Figure(where, "median ratio", row.median, *bounds, note=_spread(row))


def talk(report):
    """Each estimator at the lowest level by class, and the talk's two findings."""
    for label, budget in _budgets(report):
        for row in budget.ratios:
            lowest = row.level == report.levels[-1] and row.estimator in (
                "bootstrap",
                "closed_form",
                "remeasurement",
            )
            if lowest or (row.level and (row.estimator, row.count_class) == ("bootstrap", "100+")):
                where = f"{label}, {row.level}, {row.count_class}"
                yield Figure(where, f"{row.estimator} / true", row.median, note=_spread(row))
    for finding in report.findings:
        for pair in finding.comparisons:
            note = f"{pair.outcome}, against {pair.smaller_miss:.3f} ({pair.smaller}). "
            note += f"Finding {finding.name}: {finding.verdict}"
            yield Figure(pair.larger, "mean |log ratio|", pair.larger_miss, note=note)


def intervals(report):
    """Coverage and width of `auto`, at the levels where it is mostly `calibrated`; the rest are reported."""
    for label, budget in _budgets(report):
        found = {
            (interval_label(r), r.confidence, r.level, r.count_class): r for r in budget.coverage if r.level
        }
        for (interval, confidence, level, size), row in found.items():
            where, pooled = f"{label}, {confidence:.0%}, {level}, {size}", row.calibrated_share > 0.5
            census = found["census", confidence, level, size]
            if interval not in ("auto", "census") and level == report.levels[-1] and size in ("100+", "all"):
                note = "no intervals" if row.relative_width is None else f"width x{row.relative_width:.2f}"
                yield Figure(where, f"{interval} coverage", row.coverage, note=note)
            if interval != "auto":
                continue
            error = "" if row.coverage_std_error is None else f"+/- {row.coverage_std_error:.3f}, "
            note = f"{error}{row.rows:,.0f} rows, width {row.mean_width:.1f}; "
            note += f"census {census.coverage:.3f}, width {census.mean_width:.1f}"
            if size in CLASSES and row.rows >= CLASS_ROWS:
                yield Figure(where, "coverage", row.coverage, confidence - CLASS_SHORTFALL, note=note)
                yield from _categories(where, row)
            elif pooled or size == "all":
                yield Figure(where, "coverage" if pooled else "fallback's coverage", row.coverage, note=note)
            if pooled and size == "100+":
                biased = level == "block" or report.mechanism["type"] == "preset"
                most = MOST_WIDTH_UNDER_BIAS if biased else 1
                yield Figure(where, "width / census", row.relative_width, most=most)
            elif pooled and size == "all":
                yield Figure(where, "width / census", row.relative_width)
        yield Figure(
            label, "certain rows that are wrong", sum(level.wrong for level in budget.certain), most=0
        )


def smoothing(report):
    """For counts of 100 or more, where it is given: smoothed errors against plain ones.

    They must be better from the same replicates. Outside the presets, a quarter of them must do as well.
    """
    for label, budget in _budgets(report):
        found = {(r.estimator, r.level): r for r in budget.ratios if r.count_class == "100+"}
        for level in (level for level in report.levels if ("smoothed", level) in found):
            where, rows = f"{label}, {level}, 100+", f"{found['smoothed', level].rows:,} rows"
            plain, quarter, smoothed, smoothed_quarter = (
                found[name, level].rms_log_error
                for name in ("bootstrap", "bootstrap_quarter", "smoothed", "smoothed_quarter")
            )
            yield Figure(where, "smoothed RMS log error", smoothed, most=plain, note=rows)
            most = quarter if report.mechanism["type"] == "preset" else plain
            yield Figure(where, "  from a quarter", smoothed_quarter, most=most, note=f"plain {quarter:.3f}")


def _categories(where, row):
    """A category with a handful of rows can miss by chance, so the target is for those with 100 or more."""
    large, worst = row.worst_large_category, row.worst_category
    if large is not None:
        yield Figure(
            where, "  worst category", large.coverage, row.confidence - CATEGORY_SHORTFALL, note=_named(large)
        )
    if worst != large and worst.coverage < row.confidence - CATEGORY_SHORTFALL:
        yield Figure(where, "  worst of under 100 rows", worst.coverage, note=_named(worst))


def _named(category):
    return f"{', '.join(category.cell.values()) or 'total'}, {category.rows:,.0f} rows"


def _spread(row):
    return f"10th to 90th {row.p10:.2f}-{row.p90:.2f}, {row.zero_share:.1%} zero, {row.rows:,} rows"


def _budgets(report):
    return [(budget_label(report.budget_name, budget.budget), budget) for budget in report.budgets]
