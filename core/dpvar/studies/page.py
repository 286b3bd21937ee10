"""A study's report as one HTML page, section by section."""

import json
import math
from collections.abc import Iterator
from functools import partial
from html import escape

from dpvar.studies import plots
from dpvar.studies.groups import CLASSES
from dpvar.studies.markup import (
    as_amount,
    as_count,
    as_percent,
    as_ratio,
    as_share,
    document,
    folded,
    image,
    paragraph,
    table,
)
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
    title = f"Accuracy study: {report.name}" if report.name else "Accuracy study"
    sections = (_opening, _true_errors, _by_query, _standard_errors, _intervals, _smoothing, _closing)
    body = "\n".join(part for section in sections for part in section(report))
    return document(title, body)


def _opening(report: StudyReport) -> Iterator[str]:
    yield f'<p class="notice"><strong>{escape(report.notice)}</strong> {escape(report.truth_label)}</p>'
    yield paragraph(
        f"At each budget, {report.runs:,} runs of the mechanism on the truth give the true error of "
        f"{report.rows:,} rows. Then {report.releases:,} simulated release{'s' * (report.releases > 1)}, "
        f"with {report.replicates:,} replicates each, gave what a user would have been told."
    )
    if report.warnings:
        yield "<ul>" + "".join(f"<li>Warning: {escape(text)}</li>" for text in report.warnings) + "</ul>"
    yield "<h2>Counts, in brief</h2>"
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
    yield table(heads, lines, texts=2)
    yield paragraph("Ashmead (JSM 2019) reported two findings about the bootstrap's standard errors:")
    yield (
        "<ul>"
        + "".join(f"<li>{_CLAIMS[f.name]}: <b>{_VERDICTS[f.verdict]}</b>.</li>" for f in report.findings)
        + "</ul>"
    )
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
    yield folded("The comparisons behind them", table(heads, compared, texts=2))


def _true_errors(report: StudyReport) -> Iterator[str]:
    yield "<h2>How large the errors are</h2>"
    yield paragraph(
        "Choose a budget here: the smallest at which the rows that matter have an error you can accept."
    )
    if len(report.budgets) > 1:
        yield image(partial(plots.true_errors, report), "The true error of each query against the budget")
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
    yield table(heads, [line for line in lines if line[2] == "all"], texts=3)
    yield folded("By size of the true count", table(heads, lines, texts=3))


def _by_query(report: StudyReport) -> Iterator[str]:
    name = leading_interval(report)
    yield "<h2>Each query's intervals</h2>"
    yield paragraph(
        "A comparison is of each row with that of the next geography. The sections after this one pool the "
        "queries for counts, and leave out the others."
    )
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
    yield table(heads, [line for line in lines if line[3] == "all"], texts=4)
    yield folded("By size of the true count", table(heads, lines, texts=4))


def _standard_errors(report: StudyReport) -> Iterator[str]:
    chance = math.sqrt(1 / (2 * (report.runs - 1)) + 1 / (2 * (report.replicates - 1)))
    yield "<h2>Estimated against true standard errors</h2>"
    yield paragraph(
        "A sample of the first release's rows. Points on the line are right. A zero is drawn on the edge. "
        f"Simulation error alone scatters them by about {chance:.0%}, or more if errors have heavy tails."
    )
    yield image(partial(plots.standard_errors, report), "Estimated against true standard errors")
    yield paragraph(
        "The ratio for all rows, by true count: its median, and a bar from the 10th to the 90th percentile, "
        f"cut off at 1/8 and 8. Remeasurement spends a further {as_percent(report.remeasurement_share)} "
        f"of the budget, and is held against the true rmse.{_small_classes(report)}"
    )
    yield image(partial(plots.ratios, report), "The ratio of estimated to true error, by true count")
    heads = ["Estimator", "Level", "True count", "Rows", "Median", "10th", "90th", "Zero", "RMS log error"]
    for label, budget in _budgets(report):
        lines = [
            [
                *(r.estimator, r.level or "all levels", r.count_class, as_count(r.rows)),
                *(
                    *map(as_ratio, (r.median, r.p10, r.p90)),
                    as_share(r.zero_share),
                    as_share(r.rms_log_error),
                ),
            ]
            for r in budget.ratios
        ]
        yield folded(f"Ratios at {label}", table(heads, lines, texts=3))


def _intervals(report: StudyReport) -> Iterator[str]:
    heads = ["Interval", "Level", "True count", "Rows", "Coverage", "Its standard error", "No interval"]
    heads += ["Calibrated", "Mean width", "Width ÷ census", "Worst category"]
    heads += [f"Worst category of {LARGE_CATEGORY_ROWS} rows or more"]
    for confidence in dict.fromkeys(row.confidence for budget in report.budgets for row in budget.coverage):
        yield f"<h2>Coverage and width of {as_percent(confidence)} intervals</h2>"
        yield paragraph(
            "The share of intervals that held the truth, in all releases. The black line is the promise, "
            "and points more than 0.4 below it are drawn at that distance. A row with no interval is a miss. "
            f"The tables give each figure's rows and standard error.{_small_classes(report)}"
        )
        yield image(partial(plots.coverage, report, confidence), "Coverage by true count")
        yield image(partial(plots.widths, report, confidence), "Width relative to census, by true count")
        for label, budget in _budgets(report):
            lines = [_coverage_line(row) for row in budget.coverage if row.confidence == confidence]
            yield folded(f"Coverage and width at {label}", table(heads, lines, texts=3))


def _coverage_line(row: StudyCoverage) -> list[str]:
    return [
        *(interval_label(row), row.level or "all levels", row.count_class, as_count(row.rows)),
        *map(as_share, (row.coverage, row.coverage_std_error, row.missing_share, row.calibrated_share)),
        *(as_amount(row.mean_width), as_ratio(row.relative_width)),
        *map(_category, (row.worst_category, row.worst_large_category)),
    ]


def _smoothing(report: StudyReport) -> Iterator[str]:
    full, quarter = report.replicates, report.replicates // 4
    yield "<h2>What smoothing saves</h2>"
    yield paragraph(
        "The RMS log error of standard errors, for true counts of 100 or more. Lower is better. Every column "
        "includes the simulation error of the truth itself. Areas are not smoothed."
    )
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
    yield table(["Budget", "Level", "Rows", *columns.values()], lines, texts=2)


def _closing(report: StudyReport) -> Iterator[str]:
    yield "<h2>Certain rows</h2>"
    yield paragraph("The mechanism does not let these vary, so they are left out of everything above.")
    lines = [
        [label, c.level, as_count(c.invariant), as_count(c.structural_zero), as_count(c.wrong)]
        for label, budget in _budgets(report)
        for c in budget.certain
    ]
    yield table(
        ["Budget", "Level", "Invariant", "Structural zero", "Differed from the truth"], lines, texts=2
    )
    yield "<h2>To run it again</h2>"
    yield paragraph(f"Seed {report.seed}, dpvar {report.version}, input hash {report.input_hash}.")
    yield folded(
        "The mechanism", f"<pre>{escape(json.dumps(report.mechanism, indent=1, ensure_ascii=False))}</pre>"
    )


def _small_classes(report: StudyReport) -> str:
    fewest = plots.fewest_rows(report)
    return f" A class of under {fewest} rows is in the tables only." if fewest else ""


def _budgets(report: StudyReport) -> list[tuple[str, StudyBudget]]:
    return [(budget_label(report.budget_name, budget.budget), budget) for budget in report.budgets]


def _category(category: StudyCategory | None) -> str:
    if category is None:
        return as_share(None)
    name = ", ".join([category.query, *category.cell.values()])
    return f"{name} (rows: {as_count(category.rows)}): {as_share(category.coverage)}"
