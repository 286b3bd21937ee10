"""What a query asks of each place: its cells, the sums behind each, and the statistic of those sums."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.errors import InputError, LimitError, suggestion
from dpvar.queries.statistics import Linear, OrderStatistic, Ratio, Statistic
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Margin
from dpvar.spec.query import Base, Quantile, Query
from dpvar.spec.release import RESERVED_NAMES, ROW_NAMES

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

    def same_as(self, other: "Cells") -> bool:
        """Whether the two compute the same from any histogram."""
        ours, theirs = (cells.weights[cells.parts.reshape(-1)] for cells in (self, other))
        alike = self.statistic == other.statistic and self.parts.shape == other.parts.shape
        return bool(alike and not (ours != theirs).nnz)


def query_cells(query: Query, release: Release, place: str) -> Cells:
    return _Builder(query, release, place).cells()


class _Builder:
    def __init__(self, query: Query, release: Release, place: str) -> None:
        for i, recode in enumerate(query.recodes):
            if recode.name in RESERVED_NAMES | ROW_NAMES:
                message = f'"{recode.name}" is reserved for a field of the results. Choose another name.'
                raise InputError.at(f"{place}.recodes[{i}].name", message)
        self.query, self.place, self.schema = query, place, release.schema
        self.recodes = [*release.recodes, *query.recodes]
        counted = self.schema.margin(query.by, query.where, self.recodes, place)
        # A category that `where` rules out gets no row: a zero there would read as a count.
        self.kept: dict[str, Bools] = {}
        if query.where and counted.axes:
            rows = np.unique(counted.rows[counted.rows >= 0])
            if not len(rows):
                raise InputError.at(f"{place}.where", "no cell meets all of these conditions. Remove one.")
            for i, axis in enumerate(counted.axes):
                self.kept[axis.name] = np.isin(
                    range(len(axis.categories)), category_codes(counted.axes, i, rows)
                )
        self.counted = counted.narrowed(self.kept)

    def margin(self, by: Sequence[str], where: Mapping[str, Sequence[str]], place: str) -> Margin:
        return self.schema.margin(by, where, self.recodes, place).narrowed(self.kept)

    def cells(self) -> Cells:
        query = self.query
        if query.quantile is not None:
            return self.quantile(query.quantile)
        if query.share_of is not None:
            base, base_rows = self.base(query.share_of, "share_of")
            among = Margin(self.counted.axes, np.where(base.rows >= 0, self.counted.rows, -1))
            return self.ratio(among, base, base_rows, is_share=True)
        if query.ratio_to is not None:
            return self.ratio(self.counted, *self.base(query.ratio_to, "ratio_to"), is_share=False)
        weights = self.counted.matrix()
        if query.minus is not None:
            base, base_rows = self.base(query.minus, "minus")
            weights = weights - base.matrix()[base_rows]
        if query.sum is not None:
            factors = np.zeros(self.schema.size)
            for i, term in enumerate(query.sum):
                factors[self.margin((), term.where, f"{self.place}.sum[{i}]").rows >= 0] += term.weight
            weights.data *= factors[weights.indices]
        weights.eliminate_zeros()
        is_count = query.minus is None and bool((weights.data == 1).all())
        return Cells(self.counted.axes, weights, np.arange(self.counted.size)[:, None], Linear(is_count))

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
        margin = self.margin(by, base.where, f"{self.place}.{field}")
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

    def ratio(self, counted: Margin, base: Margin, base_rows: Ints, *, is_share: bool) -> Cells:
        weights = sparse.vstack([counted.matrix(), base.matrix()], format="csr")
        parts = np.column_stack([np.arange(counted.size), counted.size + base_rows])
        return Cells(counted.axes, weights, parts, Ratio(is_share))

    def quantile(self, quantile: Quantile) -> Cells:
        place = f"{self.place}.quantile"
        names = [*self.schema.names, *(recode.name for recode in self.recodes)]
        if quantile.attribute not in names:
            message = f'"{quantile.attribute}" is not an attribute. {suggestion(quantile.attribute, names)}'
            raise InputError.at(f"{place}.attribute", message)
        sources = {recode.name: recode.attribute for recode in self.recodes}
        if sources.get(quantile.attribute, quantile.attribute) in [sources.get(n, n) for n in self.query.by]:
            message = f'"{quantile.attribute}" is in `by` too, itself or through a recode. Remove it there.'
            raise InputError.at(f"{place}.attribute", message)
        margin = self.margin([*self.query.by, quantile.attribute], self.query.where, self.place)
        lows, highs = _spans(quantile, margin.axes[-1], place)
        is_open = np.isinf(highs[-1]) or (
            lows[-1] < highs[-1] and _OPEN.search(margin.axes[-1].categories[-1])
        )
        statistic = OrderStatistic(
            quantile.probability, tuple(lows), tuple(highs), lows[-1] if is_open else np.inf
        )
        parts = np.arange(margin.size).reshape(self.counted.size, -1)
        return Cells(self.counted.axes, margin.matrix(), parts, statistic)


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
