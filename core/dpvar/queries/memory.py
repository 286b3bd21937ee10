"""The memory that compiled queries take, which grows with the schema and not with the request."""

from dpvar.effort import check_memory
from dpvar.queries.cells import Cells
from dpvar.queries.places import Places
from dpvar.queries.statistics import OfCounts

_COMPILING_BYTES_PER_CELL = 100


def query_bytes(places: Places, cells: Cells) -> int:
    """Once it is in use, when its weights are held by cell too."""
    weights, terms = cells.weights, sum(len(terms.nodes) for terms in places.terms.values())
    numbers = 16 * len(places) * cells.parts.size * isinstance(cells.statistic, OfCounts)
    return int(numbers + 32 * weights.nnz + 8 * (sum(weights.shape) + cells.parts.size) + 100 * terms)


def check_room(held: int, cells: int, place: str) -> None:
    """For one more query, beside those that hold this many bytes."""
    what = f"the queries up to this one, on {cells:,} cells,"
    remedy = "Ask for fewer at once: one query with `by` or several `geographies` can stand for many."
    check_memory(held + cells * _COMPILING_BYTES_PER_CELL, place, what, remedy)
