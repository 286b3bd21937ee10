"""`<dpvar-estimate>` in Chromium, on pages of a second origin that hold only a job's token."""

import json
import math
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from checks import node
from checks.console import PHONE
from checks.servers.stack import ROOT
from checks.shared import shared
from tests.clients.document import example

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(page, site, keyed_server):
    """Opens a page, and returns the list that each request's queries are added to."""

    def open_page(html, job=keyed_server.job):
        keyed_server.api.expect(200, "PUT", "/v1/publications/towns", json={"job_id": job["id"]})
        whose = f"jobs/{job['id']}" if "JOB_ID" in html else "publications/towns"
        token = keyed_server.api.expect(201, "POST", f"/v1/{whose}/tokens")["token"]
        for placeholder, value in (
            ("http://127.0.0.1:8000", keyed_server.url),
            ("JOB_ID", job["id"]),
            ("TOKEN", token),
        ):
            html = html.replace(placeholder, value)
        (site.folder / "index.html").write_text(html)
        posts = []
        page.on("request", lambda request: "/v1/" in request.url and posts.append(asked_in(request)))
        page.goto(site.url)
        settle(page)
        return posts

    return open_page


def asked_in(request):
    return request.post_data_json or {"queries": parse_qs(urlsplit(request.url).query)["query"]}


def settle(page):
    expect(page.locator("dpvar-estimate:not([data-state=ready], [data-state=error])")).to_have_count(0)


def with_script(body, whose='data-job="JOB_ID"'):
    script = f'src="http://127.0.0.1:8000/dpvar-estimate.js" {whose} data-token="TOKEN"'
    return f'<!doctype html><meta charset="utf-8"><script {script}></script>{body}'


def figure(page, selector):
    return " ".join(page.locator(selector).locator("[part=value], [part=interval]").all_text_contents())


def row_of(server, **query):
    path = f"/v1/jobs/{server.job['id']}/queries"
    return server.api.expect(200, "POST", path, json={"queries": [{"name": "q", **query}]})["estimates"][0]


def as_count(row):
    value, lower, upper = (int(row[field]) for field in ("value", "lower", "upper"))
    return (
        f"{value:,} ± {upper - value}"
        if upper - value == value - lower
        else f"{value:,} ({lower:,} to {upper:,})"
    )


def test_the_example_portal_shows_the_apis_figures_from_one_request(page, visit, keyed_server):
    posts = visit((ROOT / "examples/portal.html").read_text())
    assert page.locator("[data-state=ready]").count() == 10
    assert [len(post["queries"]) for post in posts] == [9]
    assert figure(page, "#alder") == as_count(row_of(keyed_server, level="town", geographies=["north/alder"]))
    where = {"age": ["senior"], "tenure": ["renter"]}
    assert figure(page, "#small") == as_count(
        row_of(keyed_server, level="town", geographies=["north/cedar"], where=where)
    )
    expect(page.locator("#small [part~=flag]")).to_have_text("small count")
    expect(page.locator("#small [part~=flag]")).to_have_css("background-color", "rgb(252, 239, 199)")
    assert figure(page, "#county") == "6,614"
    expect(page.locator("#county [part~=flag]")).to_have_text("exact")
    share = float(figure(page, "#renters").partition("%")[0])
    assert math.isclose(share, 100 * (920 + 291 + 208 + 78 + 21 + 7) / 5190, abs_tol=0.05)
    expect(page.locator("footer")).to_contain_text("privacy noise only")


def test_the_note_opens_from_the_keyboard_and_the_page_is_accessible(page, visit):
    page.set_viewport_size({"width": 360, "height": 700})
    visit((ROOT / "examples/portal.html").read_text())
    note = page.locator("#alder [part=note]")
    expect(note).to_be_hidden()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(note).to_be_visible()
    expect(note).to_contain_text("90% interval")
    expect(note).to_contain_text("privacy noise only")
    box = note.bounding_box()
    assert 0 <= box["x"] <= 360 - box["width"]
    assert node.accessibility_faults(page) == []
    page.keyboard.press("Escape")
    expect(note).to_be_hidden()


def test_one_elements_mistake_does_not_blank_the_others(page, visit):
    mistakes = [
        'level="town" geography="north/oak"',
        'level="town"',
        'where="age"',
        'query="[1]"',
        'confidence="high"',
        'token="wrong"',
    ]
    elements = [f"<dpvar-estimate {attributes}>about 9</dpvar-estimate>" for attributes in mistakes]
    visit(
        with_script(
            "".join(elements) + '<dpvar-estimate id="good" level="county" geography="north"></dpvar-estimate>'
        )
    )
    assert page.locator("[data-state=error]").count() == len(mistakes)
    assert page.locator("body").inner_text().count("about 9") == len(mistakes)
    assert figure(page, "#good") == "6,614"


def test_hundreds_of_wrong_ids_are_found_twenty_at_a_time(page, visit):
    towns = [f"north/t{i}" for i in range(508)] + ["north/alder"]
    posts = visit(
        with_script("".join(f'<dpvar-estimate level="town" geography="{t}"></dpvar-estimate>' for t in towns))
    )
    assert page.locator("[data-state=error]").count() == 508
    assert page.locator("[part=value]").all_text_contents() == ["5,277"]
    # A refusal names 20 faulty queries, and a URL holds between 60 and 80.
    assert len(posts) <= 4 * 8


def test_a_note_on_census_data_is_for_readers_and_stays_on_a_phones_screen(page, visit, keyed_server):
    page.set_viewport_size({"width": 360, "height": 400})
    files = [
        ("counts", (path.name, path.read_bytes()))
        for path in shared("data/formats/pl_legacy_ri2018").iterdir()
    ]
    spec = json.dumps({"mechanism": {"type": "preset", "name": "census-2020-pl94"}})
    release = keyed_server.api.expect(201, "POST", "/v1/releases", files=[("spec", spec), *files])
    queries = [{"name": "q", "level": "tract"}]
    job = {"release_id": release["id"], "queries": queries, "replicates": 10, "keep_replicates": True}
    elements = """<dpvar-estimate level="county" geography="44007"></dpvar-estimate>
        <dpvar-estimate level="tract" geography="44007000102"></dpvar-estimate>"""
    posts = visit(with_script(elements), keyed_server.api.ended(keyed_server.api.submit(job)))
    notes = page.locator("[part=note]").all_text_contents()
    assert len(posts) == 1
    assert ["covers only a part of this geography" in note for note in notes] == [True, False]
    assert all("few reruns" in note and "`" not in note and "upload" not in note for note in notes)
    page.evaluate("document.body.style.paddingTop = '180px'")
    page.locator("[part=button]").first.click()
    box, note = page.locator("[part=note]").first.bounding_box(), page.locator("[part=note]").first
    assert 0 <= box["y"] <= 400 - box["height"]
    note.press("End")
    page.wait_for_function(
        "n => n.scrollTop && n.scrollTop + n.clientHeight >= n.scrollHeight - 1", arg=note.element_handle()
    )


def test_a_long_interval_wraps_on_a_phone(page, visit):
    def uneven(route):
        reply = route.fetch()
        row = {**reply.json()["estimates"][0], "value": 5194675, "lower": 5194624, "upper": 5194784}
        route.fulfill(response=reply, json={**reply.json(), "estimates": [row]})

    page.route("**/rows?*", uneven)
    page.set_viewport_size(PHONE)
    visit(with_script('<h1 style="font-size: 40px"><dpvar-estimate></dpvar-estimate></h1>'))
    assert figure(page, "h1") == "5,194,675 (5,194,624 to 5,194,784)"
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_server_that_never_replies_leaves_the_pages_own_text(page, visit):
    page.clock.install()
    visit(with_script("<body>"))
    held = []
    page.route("**/rows?*", lambda route: held.append(route))
    with page.expect_request("**/rows?*"):
        page.evaluate("document.body.innerHTML = '<dpvar-estimate>about 9</dpvar-estimate>'")
    page.clock.fast_forward("00:31")
    expect(page.locator("dpvar-estimate")).to_have_attribute("data-state", "error", timeout=5000)
    assert page.locator("body").inner_text() == "about 9"


def test_it_follows_its_attributes_and_the_pages_language(page, visit):
    posts = visit(
        with_script(
            '<p lang="de"><dpvar-estimate level="county" geography="south" note="inline"></dpvar-estimate>'
        )
    )
    expect(page.locator("[part=note]")).to_be_visible()
    page.locator("dpvar-estimate").evaluate(
        "e => { e.setAttribute('level', 'town'); e.setAttribute('geography', 'north/alder') }"
    )
    expect(page.locator("[part=value]")).to_have_text("5.277")
    assert len(posts) == 2


def test_a_long_page_is_batched_and_a_label_stays_text(page, visit, keyed_server):
    spec = example("create_job")
    release = {
        **spec["release"],
        "counts": [{"town": f"t{i}", "age": "adult", "count": 1000 + i} for i in range(300)],
    }
    release["geographies"] = [{"town": f"t{i}"} for i in range(300)]
    job = keyed_server.api.ended(keyed_server.api.submit({**spec, "release": release, "replicates": 10}))
    elements = "".join(f'<dpvar-estimate level="town" geography="t{i}"></dpvar-estimate>' for i in range(300))
    posts = visit(with_script(elements), job)
    assert page.locator("[part=value]").all_text_contents() == [f"{1000 + i:,}" for i in range(300)]
    assert (len(posts), sum(len(post["queries"]) for post in posts)) == (4, 300)

    def with_markup(route):
        reply = route.fetch()
        route.fulfill(response=reply, json={**reply.json(), "footnote": MARKUP})

    page.route("**/rows?*", with_markup)
    page.locator("dpvar-estimate").first.evaluate("e => e.setAttribute('where', 'age=adult')")
    expect(page.locator("[part=note]").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_stand_in_goes_with_its_geography_and_a_range_reads_from_the_left(page, visit):
    small = """where='{"age": ["senior"], "tenure": ["renter"]}'"""
    visit(
        with_script(f"""
            <dpvar-estimate id="turned" level="town" geography="north/alder">5,277</dpvar-estimate>
            <dpvar-estimate id="narrowed" level="town" geography="north/alder">5,277</dpvar-estimate>
            <script>turned.setAttribute("geography", "nowhere")</script>
            <script>narrowed.setAttribute("where", "a=b")</script>
            <p dir="rtl"><dpvar-estimate level="town" geography="south/fen" {small}></dpvar-estimate></p>
        """)
    )
    expect(page.locator("[part=error]")).to_have_text(["not available"] * 2)
    expect(page.locator("slot")).to_have_count(0)
    expect(page.locator("[part=interval]")).to_have_css("direction", "ltr")


def test_a_query_too_long_for_a_url_is_posted(page, visit):
    areas = json.dumps(
        {"areas": [{"name": "a", "members": ["north/alder"]}], "where": {"age": ["adult"] * 900}}
    )
    with page.expect_request(lambda request: request.method == "POST"):
        visit(with_script(f"<dpvar-estimate query='{areas}'></dpvar-estimate>", 'data-publication="towns"'))
    assert page.locator("[data-state=ready]").count() == 1


def test_a_page_does_not_mix_a_cached_release_with_its_correction(page, visit, keyed_server):
    def publish(more):
        towns = [{"town": f"t{i}"} for i in range(100)]
        counts = [{**town, "age": "adult", "count": 100 + more} for town in towns]
        release = {**example("create_job")["release"], "counts": counts, "geographies": towns}
        job = keyed_server.api.submit({"release": release, "replicates": 10, "keep_replicates": True})
        return keyed_server.api.ended(job)

    elements = [f'<dpvar-estimate level="town" geography="t{i}"></dpvar-estimate>' for i in range(100)]
    visit(with_script("".join(elements[:90]), 'data-publication="towns"'), publish(0))
    keyed_server.api.expect(200, "PUT", "/v1/publications/towns", json={"job_id": publish(1)["id"]})
    for count, value in ((90, "100"), (100, "101")):  # The first is all from the browser's cache.
        page.evaluate("html => document.body.innerHTML = html", "".join(elements[:count]))
        settle(page)
        assert page.locator("[part=value]").all_text_contents() == [value] * count

    # A figure that is asked for after a swap takes those of the open page with it, though they are cached.
    keyed_server.api.expect(200, "PUT", "/v1/publications/towns", json={"job_id": publish(2)["id"]})
    page.locator("dpvar-estimate").last.evaluate("e => e.setAttribute('where', 'age=adult')")
    expect(page.locator("[part=value]")).to_have_text(["102"] * 100)
