"""What a query asks of each place: its cells, the sums behind each, and the statistic of those sums."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.census.standard import standard_people
from dpvar.errors import InputError, LimitError, suggestion
from dpvar.queries.numbers import Matched, own_numbers
from dpvar.queries.places import Places
from dpvar.queries.selection import selected_margin
from dpvar.queries.statistics import (
    Change,
    EventRate,
    Linear,
    Mean,
    OrderStatistic,
    Ratio,
    Statistic,
    TwoMeans,
)
from dpvar.queries.tabulation import WeightFacts
from dpvar.queries.variables import are_within, asked_lines, line_weights, variable_line
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Margin
from dpvar.spec.query import Base, Quantile, Query
from dpvar.spec.release import RESERVED_NAMES, ROW_NAMES
from dpvar.spec.selection import Numbers, Rate, Selection

_MAX_BASE_CELLS = 50_000_000
_OPEN = re.compile(
    r"\d.*(\+|plus|over|older|more|above|up)\W*$|^\W*(over|above|more than|>)\D*\d|^>", re.IGNORECASE
)
"""A label such as "65+", "85 years and over" or "over 64"."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell c, in C order over `axes`, is `statistic` of the rows `parts[c]` of `weights`."""

    axes: tuple[Attribute, ...]
    weights: sparse.csr_array
    parts: Ints
    statistic: Statistic

    @cached_property
    def facts(self) -> WeightFacts:
        return WeightFacts(self.weights)

    def answers_of(self, cells: Ints) -> tuple[Ints, Ints]:
        """The rows of `weights` that some cells use, in rising order, and each cell's parts among those."""
        if self._own_rows and (cells[1:] > cells[:-1]).all():
            return cells, np.arange(len(cells))[:, None]
        answers, parts = np.unique(self.parts[cells], return_inverse=True)
        return answers, parts.reshape(len(cells), -1)

    @cached_property
    def _own_rows(self) -> bool:
        return np.array_equal(self.parts, np.arange(len(self.parts))[:, None])

    def same_as(self, other: "Cells") -> bool:
        """Whether the two compute the same from any histogram."""
        ours, theirs = (cells.weights[cells.parts.reshape(-1)] for cells in (self, other))
        alike = self.statistic == other.statistic and self.parts.shape == other.parts.shape
        return bool(alike and not (ours != theirs).nnz)


def query_cells(query: Query, release: Release, places: Places, place: str) -> tuple[Cells, list[str]]:
    """With warnings."""
    builder = _Builder(query, release, places, place)
    return builder.cells(), builder.warnings


def thresholds(numbers: Numbers, query: Query, release: Release, places: Places, place: str) -> Floats:
    """One of the user's numbers for each row of a query."""
    if query.variables or query.table:
        raise InputError.at(place, "your own numbers cannot be set against `variables`. Use `where` instead.")
    builder = _Builder(query, release, places, place)
    others = (query.sum, query.mean, query.minus, query.share_of, query.ratio_to, query.quantile, query.rate)
    are_counts = all(other is None for other in others)
    found = own_numbers(  # A threshold counts nobody, so it cannot count the wrong people.
        numbers, release, places, builder.counted, builder.recodes, place, are_counts=are_counts
    )
    return found.sums.reshape(-1)


class _Builder:
    def __init__(self, query: Query, release: Release, places: Places, place: str) -> None:
        for i, recode in enumerate(query.recodes):
            if recode.name in RESERVED_NAMES | ROW_NAMES:
                message = f'"{recode.name}" is reserved for a field of the results. Choose another name.'
                raise InputError.at(f"{place}.recodes[{i}].name", message)
        self.query, self.place, self.schema = query, place, release.schema
        self.release, self.places = release, places
        self.warnings: list[str] = []
        self.recodes = [*release.recodes, *query.recodes]
        counted = selected_margin(self.schema, query.by, query, self.recodes, place)
        # A category that `where` rules out gets no row: a zero there would read as a count.
        self.kept: dict[str, Bools] = {}
        if (query.where and counted.axes) or query.conditions:
            rows = np.unique(counted.rows[counted.rows >= 0])
            if not len(rows):
                raise InputError.at(f"{place}.where", "no cell meets all of these conditions. Remove one.")
            for i, axis in enumerate(counted.axes):
                self.kept[axis.name] = np.isin(
                    range(len(axis.categories)), category_codes(counted.axes, i, rows)
                )
        self.counted = counted.narrowed(self.kept)

    def margin(self, by: Sequence[str], chosen: Selection, place: str) -> Margin:
        return selected_margin(self.schema, by, chosen, self.recodes, place).narrowed(self.kept)

    def cells(self) -> Cells:
        query = self.query
        if query.variables or query.table or query.base_variable:
            return self.with_variables()
        if query.mean is not None:
            return self.mean(self.measure(query.mean, "mean"))
        measure = self.measure(query.sum, "sum") if isinstance(query.sum, str) else 0
        if query.quantile is not None:
            return self.quantile(query.quantile)
        if query.rate is not None:
            return self.rate(query.rate)
        if isinstance(query.minus, Numbers | float):
            earlier = self.exact(query.minus, "minus")
            return self.of_counts(self.counted, Change(earlier, np.ones_like(earlier)))
        if isinstance(query.ratio_to, Numbers | float):
            earlier = self.exact(query.ratio_to, "ratio_to")
            return self.of_counts(self.counted, Change(np.zeros_like(earlier), earlier))
        if query.share_of is not None:
            base, base_rows = self.base(query.share_of, "share_of")
            among = replace(self.counted, rows=np.where(base.rows >= 0, self.counted.rows, -1))
            return self.ratio(among, base, base_rows, measure, is_share=True)
        if query.ratio_to is not None:
            return self.ratio(self.counted, *self.base(query.ratio_to, "ratio_to"), measure, is_share=False)
        weights = self.counted.matrix(measure)
        if query.minus is not None:
            base, base_rows = self.base(query.minus, "minus")
            weights = weights - base.matrix(measure)[base_rows]
        if isinstance(query.sum, list):
            factors = np.zeros(len(self.counted.rows))
            for i, term in enumerate(query.sum):
                factors[self.margin((), term, f"{self.place}.sum[{i}]").rows >= 0] += term.weight
            weights.data *= factors[weights.indices]
        weights.eliminate_zeros()
        is_count = query.minus is None and not measure and bool((weights.data == 1).all())
        return Cells(self.counted.axes, weights, np.arange(self.counted.size)[:, None], Linear(is_count))

    def with_variables(self) -> Cells:
        """Its rows are census variables, or are set against one."""
        query, place, lines = self.query, self.place, asked_lines(self.query, self.place)
        axes, weights = self.counted.axes, self.counted.matrix()
        if lines:
            axes = (Attribute("variable", tuple(line.name for line in lines)),)
            weights = line_weights(lines, self.release, f"{place}.{'table' if query.table else 'variables'}")
        rows = np.arange(weights.shape[0])
        if query.base_variable is None:
            return Cells(axes, weights, rows[:, None], Linear(True))
        place += f".{'minus' if query.minus else 'share_of' if query.share_of else 'ratio_to'}.variable"
        base = line_weights([variable_line(query.base_variable, place)], self.release, place)
        if query.minus:
            return Cells(axes, sparse.csr_array(weights - base[0 * rows]), rows[:, None], Linear(False))
        if query.share_of and not are_within(weights, base, self.release):
            message = f"{query.base_variable} does not count all of those whom the rows do. Use `ratio_to`."
            raise InputError.at(place, message)
        parts = np.column_stack([rows, np.full(len(rows), len(rows))])
        return Cells(axes, sparse.vstack([weights, base], format="csr"), parts, Ratio(bool(query.share_of)))

    def base(self, base: Base, field: str) -> tuple[Margin, Ints]:
        """The other count's margin, and its row for each of the query's cells."""
        default = [] if field == "share_of" else self.query.by
        by = default if base.by is None else base.by
        for i, name in enumerate(by):
            if name not in self.query.by:
                hint = suggestion(name, self.query.by) if self.query.by else "Add it there."
                raise InputError.at(
                    f"{self.place}.{field}.by[{i}]", f'"{name}" is not in the query\'s `by`. {hint}'
                )
        margin = self.margin(by, base, f"{self.place}.{field}")
        rows = np.zeros(self.counted.size, np.int64)
        for axis in margin.axes:
            codes = category_codes(self.counted.axes, self.query.by.index(axis.name), np.arange(len(rows)))
            rows = rows * len(axis.categories) + codes
        reach = int(np.bincount(margin.rows[margin.rows >= 0], minlength=margin.size)[rows].sum())
        if reach > _MAX_BASE_CELLS:
            message = (
                f"the rows' bases hold {reach:,} cells in all, and the limit is {_MAX_BASE_CELLS:,}. "
                "Break the query down by fewer attributes."
            )
            raise LimitError.at(f"{self.place}.{field}", message)
        return margin, rows

    def ratio(self, counted: Margin, base: Margin, base_rows: Ints, measure: int, *, is_share: bool) -> Cells:
        weights = sparse.vstack([counted.matrix(measure), base.matrix(measure)], format="csr")
        parts = np.column_stack([np.arange(counted.size), counted.size + base_rows])
        return Cells(counted.axes, weights, parts, Ratio(is_share))

    def measure(self, name: str, field: str) -> int:
        """Which of the release's sums, from 1."""
        sums, place = self.schema.sums, f"{self.place}.{field}"
        if name not in sums:
            hint = suggestion(name, sums) if sums else "List it in the release's `sums`."
            raise InputError.at(place, f'"{name}" is not a sum of this release. {hint}')
        if self.release.spec.sums[sums.index(name)].bounds[0] < 0 and (
            self.query.share_of or self.query.ratio_to
        ):
            raise InputError.at(place, f'"{name}" can be negative, so it has no share or ratio. Use `minus`.')
        return 1 + sums.index(name)

    def mean(self, measure: int) -> Cells:
        (low, high), other = (
            self.release.spec.sums[measure - 1].bounds,
            self.query.minus or self.query.ratio_to,
        )
        margins, divides = [(self.counted, np.arange(self.counted.size))], self.query.ratio_to is not None
        statistic: Statistic = Mean(False, (low, high))
        if isinstance(other, Base):
            margins.append(self.base(other, "ratio_to" if divides else "minus"))
            statistic = TwoMeans(False, (low, high), divides)
        matrices = [(margin.matrix(own), rows) for margin, rows in margins for own in (measure, 0)]
        firsts = offsets(np.array([matrix.shape[0] for matrix, _ in matrices]))
        parts = np.column_stack([first + rows for first, (_, rows) in zip(firsts, matrices, strict=False)])
        return Cells(
            self.counted.axes,
            sparse.vstack([matrix for matrix, _ in matrices], format="csr"),
            parts,
            statistic,
        )

    def exact(self, numbers: Numbers | float, field: str) -> Floats:
        """Of shape (places, cells, 1)."""
        if isinstance(numbers, Numbers):
            return self.numbers(numbers, self.counted, field).sums[..., None]
        return np.broadcast_to(numbers, (len(self.places), self.counted.size, 1))

    def numbers(self, numbers: Numbers, margin: Margin, field: str, least: float = -math.inf) -> Matched:
        """For a margin whose first axes are the query's."""
        place = f"{self.place}.{field}"
        found = own_numbers(numbers, self.release, self.places, margin, self.recodes, place, least=least)
        self.warnings += found.warnings
        return found

    def of_counts(self, margin: Margin, statistic: Statistic) -> Cells:
        parts = np.arange(margin.size).reshape(self.counted.size, -1)
        return Cells(self.counted.axes, margin.matrix(), parts, statistic)

    def rate(self, rate: Rate) -> Cells:
        margin, weights = self.counted, np.ones(1)
        if rate.standard is not None:
            place, standard = f"{self.place}.rate.standard", rate.standard.population or {}
            margin = self.split(rate.standard.attribute, place)
            strata = margin.axes[-1]
            for label in (label for label in standard if label not in strata.categories):
                message = (
                    f'"{label}" is not a category of {strata.name}. {suggestion(label, strata.categories)}'
                )
                raise InputError.at(f"{place}.population", message)
            codes = category_codes(margin.axes, len(margin.axes) - 1, margin.rows[margin.rows >= 0])
            margin = margin.narrowed({strata.name: np.isin(range(len(strata.categories)), codes)})
            bands = margin.axes[-1].categories
            standard = standard or {band: standard_people(band, f"{place}.attribute") for band in bands}
            for label in (label for label in bands if label not in standard):
                message = f'there is no number for "{label}". Add it, or leave that group out with `where`.'
                raise InputError.at(f"{place}.population", message)
            weights = np.array([standard[label] for label in bands], float)
            if not weights.any():
                message = "the standard has nobody in the categories that the query counts. Correct it."
                raise InputError.at(f"{place}.population", message)
        events = self.numbers(rate.numerator, margin, "rate.numerator", least=0)
        weights = rate.per * weights / weights.sum()
        weighted = events.sums.reshape(len(self.places), self.counted.size, -1) * weights
        return self.of_counts(
            margin, EventRate(weighted, weights, events if rate.events == "poisson" else None)
        )

    def split(self, attribute: str, place: str) -> Margin:
        """The query's margin, with one more attribute as its last axis."""
        names = [*self.schema.names, *(recode.name for recode in self.recodes)]
        if attribute not in names:
            message = f'"{attribute}" is not an attribute. {suggestion(attribute, names)}'
            raise InputError.at(f"{place}.attribute", message)
        sources = {recode.name: recode.attribute for recode in self.recodes}
        if sources.get(attribute, attribute) in [sources.get(n, n) for n in self.query.by]:
            message = f'"{attribute}" is in `by` too, itself or through a recode. Remove it there.'
            raise InputError.at(f"{place}.attribute", message)
        return self.margin([*self.query.by, attribute], self.query, self.place)

    def quantile(self, quantile: Quantile) -> Cells:
        place = f"{self.place}.quantile"
        margin = self.split(quantile.attribute, place)
        lows, highs = _spans(quantile, margin.axes[-1], place)
        is_open = np.isinf(highs[-1]) or (
            lows[-1] < highs[-1] and _OPEN.search(margin.axes[-1].categories[-1])
        )
        statistic = OrderStatistic(
            quantile.probability, tuple(lows), tuple(highs), lows[-1] if is_open else np.inf
        )
        return self.of_counts(margin, statistic)


def category_codes(axes: Sequence[Attribute], axis: int, cells: Ints) -> Ints:
    """The position, among one axis's categories, of each of some cells."""
    stride = math.prod(len(later.categories) for later in axes[axis + 1 :])
    return cells // stride % len(axes[axis].categories)


def _spans(quantile: Quantile, attribute: Attribute, place: str) -> tuple[Floats, Floats]:
    """Where each category starts and ends."""
    count = len(attribute.categories)
    for field, given, wanted in (("edges", quantile.edges, count + 1), ("values", quantile.values, count)):
        if given is not None and len(given) != wanted:
            message = f"{attribute.name} has {count} categories, so give {wanted} numbers, not {len(given)}."
            raise InputError.at(f"{place}.{field}", message)
    if quantile.edges is not None:
        edges = np.array([math.inf if edge is None else edge for edge in quantile.edges], float)
        return edges[:-1], edges[1:]
    if quantile.values is None and (bands := _bands(attribute.categories)) is not None:
        return bands
    values = quantile.values or [_number(label) for label in attribute.categories]
    if not (np.isfinite(values).all() and all(low < high for low, high in pairwise(values))):
        message = (
            f"the categories of {attribute.name} are not numbers in rising order. Declare them in order, "
            "and give their boundaries as `edges`, or a number for each as `values`."
        )
        raise InputError.at(place, message)
    return np.array(values, float), np.array(values, float)


def _bands(labels: Sequence[str]) -> tuple[Floats, Floats] | None:
    """From labels of whole years such as 0-4, 5 and 6+, if they run on and are not all numbers."""
    found = [re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})|(\+))?", label) for label in labels]
    spans = [(int(band[1]), math.inf if band[3] else int(band[2] or band[1]) + 1) for band in found if band]
    if len(spans) < len(labels) or all(label.isdecimal() for label in labels):
        return None
    starts, ends = np.array(spans, float).T
    return (starts, ends) if (starts < ends).all() and (starts[1:] == ends[:-1]).all() else None


def _number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return math.nan
