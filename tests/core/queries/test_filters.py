import pytest

from checks.jobs import LAPLACE, column, run, topdown
from checks.releases import make_release
from dpvar.errors import InputError

COUNTS = [[[10, 1], [20, 2], [40, 4]]]
PAIRS = {"recodes": [{"name": "pair", "attribute": "a", "groups": {"low": ["a0", "a1"], "high": ["a2"]}}]}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"by": ["a"], "where": {"a": ["a2", "a0"]}}, {"a0": 11, "a2": 44}),
        ({"by": ["b", "a"], "where": {"a": ["a1"]}}, {"b0a1": 20, "b1a1": 2}),
        ({"by": ["a"], "where": {"pair": ["low"]}} | PAIRS, {"a0": 11, "a1": 22}),
        ({"by": ["pair"], "where": {"a": ["a1"]}} | PAIRS, {"low": 22}),
        ({"by": ["a"], "where": {"a": ["a2"], "b": ["b0"]}, "minus": {"where": {"b": ["b1"]}}}, {"a2": 36}),
        ({"by": ["a"], "where": {"a": ["a2"]}, "share_of": {}}, {"a2": 44 / 77}),
    ],
)
def test_a_category_that_is_filtered_out_gets_no_row_and_so_no_false_zero(query, expected):
    rows = run(make_release(LAPLACE, COUNTS), query, replicates=5)
    found = {"".join(row["cell"][name] for name in query["by"]): row["value"] for row in rows}
    assert found == pytest.approx(expected)


def test_conditions_that_leave_no_row_are_refused():
    with pytest.raises(InputError, match="no cell meets"):
        run(make_release(LAPLACE, COUNTS), {"by": ["a"], "where": {"a": ["a2"], "pair": ["low"]}} | PAIRS)


def test_a_small_noisy_term_beside_a_huge_invariant_one_is_not_called_invariant():
    release = make_release(topdown(invariants=[{"level": "root"}]), COUNTS)
    terms = [{"weight": 1e6}, {"where": {"a": ["a0"]}, "weight": 1}]
    alone = run(release, {"where": {"a": ["a0"]}}, method="closed_form")
    rows = run(release, {"sum": terms}, method="closed_form")
    assert "invariant" not in rows[0]["flags"]
    assert column(rows, "variance") == pytest.approx(column(alone, "variance"), rel=1e-3)
