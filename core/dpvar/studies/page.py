"""A study's report as one HTML page, which loads nothing and runs no script."""

import base64
import io
import json
import math
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape

import matplotlib.style
from matplotlib.figure import Figure

from dpvar.studies import plots
from dpvar.studies.groups import CLASSES
from dpvar.studies.report import (
    LARGE_CATEGORY_ROWS,
    PAGE_POLICY,
    StudyBudget,
    StudyCategory,
    StudyCoverage,
    StudyReport,
    budget_label,
    interval_label,
    leading_interval,
)

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white; max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem }
h2 { font-size: 1.25rem; margin-top: 2.5rem; border-top: 1px solid #ddd; padding-top: 1rem }
p, li { max-width: 50rem } img { max-width: 100%; display: block; margin: 1rem 0 }
.notice { background: #fff4e0; border-left: 4px solid #e69f00; padding: .6rem .9rem }
.table { overflow-x: auto; margin: .8rem 0 } summary { cursor: pointer; color: #005a8e; margin: .4rem 0 }
table { border-collapse: collapse; font-size: .87rem; font-variant-numeric: tabular-nums;
  overflow-wrap: normal }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #e6e6e6; text-align: right }
th { border-bottom-color: #888; vertical-align: bottom } td { white-space: nowrap } .text { text-align: left }
pre { background: #f5f5f5; padding: .8rem; overflow-x: auto }
"""
_CLAIMS = {"larger_counts": "Better for larger counts", "larger_budgets": "Better for larger budgets"}
_VERDICTS = {
    "holds": "holds here",
    "holds_in_part": "holds in part",
    "does_not_hold": "does not hold here",
    "untested": "not tested, for want of two groups to compare",
}
_drawing = threading.Lock()
"""matplotlib's settings belong to the process."""


def render_page(report: StudyReport) -> str:
    title = escape(f"Accuracy study: {report.name}" if report.name else "Accuracy study")
    sections = (_opening, _true_errors, _standard_errors, _intervals, _smoothing, _closing)
    body = "\n".join(part for section in sections for part in section(report))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{PAGE_POLICY}">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n"
        f"<body><main><h1>{title}</h1>\n{body}\n</main></body></html>\n"
    )


def _opening(report: StudyReport) -> Iterator[str]:
    yield f'<p class="notice"><strong>{escape(report.notice)}</strong> {escape(report.truth_label)}</p>'
    yield _paragraph(
        f"At each budget, {report.runs:,} runs of the mechanism on the truth give the true error of "
        f"{report.rows:,} rows. Then {report.releases:,} simulated release{'s' * (report.releases > 1)}, "
        f"with {report.replicates:,} replicates each, gave what a user would have been told."
    )
    if report.warnings:
        yield "<ul>" + "".join(f"<li>Warning: {escape(text)}</li>" for text in report.warnings) + "</ul>"
    yield "<h2>In brief</h2>"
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
                    *(label, f"{name}, {_percent(whole.confidence)}", _share(whole.coverage)),
                    _share(None)
                    if least is None
                    else f"{_share(least.coverage)} ({least.level}, {least.count_class})",
                    _ratio(own["100+"].relative_width if "100+" in own else None),
                    *(_ratio(whole.relative_width), _ratio(ratio.get("100+")), _ratio(ratio.get("all"))),
                ]
            )
    heads = ["Budget", "Interval", "Coverage", "Least in a class of 100 rows or more", "Width ÷ census, 100+"]
    heads += [
        "Width ÷ census, all",
        "Median standard error ÷ true, 100+",
        "Median standard error ÷ true, all",
    ]
    yield _table(heads, lines, texts=2)
    yield _paragraph("Ashmead (JSM 2019) reported two findings about the bootstrap's standard errors:")
    yield (
        "<ul>"
        + "".join(f"<li>{_CLAIMS[f.name]}: <b>{_VERDICTS[f.verdict]}</b>.</li>" for f in report.findings)
        + "</ul>"
    )
    compared = [
        [c.smaller, c.larger, _share(c.smaller_miss), _share(c.larger_miss), c.outcome]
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
    yield _folded("The comparisons behind them", _table(heads, compared, texts=2))


def _true_errors(report: StudyReport) -> Iterator[str]:
    yield "<h2>How large the errors are</h2>"
    yield _paragraph(
        "Choose a budget here: the smallest at which the rows that matter have an error you can accept."
    )
    if len(report.budgets) > 1:
        yield _image(partial(plots.true_errors, report), "The true error of each level against the budget")
    heads = ["Budget", "Level", "True count", "Rows", "Median standard error", "Median rmse"]
    heads += ["90th percentile of rmse", "Mean bias", "Median rmse ÷ count"]
    lines = [
        [
            *(label, e.level, e.count_class, _rows(e.rows)),
            *map(
                _amount,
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
        for e in budget.errors
        if e.level is not None
    ]
    yield _table(heads, [line for line in lines if line[2] == "all"], texts=3)
    yield _folded("By size of the true count", _table(heads, lines, texts=3))


def _standard_errors(report: StudyReport) -> Iterator[str]:
    chance = math.sqrt(1 / (2 * (report.runs - 1)) + 1 / (2 * (report.replicates - 1)))
    yield "<h2>Estimated against true standard errors</h2>"
    yield _paragraph(
        "A sample of the first release's rows. Points on the line are right. A zero is drawn on the edge. "
        f"Simulation error alone scatters them by about {chance:.0%}, or more if errors have heavy tails."
    )
    yield _image(partial(plots.standard_errors, report), "Estimated against true standard errors")
    yield _paragraph(
        "The ratio for all rows, by true count: its median, and a bar from the 10th to the 90th percentile, "
        f"cut off at 1/8 and 8. Remeasurement spends a further {_percent(report.remeasurement_share)} of the "
        f"budget, and is held against the true rmse.{_small_classes(report)}"
    )
    yield _image(partial(plots.ratios, report), "The ratio of estimated to true error, by true count")
    heads = ["Estimator", "Level", "True count", "Rows", "Median", "10th", "90th", "Zero", "RMS log error"]
    for label, budget in _budgets(report):
        lines = [
            [
                *(r.estimator, r.level or "all levels", r.count_class, _rows(r.rows)),
                *(*map(_ratio, (r.median, r.p10, r.p90)), _share(r.zero_share), _share(r.rms_log_error)),
            ]
            for r in budget.ratios
        ]
        yield _folded(f"Ratios at {label}", _table(heads, lines, texts=3))


def _intervals(report: StudyReport) -> Iterator[str]:
    heads = ["Interval", "Level", "True count", "Rows", "Coverage", "Its standard error", "No interval"]
    heads += ["Calibrated", "Mean width", "Width ÷ census", "Worst category"]
    heads += [f"Worst category of {LARGE_CATEGORY_ROWS} rows or more"]
    for confidence in dict.fromkeys(row.confidence for budget in report.budgets for row in budget.coverage):
        yield f"<h2>Coverage and width of {_percent(confidence)} intervals</h2>"
        yield _paragraph(
            "The share of intervals that held the truth, in all releases. The black line is the promise, "
            "and points more than 0.4 below it are drawn at that distance. A row with no interval is a miss. "
            f"The tables give each figure's rows and standard error.{_small_classes(report)}"
        )
        yield _image(partial(plots.coverage, report, confidence), "Coverage by true count")
        yield _image(partial(plots.widths, report, confidence), "Width relative to census, by true count")
        for label, budget in _budgets(report):
            lines = [_coverage_line(row) for row in budget.coverage if row.confidence == confidence]
            yield _folded(f"Coverage and width at {label}", _table(heads, lines, texts=3))


def _coverage_line(row: StudyCoverage) -> list[str]:
    return [
        *(interval_label(row), row.level or "all levels", row.count_class, _rows(row.rows)),
        *map(_share, (row.coverage, row.coverage_std_error, row.missing_share, row.calibrated_share)),
        *(_amount(row.mean_width), _ratio(row.relative_width)),
        *map(_category, (row.worst_category, row.worst_large_category)),
    ]


def _smoothing(report: StudyReport) -> Iterator[str]:
    full, quarter = report.replicates, report.replicates // 4
    yield "<h2>What smoothing saves</h2>"
    yield _paragraph(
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
                errors = (_share(found[name].rms_log_error if name in found else None) for name in columns)
                lines.append([label, level, _rows(found["bootstrap"].rows), *errors])
    yield _table(["Budget", "Level", "Rows", *columns.values()], lines, texts=2)


def _closing(report: StudyReport) -> Iterator[str]:
    yield "<h2>Certain rows</h2>"
    yield _paragraph("The mechanism does not let these vary, so they are left out of everything above.")
    lines = [
        [label, c.level, _rows(c.invariant), _rows(c.structural_zero), _rows(c.wrong)]
        for label, budget in _budgets(report)
        for c in budget.certain
    ]
    yield _table(
        ["Budget", "Level", "Invariant", "Structural zero", "Differed from the truth"], lines, texts=2
    )
    yield "<h2>To run it again</h2>"
    yield _paragraph(f"Seed {report.seed}, dpvar {report.version}, input hash {report.input_hash}.")
    yield _folded(
        "The mechanism", f"<pre>{escape(json.dumps(report.mechanism, indent=1, ensure_ascii=False))}</pre>"
    )


def _small_classes(report: StudyReport) -> str:
    fewest = plots.fewest_rows(report)
    return f" A class of under {fewest} rows is in the tables only." if fewest else ""


def _budgets(report: StudyReport) -> list[tuple[str, StudyBudget]]:
    return [(budget_label(report.budget_name, budget.budget), budget) for budget in report.budgets]


def _image(draw: Callable[[], Figure], description: str) -> str:
    drawing = io.BytesIO()
    with _drawing, matplotlib.style.context(["default", plots.STYLE]), warnings.catch_warnings():
        # The reader's browser sets the text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw().savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(drawing.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _folded(summary: str, html: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{html}</details>"


def _table(heads: Sequence[str], lines: Sequence[Iterable[str]], texts: int) -> str:
    """The first `texts` columns are words, and the rest numbers."""
    if not lines:
        return _paragraph("There are none.")

    def row(tag: str, cells: Iterable[str]) -> str:
        opening = (f'<{tag} class="text">', f"<{tag}>")
        return (
            "<tr>"
            + "".join(f"{opening[i >= texts]}{escape(c)}</{tag}>" for i, c in enumerate(cells))
            + "</tr>"
        )

    body = "\n".join(row("td", line) for line in lines)
    table = f"<table><thead>{row('th', heads)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="table" tabindex="0">{table}</div>'


def _category(category: StudyCategory | None) -> str:
    if category is None:
        return _share(None)
    name = ", ".join([category.query, *category.cell.values()])
    return f"{name} (rows: {_rows(category.rows)}): {_share(category.coverage)}"


def _rows(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _ratio(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"


def _amount(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
