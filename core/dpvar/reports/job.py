"""A job's rows as one HTML page."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.effort import checkpoint
from dpvar.estimates.row_tables import as_dicts
from dpvar.flags import WORDING
from dpvar.reports import methods
from dpvar.reports.figures import Shown, error_size, in_full
from dpvar.reports.grids import Grid
from dpvar.reports.labels import ANSWERS, Labels, attribute_label, group_label, level_label
from dpvar.reports.pages import render
from dpvar.reports.plot import PLOTTED_ROWS, Plot, interval_plot
from dpvar.reports.record import Described, Record
from dpvar.reports.sources import census_tables

MOST_ROWS = 100_000
"""As many as a job's default queries give, and about 20 MB."""
_ROWS_AT_ONCE = 2000

_Row = Mapping[str, Any]
_COUNT = Described("The published count.")
_PLANS = {"plan": "this plan", "other_plan": "the other plan", "difference": "this less the other"}


@dataclass(frozen=True)
class _Section:
    title: str
    description: str
    grid: Grid
    plot: Plot | None
    tally: str


def render_report(
    record: Record,
    batches: Iterable[pa.RecordBatch],
    warnings: Sequence[str],
    majorities: Sequence[Mapping[str, Any]] = (),
) -> str:
    """Past `MOST_ROWS`, the queries share them equally. `majorities` are those of a districting summary."""
    firsts, total = _first_rows(batches)
    order = [*(name for name in record.queries if name in firsts), *firsts]
    rows = {name: firsts[name] for name in dict.fromkeys(order)}

    def distinct(column: str) -> list[Any]:
        columns = (own[column] for own in rows.values() if column in own.column_names)
        flat = (pc.list_flatten(own) if column == "flags" else own for own in columns)
        return list(dict.fromkeys(one for own in flat for one in pc.unique(own).drop_null().to_pylist()))

    confidence = "".join(f"{100 * level:.4g}%" for level in distinct("confidence")[:1])
    flags, intervals = distinct("flags"), distinct("interval")
    record = replace(record, variables=distinct("variable") if record.release.preset else ())
    census, own = census_tables(record.release, record.variables), record.release.name
    name, labels = f"{census} ({own})" if census and own else census or own, Labels(record.release)
    return render(
        "job.html",
        title=f"{record.subject}: {name}" if name else record.subject,
        record=record,
        confidence=confidence,
        rows=total,
        shown=sum(map(len, rows.values())),
        warnings=[warning.replace("`", '"') for warning in warnings],
        majorities=_majorities(majorities),
        sections=[
            _section(name, record.queries.get(name, _COUNT), some, labels, confidence)
            for name, some in rows.items()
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


def _section(name: str, described: Described, rows: pa.Table, labels: Labels, confidence: str) -> _Section:
    [first], is_percent = as_dicts(rows[:1]), described.is_percent
    of_districts, threshold = described.title is not None, first.get("tested_threshold")
    axes = [
        axis for axis in first["cell"] if not of_districts or pc.unique(rows[axis]).to_pylist() != ["plan"]
    ]

    def words(row: _Row, axis: str) -> str:
        label: str = row["cell"].get(axis, "")
        if of_districts:
            return _PLANS.get(label, label) if axis == "plan" else group_label(label)
        return labels.category(axis, label)

    def line(row: _Row) -> list[str]:
        place, code = labels.place(row), row["geoid"] or row["geography"]
        shown = Shown.of(row["value"], row["lower"], row["upper"], is_percent)
        error = row["std_error"] if row["rmse"] is None else row["rmse"]
        is_unsure = "never_varied" in row["flags"] or row["lower"] != row["upper"]
        return [
            place,
            "" if code in (place, "root") else code,
            *(words(row, axis) for axis in axes),
            shown.value,
            shown.margin,
            shown.interval,
            "not known" if not error and is_unsure else error_size(error, is_percent),
            row["reliability"] or "",
            *[ANSWERS.get(row.get("above_threshold") or "", "")] * (threshold is not None),
            ", ".join(WORDING[flag].label for flag in row["flags"]),
        ]

    lines: list[list[str]] = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        checkpoint()
        lines += map(line, as_dicts(rows[start : start + _ROWS_AT_ONCE]))
    # The plot has little room, so it names the place only where the rows are of several.
    is_one_place = bool(axes) and not of_districts and len(pc.unique(rows["geography"])) == 1
    plotted = [
        ", ".join(filter(None, [*own[: not is_one_place], *own[2 : 2 + len(axes)]]))
        for own in lines[:PLOTTED_ROWS]
    ]
    plot = interval_plot(as_dicts(rows[:PLOTTED_ROWS]), plotted, lambda tick: in_full(tick, is_percent))

    level = first["level"]
    if of_districts:
        level = "district" if level == "area" else "districts"
    above = "" if threshold is None else in_full(threshold, is_percent)
    heads = [level_label(level), "GEOID" if first["geoid"] else "Code", *map(attribute_label, axes)]
    lasts = ["Reliability", *[f"Above {above}?"] * bool(above), "Notes"]
    figures = ["Share" if is_percent else "Published", "Margin of error", f"{confidence} interval"]
    table = [[*heads, *figures, "Typical error", *lasts], *lines]
    if not (has_codes := any(own[1] for own in lines)):
        table = [[own[0], *own[2:]] for own in table]
    grid = Grid(table[0], table[1:], len(heads) - (not has_codes), len(lasts))
    title = described.title or (f"{lines[0][0]}: {name}" if is_one_place and level != "root" else name)
    return _Section(title, described.text, grid, plot, above and _tally(rows, above))


def _tally(rows: pa.Table, above: str) -> str:
    found = Counter(rows["above_threshold"].to_pylist())
    return (
        f"Above {above}, of the rows here: {found['yes']:,} surely, {found['unclear']:,} too close to tell, "
        f"and {found['no']:,} not."
    )


def _majorities(majorities: Sequence[Mapping[str, Any]]) -> Grid:
    two = any(one["plan"] != "plan" for one in majorities)
    lines = [
        [
            *[_PLANS.get(one["plan"], one["plan"])] * two,
            group_label(one["group"]),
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
        "Margin of error": "The interval's reach on each side of the figure, with two numbers where the "
        "sides differ. A share's is in percentage points (pts).",
        "Typical error": "How far the noise typically moves the figure: its root mean squared error, or its "
        "standard error where the bias is unknown.",
        "Reliability": f"High if the standard error that the margin implies is at most {high} of the figure, "
        f"medium up to {medium}, and low beyond that.",
    }
