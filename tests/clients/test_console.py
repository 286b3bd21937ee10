"""The console's pages for jobs, wherever they were submitted."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from checks.console import PHONE, button, check_screen, download, field, job_shown, run, table
from checks.servers.stack import TOWNS, Stack
from checks.shared import shared
from tests.clients.document import example

pytestmark = pytest.mark.slow


def test_counties_are_found_by_name_code_and_flag_and_a_reload_keeps_the_view(page, open_server):
    measurements = [{"name": "age", "by": ["voting_age"], "share": 1}]
    mechanism = {"type": "topdown", "noise": "geometric", "epsilon": 1, "neighbors": "bounded"}
    spec = {
        "name": "US counties, 2010",
        "levels": ["state", "county"],
        "attributes": [{"name": "voting_age"}],
        "duplicates": "add",
        "mechanism": {**mechanism, "measurements": measurements, "invariants": [{"level": "state"}]},
    }
    counts = pd.read_csv(shared("data/us_county_2010.csv.gz"), dtype=str).drop(columns=["race", "hispanic"])
    files = {
        "spec": json.dumps(spec),
        "counts": counts.to_csv(index=False),
        "geographies": shared("data/us_county_2010.geo.csv.gz").read_bytes(),
    }
    release = open_server.api.expect(201, "POST", "/v1/releases", files=files)
    queries = [{"name": level, "level": level} for level in spec["levels"]]
    job = open_server.api.submit({"release_id": release["id"], "queries": queries, "replicates": 10})
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    field(page, "Search").fill("exact")
    assert table(page)[0]["State"] == "Alabama"
    expect(page.get_by_text("of 51 rows")).to_be_visible()
    field(page, "Question").select_option("county")
    assert [row["County"] for row in table(page)] == ["District of Columbia"]
    field(page, "Search").fill("17031")
    assert [(row["County"], row["Published"]) for row in table(page)] == [
        ("Cook County, Illinois", "5,194,675")
    ]
    field(page, "Search").fill("Cook")
    expect(page).to_have_url(re.compile("search=Cook"))
    page.reload()
    assert [row["code"] for row in table(page)] == ["13075", "17031", "27031", "48097"]
    check_screen(page, "counties")


def test_a_job_shows_progress_and_can_be_cancelled_with_the_form_kept(page, open_server):
    open_server.fault(902, "hold", [30])
    page.goto(open_server.url)
    button(page, "Try synthetic data").click()
    field(page, "Only in").first.fill("Vale")
    run(page, replicates=100, seed=902)
    expect(page.get_by_text("30 of 100 replicates")).to_be_visible()
    check_screen(page, "progress")
    button(page, "Cancel the job").click()
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    open_server.mend(902)
    assert open_server.api.get(f"/v1/jobs/{job_shown(page)}").json()["status"] == "cancelled"
    page.get_by_role("link", name="Go back to the form").click()
    expect(field(page, "Only in").first).to_have_value("Vale")


def test_a_jobs_page_outlasts_a_long_outage(page, open_server):
    open_server.fault(904, "hold", [10])
    job = open_server.api.submit({**TOWNS, "replicates": 20, "seed": 904})
    page.clock.install()
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    expect(page.get_by_text(re.compile("10 of 20 replicates, about .* left"))).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_text("not answering")).to_be_visible()
    expect(page.get_by_text(re.compile("about .* left"))).to_have_count(0)
    for _ in range(3):
        with page.expect_event("requestfailed", lambda request: job["id"] in request.url):
            page.clock.fast_forward("10:00")
    open_server.mend(904)
    page.context.set_offline(False)
    assert table(page)
    expect(page.get_by_text("not answering")).to_have_count(0)


@pytest.mark.parametrize(
    "query",
    [
        {"level": "town", "by": ["age"], "where": {"tenure": ["renter"]}},
        {"level": "town", "within": ["south"], "by": ["age", "tenure"], "share_of": {"by": ["age"]}},
        {
            "areas": [{"name": "a", "members": ["north"]}, {"name": "b", "members": ["south/elm"]}],
            "by": ["age"],
        },
    ],
    ids=["count", "share", "area"],
)
def test_the_histogram_is_of_the_chosen_rows_own_replicates(page, open_server, query):
    queries = [{"name": "q", **query}]
    job = open_server.api.submit({**TOWNS, "keep_replicates": True, "replicates": 30, "queries": queries})
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    page.locator(".estimates tbody tr").nth(4).click()
    expect(page.locator(".estimates tbody tr").nth(4)).to_have_class("chosen")
    file = open_server.api.post(f"/v1/jobs/{job['id']}/row-replicates", json={"queries": queries}).text
    values = pd.read_csv(io.StringIO(file))["value"][4 * 31 + 1 : 5 * 31].dropna()
    label = page.get_by_role("img", name=re.compile("Histogram")).get_attribute("aria-label")
    ends = [float(x.replace(",", "")) for x in re.search(r"from ([\d.,]+)%? to ([\d.,]+)", label).groups()]
    unit = 100 if "share_of" in query else 1
    assert ends == pytest.approx([min(values) * unit, max(values) * unit], rel=1e-3)
    assert sum(int(text.split()[0]) for text in page.locator("rect.bar title").all_text_contents()) == len(
        values
    )


def test_a_study_names_all_its_budgets_and_its_plots_keep_their_size_on_a_phone(page, open_server):
    study = {
        **example("create_study"),
        "budgets": [0.1, 1, 2, 4],
        "runs": 10,
        "replicates": 10,
        "releases": 1,
    }
    job = open_server.api.expect(202, "POST", "/v1/studies", json=study)
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    expect(page.locator(".intro").last).to_contain_text("ε = 0.1, 1, 2, 4 ·")
    expect(page.get_by_role("heading", name="Study", exact=True)).to_be_visible()
    check_screen(page, "study")
    report = download(page, "Download the report").read_text()
    page.goto(f"{open_server.url}/healthz")
    page.set_content(report)
    check_screen(page, "study-report")
    page.set_viewport_size(PHONE)
    scales = page.locator("img").evaluate_all("plots => plots.map((plot) => plot.width / plot.naturalWidth)")
    assert min(scales) == pytest.approx(1, abs=0.01)
    assert page.locator(".table").evaluate_all("all => all.every((t) => t.scrollWidth <= t.clientWidth)")


def test_a_server_with_keys_asks_for_one(page, keyed_server):
    page.goto(f"{keyed_server.url}/#/jobs/{keyed_server.job['id']}")
    page.get_by_label("API key").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")
    expect(page.get_by_text("Keys of one tenant share their counts and jobs")).to_be_visible()
    check_screen(page, "sign-in")
    page.get_by_label("API key").fill(keyed_server.key)
    button(page, "Sign in").click()
    assert [row["County"] for row in table(page)] == ["north", "south"]
    assert len(pd.read_csv(download(page, "CSV"))) == keyed_server.job["result"]["rows"]
    assert keyed_server.key not in page.content()
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.get_by_text("These belong to the tenant default, and are shared")).to_be_visible()


def test_a_million_rows_are_searched_and_sorted_while_the_page_keeps_drawing(page, tmp_path):
    counts = np.random.default_rng(1).permutation(1_000_000)
    places, kinds = np.divmod(np.arange(len(counts)), 100)
    rows = pd.DataFrame(
        {"place": [f"p{i:05}" for i in places], "kind": [f"k{i:02}" for i in kinds], "count": counts}
    )
    spec = {
        "levels": ["place"],
        "attributes": [{"name": "kind"}],
        "mechanism": {"type": "independent", "noise": "laplace", "scale": 2},
    }
    with Stack(tmp_path) as stack:
        stack.serve(workers=1)
        files = {"spec": json.dumps(spec), "counts": rows.to_parquet()}
        release = stack.api.expect(201, "POST", "/v1/releases", files=files)
        query = {"name": "cells", "level": "place", "by": ["kind"]}
        job = stack.api.ended(
            stack.api.submit({"release_id": release["id"], "queries": [query], "replicates": 5})
        )
        page.add_init_script("""
            window.drawn = new Set();
            (function frame() {
                drawn.add(document.querySelector("progress[aria-label='Rows loaded']")?.value);
                requestAnimationFrame(frame);
            })();
        """)
        page.goto(f"{stack.url}/#/jobs/{job['id']}")
        expect(page.get_by_text("1 to 15 of 1,000,000 rows")).to_be_visible(timeout=180_000)
        # A page that read the rows on its own thread would draw no frame between the first and the last.
        assert page.evaluate("drawn.size") > 10

        def shown(some):
            return [[place, kind, f"{count:,}"] for place, kind, count in some.to_numpy()]

        button(page, "Published").click()
        button(page, "Published").click()
        assert [[row["Place"], row["Kind"], row["Published"]] for row in table(page)] == shown(
            rows.nlargest(15, "count")
        )
        field(page, "Search").press_sequentially("p0999 k07")
        matching = rows[rows["place"].str.startswith("p0999") & (rows["kind"] == "k07")]
        assert [[row["Place"], row["Kind"], row["Published"]] for row in table(page)] == shown(
            matching.nlargest(15, "count")
        )
        assert page.locator("*").count() < 2000
