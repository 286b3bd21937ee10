"""Queries bound to a release, and cut into pieces that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.doubts import TOTAL_UNCERTAINTY, Doubt, notes
from dpvar.effort import checkpoint
from dpvar.errors import InputError, LimitError
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.areas import column_areas, listed_areas
from dpvar.queries.cells import Cells, category_codes
from dpvar.queries.memory import check_room, query_bytes
from dpvar.queries.places import Places, level_places
from dpvar.queries.recent import recent_cells
from dpvar.queries.statistics import EventRate, Linear, OfCells, OfCounts, Statistic
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release
from dpvar.spec.query import Query
from dpvar.spec.selection import Numbers
from dpvar.spec.shapes import Shapes

Placed: TypeAlias = tuple[Places, Sequence[Doubt]]

DEFAULT_ROWS = 100_000
_VALUES_IN_A_PIECE = 2**20
_ROWS_IN_A_PIECE = 2**16

_EXACT_EVENTS = Doubt(
    "exact_events",
    "A rate's error here is only that of the privacy noise in its population. The events are taken as "
    "exact, and their own chance variation, which is often far larger, is not included. To compare "
    'underlying rates, add `"events": "poisson"`.',
)
_POISSON_EVENTS = Doubt(
    TOTAL_UNCERTAINTY,
    "A rate's error here holds both the privacy noise in its population and the chance variation of its "
    "events, and `privacy_share` is the noise's part of the variance. The events are taken to be Poisson, so "
    "the error is too small for those that come in clusters, as in an outbreak.",
)
_EXACT_NUMBERS = Doubt(
    "exact_numbers",
    "Your own numbers are taken as exact, and as being for the same boundaries as the release. If they have "
    "errors of their own, the true interval is wider.",
)
_SUM_OF_CELLS = Doubt(
    "sum_of_cells",
    "Some rows add up cells that were noised independently, and have the error of that sum. A total that "
    "was noised separately has another error: upload it as a release of its own.",
)


@dataclass(frozen=True, eq=False)
class CompiledQuery:
    """Its rows are its places, and within each its cells."""

    name: str
    place: str
    """Where the query is in the request, for errors."""
    places: Places
    cells: Cells
    doubts: tuple[Doubt, ...]

    @cached_property
    def tabulation(self) -> Tabulation:
        return Tabulation(self.places, self.cells.weights, self.cells.facts)

    @cached_property
    def of_counts(self) -> "CompiledQuery":
        """For a rate or a change: the query for the counts that it is made from, a cell for each."""
        parts = np.arange(self.cells.weights.shape[0])[:, None]
        return replace(self, cells=Cells((), self.cells.weights, parts, Linear(True)))

    @property
    def has_chance(self) -> bool:
        """Whether its errors hold more than the privacy noise, and so more than its replicates show."""
        return isinstance(rate := self.cells.statistic, EventRate) and rate.poisson is not None

    @property
    def width(self) -> int:
        return len(self.cells.parts)

    @property
    def rows(self) -> int:
        return len(self.places) * self.width

    def pieces(self, replicates: int) -> Iterator["Piece"]:
        """All rows in order, as few at a time as keeps their answers in every replicate small."""
        rows = min(max(_VALUES_IN_A_PIECE // (replicates * self.cells.parts.shape[1]), 1), _ROWS_IN_A_PIECE)
        step = max(rows // self.width, 1)
        for start in range(0, len(self.places), step):
            for first in range(0, self.width, rows):
                checkpoint()
                places = slice(start, min(start + step, len(self.places)))
                yield self.piece(places, np.arange(first, min(first + rows, self.width)))

    def piece(self, places: slice, cells: Ints) -> "Piece":
        answers, parts = self.cells.answers_of(cells)
        return Piece(self, places, cells, answers, self.tabulation.part(places, answers), parts)


@dataclass(frozen=True, eq=False)
class Piece:
    """The rows of some of a query's places and cells, with the answers that they are computed from."""

    query: CompiledQuery
    places: slice
    cells: Ints
    answers: Ints
    """Which of the query's answers `tabulation` has."""
    tabulation: Tabulation
    parts: Ints
    """For each cell, its parts among the piece's own answers."""

    @property
    def rows(self) -> int:
        return len(self.tabulation.places) * len(self.cells)

    @property
    def cells_of_rows(self) -> Ints:
        return self.cells[None].repeat(len(self.tabulation.places), axis=0).ravel()

    @cached_property
    def statistic(self) -> Statistic:
        return self.query.cells.statistic.of(self.places, self.cells)

    @property
    def of_cells(self) -> OfCells:
        """The statistic, for estimators that are given a rate's or a change's counts in its place."""
        assert not isinstance(self.statistic, OfCounts)
        return self.statistic

    @property
    def of_counts(self) -> "Piece":
        """For a rate or a change: a row for each of its places and answers."""
        parts = np.arange(len(self.answers))[:, None]
        return Piece(self.query.of_counts, self.places, self.answers, self.answers, self.tabulation, parts)

    @cached_property
    def counts(self) -> Bools:
        """Which rows are counts of people, and not differences, ratios or other sums."""
        return self.for_rows(self.statistic.is_count & ~self.tabulation.places.signed)

    @cached_property
    def signed(self) -> Bools:
        """Which rows take a cell or a geography away."""
        negative = self.tabulation.facts.negative[self.parts].any(axis=1)
        return np.ravel(self.tabulation.places.signed[:, None] | negative)

    def parts_of(self, answers: np.ndarray) -> np.ndarray:
        """From shape (places, answers, ...) to shape (rows, parts, ...)."""
        chosen = answers if self.statistic.additive else answers[:, self.parts]
        return chosen.reshape(self.rows, self.parts.shape[1], *answers.shape[2:])

    def values(self, answers: Floats) -> Floats:
        """From shape (places, answers, ...) to shape (rows, ...)."""
        return self.statistic(self.parts_of(answers))

    def for_rows(self, of_places: np.ndarray) -> np.ndarray:
        return of_places.repeat(len(self.cells))


def compile_query(
    query: Query, release: Release, mechanism: Mechanism, place: str, at: Placed | None = None
) -> CompiledQuery:
    """`at` stands in for the query's own places."""
    compiled = _compile(query, release, mechanism, place, at)
    cells = compiled.cells
    unanswerable = ~mechanism.answerable(cells.weights)[cells.parts].all(axis=1)
    if unanswerable.any():
        first = np.flatnonzero(unanswerable)[:1]
        labels = (
            axis.categories[category_codes(cells.axes, i, first)[0]] for i, axis in enumerate(cells.axes)
        )
        message = (
            f"the mechanism's measurements do not determine {', '.join(labels) or 'this count'}, so its "
            "error is unknown. Ask for sums of the queries that the strategy measured."
        )
        raise InputError.at(place, message)
    return compiled


def compile_queries(
    queries: Sequence[Query] | None, release: Release, mechanism: Mechanism, max_rows: int
) -> list[CompiledQuery]:
    """The queries, or the default ones, which together may have at most `max_rows` rows."""
    compiled: list[CompiledQuery] = []
    rows = held = 0
    for i, query in enumerate(queries or default_queries(release, mechanism, min(max_rows, DEFAULT_ROWS))):
        check_room(held, release.schema.size, f"queries[{i}]")
        compiled.append(compile_query(query, release, mechanism, f"queries[{i}]"))
        held += query_bytes(compiled[-1].places, compiled[-1].cells)
        rows += max(compiled[-1].rows, compiled[-1].tabulation.size // 2)
        check_rows(rows, max_rows, f"queries[{i}]")
    return compiled


def check_rows(rows: int, max_rows: int, place: str) -> None:
    if rows > max_rows:
        message = (
            f"this brings the result to {rows:,} rows, and the limit (max_result_rows) is {max_rows:,}. "
            "Ask for fewer geographies or categories."
        )
        raise LimitError.at(place, message)


def default_queries(release: Release, mechanism: Mechanism, rows: int) -> list[Query]:
    """The `margin_queries`, and then the table's own cells if they too fit in `rows`."""
    schema, tree, queries = release.schema, release.tree, margin_queries(release, mechanism, rows)
    for query in queries:
        rows -= int(release.whole(tree.levels.index(query.level or "")).sum()) * schema.margin(query.by).size
    fits = len(schema.names) > 1 and tree.size(tree.leaf_depth) * schema.size <= rows
    if fits and mechanism.answerable(schema.margin(schema.names).matrix()).all():
        level = tree.levels[-1]
        queries.append(Query.model_construct(name=f"{level}_cells", level=level, by=list(schema.names)))
    return queries


def margin_queries(release: Release, mechanism: Mechanism, rows: int) -> list[Query]:
    """The total and each one-way margin of whole geographies, at as many levels as fit in `rows`."""
    schema, tree = release.schema, release.tree
    margins = {by: schema.margin(by) for by in [(), *((name,) for name in schema.names)]}
    margins = {by: margin for by, margin in margins.items() if mechanism.answerable(margin.matrix()).all()}
    if not margins:
        message = "the strategy determines neither the total nor any one-way margin. Say what to estimate."
        raise InputError.at("queries", message)
    queries: list[Query] = []
    for depth in range(len(tree.levels)):
        whole = release.whole(depth) | (depth == tree.leaf_depth)
        if not whole.any():
            continue
        rows -= int(whole.sum()) * sum(margin.size for margin in margins.values())
        if rows < 0 and queries:
            break
        level, listed = tree.levels[depth], None if whole.all() else tree.ids[depth].filter(whole).to_pylist()
        for by in margins:
            name = f"{level}_by_{by[0]}" if by else f"{level}_total"
            queries.append(Query.model_construct(name=name, level=level, geographies=listed, by=list(by)))
    return queries


def query_places(query: Query, release: Release, place: str) -> Placed:
    if isinstance(query.areas, Shapes):
        # Only those who use shapes wait for their libraries.
        from dpvar.queries.layers import Layer
        from dpvar.queries.shapes import locate

        located = locate(Layer.of_geojson(query.areas, f"{place}.areas"), release)
        return located.places(release), located.doubts
    if query.areas is not None:
        return listed_areas(query.areas, release, f"{place}.areas")
    if query.areas_from is not None:
        return column_areas(query.areas_from, release, f"{place}.areas_from")
    return level_places(query, release, place), []


def _compile(
    query: Query, release: Release, mechanism: Mechanism, place: str, at: Placed | None
) -> CompiledQuery:
    places, doubts = at or query_places(query, release, place)
    doubts = list(doubts)
    cells, unseen = recent_cells(query, release, places, place)
    doubts += notes("numbers_not_broken_down", unseen)
    if isinstance(cells.statistic, EventRate):
        doubts.append(_POISSON_EVENTS if cells.statistic.poisson else _EXACT_EVENTS)
    if isinstance(query.minus or query.ratio_to, Numbers):
        doubts.append(_EXACT_NUMBERS)
    if mechanism.traits.cellwise and _adds_cells_up(places, cells, release):
        doubts.append(_SUM_OF_CELLS)
    return CompiledQuery(query.name, place, places, cells, tuple(doubts))


def _adds_cells_up(places: Places, cells: Cells, release: Release) -> bool:
    tree = release.tree
    leaves = sum(
        int(np.diff(tree.descendant_starts(depth, tree.leaf_depth))[terms.nodes].sum())
        if depth < tree.leaf_depth
        else len(terms.nodes)
        for depth, terms in places.terms.items()
    )
    return leaves > len(places) or bool((np.diff(cells.weights.indptr) > 1).any())
