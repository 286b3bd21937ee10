"""A study's report as one HTML page: the tables that go into the template `study.html`."""

import json
import math

from dpvar.reports.grids import Grid
from dpvar.reports.pages import render
from dpvar.studies import plots
from dpvar.studies.groups import CLASSES
from dpvar.studies.markup import as_amount, as_count, as_percent, as_ratio, as_share, plot_url
from dpvar.studies.report import (
    LARGE_CATEGORY_ROWS,
    StudyBudget,
    StudyCategory,
    StudyCoverage,
    StudyReport,
    budget_label,
    interval_label,
    leading_interval,
)

_CLAIMS = {"larger_counts": "Better for larger counts", "larger_budgets": "Better for larger budgets"}
_VERDICTS = {
    "holds": "holds here",
    "holds_in_part": "holds in part",
    "does_not_hold": "does not hold here",
    "untested": "not tested, for want of two groups to compare",
}


def render_page(report: StudyReport) -> str:
    confidences = dict.fromkeys(row.confidence for budget in report.budgets for row in budget.coverage)
    return render(
        "study.html",
        title=f"Accuracy study: {report.name}" if report.name else "Accuracy study",
        report=report,
        plots=plots,
        plot_url=plot_url,
        as_count=as_count,
        as_percent=as_percent,
        in_brief=_in_brief(report),
        findings=[(_CLAIMS[finding.name], _VERDICTS[finding.verdict]) for finding in report.findings],
        compared=_compared(report),
        true_errors=_whole_and_by_size(_true_errors(report)),
        by_query=_whole_and_by_size(_by_query(report)),
        chance=f"{math.sqrt(1 / (2 * (report.runs - 1)) + 1 / (2 * (report.replicates - 1))):.0%}",
        ratios=[(label, _ratios(budget)) for label, budget in _budgets(report)],
        coverage={
            confidence: [(label, _coverage(budget, confidence)) for label, budget in _budgets(report)]
            for confidence in confidences
        },
        smoothing=_smoothing(report),
        certain=_certain(report),
        mechanism=json.dumps(report.mechanism, indent=1, ensure_ascii=False),
    )


def _whole_and_by_size(grid: Grid) -> tuple[Grid, Grid]:
    """The last column of words is the class of the true count."""
    return Grid(grid.heads, [line for line in grid.lines if line[grid.texts - 1] == "all"], grid.texts), grid


def _in_brief(report: StudyReport) -> Grid:
    lines, name = [], leading_interval(report)
    for label, budget in _budgets(report):
        ratio = {
            r.count_class: r.median for r in budget.ratios if (r.level, r.estimator) == (None, "bootstrap")
        }
        pooled = [row for row in budget.coverage if row.level is None]
        for whole in (row for row in pooled if (row.interval, row.count_class) == (name, "all")):
            own = {r.count_class: r for r in pooled if (r.interval, r.confidence) == (name, whole.confidence)}
            sized = [
                row
                for row in budget.coverage
                if (row.interval, row.confidence) == (name, whole.confidence)
                and row.level is not None
                and row.count_class in CLASSES
                and row.rows >= LARGE_CATEGORY_ROWS
            ]
            least = min(sized, key=lambda row: row.coverage, default=None)
            lines.append(
                [
                    *(label, f"{name}, {as_percent(whole.confidence)}", as_share(whole.coverage)),
                    as_share(None)
                    if least is None
                    else f"{as_share(least.coverage)} ({least.level}, {least.count_class})",
                    as_ratio(own["100+"].relative_width if "100+" in own else None),
                    *(
                        as_ratio(whole.relative_width),
                        as_ratio(ratio.get("100+")),
                        as_ratio(ratio.get("all")),
                    ),
                ]
            )
    heads = ["Budget", "Interval", "Coverage", "Least in a class of 100 rows or more", "Width ÷ census, 100+"]
    heads += [
        "Width ÷ census, all",
        "Median standard error ÷ true, 100+",
        "Median standard error ÷ true, all",
    ]
    return Grid(heads, lines, texts=2)


def _compared(report: StudyReport) -> Grid:
    compared = [
        [c.smaller, c.larger, as_share(c.smaller_miss), as_share(c.larger_miss), c.outcome]
        for finding in report.findings
        for c in finding.comparisons
    ]
    heads = [
        "First group",
        "Second group",
        "Mean |log ratio|, first",
        "Mean |log ratio|, second",
        "The second is",
    ]
    return Grid(heads, compared, texts=2)


def _true_errors(report: StudyReport) -> Grid:
    heads = ["Budget", "Query", "True count", "Rows", "Median standard error", "Median rmse"]
    heads += ["90th percentile of rmse", "Mean bias", "Median rmse ÷ answer"]
    lines = [
        [
            *(label, query.name, e.count_class, as_count(e.rows)),
            *map(
                as_amount,
                (
                    e.median_std_error,
                    e.median_rmse,
                    e.p90_rmse,
                    round(e.mean_bias, 6) + 0.0,
                    e.median_relative_rmse,
                ),
            ),
        ]
        for label, budget in _budgets(report)
        for query in budget.queries
        for e in query.errors
    ]
    return Grid(heads, lines, texts=3)


def _by_query(report: StudyReport) -> Grid:
    name = leading_interval(report)
    heads = [
        "Budget",
        "Query",
        "Of",
        "True count",
        "Rows",
        "Confidence",
        "Coverage",
        "Yes to a tie",
        "Mean width",
    ]
    lines = [
        [
            *(label, query.name, kind, row.count_class, as_count(row.rows), as_percent(row.confidence)),
            *(as_share(row.coverage), as_share(row.false_yes_share), as_amount(row.mean_width)),
        ]
        for label, budget in _budgets(report)
        for query in budget.queries
        for kind, rows in (
            ("rows", [row for row in query.coverage if row.interval == name]),
            ("comparisons", query.comparisons),
        )
        for row in rows
    ]
    return Grid(heads, lines, texts=4)


def _ratios(budget: StudyBudget) -> Grid:
    heads = ["Estimator", "Level", "True count", "Rows", "Median", "10th", "90th", "Zero", "RMS log error"]
    lines = [
        [
            *(r.estimator, r.level or "all levels", r.count_class, as_count(r.rows)),
            *map(as_ratio, (r.median, r.p10, r.p90)),
            *map(as_share, (r.zero_share, r.rms_log_error)),
        ]
        for r in budget.ratios
    ]
    return Grid(heads, lines, texts=3)


def _coverage(budget: StudyBudget, confidence: float) -> Grid:
    heads = ["Interval", "Level", "True count", "Rows", "Coverage", "Its standard error", "No interval"]
    heads += ["Calibrated", "Mean width", "Width ÷ census", "Worst category"]
    heads += [f"Worst category of {LARGE_CATEGORY_ROWS} rows or more"]
    return Grid(
        heads, [_coverage_line(row) for row in budget.coverage if row.confidence == confidence], texts=3
    )


def _coverage_line(row: StudyCoverage) -> list[str]:
    return [
        *(interval_label(row), row.level or "all levels", row.count_class, as_count(row.rows)),
        *map(as_share, (row.coverage, row.coverage_std_error, row.missing_share, row.calibrated_share)),
        *(as_amount(row.mean_width), as_ratio(row.relative_width)),
        *map(_category, (row.worst_category, row.worst_large_category)),
    ]


def _smoothing(report: StudyReport) -> Grid:
    full, quarter = report.replicates, report.replicates // 4
    columns = {
        "bootstrap": f"Plain, {full:,} replicates",
        "smoothed_quarter": f"Smoothed, {quarter:,}",
        "bootstrap_quarter": f"Plain, {quarter:,}",
        "smoothed": f"Smoothed, {full:,}",
    }
    lines = []
    for label, budget in _budgets(report):
        for level in report.levels:
            found = {
                str(r.estimator): r for r in budget.ratios if (r.level, r.count_class) == (level, "100+")
            }
            if "bootstrap" in found:
                errors = (as_share(found[name].rms_log_error if name in found else None) for name in columns)
                lines.append([label, level, as_count(found["bootstrap"].rows), *errors])
    return Grid(["Budget", "Level", "Rows", *columns.values()], lines, texts=2)


def _certain(report: StudyReport) -> Grid:
    lines = [
        [label, c.level, as_count(c.invariant), as_count(c.structural_zero), as_count(c.wrong)]
        for label, budget in _budgets(report)
        for c in budget.certain
    ]
    return Grid(
        ["Budget", "Level", "Invariant", "Structural zero", "Differed from the truth"], lines, texts=2
    )


def _budgets(report: StudyReport) -> list[tuple[str, StudyBudget]]:
    return [(budget_label(report.budget_name, budget.budget), budget) for budget in report.budgets]


def _category(category: StudyCategory | None) -> str:
    if category is None:
        return as_share(None)
    name = ", ".join([category.query, *category.cell.values()])
    return f"{name} (rows: {as_count(category.rows)}): {as_share(category.coverage)}"
