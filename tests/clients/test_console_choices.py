"""The console neither loses nor changes a choice without a word."""

import json
import signal

import pytest
from playwright.sync_api import expect

from checks.console import button, drop, field, job_shown, run, saved, table
from checks.servers.stack import TOWNS, dpvar

pytestmark = pytest.mark.slow

PLAN = "geoid,district\nnorth,1\nsouth,2\n"


def towns(server, **changes):
    return server.api.ended(
        server.api.submit({**TOWNS, "replicates": 20, "keep_replicates": True, **changes})
    )


def test_a_job_that_was_kept_is_not_deleted_later(page, open_server):
    job = towns(open_server, confidence=0.99)
    page.goto(f"{open_server.url}/#/jobs")
    entry = page.locator(".jobs li", has_text=job["id"])
    entry.get_by_role("button", name="Delete the job").click()
    dialog = page.get_by_role("dialog")
    for words in ("99% confidence", "ε = 1"):
        expect(dialog).to_contain_text(words)
    page.context.set_offline(True)
    button(page, "Delete for good").click()
    button(page, "Keep it").click()
    page.context.set_offline(False)
    expect(page.get_by_text("not answering")).to_have_count(0)
    open_server.api.expect(200, "GET", f"/v1/jobs/{job['id']}")
    open_server.api.delete(f"/v1/jobs/{job['id']}")
    expect(entry).to_have_count(0)


@pytest.mark.parametrize("ticked", [False, True])
def test_inline_counts_are_deleted_only_if_the_box_is_ticked(page, open_server, ticked):
    job = towns(open_server)
    page.goto(f"{open_server.url}/#/jobs")
    entry = page.locator(".jobs li", has_text=job["id"])
    entry.get_by_role("button", name="Delete the job").click()
    page.get_by_role("dialog").get_by_label("Also delete the uploaded counts").set_checked(ticked)
    button(page, "Delete for good").click()
    expect(entry).to_have_count(0)
    open_server.api.expect(404 if ticked else 200, "GET", f"/v1/releases/{job['release_id']}")


def test_a_running_job_that_is_deleted_elsewhere_says_so(page, open_server):
    open_server.fault(931, "hold", [10])
    job = open_server.api.submit({**TOWNS, "replicates": 20, "seed": 931})
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    expect(button(page, "Cancel the job")).to_be_visible()
    open_server.api.delete(f"/v1/jobs/{job['id']}")
    open_server.mend(931)
    expect(page.get_by_text("This job has been deleted")).to_be_visible()
    expect(button(page, "Cancel the job")).to_have_count(0)


def test_a_server_that_hangs_leaves_no_job_running_on_the_page(page, open_server):
    open_server.fault(932, "hold", [10])
    job = open_server.api.submit({**TOWNS, "replicates": 20, "seed": 932})
    listing = page.context.new_page()
    page.clock.install()
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    listing.goto(f"{open_server.url}/#/jobs")
    expect(page.get_by_text("10 of 20 replicates, about")).to_be_visible()
    expect(listing.locator(".jobs li", has_text=job["id"])).to_contain_text("running")
    open_server.send(open_server.server, signal.SIGSTOP)
    try:
        for _ in range(3):
            page.wait_for_timeout(200)
            page.clock.fast_forward(16_000)
        for own in (page, listing):
            expect(own.get_by_text("Waiting for word from the server")).to_be_visible()
        expect(page.locator(".status")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text(" left")
    finally:
        open_server.send(open_server.server, signal.SIGCONT)
        open_server.mend(932)
    assert table(page)
    expect(listing.locator(".jobs li", has_text=job["id"])).to_contain_text("succeeded")
    expect(listing.get_by_text("Waiting for word from the server")).to_have_count(0)


@pytest.mark.parametrize(
    "settings",
    [
        {"interval": "percentile", "grading": {"small_count": 3, "high": 0.01, "medium": 0.02}},
        {"method": "closed_form", "interval": "normal", "keep_replicates": False, "replicates": None},
    ],
    ids=["bootstrap", "closed_form"],
)
def test_more_questions_are_answered_as_the_first_were(page, open_server, settings):
    job = towns(open_server, **settings, queries=[{"name": "q", "level": "town"}])
    page.goto(f"{open_server.url}/#/jobs/{job['id']}/more")
    field(page, "Name").fill("q")
    button(page, "Get the margins of error").click()
    assert table(page)
    assert job_shown(page) != job["id"]
    assert open_server.api.rows({"id": job_shown(page)}) == open_server.api.rows(job)


def test_a_revoked_key_leaves_nothing_in_the_tab(page, keyed_server, tmp_path):
    def sign_in(key):
        page.get_by_label("API key").fill(key)
        button(page, "Sign in").click()

    key = dpvar("keys", "create", "--name", "leaver", env=keyed_server.env).stdout.strip()
    listing = dpvar("keys", "list", env=keyed_server.env).stdout.splitlines()
    page.goto(keyed_server.url)
    sign_in(key)
    drop(page, saved(tmp_path, "private.csv", "town,count\neast,12\nwest,30\n"))
    expect(page.get_by_text("42 counted")).to_be_visible()
    dpvar(
        "keys", "revoke", next(line for line in listing if "leaver" in line).split()[0], env=keyed_server.env
    )
    with page.expect_event("load"):
        page.get_by_role("link", name="Jobs", exact=True).click()
    sign_in(keyed_server.key)
    expect(button(page, "Sign out")).to_be_visible()
    assert "private.csv" not in page.content()


def test_what_was_said_of_one_file_is_not_said_of_the_next(page, open_server, tmp_path):
    def county(code):
        text = f"GEO_ID,P1_001N\n1400000US17{code}000100,500\n1400000US17{code}000200,{code[1:]}\n"
        return saved(tmp_path, f"{code}.csv", text)

    page.goto(open_server.url)
    drop(page, county("031"))
    page.get_by_label("Yes, of the county").check()
    drop(page, county("043"))
    expect(page.locator(".headline")).to_contain_text("543")
    expect(page.get_by_label("Yes, of the county")).not_to_be_checked()
    button(page, "These are not 2020 Census counts").click()
    expect(page.get_by_role("group", name="Whose noise")).to_be_visible()
    drop(page, county("031"))
    expect(page.locator(".assumed")).to_be_visible()

    button(page, "Start again").click()
    drop(page, saved(tmp_path, "a.csv", "town,count,homes\neast,12,1\nwest,30,2\n"))
    field(page, "Count column").select_option("homes")
    expect(page.locator(".headline")).to_have_text("3 counted in 2 towns")
    page.get_by_label("TopDown").check()
    field(page, "Highest complete level").select_option("town")
    drop(page, saved(tmp_path, "b.csv", "town,count,homes\neast,12,5\nwest,30,2\n"))
    expect(page.locator(".headline")).to_have_text("7 counted in 2 towns")
    expect(field(page, "Highest complete level").locator(":checked")).to_contain_text("Choose again")
    drop(page, saved(tmp_path, "c.csv", "county,count\neast,10\nwest,30\n"))
    expect(page.locator(".headline")).to_have_text("40 counted in 2 counties")


def test_a_slip_in_the_form_is_refused(page, open_server):
    page.goto(open_server.url)
    button(page, "Try synthetic data").click()
    epsilon = field(page, "Budget, epsilon")
    epsilon.clear()
    epsilon.press_sequentially("0,5")
    expect(page.get_by_text("Write a number with no commas")).to_be_visible()
    assert not epsilon.evaluate("input => input.form.checkValidity()")
    epsilon.fill("0.5")
    page.get_by_text("Settings of the run").click()
    field(page, "Replicates").fill("1,000")
    page.get_by_text("Settings of the run").click()
    button(page, "Get the margins of error").click()
    expect(field(page, "Replicates")).to_be_focused()
    field(page, "Only in").first.fill("brook")
    run(page)
    expect(page.get_by_role("alert")).to_contain_text("Did you mean")
    field(page, "Estimate").first.select_option("share")
    run(page)
    expect(page.get_by_role("alert")).to_contain_text("A share needs a part of its whole")


def test_the_confidence_a_threshold_and_plans_are_kept(page, open_server, tmp_path):
    page.goto(f"{open_server.url}/#/jobs/{towns(open_server, confidence=0.8)['id']}/more")
    drop(page, saved(tmp_path, "plan.csv", PLAN), on="[data-field=plan]")
    field(page, "Test if it is above").fill("1")
    button(page, "Remove plan.csv").click()
    field(page, "For each").select_option("level:county")
    button(page, "Write it as JSON").click()
    run(page)
    expect(page.locator(".tested")).to_have_text("Above 1: 2 surely, 0 too close to tell, and 0 not.")
    assert open_server.api.rows({"id": job_shown(page)})[0]["confidence"] == 0.8
    page.get_by_label("Summarise a plan").set_input_files(tmp_path / "plan.csv")
    page.get_by_label("Choose a second plan").set_input_files(saved(tmp_path, "other.csv", PLAN))
    expect(button(page, "Second plan")).to_be_visible()
    page.reload()
    expect(button(page, "Second plan")).to_be_visible()


def test_the_map_keeps_its_group_and_gives_an_empty_place_no_answer(page, open_server, tmp_path):
    counts = [("a", "old", 900), ("a", "young", 100), ("b", "old", 700), ("b", "young", 300), ("c", "old", 0)]
    release = {
        "levels": ["town"],
        "attributes": [{"name": "age", "categories": ["old", "young"]}],
        "mechanism": {"type": "independent", "noise": "geometric", "scale": 2, "nonnegative": True},
        "counts": [dict(zip(("town", "age", "count"), row, strict=True)) for row in counts],
    }
    queries = [{"name": "q", "level": "town", "by": ["age"], "share_of": {}}]
    job = towns(open_server, release=release, queries=queries, seed=1)
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [[[x, 0], [x + 1, 0], [x, 1], [x, 0]]]},
        }
        for x, name in enumerate("abc")
    ]
    shapes = saved(tmp_path, "towns.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    page.goto(f"{open_server.url}/#/jobs/{job['id']}?above.q=50&map=threshold")
    drop(page, shapes, on=".map .drop")
    expect(page.locator(".legend")).to_contain_text("No figure (1)")
    button(page, "Share").click()
    expect(page.locator("[aria-sort=ascending]")).to_be_visible()
    assert table(page)[0]["Age"] == "Young"
    expect(page.locator(".pointed")).to_contain_text("a: 90")
    page.locator(".estimates tbody tr").first.click()
    expect(page.locator(".pointed")).to_contain_text("a: 10")
