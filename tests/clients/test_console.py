"""The console in Chromium, against real servers."""

import base64
import csv
import gzip
import io
import json
import os
import re
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.clients import node
from tests.clients.document import example
from tests.servers.stack import ROOT, TOWNS, Stack
from tests.shared import binary, shared

pytestmark = pytest.mark.slow

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
DROP = """(zone, [name, content]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def drop(page, name, content):
    page.locator(".drop").evaluate(DROP, [name, base64.b64encode(content).decode()])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_text(name, exact=True).click()
    return started.value.path()


def table(page):
    """The text of each cell, once the rows are those last asked for."""
    expect(page.get_by_role("region", name="Estimates")).to_have_attribute("aria-busy", "false")
    cells = "rows => rows.map((row) => [...row.querySelectorAll('button, td')].map((c) => c.textContent))"
    return page.locator(".estimates tbody tr").evaluate_all(cells)


def job_shown(page):
    return page.url.rpartition("/")[2]


def test_from_a_dropped_census_file_to_a_downloaded_csv(page, open_server):
    source = shared("data/formats/ppmf_perry_al.csv.gz")
    page.goto(open_server.url)
    drop(page, source.name, source.read_bytes())
    expect(page.locator(".facts")).to_contain_text("PPMF")
    expect(page.locator(".facts")).to_contain_text("10,588")
    expect(page.get_by_text("give the year")).to_have_count(0)
    page.get_by_label("2020 Census redistricting data").check()
    page.get_by_label("Replicates", exact=True).fill("20")
    button(page, "Estimate the errors").click()
    expect(page.get_by_text("1 to 15 of 511 rows")).to_be_visible()
    expect(page.get_by_text("This is not the production run")).to_be_visible()
    expect(page.get_by_role("img", name=re.compile("Histogram of 20 replicates"))).to_be_visible()

    with gzip.open(source, "rt") as file:
        people = Counter(
            (p["TABTRACT"] if "TABTRACT" in p else p["TABTRACTCE"], p["TABBLK"]) for p in csv.DictReader(file)
        )
    expected = {
        f"01/105/{int(tract):06}/{block[0]}/{block}": count for (tract, block), count in people.items()
    }
    rows = pd.read_csv(download(page, "Download CSV"))
    assert dict(zip(rows["geography"], rows["value"], strict=True)) == expected
    assert (rows["std_error"] > 0).all()

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".scroll").evaluate("table => table.scrollWidth - table.clientWidth") == 0

    largest = max(expected, key=expected.get)
    *codes, _, block = largest.split("/")
    page.get_by_label("Search").fill("".join([*codes, block]))
    assert [row[:2] for row in table(page)] == [[largest, str(expected[largest])]]


def test_a_bad_file_gets_the_servers_message_and_can_be_mended(page, open_server):
    page.goto(open_server.url)
    drop(page, "counts.csv", b"town,count\neast,12\nwest,<b>many</b>\n")
    expect(page.get_by_role("alert")).to_contain_text('counts, row 3, column "count"')
    expect(page.get_by_role("alert")).to_contain_text("<b>many</b>")
    drop(page, "counts.csv", b"town,count\neast,12\nwest,30\n")
    expect(page.locator(".facts")).to_contain_text("42")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text("The draft has no")).to_have_count(0)


def test_labels_stay_text_on_the_page_and_in_the_code_that_it_shows(page, open_server, tmp_path):
    binary("jq", "apt-get install jq curl")
    name, odd = """it's "$(touch ran)"; a,b.csv""", "'; touch ran; ' $& \\"
    rows = pd.DataFrame(
        {"town": ["<i>", "<i>", "b", "b"], "kind": [MARKUP, odd] * 2, "count": [40, 50, 60, 70]}
    )
    rows.to_csv(tmp_path / name, index=False)
    page.goto(open_server.url)
    drop(page, name, (tmp_path / name).read_bytes())
    page.get_by_label("Independent noise").check()
    page.get_by_label("Noise", exact=True).select_option("laplace")
    page.get_by_label("Budget, epsilon").fill("0.5")
    page.get_by_label("Neighbouring tables").select_option("unbounded")
    page.get_by_role("group", name="Broken down by").get_by_label("kind").check()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    button(page, "Estimate the errors").click()
    assert {tuple(row[:2]) for row in table(page)} == set(zip(rows["town"], rows["kind"], strict=True))
    expect(page.get_by_role("heading", level=1, name=name)).to_be_visible()
    expect(page.get_by_role("img", name=re.compile("Histogram"))).to_be_visible()
    assert page.locator("main script, main img, main i").count() == 0
    job = open_server.api.get(f"/v1/jobs/{job_shown(page)}").json()
    assert (
        open_server.api.get(f"/v1/releases/{job['release_id']}").json()["measurements"][0]["variance"]
        == 2 / 0.5**2
    )

    environment = {**os.environ, "PYTHONPATH": str(ROOT / "sdk/python")}
    python = page.get_by_role("region", name="Code").text_content() + "print(list(frame['variance']))"
    variances = [row["variance"] for row in open_server.api.rows(job)]
    assert json.loads(node.run(sys.executable, "-c", python, cwd=tmp_path, env=environment)) == variances
    button(page, "curl").click()
    node.run("sh", "-ec", page.get_by_role("region", name="Code").text_content(), cwd=tmp_path)
    assert (tmp_path / "estimates.csv").read_bytes() == download(page, "Download CSV").read_bytes()
    assert not (tmp_path / "ran").exists()


def test_a_job_shows_progress_and_can_be_cancelled_with_the_form_kept(page, open_server):
    open_server.fault(902, "hold", [30])
    page.goto(open_server.url)
    button(page, "Try synthetic data").click()
    page.get_by_label("Only within").first.fill("Nowhere")
    page.get_by_label("Seed").fill("902")
    button(page, "Estimate the errors").click()
    expect(page.get_by_role("alert")).to_contain_text("Nowhere")
    page.get_by_label("Only within").first.fill("Vale")
    button(page, "Estimate the errors").click()
    expect(page.get_by_text("30 of 100 replicates")).to_be_visible()
    button(page, "Cancel the job").click()
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    open_server.mend(902)
    assert open_server.api.get(f"/v1/jobs/{job_shown(page)}").json()["status"] == "cancelled"
    page.get_by_role("link", name="Go back to the form").click()
    expect(page.get_by_label("Only within").first).to_have_value("Vale")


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


def test_a_study_is_linked_to_its_report(page, open_server):
    study = {**example("create_study"), "budgets": [1], "runs": 10, "replicates": 10, "releases": 1}
    job = open_server.api.ended(open_server.api.expect(202, "POST", "/v1/studies", json=study))
    report = f"{open_server.url}/v1/jobs/{job['id']}/report?format=html"
    page.goto(f"{open_server.url}/#/jobs")
    expect(page.get_by_role("link", name="Report").first).to_have_attribute("href", report)
    page.get_by_role("link", name="Two synthetic towns").first.click()
    expect(page.get_by_role("heading", name="Study", exact=True)).to_be_visible()
    with page.expect_response(report) as reply:
        page.get_by_role("link", name="Report").click()
    assert reply.value.ok


def test_a_server_with_keys_asks_for_one(page, keyed_server):
    page.goto(f"{keyed_server.url}/#/jobs/{keyed_server.job['id']}")
    page.get_by_label("API key").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")
    page.get_by_label("API key").fill(keyed_server.key)
    button(page, "Sign in").click()
    assert [row[0] for row in table(page)] == ["north", "south"]
    assert len(pd.read_csv(download(page, "Download CSV"))) == keyed_server.job["result"]["rows"]
    assert keyed_server.key not in page.content()


@pytest.mark.parametrize("width", [1360, 360])
def test_every_page_is_accessible_and_fits_the_screen(page, open_server, width):
    def check():
        assert node.accessibility_faults(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.set_viewport_size({"width": width, "height": 800})
    page.goto(open_server.url)
    expect(button(page, "Try synthetic data")).to_be_visible()
    check()
    button(page, "Try synthetic data").click()
    page.get_by_text("Count only some categories").first.click()
    check()
    button(page, "Estimate the errors").click()
    expect(page.get_by_role("img", name=re.compile("Histogram"))).to_be_visible()
    check()
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("table.jobs")).to_be_visible()
    check()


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
        assert [row[:3] for row in table(page)] == shown(rows.nlargest(15, "count"))
        page.get_by_label("Search").press_sequentially("p0999 k07")
        matching = rows[rows["place"].str.startswith("p0999") & (rows["kind"] == "k07")]
        assert [row[:3] for row in table(page)] == shown(matching.nlargest(15, "count"))
        assert page.locator("*").count() < 2000
