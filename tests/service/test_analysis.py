"""Districting summaries, geographies and reports through a server, beside the same in Python."""

import csv
import io
import json
from html.parser import HTMLParser

import pandas as pd
import pytest

import dpvar
from checks.jobs import CLAMPED
from checks.servers import stack
from checks.servers.inside import inside
from tests.core.analysis.test_replicates import COUNTS, JOB, PLAN, QUERY, RELEASE
from tests.core.studies.test_page import HOSTILE

NAMES = ["Doña Ana County"] * 6 + ["Cook County"] * 6
PLACES = (
    COUNTS[RELEASE["levels"]]
    .drop_duplicates()
    .assign(county_name=NAMES, name=[f"Tract {i}" for i in range(12)])
)
OTHER = PLAN.assign(District=[10] * 3 + [2] * 5 + [1] * 4)
FILES = {"plan": PLAN.to_csv(index=False), "other_plan": OTHER.to_csv(index=False)}


class Text(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.parts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {
            tag,
            *(name for name, _ in attributes if name.startswith("on") or name in ("src", "href")),
        }

    def handle_data(self, data):
        self.parts.append(data)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with inside(tmp_path_factory.mktemp("analysis")) as server:
        yield server


@pytest.fixture(scope="module")
def job(server):
    rows = {"counts": COUNTS.to_dict("records"), "geographies": PLACES.to_dict("records")}
    return server.run(JOB | {"release": RELEASE | rows, "keep_replicates": True})


@pytest.fixture(scope="module")
def replicates():
    return dpvar.bootstrap(JOB, COUNTS, PLACES)


def test_python_gives_the_services_replies(server, job, replicates):
    def post(route, **body):
        return server.api.expect(200, "POST", f"/v1/jobs/{job['id']}/{route}", **body)

    assert post("queries", json={"queries": [QUERY]})["estimates"] == replicates.query().rows()
    assert post("covariance", json={"queries": [QUERY]}) == replicates.covariance(QUERY)
    asked = {"name": "over", "left": QUERY, "right": 0.9, "each_row": True}
    assert post("comparisons", json={"comparisons": [asked]}) == replicates.compare(asked)
    ours, theirs = replicates.districts(PLAN, OTHER), post("districts", files=FILES)
    assert (ours.rows(), ours.majorities) == (theirs["estimates"], theirs["majorities"])
    plans = {"plan": PLAN, "other_plan": OTHER}
    as_json = {name: {"areas": replicates.read_areas(plan)["areas"]} for name, plan in plans.items()}
    assert post("districts", json=as_json) == theirs
    file = post("districts?format=csv", files=FILES).decode("utf-8-sig")
    assert len(list(csv.DictReader(io.StringIO(file)))) == len(ours.table)


@pytest.mark.slow
def test_the_command_gives_them_too_and_saves_its_replicates(replicates, tmp_path):
    for name, frame in {
        "counts": COUNTS,
        "plan": PLAN,
        "other": OTHER,
        "faulty": PLAN.replace("17001000100", "x"),
    }.items():
        frame.to_csv(tmp_path / name, index=False)
    (tmp_path / "job").write_text(json.dumps(JOB))
    (tmp_path / "spec").write_text('{"groups": ["hispanic"], "confidence": 0.9}')
    job, kept, plan, spec = (tmp_path / name for name in ("job", "kept", "plan", "spec"))
    run = ("--counts", tmp_path / "counts", "--workers", 1, "--save", kept)
    refused = stack.dpvar("districts", job, tmp_path / "faulty", *run)
    assert (refused.returncode, "faulty, row 2" in refused.stderr, kept.exists()) == (2, True, False)
    assert stack.dpvar("districts", job, plan, *run, "-o", tmp_path / "plan.html").returncode == 0
    assert "Where each group is the majority" in (tmp_path / "plan.html").read_text()
    done = stack.dpvar("districts", kept, plan, tmp_path / "other", "--spec", spec)
    wanted = replicates.districts(PLAN, OTHER, groups=["hispanic"], confidence=0.9).table["upper"].to_pylist()
    assert pd.read_csv(io.StringIO(done.stdout))["upper"].tolist() == pytest.approx(wanted)
    assert "other_plan, hispanic: " in done.stderr


def test_a_faulty_plan_is_refused_with_its_place_and_remedy(server, job):
    path = f"/v1/jobs/{job['id']}/districts"
    for body, place, remedy in [
        ({"files": {"plan": FILES["plan"] + "17001000100,2\n"}}, "row 14", "Put it in one area"),
        ({"files": FILES | {"spec": '{"groups": ["blak"]}'}}, "spec.groups[0]", "black_alone"),
        ({"json": {"plan": {}}}, "plan", "give exactly one of"),
        ({"json": {"plan": {"areas": [{"name": "1", "members": ["Cook"]}]}}}, "members[0]", '"17/003"'),
    ]:
        [problem] = server.api.expect(422, "POST", path, **body)["problems"]
        assert place in problem["place"]
        assert remedy in problem["message"]


def test_geographies_are_listed_in_pages_and_found_by_name(server, job):
    path = f"/v1/releases/{job['release_id']}/geographies"
    [county] = server.api.expect(200, "GET", path, params={"search": "dona ana"})["geographies"]
    assert (county["id"], county["geoid"], county["name"]) == ("17/001", "17001", "Doña Ana County")
    page = server.api.expect(200, "GET", path, params={"level": "tract", "within": "17003", "limit": 4})
    last = server.api.expect(200, "GET", page["next"])
    assert [one["name"] for one in page["geographies"] + last["geographies"]] == [
        f"Tract {i}" for i in range(6, 12)
    ]
    assert (page["total"], last["next"]) == (6, None)
    assert 'Did you mean "tract"' in server.api.expect(422, "GET", f"{path}?level=tracts")["detail"]


def test_a_report_has_the_rows_and_the_jobs_own_record(server, job):
    path = f"/v1/jobs/{job['id']}/report"
    page = Text(server.api.expect(200, "GET", f"{path}?format=html").decode())
    text, rows = " ".join(page.parts), server.api.expect(200, "GET", f"/v1/jobs/{job['id']}/estimates")
    assert "svg" in page.tags
    for row in rows["estimates"]:
        shown = page.parts[page.parts.index(row["geoid"]) + 1]
        assert float(shown.rstrip("%")) == pytest.approx(100 * row["value"], abs=10 * row["rmse"])
    for fact in (
        "80% interval",
        "TopDown",
        "state totals exact",
        "40 replicates",
        "seed 1",
        job["id"],
        "Ashmead",
    ):
        assert fact in text
    assert f"dpvar {dpvar.__version__}" in text
    assert "format=html" in server.api.expect(409, "GET", path)["detail"]


def test_users_text_stays_text_in_reports(server):
    level, axis, text = f"a{HOSTILE}".replace("/", ""), f"b{HOSTILE}", '"><img src=x onerror=y>{{ 7*7 }}'
    release = {
        "name": f"</title>{HOSTILE}",
        "levels": [level],
        "attributes": [{"name": axis, "categories": [HOSTILE, text]}],
        "mechanism": CLAMPED,
        "geographies": [{level: text, "name": HOSTILE}],
        "counts": [{level: text, axis: HOSTILE, "count": 50}],
    }
    query = {"name": text, "level": level, "by": [axis], "where": {axis: [HOSTILE, text]}}
    job = server.run({"release": release, "queries": [query], "keep_replicates": True, "replicates": 5})
    plan = {"plan": {"areas": [{"name": HOSTILE, "members": [text]}]}, "groups": [{"name": text}]}
    for reply in (
        server.api.get(f"/v1/jobs/{job['id']}/report?format=html"),
        server.api.post(f"/v1/jobs/{job['id']}/districts?format=html", json=plan),
    ):
        page = Text(reply.text)
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert not page.tags & {"script", "img", "src", "href", "onerror"}
        assert {HOSTILE, text} <= set(page.parts)
