"""Studies through a real server, the command and the Python call."""

import json
from pathlib import Path

import pytest

import dpvar as library
from checks.jobs import DOCS, code_blocks
from checks.servers.stack import dpvar
from dpvar.spec.study import StudySpec
from dpvar.studies.report import StudyBudget, StudyCoverage, StudyRatio
from dpvar_service import examples

STUDY = {"release": examples.RELEASE, **examples.QUERIES, "budgets": [0.2, 1], "releases": 3, "seed": 7}


@pytest.fixture(scope="module")
def expected():
    return library.study(STUDY).report.model_dump(mode="json")


def submit(api, study, status=202, **options):
    return api.expect(status, "POST", "/v1/studies", json=study, **options)


def test_a_study_is_a_job_whose_report_is_that_of_the_python_call(api, expected):
    once = {"headers": {"Idempotency-Key": "once"}}
    job = api.ended(submit(api, STUDY, **once))
    assert submit(api, STUDY, **once)["id"] == job["id"]
    assert (job["kind"], job["status"], job["progress"]["done"]) == (
        "study",
        "succeeded",
        2 * (100 + 3 * 100),
    )
    assert "not private" in job["warnings"][0]
    plan = api.expect(200, "POST", "/v1/study-plans", json=STUDY)
    assert (plan["cost"], plan["replicates"]) == (job["cost"], job["progress"]["total"])
    assert api.expect(200, "GET", f"/v1/jobs/{job['id']}/report") == expected
    page = api.get(f"/v1/jobs/{job['id']}/report?format=html")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "Accuracy study: Two synthetic towns" in page.text
    assert "/report" in api.expect(409, "GET", f"/v1/jobs/{job['id']}/estimates")["detail"]
    assert "keeps no replicates" in api.expect(409, "POST", f"/v1/jobs/{job['id']}/tokens")["detail"]
    api.expect(409, "POST", f"/v1/jobs/{job['id']}/extend", json={"replicates": 5000})
    assert (
        "is a study"
        in api.expect(409, "POST", f"/v1/jobs/{job['id']}/queries", json=examples.QUERIES)["detail"]
    )


def test_a_job_and_a_study_with_one_body_do_not_share_an_idempotency_key(api):
    both, once = {"release": examples.RELEASE, "replicates": 8}, {"Idempotency-Key": "both"}
    api.submit(both, **once)
    assert submit(api, both, 422, headers=once)["type"].endswith("idempotency-key-reused")


@pytest.mark.slow
def test_a_stored_release_can_stand_in_for_its_own_truth(api):
    release = api.expect(201, "POST", "/v1/releases", json=examples.RELEASE)
    job = api.ended(submit(api, {"release_id": release["id"], "truth": "release", "releases": 1}))
    report = api.expect(200, "GET", f"/v1/jobs/{job['id']}/report")
    assert (report["truth"], report["seed"], report["budgets"][0]["budget"]) == ("release", job["seed"], 0.5)
    assert report["truth_label"] in job["warnings"]
    assert "stands in for" in report["truth_label"]


@pytest.mark.slow
def test_true_counts_may_lie_beneath_a_threshold(api):
    release = examples.RELEASE | {"mechanism": examples.RELEASE["mechanism"] | {"threshold": 10}}
    assert api.ended(submit(api, {"release": release, "releases": 1}))["status"] == "succeeded"
    submit(api, {"release": release, "truth": "release"}, 422)


def test_a_study_can_be_cancelled_and_then_has_no_report(api):
    job = submit(api, STUDY | {"releases": 1000, "replicates": 10_000})
    api.expect(409, "GET", f"/v1/jobs/{job['id']}/report")
    assert api.expect(200, "POST", f"/v1/jobs/{job['id']}/cancel")["status"] == "cancelled"
    assert "cancelled" in api.expect(409, "GET", f"/v1/jobs/{job['id']}/report?format=html")["detail"]
    estimate = api.ended(api.submit(examples.JOB))
    assert "not a study" in api.expect(409, "GET", f"/v1/jobs/{estimate['id']}/report")["detail"]


def test_a_study_without_counts_or_beyond_the_cap_is_refused(api):
    preview = {name: value for name, value in examples.RELEASE.items() if name != "counts"}
    assert "Give the counts" in submit(api, {"release": preview}, 422)["detail"]
    towns = examples.RELEASE | {
        "geographies": [{"town": str(town)} for town in ("east", "west", *range(30_000))]
    }
    huge = STUDY | {"release": towns, "releases": 1000, "replicates": 10_000}
    assert "DPVAR_MAX_JOB_CPU_SECONDS" in api.post("/v1/studies", json=huge).json()["detail"]


@pytest.mark.slow
def test_the_command_writes_both_reports_with_any_number_of_workers(tmp_path, expected):
    (spec := tmp_path / "study.json").write_text(json.dumps(STUDY))
    page, report = tmp_path / "report.html", tmp_path / "report.json"
    done = dpvar("study", spec, "-o", page, "-o", report, "--workers", 2)
    assert done.returncode == 0, done.stderr
    assert json.loads(report.read_text()) == expected
    assert "<img" in page.read_text()
    assert "town" in done.stdout
    assert "not private" in done.stderr
    assert json.loads(dpvar("study", spec, "--workers", 1).stdout) == expected
    assert json.loads(dpvar("study", spec, "--plan").stdout)["replicates"] == 800
    for output, words in (
        (spec, "one of the inputs"),
        (tmp_path / "report.pdf", ".html or .json"),
        (spec / "report.json", "not a folder"),
    ):
        refused = dpvar("study", spec, "-o", output)
        assert (refused.returncode, words in refused.stderr) == (2, True)
    assert json.loads(spec.read_text()) == STUDY


@pytest.mark.slow
def test_the_manuals_example_chooses_a_budget_and_every_field_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(DOCS.parent / "examples")
    names = {}
    exec(code_blocks("studies.md", "python")[0], names)
    assert names["enough"] == [2, 4]  # The closed form gives these rows a standard error of 12.4 / epsilon.
    assert Path("report.html").exists()
    page = (DOCS / "studies.md").read_text()
    fields = {
        field for model in (StudySpec, StudyBudget, StudyRatio, StudyCoverage) for field in model.model_fields
    }
    assert sorted(field for field in fields if f"`{field}`" not in page) == []


@pytest.mark.slow
def test_a_job_on_a_studys_true_table_is_refused(api):
    study = api.ended(submit(api, STUDY | {"budgets": [1], "releases": 1}))
    refusal = api.expect(422, "POST", "/v1/jobs", json={"release_id": study["release_id"]})
    assert "true table" in refusal["detail"]
    files = [("replicates", f"town,age,count\neast,adult,{count}\n".encode()) for count in (1, 2)]
    refusal = api.expect(422, "POST", f"/v1/releases/{study['release_id']}/imports", files=files)
    assert "true table" in refusal["detail"]


def test_the_list_of_jobs_is_filtered_by_kind(api):
    study, job = submit(api, STUDY | {"budgets": [1], "releases": 1}), api.submit(examples.JOB)
    for kind, newest in (("study", study), ("estimate", job)):
        listed = api.expect(200, "GET", f"/v1/jobs?kind={kind}")["jobs"]
        assert (listed[0]["id"], {one["kind"] for one in listed}) == (newest["id"], {kind})
