"""A job's rows as one HTML page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.effort import checkpoint
from dpvar.estimates.row_tables import as_dicts
from dpvar.flags import WORDING
from dpvar.reports import methods
from dpvar.reports.grids import Grid
from dpvar.reports.pages import render
from dpvar.reports.plot import Plot, interval_plot
from dpvar.reports.record import Described, Record
from dpvar.reports.wording import GROUPS

MOST_ROWS = 2000

_Row = Mapping[str, Any]
_COUNT = Described("The published count.")
_PLANS = {"plan": "this plan", "other_plan": "the other plan", "difference": "this less the other"}


@dataclass(frozen=True)
class _Section:
    title: str
    description: str
    grid: Grid
    plot: Plot | None


def render_report(
    record: Record,
    batches: Iterable[pa.RecordBatch],
    warnings: Sequence[str],
    majorities: Sequence[Mapping[str, Any]] = (),
) -> str:
    """The queries share `MOST_ROWS` equally. `majorities` are those of a districting summary."""
    firsts, total = _first_rows(batches)
    order = [*(name for name in record.queries if name in firsts), *firsts]
    rows = {name: as_dicts(firsts[name]) for name in dict.fromkeys(order)}
    every = [row for some in rows.values() for row in some]
    confidence = f"{100 * every[0]['confidence']:.4g}%" if every else ""
    flags, intervals = {flag for row in every for flag in row["flags"]}, {row["interval"] for row in every}
    name = record.release.name
    return render(
        "job.html",
        title=f"{record.subject}: {name}" if name else record.subject,
        record=record,
        confidence=confidence,
        rows=total,
        shown=len(every),
        warnings=[warning.replace("`", '"') for warning in warnings],
        majorities=_majorities(majorities),
        sections=[
            _section(name, record.queries.get(name, _COUNT), some, confidence) for name, some in rows.items()
        ],
        terms=_terms(record)
        | {f"Note: {words.label}": words.meaning for flag, words in WORDING.items() if flag in flags},
        methods=methods.paragraph(record, confidence, intervals, flags),
        citations=methods.citations(record, intervals),
    )


def _first_rows(batches: Iterable[pa.RecordBatch]) -> tuple[dict[str, pa.Table], int]:
    firsts: dict[str, pa.Table] = {}
    total = 0
    for batch in batches:
        total += len(batch)
        for name in pc.unique(batch["query"]).to_pylist():
            checkpoint()
            own = firsts.setdefault(name, batch.schema.empty_table())
            if room := MOST_ROWS - len(own):
                firsts[name] = pa.concat_tables(
                    [own, pa.table(batch.filter(pc.equal(batch["query"], name))[:room])]
                )
    room = MOST_ROWS
    for done, name in enumerate(sorted(firsts, key=lambda name: len(firsts[name]))):
        firsts[name] = firsts[name][: max(room // (len(firsts) - done), 1)]
        room -= len(firsts[name])
    return firsts, total


def _section(name: str, described: Described, rows: Sequence[_Row], confidence: str) -> _Section:
    checkpoint()
    of_districts = described.title is not None
    axes = [
        axis
        for axis in rows[0]["cell"]
        if not of_districts or {row["cell"][axis] for row in rows} != {"plan"}
    ]
    named = any(row["geography_name"] for row in rows)

    def words(row: _Row, axis: str) -> str:
        label: str = row["cell"].get(axis, "")
        return (_PLANS if axis == "plan" else GROUPS).get(label, label) if of_districts else label

    def number(value: float | None, error: float | None) -> str:
        return _number(value, error, described.is_percent)

    labels = [
        [
            *[row["geography_name"] or ""] * named,
            row["geoid"] or row["geography"],
            *(words(row, a) for a in axes),
        ]
        for row in rows
    ]
    lines = []
    for row, label in zip(rows, labels, strict=True):
        error = row["std_error"] if row["rmse"] is None else row["rmse"]
        upper = "no limit" if row["upper"] is None else number(row["upper"], error)
        lines.append(
            [
                *label,
                number(row["value"], error),
                "" if row["moe"] is None else f"± {number(row['moe'], error)}",
                "" if row["lower"] is None else f"{number(row['lower'], error)} to {upper}",
                number(error, error),
                row["reliability"] or "",
                ", ".join(WORDING[flag].label for flag in row["flags"]),
            ]
        )
    level = rows[0]["level"]
    if of_districts:
        level = "district" if level == "area" else "districts"
    heads = [*["Name"] * named, *(head.replace("_", " ").capitalize() for head in (level, *axes))]
    grid = Grid(
        [*heads, "Figure", "Margin", f"{confidence} interval", "Error", "Reliability", "Notes"],
        lines,
        len(heads),
        2,
    )
    plotted = [", ".join(filter(None, [label[0] or label[1], *label[1 + named :]])) for label in labels]
    plot = interval_plot(rows, plotted, lambda value, step: _number(value, 10 * step, described.is_percent))
    return _Section(described.title or name, described.text, grid, plot)


def _number(value: float | None, error: float | None, is_percent: bool) -> str:
    """To the second digit of its error, but a whole number as it is."""
    if value is None:
        return ""
    scale = 100 if is_percent else 1
    size = scale * (error or abs(value) / 100)
    digits = min(max(1 - math.floor(math.log10(size) + 1e-9), 0), 8) if size else 0
    if not is_percent and value == round(value):
        digits = 0
    return f"{round(scale * value, digits) + 0.0:,.{digits}f}{'%' * is_percent}"


def _majorities(majorities: Sequence[Mapping[str, Any]]) -> Grid:
    two = any(one["plan"] != "plan" for one in majorities)
    lines = [
        [
            *[_PLANS[one["plan"]]] * two,
            GROUPS.get(one["group"], one["group"]),
            *(
                f"{len(one[kind])}: {', '.join(one[kind])}" if one[kind] else "0"
                for kind in ("surely", "possibly")
            ),
            str(len(one["not_majority"])),
        ]
        for one in majorities
    ]
    return Grid([*["Plan"] * two, "Group", "Surely", "Possibly", "Not"], lines, 3 + two)


def _terms(record: Record) -> dict[str, str]:
    high, medium = (f"{100 * limit:g}%" for limit in (record.grading.high, record.grading.medium))
    return {
        "Margin": "The margin of error: the furthest that the interval reaches from the figure.",
        "Error": "How far the noise typically moves the figure: its root mean squared error, or its standard "
        "error where the bias is unknown.",
        "Reliability": f"High if the standard error that the margin implies is at most {high} of the figure, "
        f"medium up to {medium}, and low beyond that.",
    }
