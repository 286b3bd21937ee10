"""What a request on kept replicates costs, and how much one request may spend."""

from collections.abc import Hashable

import numpy as np

from dpvar.arrays import distinct
from dpvar.errors import LimitError
from dpvar.jobs.cost import closed_form_seconds
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.memory import check_room, query_bytes
from dpvar.queries.places import AREA
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release
from dpvar.replicates.kept import Kept
from dpvar.spec.query import Query

DEFAULT_MAX_WORK = 60_000_000
"""In stored cells read: enough to add up every block of a large county once, in 100 replicates."""

# What the other steps cost, in the same unit.
_WORK_PER_QUERY = 40_000
_WORK_PER_AREA = 50_000
_WORK_PER_PASS = 2_000
_WORK_PER_COMPARISON = 800
_WORK_PER_ROW = 400
_WORK_PER_SECOND = 40_000_000


class Allowance:
    """The work that one request has left."""

    def __init__(self, limit: int) -> None:
        self._limit, self._spent, self._held_bytes = limit, 0, 0
        self._paid: set[Hashable] = set()

    def pay_to_compile(self, query: Query, cells: int, place: str) -> None:
        self.pay_to_select(1 + len(query.sum or ()) + query.conditions, cells, place)

    def pay_to_select(self, passes: int, cells: int, place: str) -> None:
        check_room(self._held_bytes, cells, place)
        self._spend(_WORK_PER_QUERY + (cells + _WORK_PER_PASS) * passes, place)

    def pay_for_answers(self, comparisons: int, place: str) -> None:
        self._spend(comparisons * _WORK_PER_COMPARISON, place)

    def pay_for_rows(self, query: CompiledQuery, kept: Kept, release: Release, mechanism: Mechanism) -> None:
        self._held_bytes += query_bytes(query.places, query.cells)
        count = kept.replicates
        work = query.rows * (_WORK_PER_ROW + count * query.cells.parts.shape[1]) + query.cells.weights.nnz
        work += _WORK_PER_AREA * len(query.places) * (query.places.level == AREA)
        uses = max(int(np.bincount(query.cells.weights.indices).max(initial=0)) // 2, 1)
        for depth, terms in query.places.terms.items():
            read = distinct(terms.nodes) if query.tabulation.shares_nodes(depth) else terms.nodes
            work += uses * int(kept.entries(depth, read).sum()) + count * len(terms.nodes)
        work += int(closed_form_seconds(query, release, mechanism) * _WORK_PER_SECOND)
        self._spend(work, query.place)

    def pay_for_lines(self, rows: int, replicates: int, place: str) -> None:
        """For rows of census tables, before their queries are compiled."""
        self._spend(_WORK_PER_QUERY + rows * (_WORK_PER_ROW + replicates), place)

    def pay_for_pool(self, pool: Tabulation, kept: Kept, place: str) -> None:
        """Once for each pool, since its result is remembered."""
        [(depth, terms)] = pool.places.terms.items()
        same = (id(kept), depth, terms.nodes.tobytes(), pool.shape, pool.weights.indices.tobytes())
        if same not in self._paid:
            self._paid.add(same)
            self._spend(int(kept.entries(depth, terms.nodes).sum()) + pool.size * kept.replicates, place)

    def _spend(self, work: int, place: str) -> None:
        self._spent += work
        if self._spent > self._limit:
            message = (
                f"this is too much to answer at once: it brings the work to {self._spent:,} cells, and the "
                f"limit is {self._limit:,}. Ask for less, or submit a job with the same seed."
            )
            raise LimitError.at(place, message)
