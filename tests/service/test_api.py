import csv
import gzip
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from checks.servers.stack import ROOT, WAIT
from checks.shared import shared
from dpvar_service import examples
from dpvar_service.document import as_text, document

SPEC = json.dumps({k: v for k, v in examples.RELEASE.items() if k not in ("counts", "geographies")}).encode()
COUNTS = b"town,age,count\neast,child,310\neast,adult,1069\nwest,child,3\nwest,adult,14\n"


@pytest.fixture
def stack(common_stack):
    return common_stack


def test_the_document_is_current(api):
    assert (ROOT / "openapi/openapi.json").read_text() == as_text(), "run `make openapi`"
    assert api.get("/openapi.json").json() == document()


def test_the_document_describes_every_operation_and_field():
    schemas = document()["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', as_text())) <= schemas.keys()
    operations = [operation for methods in document()["paths"].values() for operation in methods.values()]
    things = [
        (f"{name}.{k}", v)
        for name, schema in schemas.items()
        for k, v in schema.get("properties", {}).items()
    ]
    things += [(operation["operationId"], operation) for operation in operations]
    things += [(p["name"], p) for operation in operations for p in operation.get("parameters", [])]
    assert [name for name, thing in things if not thing.get("description")] == []


def test_the_reference_page_needs_nothing_from_outside(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/docs/") and api.get(link).status_code == 200 for link in links)


def test_monitors_may_use_head_and_a_range_is_ignored(api):
    assert [api.head(path).status_code for path in ("/", "/healthz", "/readyz")] == [200] * 3
    for path in ("/", "/docs/static/swagger-ui.css"):
        assert api.expect(200, "GET", path, headers={"Range": "bytes=9-1"}) == api.get(path).content


def test_a_page_of_rows_has_the_envelope_of_a_query_with_the_jobs_warnings(api):
    job = api.ended(api.submit(examples.JOB | {"replicates": 10}))
    page = api.expect(200, "GET", f"/v1/jobs/{job['id']}/estimates")
    asked = api.expect(200, "POST", f"/v1/jobs/{job['id']}/queries", json=examples.QUERIES)
    assert [(one["code"], one["queries"]) for one in asked["doubts"]] == [("few_replicates", None)]
    assert page == asked
    assert page["warnings"] == job["warnings"] != []
    file = api.get(f"/v1/jobs/{job['id']}/estimates?format=parquet").content
    assert json.loads(pq.read_schema(io.BytesIO(file)).metadata[b"warnings"]) == job["warnings"]
    for parameters, remedy in (("cursor=-1", "`next`"), ("cursor=1&format=csv", "no pages")):
        assert remedy in api.expect(422, "GET", f"/v1/jobs/{job['id']}/estimates?{parameters}")["detail"]


def test_prefer_wait_returns_the_finished_job(api):
    reply = api.post("/v1/jobs", json=examples.JOB, headers={"Prefer": "respond-async, wait=9999"})
    assert (reply.status_code, reply.json()["status"]) == (202, "succeeded")
    assert reply.headers["preference-applied"] == "wait=60"
    assert api.get(reply.headers["location"]).json() == reply.json()
    assert api.run(api.get(reply.headers["location"] + "/spec").json()) == api.rows(reply.json())


def test_a_plan_is_the_jobs_cost_and_stores_nothing(api):
    before = api.get("/v1/releases").json()
    plan = api.expect(200, "POST", "/v1/job-plans", json=examples.JOB)
    assert api.get("/v1/releases").json() == before
    job = api.ended(api.submit(examples.JOB))
    assert (plan["cost"], plan["cost"]["rows"], plan["refusal"]) == (job["cost"], job["result"]["rows"], None)


def test_json_csv_and_gzip_give_one_release(api):
    inline = api.expect(201, "POST", "/v1/releases", json=examples.RELEASE)
    for counts in (COUNTS, gzip.compress(COUNTS)):
        files = {
            "spec": (None, SPEC),
            "counts": ("../../a.csv", counts),
            "geographies": b"town\neast\nwest\n",
        }
        assert api.expect(201, "POST", "/v1/releases", files=files)["input_hash"] == inline["input_hash"]
    assert api.expect(200, "GET", f"/v1/releases/{inline['id']}") == inline
    assert (
        api.expect(200, "POST", "/v1/inspections", files={"counts": COUNTS})["total"]
        == inline["total"]
        == 1396
    )


def test_pages_filters_and_files_hold_the_same_rows(api):
    job = api.submit(examples.JOB)
    rows, path = api.rows(job), f"/v1/jobs/{job['id']}/estimates"
    first = api.get(f"{path}?limit=3").json()
    second = api.get(first["next"]).json()
    assert (first["estimates"] + second["estimates"], second["next"]) == (rows, None)
    assert api.get(f"{path}?geography=west&query=by_age").json()["estimates"] == rows[2:]
    text = api.get(f"{path}?format=csv").content.decode("utf-8-sig")
    table = pq.read_table(io.BytesIO(api.get(f"{path}?format=parquet").content)).to_pylist()
    for other in (csv.DictReader(io.StringIO(text)), table):
        assert [(r["age"], float(r["variance"])) for r in other] == [
            (r["cell"]["age"], r["variance"]) for r in rows
        ]
    assert 'Did you mean "geography"' in api.expect(422, "GET", f"{path}?geographies=west")["detail"]
    assert api.expect(422, "GET", f"{path}?limit=100001")["problems"][0]["place"] == "limit"


def test_concurrent_retries_make_one_job(stack, api):
    spec = {k: v for k, v in examples.JOB.items() if k != "seed"}
    before = len(list(stack.data.glob("arrays/releases/*")))
    with ThreadPoolExecutor(12) as pool:
        jobs = list(pool.map(lambda _: stack.client().submit(spec, **{"Idempotency-Key": "k"}), range(12)))
    assert len({(job["id"], job["seed"]) for job in jobs}) == 1
    assert len(list((stack.data / "arrays/releases").iterdir())) == before + 1
    problem = api.expect(422, "POST", "/v1/jobs", json=examples.JOB, headers={"Idempotency-Key": "k"})
    assert problem["type"].endswith("idempotency-key-reused")


def test_deleting_frees_the_disk_in_the_right_order(stack, api):
    release = api.expect(201, "POST", "/v1/releases", json=examples.RELEASE)["id"]
    jobs = [api.submit({"release_id": release}, **WAIT)["id"] for _ in range(3)]
    page = api.get(f"/v1/jobs?release_id={release}&limit=2").json()
    assert [job["id"] for job in page["jobs"] + api.get(page["next"]).json()["jobs"]] == jobs[::-1]
    api.expect(409, "DELETE", f"/v1/releases/{release}")
    assert api.expect(200, "PUT", f"/v1/jobs/{jobs[0]}/pin")["pinned"]
    api.expect(409, "DELETE", f"/v1/jobs/{jobs[0]}")
    api.expect(200, "DELETE", f"/v1/jobs/{jobs[0]}/pin")
    inline = api.submit(examples.JOB, **WAIT)
    for path in (*(f"jobs/{job}" for job in jobs), f"releases/{release}", f"jobs/{inline['id']}"):
        assert (stack.data / "arrays" / path).exists()
        api.expect(204, "DELETE", f"/v1/{path}")
        api.expect(404, "GET", f"/v1/{path}")
        assert not (stack.data / "arrays" / path).exists()
    assert not (stack.data / "arrays/releases" / inline["release_id"]).exists()


def test_imported_replicates_become_a_job_that_can_be_queried(api):
    release = api.expect(201, "POST", "/v1/releases", json=examples.RELEASE)["id"]
    east = "".join(f"{i},east,child,310\n{i},east,adult,1069\n" for i in range(1, 5))
    files = {"replicates": f"replicate,town,age,count\n{east}3,west,child,4\n4,west,child,8\n".encode()}
    job = api.expect(201, "POST", f"/v1/releases/{release}/imports", files=files)
    assert (job["status"], job["kind"], job["seed"], job["progress"]["done"]) == (
        "succeeded",
        "import",
        None,
        4,
    )
    row = api.expect(200, "POST", f"/v1/jobs/{job['id']}/queries", json=examples.QUERIES)["estimates"][2]
    assert (row["value"], row["bias"], row["rmse"] ** 2) == (3, 0, pytest.approx((9 + 9 + 1 + 25) / 4))
    api.expect(409, "POST", f"/v1/jobs/{job['id']}/extend", json={"replicates": 9})


def test_the_bureaus_replicates_give_the_bureaus_intervals(api):
    files = {"replicates": shared("reference/amc_replicates.csv").read_bytes()}
    rows = api.expect(200, "POST", "/v1/tabulated-estimates", files=files)["estimates"]
    assert {row["value"]: (row["lower"], row["upper"]) for row in rows} == {
        **{1379: (1371, 1387), 106: (101, 111), 17: (10, 29), 383: (373, 393), 665025: (664985, 665065)},
        **{663773: (663722, 663824), 744: (577, 807), 13: (1, 25), 0: (0, 0), 1313: (1313, 1313)},
        **{1220: (1209, 1231), 93: (82, 104), 3536: (3513, 3559), 187: (174, 200), 8: (1, 15)},
    }


MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
CUT_SHORT = b'--b\r\nContent-Disposition: form-data; name="spec"\r\n\r\n{}'


@pytest.mark.parametrize(
    ("status", "method", "path", "options", "remedy"),
    [
        (415, "POST", "/v1/jobs", {"data": {"a": "b"}}, "--json"),
        (422, "POST", "/v1/jobs", {"content": b"{", "headers": {"Content-Type": "application/json"}}, "body"),
        (422, "POST", "/v1/releases", {"files": {"counts": COUNTS}}, "-F spec=@FILE"),
        (422, "POST", "/v1/releases", {"files": {"spec": SPEC, "count": COUNTS}}, 'Did you mean "counts"'),
        (400, "POST", "/v1/releases", {"content": CUT_SHORT, "headers": MULTIPART}, "closing boundary"),
        (
            400,
            "POST",
            "/v1/releases",
            {"content": b"--b\r\nno header\r\n\r\n", "headers": MULTIPART},
            "valid multipart",
        ),
        (
            415,
            "POST",
            "/v1/jobs",
            {"json": {}, "headers": {"Content-Encoding": "gzip"}},
            "Compress the files",
        ),
        (422, "GET", "/v1/jobs?cursor=12", {}, "`next`"),
        (422, "GET", "/v1/releases?cursor=%00", {}, "`next`"),
        (404, "GET", "/v1/job", {}, "/docs"),
        (404, "GET", "/v1/jobs/%00", {}, "GET /v1/jobs"),
        (405, "PATCH", "/v1/jobs", {}, "PATCH"),
        (403, "GET", "/v1/jobs", {"headers": {"Host": "localhost.example"}}, "dpvar keys create"),
        (403, "GET", "/metrics", {"headers": {"Host": "rebound.example:8000"}}, "dpvar keys create"),
        (403, "POST", "/v1/jobs", {"headers": {"Origin": "https://other.example"}}, "DPVAR_CORS_ORIGINS"),
        (403, "POST", "/v1/jobs", {"headers": {"Origin": "null"}}, "DPVAR_CORS_ORIGINS"),
    ],
)
def test_every_error_is_a_problem_with_a_remedy(api, status, method, path, options, remedy):
    assert remedy in api.expect(status, method, path, **options)["detail"]


def test_a_405_lists_every_method_of_the_route(api):
    assert api.patch("/v1/jobs").headers["allow"] == "GET, POST"


def test_the_servers_own_pages_are_not_foreign(stack, api):
    api.expect(200, "GET", "/v1/presets", headers={"Origin": stack.url})
