import pytest

from checks.jobs import CLAMPED, area, job_spec, rows_in, run_into, tracts
from dpvar.errors import InputError
from dpvar.estimates.row_tables import as_dicts
from dpvar.jobs import results
from dpvar.jobs.results import count_rows, read_page, stream

QUERIES = [
    {"name": "counties", "level": "county", "by": ["b"]},
    {"name": "tracts", "level": "tract", "by": ["a"]},
    {"name": "wards", **area("02", name="01003")},
    {"name": "totals", "level": "county"},
]


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_ROWS_IN_A_GROUP", 5)
    release, _ = tracts(CLAMPED)
    run_into(tmp_path, job_spec(QUERIES), release)
    return release


@pytest.mark.parametrize("limit", [1, 5, 7, 49, 1000])
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"queries": ["totals", "counties"]},
        {"geographies": ["02/001", "01/003/000200"]},
        {"geographies": ["02"]},
    ],
)
def test_pages_and_the_stream_hold_each_matching_row_once(tmp_path, release, filters, limit):
    expected = [
        row
        for row in rows_in(tmp_path)
        if row["query"] in filters.get("queries", [row["query"]])
        and row["geography"] in filters.get("geographies", [row["geography"]])
    ]
    rows, cursor, pages = [], 0, 0
    while cursor is not None:
        page = read_page(tmp_path, cursor=cursor, limit=limit, **filters)
        rows, cursor, pages = rows + as_dicts(page.table), page.next_cursor, pages + 1
    assert rows == expected == as_dicts(stream(tmp_path, **filters).read_all())
    assert pages == max(-(-len(expected) // limit), 1)
    assert count_rows(tmp_path) == 49


def test_a_geoid_filters_geographies_and_an_areas_name_its_own_rows(tmp_path, release):
    rows = as_dicts(read_page(tmp_path, geographies=["01003"], release=release).table)
    assert [(row["geography"], row["cell"]) for row in rows] == [
        ("01/003", {"b": "b0"}),
        ("01/003", {"b": "b1"}),
        ("01003", {}),
        ("01/003", {}),
    ]


def test_an_unknown_filter_is_refused_before_anything_is_streamed(tmp_path, release):
    with pytest.raises(InputError, match='Did you mean "tracts"'):
        stream(tmp_path, queries=["tract"])
    run_into(tmp_path, job_spec(QUERIES[:1]), release)
    with pytest.raises(InputError, match='"09" is not a geography'):
        read_page(tmp_path, geographies=["09"], release=release)
