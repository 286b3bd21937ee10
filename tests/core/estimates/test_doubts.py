"""A doubt gives its rows their flag, and goes with them into every reply and file."""

import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from checks.jobs import CLAMPED, area, job_spec, keep, run, run_into, topdown, tracts
from checks.releases import make_release
from dpvar.analysis.comparisons import compare
from dpvar.doubts import Doubt, concerning, warnings_of
from dpvar.flags import Flag
from dpvar.jobs.local import run_job
from dpvar.jobs.plan import plan_job
from dpvar.jobs.results import doubts_in
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms.topdown.mechanism import TopDown
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, QueriesRequest

STATES, TRACTS = {"name": "states", "level": "state"}, {"name": "tracts", "level": "tract"}


@pytest.fixture
def release(monkeypatch):
    """Its first tract is modelled."""
    release = replace(tracts(topdown())[0], warnings=("of all",))
    first = [*release.tree.at_levels()[:-1], np.arange(12) == 0]
    doubts = [
        Doubt("first", "modelled", Flag.MODELLED, first),
        Doubt("states", "of states", geographies=release.tree.at_levels("state")),
    ]
    monkeypatch.setattr(TopDown, "doubts", doubts)
    return release


def test_a_row_is_modelled_if_any_of_its_terms_is(release):
    for members, flags in ((["01/001/000100", "02"], ["modelled"]), (["01/001/000200", "02"], [])):
        assert run(release, area(*members), replicates=5)[0]["flags"] == flags


def test_replies_from_kept_replicates_have_the_warnings_of_their_rows(tmp_path, release):
    job, first = keep(tmp_path, release, replicates=25), {"level": "tract", "geographies": ["01/001/000100"]}
    for query, expected in (
        (STATES, ["of all", "of states"]),
        (TRACTS, ["of all", "modelled"]),
        (TRACTS | {"within": ["02"]}, ["of all"]),
    ):
        assert job.query(parse(QueriesRequest, {"queries": [query]}))["warnings"] == expected
        assert job.covariance(parse(QueriesRequest, {"queries": [query]}))["warnings"] == expected
    asked = parse(ComparisonsRequest, {"comparisons": [{"name": "c", "left": first, "right": 3}]})
    assert compare(job, asked, None).warnings == ["of all", "modelled"]
    assert "of all" in json.loads(job.histograms().schema.metadata[b"warnings"])


def test_a_jobs_warnings_can_be_narrowed_to_some_of_its_rows(tmp_path, release):
    outcome, _ = run_into(tmp_path, job_spec([STATES, TRACTS], replicates=25), release)
    doubts = doubts_in(json.loads(json.dumps(outcome.summary)))
    assert warnings_of(doubts) == list(outcome.warnings) == ["of all", "of states", "modelled"]
    assert [(one.code, one.flags, one.queries) for one in doubts] == [
        ("reading", [], None),
        ("states", [], ["states"]),
        ("first", ["modelled"], ["tracts"]),
    ]
    assert warnings_of(concerning(doubts, ["tracts"])) == ["of all", "modelled"]
    assert warnings_of(concerning(doubts, ["tracts"], flags=[])) == ["of all"]


def test_an_area_has_the_warnings_of_its_members(tmp_path, release):
    query = {"name": "q", **area("01")}
    outcome, _ = run_into(tmp_path, job_spec([query], replicates=25), release)
    assert outcome.warnings == ("of all", "of states")


def test_a_file_carries_them(tmp_path, release):
    found = run_job(
        job_spec([STATES], replicates=25), release, workers=1, progress=None, limits=DEFAULT_LIMITS
    )
    found.write(tmp_path / "rows.parquet")
    assert json.loads(pq.read_schema(tmp_path / "rows.parquet").metadata[b"warnings"]) == [
        "of all",
        "of states",
    ]


@pytest.mark.parametrize(("cap", "interval"), [(50, "census"), (100, "calibrated")])
def test_under_precision_a_fallback_is_judged_by_the_replicates_that_were_run(tmp_path, cap, interval):
    release = make_release(CLAMPED, np.full((600, 1), 50))
    fields = {"interval": "calibrated", "confidence": 0.99, "precision": 0.01, "max_replicates": cap}
    spec = job_spec([{"name": "q", "level": "place"}], **fields)
    outcome, _ = run_into(tmp_path, spec, release)
    assert set(pq.read_table(tmp_path / "estimates.parquet")["interval"].to_pylist()) - {"bias_range"} == {
        interval
    }
    warnings = [*plan_job(spec, release).warnings, *outcome.warnings]
    assert any('take the interval "census"' in text for text in warnings) == (interval == "census")
