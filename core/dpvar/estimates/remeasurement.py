"""Errors from fresh noisy answers.

If m is the true answer plus independent noise of variance v, then (value - m)^2 - v is unbiased for the
squared error of the released value. One such figure is very noisy, so it is averaged over a group of rows.

Non-negativity damps the errors of counts near zero, which then drag down their group's mean. So in a group
that has any, a row's interval takes the largest of three errors: the group's, that of the group's rows of its
own size, and the closed form's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats, Ints
from dpvar.errors import InputError, Problem, suggestion
from dpvar.estimates.certainty import answer_certainty, mark_certain
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.linear import Linearised
from dpvar.estimates.rows import REMEASUREMENT_FOOTNOTE, Estimate
from dpvar.estimates.source import ErrorSource, EvidenceOf
from dpvar.estimates.withheld import mark_withheld
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.cells import category_codes
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.names import geography_names
from dpvar.queries.places import AREA, repeated
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.remeasurement import FreshAnswer, Remeasurement
from dpvar.spec.reporting import Reporting

_GEOGRAPHY = "geography"
_SIZES = (2, 10)
"""In closed-form standard errors: where counts stop being near zero, and where they are clear of it."""


@dataclass(frozen=True, eq=False)
class _Fresh:
    """One query's fresh answers, in the order of its rows."""

    rows: Ints
    values: Floats
    variances: Floats


class _Means:
    def __init__(self, keys: Ints, values: Floats) -> None:
        self._keys, positions = np.unique(keys, return_inverse=True)
        self._means = np.append(np.bincount(positions, values) / np.bincount(positions), np.nan)

    def of(self, keys: Ints) -> Floats:
        """NaN for a key that had no value."""
        return self._means[np.where(np.isin(keys, self._keys), np.searchsorted(self._keys, keys), -1)]


def _with_size(groups: Ints, sizes: Ints | int) -> Ints:
    return groups * (len(_SIZES) + 1) + sizes


class Remeasured(ErrorSource):
    """Fresh answers matched to the queries' rows. Building it checks them."""

    footnote = REMEASUREMENT_FOOTNOTE

    def __init__(
        self, spec: Remeasurement, queries: Sequence[CompiledQuery], release: Release, mechanism: Mechanism
    ) -> None:
        super().__init__(release, mechanism)
        _check_request(spec, queries, release)
        self._group_by = spec.group_by
        self._fresh = {query.name: _matched(spec, query, release) for query in queries}

    def estimator(self, query: CompiledQuery, reporting: Reporting) -> EvidenceOf:
        return partial(self._evidence, *self._squared_errors(query))

    def _evidence(self, by_group: _Means, by_size: _Means, piece: Piece, released: Floats) -> Evidence:
        """Every noisy row of a group gets the group's mean squared error."""
        estimate, groups = self._plain(piece, released), self._groups(piece.query, _row_numbers(piece))
        noisy, mse = ~estimate.has(CERTAIN), by_group.of(groups)
        measured = noisy & ~np.isnan(mse)
        estimate.mse[measured] = mse[measured]
        estimate.flag(Flag.REMEASURED, measured)
        estimate.flag(Flag.NOT_REMEASURED, noisy & ~measured)
        estimate.flag(Flag.NEGATIVE_MSE, measured & (estimate.mse <= 0))
        scale = np.where(estimate.has(Flag.NEGATIVE_MSE), np.nan, estimate.rmse)
        sizes, linear = self._sizes(piece, released)
        damped = (sizes == 0) | ~np.isnan(by_size.of(_with_size(groups, 0)))
        least = np.fmax(np.sqrt(np.fmax(by_size.of(_with_size(groups, sizes)), 0)), linear)
        wider = measured & damped & (least > scale)
        estimate.flag(Flag.WIDENED, wider)
        return Evidence(estimate, np.where(wider, least, scale))

    def _sizes(self, piece: Piece, released: Floats) -> tuple[Ints, Floats]:
        """Each row's class among `_SIZES`, and its closed-form standard error where that is needed."""
        if not self.mechanism.traits.nonnegative:
            return np.full(piece.rows, len(_SIZES)), np.full(piece.rows, np.nan)
        linear = Linearised(self.release, self.mechanism, piece, released)
        error = linear.error(np.ones(piece.rows, bool))[0]
        nearest = np.minimum(*linear.margins)
        return np.asarray(sum(~(nearest < size * error) for size in _SIZES)), error

    def _plain(self, piece: Piece, released: Floats) -> Estimate:
        tabulation = piece.tabulation
        estimate = Estimate.unknown(piece.values(released).copy())
        kinds = answer_certainty(self.mechanism, tabulation.places, tabulation.weights)
        mark_certain(estimate, self.mechanism, piece, kinds)
        return estimate

    def _squared_errors(self, query: CompiledQuery) -> tuple[_Means, _Means]:
        """By group, and by group and size.

        Certain rows would dilute a group's error, and a withheld cell's absence is not noise.
        """
        fresh = self._fresh[query.name]
        values, sizes = np.full(len(fresh.rows), np.nan), np.zeros(len(fresh.rows), np.int64)
        for piece in query.pieces(1):
            numbers = _row_numbers(piece)
            span = slice(*np.searchsorted(fresh.rows, [numbers[0], numbers[-1] + 1]))
            if span.start < span.stop:
                released = piece.tabulation.released(self.release)
                estimate = self._plain(piece, released)
                mark_withheld(estimate, self.release, self.mechanism, piece, released, 0)
                usable = np.where(estimate.has(CERTAIN | Flag.PARTLY_SUPPRESSED), np.nan, estimate.value)
                values[span] = usable[fresh.rows[span] - numbers[0]]
                sizes[span] = self._sizes(piece, released)[0][fresh.rows[span] - numbers[0]]
        used = ~np.isnan(values)
        errors = ((values - fresh.values) ** 2 - fresh.variances)[used]
        groups = self._groups(query, fresh.rows[used])
        return _Means(groups, errors), _Means(_with_size(groups, sizes[used]), errors)

    def _groups(self, query: CompiledQuery, rows: Ints) -> Ints:
        """A number for each row's group. A name that does not apply to this query does not split it."""
        places, cells = np.divmod(rows, query.width)
        axes, tree = query.cells.axes, self.release.tree
        groups = np.zeros(len(rows), np.int64)
        if _GEOGRAPHY in self._group_by:
            groups = places
        elif query.places.level != AREA:
            [(depth, terms)] = query.places.terms.items()
            above = max((tree.levels.index(n) for n in self._group_by if n in tree.levels), default=0)
            groups = tree.ancestors(depth, terms.nodes[places], min(above, depth)).astype(np.int64)
        for i, axis in enumerate(axes):
            if axis.name in self._group_by:
                groups = groups * len(axis.categories) + category_codes(axes, i, cells)
        return groups


def _row_numbers(piece: Piece) -> Ints:
    places = np.arange(piece.places.start, piece.places.stop)
    return np.asarray(places[:, None] * piece.query.width + piece.cells).reshape(-1)


def _check_request(spec: Remeasurement, queries: Sequence[CompiledQuery], release: Release) -> None:
    for query in queries:
        if not query.cells.statistic.additive:
            message = (
                'remeasurement is unbiased only for counts and sums. Use the "bootstrap" method for this.'
            )
            raise InputError.at(query.place, message)
    splits = [
        _GEOGRAPHY,
        *release.tree.levels,
        *(axis.name for query in queries for axis in query.cells.axes),
    ]
    for i, name in enumerate(spec.group_by):
        if name not in splits:
            message = f'"{name}" is neither a level nor in a query\'s `by`. {suggestion(name, splits)}'
            raise InputError.at(f"remeasurement.group_by[{i}]", message)
    names = dict.fromkeys(query.name for query in queries)
    for i, answer in enumerate(spec.answers):
        if answer.query not in names:
            message = f'"{answer.query}" is not a query of this job. {suggestion(answer.query, names)}'
            raise InputError.at(f"remeasurement.answers[{i}].query", message)


def _matched(spec: Remeasurement, query: CompiledQuery, release: Release) -> _Fresh:
    positions = [i for i, answer in enumerate(spec.answers) if answer.query == query.name]
    answers = [spec.answers[i] for i in positions]
    places = _place_numbers([answer.geography for answer in answers], query, release)
    codes = {axis.name: {label: i for i, label in enumerate(axis.categories)} for axis in query.cells.axes}
    rows, problems = np.zeros(len(answers), np.int64), []
    for k, (i, answer) in enumerate(zip(positions, answers, strict=True)):
        if places[k] < 0:
            message = f'"{answer.geography}" is not a geography of the query "{query.name}". Use one that is.'
            problems.append(Problem(f"remeasurement.answers[{i}].geography", message))
        elif fault := _cell_fault(answer, codes):
            problems.append(Problem(f"remeasurement.answers[{i}].cell", fault))
        else:
            rows[k] = places[k]
            for name, labels in codes.items():
                rows[k] = rows[k] * len(labels) + labels[answer.cell[name]]
    if not problems:
        message = "this row has a fresh answer already. Give their mean, with the variance of that mean."
        problems = [Problem(f"remeasurement.answers[{positions[k]}]", message) for k in repeated(rows)]
    if problems:
        raise InputError(*problems[:MAX_PROBLEMS])
    shared = math.nan if spec.variance is None else spec.variance
    variances = np.array(
        [shared if answer.variance is None else answer.variance for answer in answers], float
    )
    order = np.argsort(rows)
    return _Fresh(rows[order], np.array([answer.value for answer in answers], float)[order], variances[order])


def _place_numbers(names: list[str], query: CompiledQuery, release: Release) -> Ints:
    wanted = pa.array(names, pa.string())
    if query.places.level != AREA:
        [depth] = query.places.terms
        nodes = geography_names(release).find_at(depth, names)
        wanted = release.tree.ids[depth].take(pa.array(nodes, mask=nodes < 0))
    return np.asarray(pc.index_in(wanted, value_set=query.places.names).fill_null(-1).to_numpy())


def _cell_fault(answer: FreshAnswer, codes: dict[str, dict[str, int]]) -> str | None:
    if answer.cell.keys() != codes.keys():
        return f"this names {list(answer.cell)}, but the query is by {list(codes)}. Give a category of each."
    for name, label in answer.cell.items():
        if label not in codes[name]:
            return f'"{label}" is not a category of {name}. {suggestion(label, codes[name])}'
    return None
