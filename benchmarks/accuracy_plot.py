"""One compact plot of several studies: coverage and width of 90% intervals at the lowest level, by class."""

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from checks.accuracy_targets import CLASS_ROWS
from dpvar.studies.groups import CLASSES
from dpvar.studies.plots import BLUE, GREEN, GREY, PINK, STYLE
from dpvar.studies.report import budget_label

CONFIDENCE = 0.9
_FEWEST_ROWS = 100
_COLOURS = {"epsilon 0.1": PINK, "epsilon 1": BLUE, "epsilon 5": GREEN}


def plot(reports, path):
    """A column for each report."""
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure((max(3.2 * len(reports), 9.6), 5.4), layout="constrained")
        top, bottom = figure.subplots(2, len(reports), sharex=True, sharey="row", squeeze=False)
        for column, report in enumerate(reports):
            level = report.levels[-1]
            top[column].set_title(f"{report.name} ({level})")
            for budget in report.budgets:
                colour = _COLOURS[budget_label(report.budget_name, budget.budget)]
                auto, census = (_by_class(budget, level, name) for name in ("auto", "census"))
                top[column].plot(census[1], ":", color=colour, linewidth=1)
                for axes, values in ((top[column], auto[1]), (bottom[column], auto[2])):
                    axes.plot(values, "o-", color=colour, markerfacecolor="white")
                    axes.plot(np.where(auto[0] >= CLASS_ROWS, values, np.nan), "o", color=colour)
        for upper, lower in zip(top, bottom, strict=True):
            upper.axhline(CONFIDENCE, color="black", linewidth=0.8, zorder=1)
            lower.axhline(1, color="black", linewidth=0.8, zorder=1)
            lower.set_xticks(range(len(CLASSES)), CLASSES, rotation=40, ha="right", rotation_mode="anchor")
        top[0].set_ylabel("coverage of 90% intervals")
        bottom[0].set(ylabel="mean width ÷ that of census", yscale="log")
        limits, ticks = bottom[0].get_ylim(), [0.5, 0.7, 1, 1.5, 2, 3, 5, 10]
        bottom[0].set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        bottom[0].set_yticks([], minor=True)
        bottom[0].set_ylim(limits)
        keys = [Line2D([], [], color=colour, label=label) for label, colour in _COLOURS.items()]
        keys += [
            Line2D([], [], color=GREY, marker="o", label="calibrated"),
            Line2D(
                [], [], color=GREY, marker="o", markerfacecolor="white", label=f"under {CLASS_ROWS:,} rows"
            ),
            Line2D([], [], color=GREY, linestyle=":", label="census"),
        ]
        figure.legend(
            handles=keys, loc="outside upper center", ncols=len(keys), columnspacing=1, handlelength=1.5
        )
        figure.supxlabel("true count", fontsize=10)
        figure.savefig(path, dpi=110, metadata={"Software": None})


def _by_class(budget, level, interval):
    """Rows, coverage and relative width, of shape (3, classes). NaN for a class with too few rows to show."""
    found = {
        row.count_class: (row.rows, row.coverage, row.relative_width)
        for row in budget.coverage
        if (row.level, row.interval, row.confidence) == (level, interval, CONFIDENCE)
        and row.rows >= _FEWEST_ROWS
    }
    return np.array([found.get(name, (None,) * 3) for name in CLASSES], float).T
