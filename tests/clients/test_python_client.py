import asyncio
import inspect
import io
import pickle
import re
import time
from email.utils import formatdate

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import dpvar
import dpvar_client
from checks.servers.infrastructure import eventually, free_port
from checks.servers.stack import TOWNS
from dpvar_client import AsyncClient, Client, to_frame
from tests.clients.document import OPERATIONS, everything_offered, everything_used, example, upload
from tests.speed import first_quick

# Each of these is lost by some reader or other: zeros, pandas' null, a formula, a quote and a comma.
CODES, GROUPS = ["001", "010", "NA"], ["=1+1", 'a "b", c', "007"]
ROWS = [
    {"tract": code, "group": group, "count": 100 * i + j + 1.234}
    for i, code in enumerate(CODES)
    for j, group in enumerate(GROUPS)
]
SPEC = {
    "levels": ["tract"],
    "attributes": [{"name": "group", "categories": GROUPS}],
    "mechanism": {"type": "independent", "noise": "laplace", "scale": 2},
}
JOB = {
    "release": SPEC,
    "queries": [{"name": "cells", "level": "tract", "by": ["group"]}],
    "method": "closed_form",
}
TRACTS = b"tract\n001\n010\nNA\n"


@pytest.fixture
def client(open_server):
    with Client(open_server.url, key="") as client:
        yield client


class Meddling(httpx.HTTPTransport):
    """Passes requests to the real server. `meddle(request, send)` may lose or replace a reply."""

    def __init__(self, meddle):
        super().__init__()
        self.meddle = meddle

    def handle_request(self, request):
        def send():
            reply = super(Meddling, self).handle_request(request)
            reply.read()
            return reply

        return self.meddle(request, send)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("dpvar_client._sync.session.sleep", taken.append)
    return taken


def saved(folder):
    pd.DataFrame(ROWS).to_csv(folder / "counts.csv.gz", index=False)
    return folder / "counts.csv.gz"


@pytest.mark.parametrize(
    ("make", "kind"),
    first_quick(
        [
            (lambda _: pd.DataFrame(ROWS), pd.DataFrame),
            (lambda _: pd.DataFrame(ROWS).groupby(["tract", "group"]).sum(), pd.DataFrame),
            (lambda _: pd.DataFrame(ROWS).astype({"tract": "category"}), pd.DataFrame),
            (lambda _: pl.DataFrame(ROWS).cast({"group": pl.Categorical}), pl.DataFrame),
            (lambda _: io.BytesIO(pl.DataFrame(ROWS).write_csv().encode()), pd.DataFrame),
            (saved, pd.DataFrame),
        ]
    ),
    ids=["pandas", "index", "category", "polars", "file", "path"],
)
def test_one_call_returns_a_frame_with_its_codes_intact(client, tmp_path, make, kind):
    frame = client.estimate(JOB, make(tmp_path), TRACTS)
    assert isinstance(frame, kind)
    found = zip(frame["geography"], frame["group"], frame["value"], strict=True)
    assert list(found) == [tuple(row.values()) for row in ROWS]
    assert list(frame["variance"]) == pytest.approx([2 * 2**2] * len(ROWS))


@pytest.mark.slow
def test_frames_are_the_same_from_pages_as_from_parquet(client, monkeypatch):
    job = client.run(TOWNS)
    rows = list(client.get_estimates(job["id"], page_size=7))
    assert rows == dpvar.estimate(TOWNS).rows()
    polars = client.get_frame(job["id"], library="polars")
    assert (to_frame(rows, "polars").schema, to_frame(rows, "polars").rows()) == (
        polars.schema,
        polars.rows(),
    )
    pandas = client.get_frame(job["id"])
    monkeypatch.setattr("dpvar_client._frames.reads_parquet", lambda _: False)
    pd.testing.assert_frame_equal(client.get_frame(job["id"]), pandas, check_exact=True)


def test_warnings_progress_and_the_record_come_with_the_frame(client, capsys):
    job = {**JOB, "method": "bootstrap", "replicates": np.int64(120)}
    with pytest.warns(dpvar_client.DpvarWarning, match="inferred"):
        frame = client.estimate(job, pd.DataFrame(ROWS), progress=True)
    assert "120/120" in capsys.readouterr().err
    assert "privacy noise" in frame.attrs["job"]["result"]["footnote"]


@pytest.mark.slow
def test_errors_are_typed_and_carry_the_servers_message(client, open_server, keyed_server):
    before = list(client.list_releases())
    with pytest.raises(dpvar_client.InputError, match=r'counts, row 2, column "count"') as caught:
        client.run(JOB, b"tract,group,count\n001,007,many\n")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, copy.type) == (422, "urn:dpvar:problem:invalid-input")
    assert copy.problems[0]["place"].startswith("counts")
    eventually(lambda: copy.request_id in open_server.log(), what="the request in the log")
    with pytest.raises(dpvar_client.InputError, match="tract"):
        client.run({**JOB, "queries": [{"name": "q", "level": "trakt"}]}, pd.DataFrame(ROWS))
    assert list(client.list_releases()) == before
    with pytest.raises(dpvar_client.NotFoundError):
        client.get_job("job_0?x=1")
    with (
        Client(keyed_server.url, "wrong") as stranger,
        pytest.raises(dpvar_client.AuthError, match="unknown"),
    ):
        stranger.list_presets()


def test_mistakes_that_would_ask_for_something_else_are_refused(client, tmp_path):
    with pytest.raises(ValueError, match="not an id"):
        client.delete_job("")
    with pytest.raises(ValueError, match="empty list"):
        client.get_estimates("job_1", geography=[])
    with pytest.raises(ValueError, match="csv, parquet, xlsx"):
        client.download_estimates("job_1", tmp_path / "rows.txt")
    with pytest.raises(TypeError, match="own `counts`"):
        client.run(JOB, ROWS)


def test_a_wait_can_time_out_and_a_cancelled_job_is_an_error(client, open_server):
    open_server.fault(901, "hold", [0])
    job = client.create_job({**TOWNS, "seed": 901})
    with pytest.raises(dpvar_client.WaitTimeoutError, match=job["id"]):
        client.wait(job["id"], timeout=0)
    with pytest.raises(dpvar_client.ConflictError):
        client.get_frame(job["id"])
    client.cancel_job(job["id"])
    open_server.mend(901)
    with pytest.raises(dpvar_client.JobFailedError, match="was cancelled"):
        client.wait(job["id"])


def test_with_every_first_reply_lost_nothing_is_done_twice(client, open_server, tmp_path, pauses):
    def lose_every_other(request, send):
        reply = send()
        if len(pauses) == len(arrived):
            raise httpx.ReadError("lost")
        arrived.append(request)
        return reply

    arrived, jobs, releases = [], list(client.list_jobs()), list(client.list_releases())
    with Client(open_server.url, "", transport=Meddling(lose_every_other)) as unlucky:
        job = unlucky.run(JOB, saved(tmp_path), TRACTS)
        assert (len(list(client.list_jobs())), len(list(client.list_releases()))) == (
            len(jobs) + 1,
            len(releases) + 1,
        )
        unlucky.delete_job(job["id"])
        job = client.run(TOWNS | {"keep_replicates": True})
        with pytest.raises(dpvar_client.UnreachableError):
            unlucky.create_token(job["id"])
    assert len(client.list_tokens(job["id"])) == 1


@pytest.mark.parametrize("header", [lambda: "7", lambda: formatdate(time.time() + 7.999, usegmt=True)])
def test_retry_after_is_honoured(open_server, pauses, header):
    def busy_once(_, send):
        return send() if pauses else httpx.Response(429, headers={"Retry-After": header()})

    with Client(open_server.url, "", transport=Meddling(busy_once), retry_for=1) as hasty:
        with pytest.raises(dpvar_client.RateLimitError):
            hasty.list_presets()
        assert pauses == []
    with Client(open_server.url, "", transport=Meddling(busy_once)) as patient:
        assert len(patient.list_presets()) == 5
    assert pauses == [pytest.approx(7, abs=1.5)]


def test_a_download_that_breaks_off_starts_again_and_never_leaves_half_a_file(
    client, open_server, tmp_path, pauses
):
    def broken():
        yield b"half a file"
        raise httpx.ReadError("lost")

    def break_once(_, send):
        return send() if pauses else httpx.Response(200, content=broken())

    job, file = client.run(TOWNS), tmp_path / "rows.csv"
    with Client(open_server.url, "", transport=Meddling(break_once), retry_for=0) as hasty:
        with pytest.raises(dpvar_client.UnreachableError):
            hasty.download_estimates(job["id"], file)
        assert list(tmp_path.iterdir()) == []
    with Client(open_server.url, "", transport=Meddling(break_once)) as patient:
        patient.download_estimates(job["id"], file)
    assert file.read_bytes() == open_server.api.get(f"/v1/jobs/{job['id']}/estimates?format=csv").content


def test_an_address_that_is_not_dpvars_says_so(site):
    client = Client(f"http://127.0.0.1:{free_port()}", retry_for=0.1)
    with client, pytest.raises(dpvar_client.UnreachableError, match="Is dpvar running there"):
        client.list_presets()
    with Client(site.url) as client, pytest.raises(dpvar_client.NotFoundError, match="check the address"):
        client.list_presets()


async def tour(client, folder, hook):
    """Uses every operation with all its parameters, through either client."""

    async def do(name, *arguments, **options):
        result = getattr(client, name)(*arguments, **options)
        if inspect.isasyncgen(result):
            return [item async for item in result]
        return (
            list(result)
            if inspect.isgenerator(result)
            else await result
            if inspect.isawaitable(result)
            else result
        )

    files = upload("create_release")
    spec, counts, places = files["spec"], files["counts"][0].encode(), files["geographies"].encode()
    assert (await do("inspect_upload", counts, places, spec={"levels": ["town"]}, year=2010))["total"] == 1396
    assert len(await do("list_presets")) == 5
    release = (await do("create_release", spec, counts, places))["id"]
    assert (await do("get_release", release))["total"] == 1396
    asked = {**example("query_job"), "release_id": release, "keep_replicates": True, "replicates": 20}
    assert (await do("plan_job", asked))["cost"]["rows"] == 4
    job = (await do("run", asked))["id"]
    assert (await do("get_job_spec", job))["replicates"] == 20
    longer = await do("wait", (await do("extend_job", job, {"replicates": 30}))["id"])
    assert (await do("cancel_job", longer["id"]))["result"]["replicates"] == 30
    listed = await do("list_jobs", status="succeeded", kind="estimate", release_id=release, page_size=1)
    assert [found["id"] for found in listed] == [longer["id"], job]
    assert [(await do(name, job))["pinned"] for name in ("pin_job", "unpin_job")] == [True, False]
    rows = await do("get_estimates", job, query="by_age", geography=["west"], page_size=1)
    assert [row["value"] for row in rows] == [3, 14]
    assert (
        len(pd.read_excel(await do("download_estimates", job, folder / "rows.xlsx"), engine="openpyxl")) == 4
    )
    assert (await do("query_job", job, example("query_job")))["estimates"][2:] == rows
    assert (await do("compare", job, example("compare")))["comparisons"][0]["difference"] == 7
    assert len((await do("get_covariance", job, example("get_covariance")))["covariance"]) == 4
    assert (
        len(pd.read_csv(await do("export_row_replicates", job, example("query_job"), folder / "r.csv")))
        == 4 * 21
    )
    exported = await do("export_replicates", job, folder / "h.parquet", level="town", geography="east")
    assert set(pd.read_parquet(exported)["town"]) == {"east"}
    files = upload("read_areas")
    assert (await do("read_areas", release, files["assignment"].encode(), files["spec"]))["areas"][0][
        "name"
    ] == "1"
    [found] = await do("list_geographies", release, level="town", within="root", search="WEST", page_size=1)
    assert found["id"] == "west"
    assert len(await do("list_geographies", release, page_size=1)) == 2
    files, asked = upload("summarize_districts"), example("summarize_districts")
    plans = [files[name].encode() for name in ("plan", "other_plan")]
    summary = await do("summarize_districts", job, asked["plan"], spec=files["spec"])
    assert "1" in summary["majorities"][0]["not_majority"]
    saved = await do("download_districts", job, folder / "plans.csv", *plans, spec=files["spec"])
    assert len(pd.read_csv(saved)) == 3 * len(summary["estimates"])
    page = await do("download_report", job, folder / "job.html", query="by_age", geography="east")
    assert "1,069" in page.read_text()
    files = upload("import_replicates")
    imported = await do(
        "import_replicates", release, [text.encode() for text in files["replicates"]], files["spec"]
    )
    assert imported["result"]["replicates"] == 2
    files = upload("estimate_from_tabulated")
    assert (await do("estimate_from_tabulated", files["replicates"].encode(), files["spec"]))["estimates"][0][
        "mse"
    ] == 2.5
    token = await do("create_token", job, {"name": "page"})
    assert [found["name"] for found in await do("list_tokens", job)] == ["page"]
    await do("revoke_token", job, token["id"])
    name = (await do("put_publication", "for-python", job))["name"]
    assert await do("get_publication", name) in await do("list_publications")
    token, west = (
        await do("create_publication_token", name),
        {"level": "town", "geography": "west", "by": "age"},
    )
    for read, whose, own in (
        ("get_rows", job, await do("create_token", job)),
        ("get_publication_rows", name, token),
    ):
        reply = await do(read, whose, **west, confidence=0.9, token=own["token"])
        assert [row["value"] for row in reply["estimates"]] == [3, 14]
        assert (await do(read, whose, query=example("query_job")["queries"]))["estimates"][2:] == rows
        with pytest.raises(dpvar_client.InputError):
            await do(read, whose, within="root", table="P1", variable="P1_001N")
    for listing, whose in (("list_job_geographies", job), ("list_publication_geographies", name)):
        assert (await do(listing, whose, level="town", within="root", search="st", page_size=1))[1] == found
    assert (await do("query_publication", name, example("query_job")))["job_id"] == job
    assert (await do("compare_in_publication", name, example("compare")))["comparisons"][0]["difference"] == 7
    assert len((await do("get_publication_covariance", name, example("get_covariance")))["covariance"]) == 4
    saved = await do("export_publication_row_replicates", name, example("query_job"), folder / "p.csv")
    assert saved.read_text() == (folder / "r.csv").read_text()
    spec = upload("summarize_districts")["spec"]
    assert await do("summarize_publication_districts", name, asked["plan"], spec=spec) == summary | {
        "job_id": job
    }
    saved = await do("download_publication_districts", name, folder / "p.csv", *plans, spec=spec)
    assert saved.read_text() == (folder / "plans.csv").read_text()
    shapes = b'{"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}'
    for kind, whose in (("", job), ("publication_", name)):
        saved = await do(f"download_{kind}comparisons", whose, example("compare"), folder / "c.csv")
        assert pd.read_csv(saved)["difference"].tolist() == [7]
        with pytest.raises(dpvar_client.InputError, match="blocks"):
            await do(f"summarize_{kind}districts", whose, shapes, blocks=b"no shapes")
    with pytest.raises(dpvar_client.InputError, match="blocks"):
        await do("read_areas", release, shapes, blocks=b"no shapes")
    await do("revoke_publication_token", name, token["id"])
    assert await do("list_publication_tokens", name) == []
    await do("delete_publication", name)
    webhook = await do("create_webhook", hook)
    assert (await do("list_webhooks"))[-1]["id"] == webhook["id"]
    await do("delete_webhook", webhook["id"])
    assert (await do("get_census"))["enabled"]
    assert (await do("census", example("ask_census")))["value"][0] == 576851
    files = upload("annotate")
    annotation = (await do("wait", (await do("annotate", files["file"].encode(), files["spec"]))["id"]))["id"]
    assert (await do("get_annotation", annotation))["checked"] == 1
    assert "P1_001N_moe" in pd.read_csv(await do("download_annotated", annotation, folder / "mine.csv"))
    assert (await do("get_estimates", job, above="by_age:100"))[0]["above_threshold"] == "yes"
    page = await do("download_report", job, folder / "job.html", above="by_age:100", rows=[1])
    assert "1,069" in page.read_text()
    study = {**example("create_study"), "budgets": [1], "runs": 10, "replicates": 10, "releases": 1}
    assert (await do("plan_study", study))["replicates"] == 20
    study = await do("wait", (await do("create_study", study))["id"])
    assert (await do("get_report", study["id"]))["seed"] == 7
    assert "<html" in (await do("download_report", study["id"], folder / "report.html")).read_text()
    assert release in [found["id"] for found in await do("list_releases", page_size=1)]
    for made in (longer["id"], job, imported["id"]):
        await do("delete_job", made, keep_release=True)
    await do("delete_release", release)
    assert (await do("get_health")) == (await do("get_readiness", only=["database"]))
    assert "dpvar_worker_slots" in await do("get_metrics")


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_both_clients_cover_the_whole_document(full_server, tmp_path, kind):
    requests = []

    def record(request):
        keyed = ["Idempotency-Key"] if "idempotency-key" in request.headers else []
        parts = re.findall(r'form-data; name="(\w+)"', request.content.decode("latin-1"))
        requests.append((request.method, request.url, [*keyed, *parts]))

    class Recording(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            await request.aread()
            record(request)
            return await super().handle_async_request(request)

    async def main():
        if kind is AsyncClient:
            async with AsyncClient(full_server.url, "", transport=Recording()) as client:
                await tour(client, tmp_path, full_server.hook)
                return await client.estimate(JOB, pl.DataFrame(ROWS), TRACTS)
        transport = Meddling(lambda request, send: (request.read(), record(request), send())[-1])
        with Client(full_server.url, "", transport=transport) as client:
            await tour(client, tmp_path, full_server.hook)
            return client.estimate(JOB, pl.DataFrame(ROWS), TRACTS)

    assert asyncio.run(main())["value"].to_list() == [row["count"] for row in ROWS]
    assert everything_used(requests) == everything_offered()
    assert [name for name in OPERATIONS if not hasattr(kind, name)] == []
