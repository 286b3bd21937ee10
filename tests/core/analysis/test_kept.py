import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, area, ask, column, job_spec, keep, run, run_into, topdown, tracts
from checks.releases import make_release, replicates_of
from dpvar.analysis import comparisons
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import EstimatesReply
from dpvar.errors import InputError, LimitError
from dpvar.estimates.row_tables import as_dicts
from dpvar.replicates import kept
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, QueriesRequest, RowsRequest
from tests.core.jobs.test_chunks import MECHANISMS, QUERIES

T = stats.t.ppf(0.95, 5)


def compare(job, left, right, others=None, **fields):
    request = parse(
        ComparisonsRequest, {"comparisons": [{"name": "c", "left": left, "right": right}], **fields}
    )
    return comparisons.compare(job, request, (others or {}).__getitem__).comparisons[0]


def place(code, **query):
    return {"level": "place", "geographies": [code], **query}


@pytest.mark.parametrize("high", [40, 70_000])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_query_on_kept_replicates_equals_the_same_query_as_a_job(tmp_path, monkeypatch, mechanism, high):
    monkeypatch.setattr(kept, "_ENTRIES_IN_A_PAGE", 900)
    release, _ = tracts(MECHANISMS[mechanism], high=high)
    run_into(tmp_path, job_spec(replicates=33, keep_replicates=True), release, chunk_size=10)
    queries = [
        *QUERIES,
        {"name": "some", "level": "tract", "geographies": ["02/003/000100", "01/001/000300"]},
    ]
    options = {"confidence": 0.95, "interval": "census"}
    reply = KeptJob.open(tmp_path, release).query(parse(QueriesRequest, {"queries": queries, **options}))
    reply["estimates"] = as_dicts(reply["estimates"])
    assert reply["estimates"] == run(release, queries, replicates=33, **options)
    assert "privacy noise only" in EstimatesReply.model_validate(reply).footnote


@pytest.mark.parametrize("mechanism", [topdown(), {**CLAMPED, "scale": 0.3}], ids=["topdown", "clamped"])
def test_kept_replicates_take_under_four_bytes_for_each_non_zero_leaf_cell(tmp_path, mechanism):
    counts = np.random.default_rng(0).geometric(0.02, (200, 30, 10)) * (np.arange(10) < 2)
    release = make_release(mechanism, counts, [f"{i // 20}/{i:03}" for i in range(200)])
    keep(tmp_path, release, replicates=4)
    assert (tmp_path / kept.REPLICATES_FILE).stat().st_size < 4 * np.count_nonzero(
        replicates_of(release, 4)[2]
    )


def test_too_much_work_and_a_job_that_kept_nothing_are_refused_with_the_remedy(tmp_path):
    release, _ = tracts(CLAMPED)
    keep(tmp_path / "kept", release)
    job = KeptJob.open(tmp_path / "kept", release, max_work=60_000)
    assert len(ask(job, {"level": "county"})) == 4
    with pytest.raises(LimitError, match="submit a job"):
        ask(job, {"level": "tract", "by": ["a", "b"]})
    run_into(tmp_path / "plain", job_spec(), release)
    with pytest.raises(InputError, match="with `keep_replicates`"):
        KeptJob.open(tmp_path / "plain", release)


def test_the_covariance_matrix_and_exported_rows_are_those_of_the_replicates(tmp_path):
    release, counts = tracts(topdown(invariants=[{"level": "state"}]))
    job, request = keep(tmp_path, release), {"queries": [{"name": "q", "level": "county"}]}
    totals = replicates_of(release, 100)[2].sum(axis=2)
    reply = job.covariance(parse(QueriesRequest, request))
    np.testing.assert_allclose(reply["covariance"], np.cov(totals.T), atol=1e-9)
    assert reply["covariance"][0][1] == pytest.approx(-reply["estimates"]["variance"][0].as_py())
    table = job.row_replicates(parse(RowsRequest, request)).read_all()
    expected = np.vstack([counts.reshape(4, -1).sum(axis=1), totals])
    assert table["value"].to_pylist() == expected.T.ravel().tolist()
    assert table["replicate"].to_pylist() == list(range(101)) * 4


def test_a_row_that_is_ever_undefined_has_null_covariances(tmp_path):
    job = keep(tmp_path, make_release(CLAMPED, [[1, 0], [90, 50]]))
    query = {"name": "q", "level": "place", "where": {"a": ["a0"]}, "share_of": {}}
    reply = job.covariance(parse(QueriesRequest, {"queries": [query]}))
    assert reply["covariance"] == [
        [None, None],
        [None, pytest.approx(reply["estimates"]["variance"][1].as_py())],
    ]


def test_a_comparison_with_a_constant_agrees_with_the_rows_own_interval(tmp_path):
    job = keep(tmp_path, make_release(CLAMPED, [[530, 470], [502, 498], [470, 530], [0, 0]]))
    share = {"where": {"a": ["a0"]}, "share_of": {}}
    verdicts = [compare(job, place(f"00{i}", **share), 0.5) for i in range(4)]
    assert [verdict.answer for verdict in verdicts] == ["yes", "unclear", "no", None]
    [row] = ask(job, place("000", **share))
    assert (verdicts[0].lower, verdicts[0].upper) == (row["lower"] - 0.5, row["upper"] - 0.5)
    assert (verdicts[3].difference, verdicts[3].flags) == (None, ["zero_denominator"])
    assert compare(job, 0.5, place("002", **share)).answer == "yes"
    assert compare(job, place("001", **share), 0.5, confidence=0.5).answer == "yes"


def test_rows_of_one_release_are_compared_within_each_replicate(tmp_path):
    release = make_release(GAUSSIAN, [[5000], [4990], [7]])
    job, again = keep(tmp_path / "a", release), keep(tmp_path / "b", release, seed=2)
    [rest] = ask(job, place("002"))
    for right in (area("000", "001"), {**area("000", "001"), "job_id": "again"}):
        verdict = compare(job, {}, right, {"again": again})
        assert (verdict.answer, verdict.std_error) == ("yes", pytest.approx(rest["std_error"]))


def test_the_errors_of_independent_releases_and_published_figures_add_up(tmp_path):
    now = keep(tmp_path / "a", make_release(CLAMPED, [[40, 0]]))
    then = keep(tmp_path / "b", make_release(CLAMPED, [[20, 0]]), replicates=50)
    [a], [b] = ask(now, {}), ask(then, {})
    verdict = compare(now, {}, {"job_id": "then"}, {"then": then})
    rmse = np.sqrt(a["variance"] * 99 / 100 + b["variance"] * 49 / 50 + (a["bias"] - b["bias"]) ** 2)
    assert verdict.std_error**2 == pytest.approx(a["variance"] + b["variance"])
    assert (verdict.answer, verdict.lower, verdict.rmse) == (
        "yes",
        pytest.approx(20 - T * rmse),
        pytest.approx(rmse),
    )
    verdict = compare(now, {}, {"value": 20, "std_error": 12})
    assert (verdict.answer, verdict.rmse) == ("unclear", pytest.approx(np.sqrt(a["mse"] + 144)))


def test_exact_sides_are_decided_exactly_and_ones_that_never_varied_are_not(tmp_path):
    job = keep(
        tmp_path, make_release(topdown(["a"], invariants=[{"level": "root"}], scale=0.02), [[21], [20]])
    )
    assert [compare(job, {}, number).answer for number in (40.5, 41)] == ["yes", "no"]
    assert compare(job, {}, 41).flags == ["invariant"]
    verdict = compare(job, place("000"), place("001"))
    assert (verdict.answer, verdict.flags) == ("unclear", ["never_varied"])
    with pytest.raises(
        InputError, match=r"comparisons\[0\].right: an operand must be one row, but this has 2"
    ):
        compare(job, 1, {"level": "place"})
    assert column(ask(job, {"level": "place"}), "variance").tolist() == [0, 0]


def test_what_was_asked_before_changes_no_row(tmp_path):
    """Cells, and the limits that a state's exact total sets, are remembered between queries."""
    mechanism = topdown(scale=30, invariants=[{"level": "state"}])
    release, counts = tracts(mechanism, high=3)
    job, ids = keep(tmp_path, release, replicates=10), release.tree.ids[-1].to_pylist()
    whats = [{"where": {"a": [label]}} for label in release.schema.attributes[0].categories[:2]]
    whats += [{"by": ["b"]}, {"minus": 1}, {"minus": 2}]
    expected = [counts[:, :1].sum(2), counts[:, 1:2].sum(2), counts.sum(1)]
    expected += [counts.sum((1, 2))[:, None] - less for less in (1, 2)]
    for what, values in zip(whats, expected, strict=True):
        query = {"level": "tract", **what}
        together = run(tracts(mechanism, high=3)[0], query, replicates=10)
        alone = [row for one in ids for row in ask(job, {**query, "geographies": [one]})]
        assert column(alone, "value").tolist() == values.ravel().tolist()
        assert alone == together
