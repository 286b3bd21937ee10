from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, LAPLACE, area, column, job_spec, run, topdown, tracts
from checks.releases import make_release
from dpvar.errors import InputError
from dpvar.jobs.plan import plan_job

WIKIMEDIA = {"type": "independent", "noise": "gaussian", "rho": 0.015, "sensitivity": {"l2": 10**0.5}}
LINEAR = {
    "independent": LAPLACE,
    "matrix": {"type": "matrix", "noise": "gaussian", "scale": 2, "strategy": "hierarchical"},
    "topdown": topdown(nonnegative=False, integer=False, invariants=[{"level": "state"}]),
}


def closed(release, query, **fields):
    return run(release, query, method="closed_form", **fields)


def test_independent_variances_add_up_with_squared_weights():
    release, counts = tracts(LAPLACE)
    [row] = closed(release, {**area("01/001", ("02/001/000100", 0.5)), "sum": [{"weight": 3}]})
    assert row["value"] == 3 * (counts[:3].sum() + counts[6].sum() / 2)
    assert row["variance"] == row["mse"] == pytest.approx(8 * 6 * 9 * 3.25)
    assert (row["bias"], row["variance_mcse"], row["flags"]) == (0, 0, ["apportioned"])


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", LINEAR)
def test_the_bootstrap_agrees_with_it_where_the_mechanism_is_linear(mechanism):
    release, _ = tracts(LINEAR[mechanism], high=4000)
    district = area("01/001", ("01/003/000100", 0.5), "02/001/000200")
    queries = [
        {"name": "count", "level": "county", "by": ["b"]},
        {"name": "area", **district, "by": ["a"]},
        {"name": "difference", "level": "state", "where": {"b": ["b0"]}, "minus": {"where": {"a": ["a0"]}}},
        {"name": "share", **district, "by": ["a"], "share_of": {}},
        {"name": "ratio", "level": "state", "where": {"b": ["b0"]}, "ratio_to": {"where": {"a": ["a0"]}}},
    ]
    exact, simulated = closed(release, queries), run(release, queries, replicates=20_000)
    tolerance = 5.5 * column(simulated, "variance_mcse")
    assert (np.abs(column(exact, "variance") - column(simulated, "variance")) < tolerance).all()
    assert (tolerance < 0.12 * column(exact, "variance")).all()
    assert all(("approximate" in row["flags"]) == (row["query"] in ("share", "ratio")) for row in exact)


def test_it_is_flagged_and_gives_no_bias_where_the_mechanism_is_not_linear():
    release, _ = tracts(topdown(invariants=[{"level": "state"}]))
    county, state = (closed(release, {"level": level})[0] for level in ("county", "state"))
    assert (county["flags"], county["bias"], county["rmse"]) == (["approximate"], None, None)
    assert county["lower"] < county["value"] < county["upper"]
    assert (state["flags"], state["variance"], state["lower"]) == (["invariant"], 0, state["value"])
    assert "linear part" in plan_job(job_spec(method="closed_form"), release).warnings[0]


@pytest.mark.parametrize("confidence", [0.8, 0.9, 0.99])
def test_the_automatic_interval_covers_laplace_noise_and_is_exact_for_gaussian(confidence):
    [row] = closed(make_release(LAPLACE, [[50]]), {}, confidence=confidence)
    assert stats.laplace(50, 2).cdf(row["upper"]) >= (1 + confidence) / 2
    [row] = closed(make_release(GAUSSIAN, [[50]]), {}, confidence=confidence)
    assert (row["lower"], row["upper"]) == pytest.approx(stats.norm(50, 2).interval(confidence))


def test_a_release_without_counts_gets_a_preview_and_nothing_else():
    release = replace(make_release(LAPLACE, np.zeros((4, 2))), has_counts=False)
    [row] = closed(release, {})
    assert (row["value"], row["variance"], row["lower"], row["flags"]) == (None, 64, None, ["no_counts"])
    with pytest.raises(InputError, match="method: this release has no counts"):
        run(release, {})
    with pytest.raises(InputError, match=r"queries\[0\]: the error of a ratio"):
        closed(release, {"by": ["a"], "share_of": {}})


def test_what_has_no_answer_is_refused():
    with pytest.raises(InputError, match="a quantile has no closed form"):
        closed(tracts(LAPLACE)[0], {"quantile": {"attribute": "a", "values": [1, 2, 3]}})
    margins = {"type": "matrix", "noise": "laplace", "scale": 1, "strategy": {"margins": [["a"]]}}
    release = make_release(margins, np.ones((1, 3, 2)))
    with pytest.raises(InputError, match=r"queries\[0\]: the mechanism's measurements do not determine b0"):
        run(release, {"by": ["b"]})
    assert {row["query"] for row in run(release, replicates=2)} == {
        f"{level}_{kind}" for level in ("root", "place") for kind in ("total", "by_a")
    }


def test_only_sums_of_independent_cells_earn_the_warning():
    release, _ = tracts(CLAMPED)

    def warns(**query):
        warnings = plan_job(job_spec([{"name": "q", **query}]), release).warnings
        return any("noised separately" in warning for warning in warnings)

    assert warns(level="county", by=["a", "b"])
    assert warns(level="tract", by=["a"])
    assert not warns(level="tract", by=["a", "b"])


@pytest.mark.parametrize("method", ["closed_form", "bootstrap"])
def test_a_withheld_cell_is_unknown_and_a_published_one_has_the_error_of_its_noise(method):
    release = make_release({**WIKIMEDIA, "threshold": 90}, [[91, 0], [500, 300], [0, 0]])
    options = {"method": method, "replicates": 20_000}
    sd = (10 / 0.03) ** 0.5
    ceiling = 90 + stats.t.ppf(0.95, 5) * sd
    near, withheld, *_ = run(release, {"level": "place", "by": ["a"]}, **options)
    assert (near["std_error"], near["flags"]) == (pytest.approx(18.26, rel=0.025), [])
    assert (withheld["value"], withheld["variance"], withheld["flags"]) == (None, None, ["suppressed"])
    assert (withheld["lower"], withheld["upper"]) == (0, pytest.approx(ceiling))

    part, whole, none = run(release, {"level": "place"}, **options)
    assert (part["value"], part["flags"], part["reliability"]) == (91, ["partly_suppressed"], None)
    assert (part["lower"], part["upper"]) == pytest.approx((near["lower"], near["upper"] + ceiling))
    assert whole["flags"] == []
    assert (none["value"], none["upper"]) == (None, pytest.approx(2 * ceiling))

    first = {"level": "place", "where": {"a": ["a0"]}}
    gap, *_ = run(release, {**first, "minus": {"where": {"a": ["a1"]}}}, **options)
    assert (gap["lower"], gap["upper"]) == pytest.approx((near["lower"] - ceiling, near["upper"]))
    share, _, unknown = run(release, {**first, "share_of": {}}, **options)
    assert share["std_error"] is None
    assert (share["lower"], share["flags"][:1], unknown["flags"]) == (
        None,
        ["partly_suppressed"],
        ["suppressed"],
    )
