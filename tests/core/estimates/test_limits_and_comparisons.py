"""Ends that respect what is known exactly, and comparisons that keep their promise."""

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, area, ask, column, keep, run, topdown, tracts
from checks.releases import make_release
from dpvar.analysis.comparisons import INDEPENDENT, compare
from dpvar.errors import InputError
from dpvar.mechanisms.simulate import simulate
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest

AGES = {"age": ["0-17", "18-64", "65+"]}


def compared(job, *pairs, others=None):
    asked = [{"name": "c", "left": left, "right": right} for left, right in pairs]
    return compare(job, parse(ComparisonsRequest, {"comparisons": asked}), (others or {}).__getitem__)


def place(name):
    return {"level": "place", "geographies": [name]}


def test_no_end_passes_an_exact_total():
    mechanism = topdown(by=["a"], scale=200, invariants=[{"level": "state"}])
    release = make_release(mechanism, [[50, 0], [10, 30], [7000, 7000]], ["01/a", "01/b", "02/a"])
    first, second = ({"where": {"a": [name]}} for name in ("a0", "a1"))
    small = {"level": "state", "geographies": ["01"]}
    for query, ends in (
        (small | first, (0, 90)),
        ({"level": "county", "geographies": ["01/a"]} | second, (0, 90)),
        (small | first | {"minus": second}, (-90, 90)),
        (small | {"sum": [first | {"weight": 3}, second | {"weight": -0.5}]}, (-45, 270)),
        (area(("01/a", 0.5), ("01/b", 0.25)) | first, (0, 45)),
    ):
        [row] = run(release, query)
        assert (row["lower"], row["upper"]) == ends, query
    assert run(release, {"level": "state", "geographies": ["02"]} | first)[0]["upper"] > 7200


def test_a_cell_is_held_to_the_exact_margin_that_it_is_in():
    mechanism = topdown(scale=200, invariants=[{"level": "root", "by": ["a"]}])
    release = make_release(mechanism, [[[5, 6], [9000, 9000]], [[1, 0], [9000, 9000]]])
    rows = run(release, {"level": "place", "by": ["b"], "where": {"a": ["a0"]}})
    assert column(rows, "upper").tolist() == [12] * 4


@pytest.mark.parametrize(("last", "value", "upper"), [(100, 65 + 35 * 14.5 / 40, 100), (None, 65, None)])
def test_a_median_in_an_open_top_category_could_be_anywhere_in_it(last, value, upper):
    release = make_release(CLAMPED, [[5, 6, 40], [50, 600, 40]], attributes=AGES)
    median = {"level": "place", "quantile": {"attribute": "age", "edges": [0, 18, 65, last]}}
    old, young = run(release, median)
    assert (old["value"], old["lower"], old["upper"]) == (pytest.approx(value), 65, upper)
    assert (old["flags"], old["reliability"]) == (["open_category"], None)
    assert (young["flags"], young["reliability"]) == ([], "high")
    with pytest.raises(InputError, match="only the last edge"):
        run(release, {"quantile": {"attribute": "age", "edges": [None, 18, 65, 100]}})


def test_a_stuck_median_gets_woodruffs_interval():
    release = make_release(CLAMPED | {"scale": 0.02}, [[10, 20, 10]])
    [row] = run(release, {"quantile": {"attribute": "a", "edges": [0, 10, 50, 60]}})
    # One person of the twenty in the middle category is two units of its forty.
    assert (row["value"], row["lower"], row["upper"]) == pytest.approx((30, 28, 32))


def test_a_difference_of_empty_cells_reaches_as_far_as_the_linear_noise():
    release = make_release(
        topdown(by=["a"], scale=4, invariants=[{"level": "root"}]), [[0, 0]] * 59 + [[40, 40]]
    )
    [row] = run(release, place("000") | {"where": {"a": ["a0"]}, "minus": {"where": {"a": ["a1"]}}})
    reach = stats.norm.ppf(0.95) * stats.dlaplace(1 / 4).std() * 2**0.5
    assert (row["lower"], row["upper"]) == pytest.approx((-reach, reach), rel=0.01)


@pytest.mark.slow
def test_empty_less_occupied_is_covered_where_both_are_calibrated(tmp_path):
    counts, names = np.array(([20] + [0] * 9) * 120), [f"{i:04}" for i in range(1200)]
    truth = make_release(topdown(by=["a"], scale=10, invariants=[{"level": "root"}]), counts[:, None], names)
    answers = []
    for seed in range(3):
        job = keep(tmp_path / str(seed), simulate(truth, seed), replicates=40)
        pairs = [(place(names[i + 1]), place(names[i])) for i in range(0, 1200, 10)]
        answers += compared(job, *pairs).comparisons
    assert np.mean([answer.lower <= -20 <= answer.upper for answer in answers]) >= 0.87
    assert np.mean([answer.lower > -20 for answer in answers]) <= 0.07


@pytest.mark.parametrize("form", [{}, {"where": {"a": ["a0"]}, "share_of": {}}], ids=["count", "share"])
def test_a_district_less_itself_is_exactly_zero_however_it_is_written(tmp_path, form):
    job = keep(tmp_path, tracts(topdown())[0], replicates=25)
    district = area("01/001/000100", "02/003/000200") | form
    county = {"level": "county", "geographies": ["01/001"]} | form
    parts = area(*(f"01/001/000{i}00" for i in (1, 2, 3))) | form
    for answer in compared(job, (district, district), (county, parts)).comparisons:
        assert (answer.answer, answer.lower, answer.upper, answer.flags) == ("no", 0, 0, ["invariant"])


def test_districts_that_differ_by_one_geography_differ_by_its_own_interval(tmp_path):
    job = keep(tmp_path, make_release(topdown(by=["a"], scale=4), [[900], [800], [0], [0]]))
    [own] = ask(job, area("002"))
    [answer] = compared(job, (area("000", "001", "002"), area("000", "001"))).comparisons
    assert (answer.lower, answer.upper) == (own["lower"], own["upper"])


def test_a_sum_with_withheld_cells_less_part_of_itself_is_the_rest(tmp_path):
    job = keep(
        tmp_path, simulate(make_release(GAUSSIAN | {"threshold": 12}, [[90, 0], [80, 0], [70, 60]]), 1)
    )
    [own] = ask(job, place("001"))
    [answer] = compared(job, (area("000", "001"), place("000"))).comparisons
    assert (answer.lower, answer.upper, answer.flags) == (own["lower"], own["upper"], ["partly_suppressed"])


def test_a_comparison_across_sources_says_that_it_takes_them_as_independent(tmp_path):
    now, then = (keep(tmp_path / str(n), make_release(GAUSSIAN, [[n], [5]])) for n in (67, 31))
    for right, warnings in (
        (place("000") | {"job_id": "then"}, [INDEPENDENT.text]),
        ({"value": 31, "std_error": 2}, [INDEPENDENT.text]),
        (place("001"), []),
        (31, []),
    ):
        assert compared(now, (place("000"), right), others={"then": then}).warnings == warnings


def test_a_ratio_of_a_part_to_its_whole_stays_within_one():
    release = make_release(topdown(by=["a"], scale=20), [[20, 10, 15], [9, 30, 12]])
    for base, within in (({}, [1, 1, 1]), ({"where": {"a": ["a0", "a1"]}}, [1, 1, 0])):
        for name, is_part in zip(("a0", "a1", "a2"), within, strict=True):
            rows = run(release, {"level": "place", "where": {"a": [name]}, "ratio_to": base})
            assert (column(rows, "upper").max() <= 1) == is_part, (base, name)
    rows = run(release, {"level": "place", "by": ["a"], "ratio_to": {"where": {"a": ["a0"]}}})
    assert (column(rows, "upper") <= 1).tolist() == [True, False, False] * 2
