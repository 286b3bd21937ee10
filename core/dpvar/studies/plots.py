"""A study's plots, as matplotlib figures. They use no pyplot, so no window and no global figure."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullFormatter, NullLocator

from dpvar.studies.groups import CLASSES
from dpvar.studies.report import StudyBudget, StudyReport, budget_label, interval_label

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "figure.constrained_layout.h_pad": 0.09,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
    # Level names are the user's text, in which a dollar sign is a dollar sign.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dpvar",
}
"""Draw and save under `matplotlib.rc_context(STYLE)`."""

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PINK, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#777777",
)
_LOOKS = {
    "auto": (BLUE, "o"),
    "calibrated": (GREY, "X"),
    "census": (RED, "s"),
    "normal": (SKY, "^"),
    "percentile": (PINK, "v"),
    "bootstrap": (BLUE, "o"),
    "smoothed": (SKY, "s"),
    "closed_form": (ORANGE, "D"),
    "remeasurement": (GREEN, "P"),
}
_MOST_LINES = 12
_LETTER_INCHES, _LINE_INCHES = 0.068, 0.17
_RATIO_TICKS = (1 / 8, 1 / 4, 1 / 2, 0.7, 1, 1.4, 2, 4, 8)
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def standard_errors(report: StudyReport) -> Figure:
    """Estimated against true standard errors. A zero is drawn on the edge of the log scale."""
    figure, panels = _grid(report, height=2.9, by_class=False)
    for axes, budget, level in panels:
        points = next((some for some in budget.points if some.level == level), None)
        values = np.array(
            [] if points is None else [points.true_std_error, points.bootstrap, points.closed_form]
        )
        if points is None or not (values > 0).any():
            _leave_empty(axes)
            continue
        high = values.max() * 1.3
        low = max(values[values > 0].min() / 1.3, high / 1e4)
        true, bootstrap, linear = np.maximum(values, low)
        large = np.array(points.true_count) >= 99.5
        axes.plot([low, high], [low, high], color="black", linewidth=0.8)
        dots: dict[str, Any] = {"linewidths": 0, "alpha": 0.55, "clip_on": False, "s": 10}
        axes.scatter(true, linear, color="#aaaaaa", marker="D", **dots)
        axes.scatter(true[~large], bootstrap[~large], color=RED, **dots)
        axes.scatter(true[large], bootstrap[large], color=BLUE, **dots)
        axes.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high))
        for axis in (axes.xaxis, axes.yaxis):
            _label_log_axis(axis, high / low)
    keys = [("bootstrap, true count 100 or more", BLUE, "o"), ("bootstrap, under 100", RED, "o")]
    _finish(
        figure, [*keys, ("closed_form", "#aaaaaa", "D")], "true standard error", "estimated standard error"
    )
    return figure


def ratios(report: StudyReport) -> Figure:
    """Each estimator's median ratio to the truth, with a bar from the 10th to the 90th percentile."""
    estimators = ("bootstrap", "smoothed", "closed_form", "remeasurement")
    figure, panels = _grid(report)
    for axes, budget, level in panels:
        for i, name in enumerate(estimators):
            found = _by_class(budget.ratios, level, fewest_rows(report), estimator=name)
            low, middle, high = (
                np.clip(_column(found, field), 1 / 8, 8) for field in ("p10", "median", "p90")
            )
            colour, marker = _LOOKS[name]
            across = np.arange(len(CLASSES)) + (i - 1.5) * 0.19
            axes.vlines(across, low, high, color=colour, linewidth=1.1)
            axes.plot(across, middle, marker, color=colour, markersize=3.5)
        _ratio_axis(axes)
    _finish(figure, _keys(estimators), "true count", "estimated ÷ true error")
    return figure


def coverage(report: StudyReport, confidence: float) -> Figure:
    figure, panels = _grid(report)
    for axes, budget, level in panels:
        _plot_intervals(axes, budget, level, fewest_rows(report), confidence, "coverage")
        axes.axhline(confidence, color="black", linewidth=0.8, zorder=1)
    lowest = min(axes.get_ylim()[0] for axes in figure.axes)
    figure.axes[0].set_ylim(min(max(lowest, _floor(confidence) - 0.02), confidence - 0.05), 1.01)
    _finish(figure, _keys(_intervals_in(report)), "true count", "coverage")
    return figure


def widths(report: StudyReport, confidence: float) -> Figure:
    figure, panels = _grid(report)
    for axes, budget, level in panels:
        _plot_intervals(axes, budget, level, fewest_rows(report), confidence, "relative_width")
        _ratio_axis(axes)
    _finish(figure, _keys(_intervals_in(report)), "true count", "mean width ÷ that of census")
    return figure


def true_errors(report: StudyReport) -> Figure:
    """The error that nine rows in ten are within, against the budget, for the first few queries."""
    figure = Figure((7, 3.4), layout="constrained")
    axes, keys = figure.subplots(), []
    budgets = [budget.budget or 0 for budget in report.budgets]
    for i, query in enumerate(report.budgets[0].queries[:_MOST_LINES]):
        found = [
            next((e for e in budget.queries[i].errors if e.count_class == "all"), None)
            for budget in report.budgets
        ]
        errors = _column(found, "p90_rmse")
        if (errors > 0).any():
            keys.append((query.name, (BLUE, ORANGE, GREEN, RED, SKY, PINK, GREY)[i % 7], "osD^v"[i % 5]))
            axes.plot(budgets, np.where(errors > 0, errors, np.nan), color=keys[-1][1], marker=keys[-1][2])
    if keys:
        axes.set(
            xscale="log", yscale="log", xticks=budgets, xticklabels=[f"{budget:g}" for budget in budgets]
        )
        axes.xaxis.set_minor_locator(NullLocator())
        _label_log_axis(axes.yaxis, axes.get_ylim()[1] / axes.get_ylim()[0])
    _finish(figure, keys, report.budget_name, "true rmse, 90th percentile")
    return figure


def fewest_rows(report: StudyReport) -> int:
    """The smallest class that is drawn. Beside large ones, a class of a few rows is a distraction."""
    largest = max(
        (e.rows for b in report.budgets for e in b.errors if e.level and e.count_class in CLASSES), default=0
    )
    return 20 if largest >= 200 else 0


def _intervals_in(report: StudyReport) -> list[str]:
    measured = {interval_label(row) for budget in report.budgets for row in budget.coverage}
    return [name for name in _LOOKS if name in measured]


def _grid(
    report: StudyReport, height: float = 2.5, by_class: bool = True
) -> tuple[Figure, Iterator[tuple[Axes, StudyBudget, str]]]:
    """A column for each budget and a row for each level; with one budget, the levels go across."""
    fewest = fewest_rows(report) if by_class else 0
    drawn = {
        e.level for b in report.budgets for e in b.errors if e.count_class in CLASSES and e.rows >= fewest
    }
    levels = [level for level in report.levels if level in drawn]
    cases = [(budget, level) for level in levels or report.levels for budget in report.budgets]
    across = min(len(report.budgets) if len(report.budgets) > 1 else len(cases), 4)
    down = -(-len(cases) // across)
    figure = Figure((max(3.3 * across + 0.5, 7), height * down + 0.9), layout="constrained")
    grid = list(figure.subplots(down, across, squeeze=False, sharey=by_class).flat)
    for spare in grid[len(cases) :]:
        spare.remove()
    for axes, (budget, level) in zip(grid, cases, strict=False):
        axes.set_title(f"{level[:30]}, {budget_label(report.budget_name, budget.budget)}")
        if by_class:
            axes.set_xticks(range(len(CLASSES)), CLASSES, rotation=40, ha="right", rotation_mode="anchor")
            axes.set_xlim(-0.6, len(CLASSES) - 0.4)
    return figure, ((axes, *case) for axes, case in zip(grid, cases, strict=False))


def _plot_intervals(
    axes: Axes, budget: StudyBudget, level: str, fewest: int, confidence: float, field: str
) -> None:
    for name in reversed(_LOOKS):
        own = [row for row in budget.coverage if interval_label(row) == name]
        found = _by_class(own, level, fewest, confidence=confidence)
        if any(found):
            limits = (_floor(confidence), 1) if field == "coverage" else (1 / 8, 8)
            colour, marker = _LOOKS[name]
            weight: dict[str, Any] = (
                {"linewidth": 2.0} if name == "auto" else {"linewidth": 1.0, "markersize": 3.0}
            )
            axes.plot(np.clip(_column(found, field), *limits), color=colour, marker=marker, **weight)


def _floor(confidence: float) -> float:
    return confidence - 0.4


def _by_class(rows: Sequence[Any], level: str, fewest: int, **fields: object) -> list[Any]:
    """The row of each class, or None where it has under `fewest` rows."""
    matching = (r for r in rows if r.level == level and all(getattr(r, f) == v for f, v in fields.items()))
    found = {row.count_class: row for row in matching if row.rows >= fewest}
    return [found.get(name) for name in CLASSES]


def _column(rows: Sequence[Any], field: str) -> np.ndarray:
    return np.array([None if row is None else getattr(row, field) for row in rows], float)


def _ratio_axis(axes: Axes) -> None:
    axes.axhline(1, color="black", linewidth=0.8, zorder=1)
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(FixedLocator(_RATIO_TICKS))
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_minor_locator(NullLocator())


def _label_log_axis(axis: Any, spread: float) -> None:
    steps = (1,) if spread > 100 else (1, 2, 5) if spread > 6 else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(_PLAIN)
    axis.set_minor_formatter(NullFormatter())


def _leave_empty(axes: Axes) -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, "no row varies", ha="center", color=GREY, transform=axes.transAxes)


def _keys(names: Sequence[str]) -> list[tuple[str, str, str]]:
    return [(name, *_LOOKS[name]) for name in names]


def _finish(figure: Figure, keys: Sequence[tuple[str, str, str]], across: str, up: str) -> None:
    if keys:
        handles = [Line2D([], [], color=colour, marker=marker, linestyle="") for _, colour, marker in keys]
        labels = [textwrap.fill(label, 45, max_lines=3, placeholder="…") for label, _, _ in keys]
        longest = max(len(line) for label in labels for line in label.splitlines() or [""])
        columns = min(max(int(figure.get_figwidth() / (_LETTER_INCHES * longest + 0.45)), 1), 6)
        lines = -(-len(labels) // columns) * (1 + max(label.count("\n") for label in labels))
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * (lines - 1))
        figure.legend(
            handles,
            labels,
            loc="outside upper center",
            ncols=columns,
            handletextpad=0.1,
            columnspacing=1,
        )
    figure.supxlabel(across, fontsize=10)
    figure.supylabel(up, fontsize=10)
