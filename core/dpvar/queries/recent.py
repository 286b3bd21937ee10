"""The cells of recent queries. A portal asks the same of one place after another."""

import threading
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from dpvar.queries.cells import Cells, query_cells
from dpvar.queries.places import Places
from dpvar.release.model import Release
from dpvar.spec.query import Query
from dpvar.spec.selection import Numbers

_WHAT = sorted(Query.model_fields.keys() - {"name", "level", "geographies", "within", "areas", "areas_from"})
_MOST_ENTRIES = 2**19
"""For one release. Each takes about 30 bytes."""
_LEAST_ENTRIES = 2**10
_RECENT: WeakKeyDictionary[Release, LRUCache[str, tuple[Cells, int]]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def recent_cells(query: Query, release: Release, places: Places, place: str) -> tuple[Cells, list[str]]:
    """As `query_cells`. Only the user's own numbers tie cells to their places, or give warnings."""
    if query.rate or any(isinstance(other, Numbers | float) for other in (query.minus, query.ratio_to)):
        return query_cells(query, release, places, place)
    key = repr([getattr(query, name) for name in _WHAT])
    with _LOCK:
        if release not in _RECENT:
            _RECENT[release] = LRUCache(_MOST_ENTRIES, lambda entry: entry[1])
        if entry := _RECENT[release].get(key):
            return entry[0], []
    cells, warnings = query_cells(query, release, places, place)
    size = _LEAST_ENTRIES + len(key) + cells.weights.nnz + 4 * cells.weights.shape[1] + cells.parts.size
    if size <= _MOST_ENTRIES and not warnings:
        with _LOCK:
            _RECENT[release][key] = cells, size
    return cells, warnings
