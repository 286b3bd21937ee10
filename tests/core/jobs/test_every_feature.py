"""Every feature with every mechanism: it gives sound rows, or it is among the refusals listed here."""

import math
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from checks.jobs import CLAMPED, GAUSSIAN, area, ask, column, keep, run, topdown
from checks.releases import make_release
from dpvar.analysis.comparisons import compare
from dpvar.analysis.imported import import_histograms
from dpvar.analysis.job import KeptJob
from dpvar.errors import InputError
from dpvar.mechanisms.simulate import simulate
from dpvar.read.formats.source import Source
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, HistogramImport, QueriesRequest
from dpvar.write.tables import write_table
from tests.studies import SMALL, one, study

LEAVES = [f"01/{county}/{tract}" for county in ("001", "003") for tract in ("000100", "000200", "000300")]
AXES = {"voting_age": ["under_18", "18_plus"], "hispanic": ["not_hispanic", "hispanic"]}
MATRIX = {"type": "matrix", "noise": "laplace", "scale": 2}
MECHANISMS = {
    "linear": GAUSSIAN,
    "clamped": CLAMPED,
    "threshold": GAUSSIAN | {"threshold": 12},
    "listed": GAUSSIAN | {"domain": "listed"},
    "matrix": MATRIX | {"strategy": "wavelet"},
    "whole matrix": MATRIX | {"strategy": "hierarchical", "nonnegative": True, "integer": True},
    "partial matrix": MATRIX | {"strategy": {"margins": [["voting_age"], ["hispanic"]]}},
    "linear topdown": topdown(AXES, nonnegative=False, integer=False),
    "topdown": topdown(
        AXES,
        rounder="2020",
        invariants=[{"level": "county", "by": []}],
        bounds=[{"column": "housing_units", "upper": 9}],
    ),
    "1940": {"type": "preset", "name": "census-1940", "epsilon": 4},
    "2020": {"type": "preset", "name": "census-2020-pl94"},
}
ADULTS, CHILDREN = ({"where": {"voting_age": [age]}} for age in ("18_plus", "under_18"))
TRACTS = {"level": "tract"}
QUERIES = {
    "count": TRACTS | {"by": ["hispanic"]},
    "cells": TRACTS | {"by": list(AXES), "within": ["01/003"]},
    "recode": TRACTS
    | {
        "by": ["all"],
        "recodes": [{"name": "all", "attribute": "hispanic", "groups": {"x": AXES["hispanic"]}}],
    },
    "area": area("01/001/000100", ("01/003/000100", 0.5)) | ADULTS,
    "grouping": {"areas_from": "district"} | ADULTS,
    "sum": TRACTS | {"sum": [ADULTS | {"weight": 2}, CHILDREN | {"weight": 0.5}]},
    "minus": TRACTS | ADULTS | {"minus": CHILDREN},
    "share": TRACTS | ADULTS | {"share_of": {}},
    "ratio": TRACTS | ADULTS | {"ratio_to": CHILDREN},
    "quantile": TRACTS | {"quantile": {"attribute": "voting_age", "probability": 0.5, "edges": [0, 18, 90]}},
}
FEATURES = 6
REFUSALS = {
    # The mechanism, the form of the query and the feature, with None for any; and words of the reason.
    ("partial matrix", "cells", None): "strategy",
    (None, "quantile", "closed_form"): "no closed form",
    **{(None, form, "remeasurement"): "only for counts and sums" for form in ("share", "ratio", "quantile")},
    ("threshold", None, "import"): "under a threshold",
}


class Case:
    def __init__(self, name, folder):
        counts = np.random.default_rng(0).integers(5, 60, (6, 2, 2))
        columns = {"housing_units": [40] * 6, "district": "112223"}
        self.name, self.folder = name, folder
        whole = {"top_level": "state"} if name in ("1940", "2020") else {}
        if name == "2020":  # A tract that is drawn as one facility has a rare, large error.
            columns |= {"gq_population": [0] * 6, "aian_area": [""] * 6}
        self.truth = make_release(MECHANISMS[name], counts, LEAVES, attributes=AXES, columns=columns, **whole)
        self.release = simulate(self.truth, 3)
        self.job = keep(folder / "kept", self.release, replicates=30)

    @contextmanager
    def trying(self, form, feature):
        reasons = [
            words
            for (name, which, what), words in REFUSALS.items()
            if name in (None, self.name) and which in (None, form) and what in (None, feature)
        ]
        if reasons:
            with pytest.raises(InputError, match="|".join(reasons)):
                yield QUERIES[form]
        else:
            yield QUERIES[form]


def pairwise(feature):
    """Every mechanism with every form. The quick ones still hold each pair of feature, mechanism and form."""
    cases = [
        pytest.param(name, form, marks=pytest.mark.slow if (i + j + feature) % FEATURES else ())
        for i, name in enumerate(MECHANISMS)
        for j, form in enumerate(QUERIES)
    ]
    return pytest.mark.parametrize(("case", "form"), cases, indirect=["case"])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return cache(lambda name: Case(name, tmp_path_factory.mktemp("features")))


@pytest.fixture
def case(request, cases):
    return cases(request.param)


def assert_sound(rows, *needed):
    """A null has a flag that explains it, and no noisy row passes for certain."""
    assert rows
    for row in rows:
        numbers = [row[name] for name in ("value", "lower", "upper", *needed)]
        if None in numbers:
            assert set(row["flags"]) - {"small_count", "apportioned", "approximate", "remeasured"}, row
        else:
            assert all(map(math.isfinite, numbers)), row
            assert row["lower"] < row["upper"] or {"invariant", "never_varied"} & set(row["flags"]), row


@pairwise(0)
def test_the_bootstrap_gives_the_same_rows_as_a_job_and_from_kept_replicates(case, form):
    with case.trying(form, "bootstrap") as query:
        for interval in ("auto", "census", "calibrated", "normal", "percentile"):
            rows = run(case.release, query, replicates=30, interval=interval)
            assert_sound(rows, "variance", "bias", "rmse", "variance_mcse")
            assert ask(case.job, query, interval=interval) == rows


@pairwise(1)
def test_precision_and_highs_agree_with_a_plain_job(case, form):
    with case.trying(form, "bootstrap") as query:
        rows = run(case.release, query, replicates=25)
        assert run(case.release, query, precision=0.01, max_replicates=25) == rows
        if form == "count":
            by_highs = run(case.release, query, replicates=25, solver="highs")
            np.testing.assert_allclose(column(by_highs, "rmse"), column(rows, "rmse"), atol=0.5)


@pytest.mark.slow
@pairwise(2)
def test_the_closed_form_is_near_the_bootstrap_for_counts_that_are_far_from_zero(case, form):
    with case.trying(form, "closed_form") as query:
        rows = run(case.release, query, method="closed_form")
        if case.name == "2020" and any("error_unknown" in row["flags"] for row in rows):
            assert all(
                row["variance"] is row["lower"] is None for row in rows if "error_unknown" in row["flags"]
            )
            return
        assert_sound(rows, "variance")
        resampled = column(run(case.release, query, replicates=400), "std_error")
        np.testing.assert_allclose(column(rows, "std_error"), resampled, rtol=0.35)


@pairwise(3)
def test_a_fresh_answer_gives_its_rows_squared_error(case, form):
    with case.trying(form, "remeasurement") as query:
        whole = next(row for row in ask(case.job, query) if not any("suppressed" in f for f in row["flags"]))
        answer = {name: whole[name] for name in ("query", "geography", "cell")} | {
            "value": whole["value"] + 3
        }
        rows = run(
            case.release, query, method="remeasurement", remeasurement={"variance": 2, "answers": [answer]}
        )
        assert_sound(rows, "mse")
        assert {round(row["mse"], 6) for row in rows if "remeasured" in row["flags"]} == {7}


@pairwise(4)
def test_covariances_replicates_and_comparisons_agree_with_the_rows(case, form):
    with case.trying(form, "bootstrap") as query:
        rows, request = ask(case.job, query), parse(QueriesRequest, {"queries": [{"name": "q", **query}]})
        matrix = np.array(case.job.covariance(request)["covariance"], float)
        np.testing.assert_allclose(matrix.diagonal(), column(rows, "variance"), atol=1e-9)
        table = case.job.row_replicates(request).read_all().to_pandas()
        spread = table[table["replicate"] > 0]["value"].to_numpy(float).reshape(len(rows), 30)
        np.testing.assert_allclose(spread.var(axis=1, ddof=1), column(rows, "variance"), atol=1e-9)
        if query.get("level") and "by" not in query:
            row = next(row for row in rows if row["lower"] is not None)
            left = query | {"geographies": [row["geography"]]}
            rights = (row["lower"] - 1, (row["lower"] + row["upper"]) / 2, row["upper"] + 1)
            asked = {"comparisons": [{"name": "c", "left": left, "right": right} for right in rights]}
            answers = compare(case.job, parse(ComparisonsRequest, asked), None).comparisons
            assert [answer.answer for answer in answers] == ["yes", "unclear", "no"]
            sides = [query | {"geographies": [other["geography"]]} for other in rows]
            asked = {"comparisons": [{"name": "c", "left": left, "right": right} for right in sides]}
            answers = compare(case.job, parse(ComparisonsRequest, asked), None).comparisons
            at = rows.index(row)
            expected = np.maximum(matrix[at, at] + matrix.diagonal() - 2 * matrix[at], 0)
            found = np.array([answer.std_error for answer in answers], float)
            np.testing.assert_allclose(found**2, expected, atol=1e-9)


@pytest.mark.parametrize("case", MECHANISMS, indirect=True)
def test_exported_replicates_come_back_as_they_left(case):
    (path := case.folder / "out.parquet").write_bytes(b"".join(write_table(case.job.histograms(), "parquet")))
    with case.trying("count", "import") as query:
        spec = parse(HistogramImport, {"queries": [{"name": "q", **query}]})
        import_histograms([Source(path.name, path)], case.release, spec, case.folder / "imported")
        back = ask(KeptJob.open(case.folder / "imported", case.release), query)
        for field in ("variance", "bias", "lower", "upper"):
            np.testing.assert_allclose(column(back, field), column(ask(case.job, query), field), atol=1e-9)


@pytest.mark.slow
@pairwise(5)
def test_a_study_measures_every_method_that_takes_the_query(case, form):
    with case.trying(form, "study") as query:
        [found] = study(case.truth, query, **SMALL, intervals=["auto"]).budgets[0].queries
        refused = {feature for _, which, feature in REFUSALS if which == form}
        assert {row.method for row in found.coverage} == {
            "bootstrap",
            "closed_form",
            "remeasurement",
        } - refused


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ("clamped", "topdown") else pytest.mark.slow)
        for name, mechanism in MECHANISMS.items()
        if mechanism["type"] != "preset"
    ],
)
def test_every_form_and_its_comparisons_keep_their_promise(name):
    """1,000 rows or more of each form: 0.85 is five standard errors from 0.9, and four from 0.8."""
    leaves = [f"01/{county:03}/{tract:06}" for county in range(50) for tract in range(40)]
    counts = np.random.default_rng(0).integers(20 if name == "threshold" else 5, 60, (len(leaves), 2, 2))
    columns = {"housing_units": [40] * len(leaves), "district": np.arange(len(leaves)) // 2}
    truth = make_release(MECHANISMS[name], counts, leaves, attributes=AXES, columns=columns)
    forms = [form for form in QUERIES if form not in ("area", "cells")]
    queries = [{"name": form, **QUERIES[form]} for form in forms]
    report = study(truth, queries, runs=8, replicates=20, releases=1, intervals=["auto"])
    for query in report.budgets[0].queries:
        for rows in (query.coverage, query.comparisons):
            assert one(rows, query.level, interval="auto").coverage >= 0.85, query.name
