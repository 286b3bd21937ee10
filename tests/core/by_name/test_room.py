"""Open tables are priced, and those that are closed give their memory back."""

import gc
import weakref

import pytest

from dpvar.by_name.inputs import DETAILED
from dpvar.by_name.room import OpenTables, table_bytes
from dpvar.by_name.tables import family_of
from dpvar.census.variables import lines_of
from dpvar.errors import LimitError
from dpvar.mechanisms.census.shown import members_of


class Table:
    def __init__(self):
        self.cycle = self


@pytest.mark.parametrize(("size", "most"), [(1, 6), (200, 2), (500, 1)])
def test_the_least_recently_used_are_freed_at_once(size, most):
    tables, alive = OpenTables(1000), weakref.WeakValueDictionary()
    gc.disable()
    try:
        for name in range(10):
            alive[name] = tables.get(name, lambda: size, Table)
            assert tables.get(name, None, None) is alive[name]
    finally:
        gc.enable()
    assert (list(alive), tables.held_bytes) == (list(range(10 - most, 10)), most * size)


def test_a_table_too_large_for_the_memory_is_refused_before_it_is_opened():
    with pytest.raises(LimitError, match="Ask for fewer tables"):
        OpenTables(1000).get("all", lambda: 2**60, lambda: pytest.fail("it was opened"))


@pytest.mark.parametrize("name", ["P12A", "PCT13", "P17"])
def test_the_price_covers_the_lists_of_a_tables_cells(name):
    """These are not among the tables that it was fitted to."""
    members = members_of(DETAILED["people"](), lines_of(name))
    listed = 16 * members.nnz  # An index and a weight, as they are held.
    assert listed < table_bytes([], name, lines_of(name)) < 2 * listed + 3e7


def test_a_family_with_no_table_of_its_own_name_is_priced_as_its_first():
    assert family_of("PCT18")[0] == "PCT18A"
    assert table_bytes([], "PCT18", []) == table_bytes([], "PCT18A", []) > 0
