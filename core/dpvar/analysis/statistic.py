"""A user's own function of the table, applied to the release and to each replicate. No server runs this."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import rows_reply
from dpvar.analysis.statistic_results import PLACE, Figure, figures, key_label, labels_of
from dpvar.arrays import Floats
from dpvar.doubts import TOTAL_UNCERTAINTY, Doubt, DoubtLog
from dpvar.errors import InputError, LimitError, suggestion
from dpvar.estimates.own_statistics import own_statistic
from dpvar.estimates.result import Result, answer
from dpvar.estimates.row_tables import axis_names, label_columns, labelled
from dpvar.flags import Flag
from dpvar.queries.compiled import CompiledQuery, compile_query
from dpvar.queries.places import AREA
from dpvar.spec.base import parse
from dpvar.spec.query import Query
from dpvar.spec.reporting import Reporting

OwnStatistic: TypeAlias = Callable[[pa.Table], Any]

_OWN_ERROR = Doubt(
    TOTAL_UNCERTAINTY,
    "The error here holds both the privacy noise and the function's own standard error, taken to be "
    "independent. `privacy_share` is the noise's part of the variance.",
)
_BIASED = Doubt(
    "bias_dominates",
    "Noise pushes this statistic one way, by more than it scatters it, and the replicates show only part of "
    "the push. Its interval allows for more, and is rough. Larger geographies or groups have less of it.",
    Flag.BIAS_DOMINATES,
)


def statistic(
    job: KeptJob,
    function: OwnStatistic,
    columns: Mapping[str, Mapping[str, Any]] | None,
    options: Mapping[str, Any],
    reporting: Reporting,
    max_rows: int,
) -> dict[str, Any]:
    """The statistic's rows, as a reply. Each of `columns` holds fields of a query, and so do `options`."""
    if job.mechanism.traits.threshold is not None:
        message = "this release withholds small counts, and a function would take them for zeros."
        raise InputError.at("job", f"{message} Ask a query, which allows for them.")
    rows = dict(options)
    limits = _limits(rows.pop("bounds", None))
    name = rows.get("name", getattr(function, "__name__", "statistic").strip("<>"))
    queries = _compiled(job, columns, {**rows, "name": name})
    first = next(iter(queries.values()))
    if first.rows > max_rows:
        message = f"the table would have {first.rows:,} rows, and max_result_rows is {max_rows:,}."
        raise LimitError.at("level", f"{message} Choose a higher level, or name the `columns` that you need.")
    labels = _labels(job, first, bool(columns))
    for column, query in queries.items():
        if query.has_chance:
            message = "a function sees the privacy noise alone. Remove this, and return your own `std_error`."
            raise InputError.at(f"{query.place}.rate.events", message)
        if column in labels.column_names:
            raise InputError.at(query.place, "the table has a column of this name already. Choose another.")
        if query is not first and not _labels(job, query, True).equals(labels):
            message = "this has other geographies or categories than the first column."
            raise InputError.at(query.place, f"{message} Give `level` and `by` once, outside `columns`.")

    log = DoubtLog()
    with TemporaryFile() as file:  # The replicates of a large table would not fit in memory.
        stored = np.memmap(file, np.float64, "w+", shape=(1 + job.kept.replicates, len(queries), first.rows))
        doubts = [
            doubt
            for i, query in enumerate(queries.values())
            for doubt in _read(answer(job.source, [query], reporting, log), stored[:, i])
        ]
        for doubt in _widening_above(job, queries.values()):
            doubts.append(doubt)
            log.add(doubt, name)
        runs = {"the release": stored[0], **{f"replicate {i}": stored[i] for i in range(1, len(stored))}}
        results, published = [], None
        for run, values in (runs | {"the mean of the replicates": stored[1:].mean(axis=0)}).items():
            table = pa.table([*labels.columns, *np.array(values)], [*labels.column_names, *queries])
            try:
                results.append(figures(returned := function(table), len(table)))
                published = published if results[1:] else returned
            except Exception as error:
                error.add_note(f"The function was given {run}.")
                raise
    keys = list(results[0])
    if not keys:
        raise InputError.at(PLACE, "it returned nothing for the release. Return at least one number.")
    draws = np.array([[result.get(key, Figure()).value for result in results] for key in keys])
    draws[~np.isfinite(draws)] = np.nan
    ends = _ends(limits, keys, draws[:, 0], job.mechanism.traits.nonnegative)
    own_errors = np.array([results[0][key].std_error for key in keys])
    estimate = own_statistic(draws[:, :-1], draws[:, -1], ends, reporting, doubts, own_errors)
    if not np.isnan(own_errors).all():
        log.add(_OWN_ERROR, name)
    estimate.flag(Flag.APPORTIONED, bool(first.places.apportioned.any()))
    if estimate.has(_BIASED.flags).any():
        log.add(_BIASED, name)
    table = labelled(
        estimate, reporting.confidence, name, *labels_of(published, keys, labels, first.places, job.release)
    )
    return rows_reply(table, log.raised)


def _limits(bounds: object) -> dict[str | None, tuple[float, float]]:
    """By key, where None stands for every key."""
    limits = {}
    by_key = (
        {key_label(k): pair for k, pair in bounds.items()} if isinstance(bounds, Mapping) else {None: bounds}
    )
    for key, pair in by_key.items():
        match (None, None) if pair is None else pair:
            case (numbers.Real() | None as least, numbers.Real() | None as most):
                limits[key] = (
                    -math.inf if least is None else float(least),
                    math.inf if most is None else float(most),
                )
        if key not in limits or not limits[key][0] < limits[key][1]:
            message = "give the least and then the greatest answer, as in (0, 1). Either may be None."
            raise InputError.at("bounds" if key is None else f"bounds.{key}", message)
    return limits


def _ends(
    limits: Mapping[str | None, tuple[float, float]], keys: list[str | None], values: Floats, strict: bool
) -> tuple[Floats, Floats]:
    """Each row's limits. Unless they are `strict`, negative counts may have taken a value outside them."""
    for key in (key for key in limits if key is not None and key not in keys):
        hint = suggestion(key, [own for own in keys if own is not None])
        raise InputError.at(f"bounds.{key}", f"the function returns no such key. {hint}".strip())
    least, most = np.array([limits.get(key, limits.get(None, (-math.inf, math.inf))) for key in keys]).T
    outside = ~np.isclose(np.clip(values, least, most), values, equal_nan=True)
    if strict and outside.any():
        message = f"the function gave {values[outside][0]:,g} for the release, which is outside them."
        raise InputError.at("bounds", f"{message} Widen the bounds, or mend the function.")
    return least, most


def _compiled(
    job: KeptJob, columns: Mapping[str, Mapping[str, Any]] | None, rows: Mapping[str, Any]
) -> dict[str, CompiledQuery]:
    release = job.release
    if not {"areas", "areas_from"} & rows.keys():
        rows = {"level": release.tree.levels[-1], **rows}
    if columns is None:
        query = parse(Query, {"by": list(release.schema.names), **rows})
        asked = {"count": query} | {
            name: query.model_copy(update={"sum": name}) for name in release.schema.sums
        }
        return {name: compile_query(own, release, job.mechanism, "table") for name, own in asked.items()}
    if not (
        isinstance(columns, Mapping) and columns and all(isinstance(c, Mapping) for c in columns.values())
    ):
        raise InputError.at(
            "columns", 'give a name and a selection for each, as in {"adults": {"where": ...}}.'
        )
    parse(Query, rows)
    queries = {}
    for column, own in columns.items():
        place = f"columns.{column}"
        for field in sorted(own.keys() & rows.keys())[:1]:
            raise InputError.at(
                f"{place}.{field}", "this is set for the whole table too. Remove one of the two."
            )
        queries[column] = compile_query(parse(Query, {**rows, **own}, place), release, job.mechanism, place)
    return queries


def _labels(job: KeptJob, query: CompiledQuery, is_column: bool) -> pa.Table:
    """Each row's `geography`, its code at each level, and its categories. A column names its one variable."""
    axes, places = axis_names([query]), query.places
    axes = [name for name in axes if not (is_column and query.width == 1 and name == "variable")]
    whole = query.piece(slice(0, len(places)), np.arange(query.width))
    _, _, geographies, *categories = label_columns(whole, axes)
    levels = () if places.level == AREA else job.release.tree.levels[1 : max(places.terms) + 1]
    codes, of_rows = pc.split_pattern(places.names, "/"), whole.for_rows(np.arange(len(places)))
    columns = [pc.list_element(codes, i).take(of_rows) for i in range(len(levels))]
    return pa.table([geographies, *columns, *categories], ["geography", *levels, *axes])


def _read(result: Result, values: Floats) -> set[Doubt]:
    """Fills `values`, of shape (1 + replicates, rows). A statistic of them inherits the doubts."""
    start, inherited = 0, set[Doubt]()
    for piece, draws, doubts in result.draws():
        values[:, start : (start := start + piece.rows)] = draws
        inherited.update(doubts)
    return inherited


def _widening_above(job: KeptJob, queries: Iterable[CompiledQuery]) -> Iterator[Doubt]:
    """A function may add its table's rows up into larger geographies, whose intervals are widened."""
    tree = job.release.tree
    for doubt, query in product(job.source.doubts, queries):
        if doubt.widening > 1 and (marks := doubt.geographies) is not None:
            is_marked = any(
                marks[above][tree.ancestors(depth, terms.nodes, above)].any()
                for depth, terms in query.places.terms.items()
                for above in range(depth)
            )
            if is_marked and (doubt.answers is None or doubt.answers(query.cells.weights).any()):
                yield doubt
