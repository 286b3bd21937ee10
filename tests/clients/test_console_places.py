"""The console's first screen: a place by name, and a file that comes back with margins."""

import io
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from checks import bureau
from checks.bureau_dhc import publish_both, village_state
from checks.console import button, check_screen, download, drop, field, job_shown, reach, table
from checks.servers.stack import Stack

pytestmark = pytest.mark.slow

STATE = bureau.small_state("56")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    with (
        bureau.stand_in({"56": STATE.zip()}) as site,
        Stack(folder, census_url=site.url, cache_dir=folder / "cache") as stack,
    ):
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        yield stack


def look_up(page, place):
    field(page, "Place").fill(place)
    button(page, "Get its figures").click()


def test_a_town_and_a_subject_give_its_figures_by_keyboard_alone(page, server):
    page.goto(server.url)
    reach(page, field(page, "Place"))
    page.keyboard.type("canon city, wy")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_label("Race and Hispanic origin")).to_be_checked()
    check_screen(page, "look-up")
    reach(page, button(page, "Get its figures"))
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text("Cañon city, Wyoming", timeout=180_000)
    town, rows = STATE.table("160").set_index("NAME").loc["Cañon city"], table(page)
    assert [row["Published"] for row in rows] == [f"{town[f'P2_{line:03}N']:,}" for line in range(1, 12)]
    assert rows[1]["Line of the table"] == "Hispanic or Latino"
    served = server.api.rows({"id": job_shown(page)})[1]
    sides = [float(side) for side in re.findall(r"[\d.]+", rows[1]["Margin of error"])]
    assert max(sides) == pytest.approx(served["moe"], abs=1)
    assert served["moe"] > 0
    check_screen(page, "place")

    field(page, "Is it above this number?").fill(str(town["P2_002N"]))
    assert table(page)[1][f"Above {town['P2_002N']:,}?"] == "too close to tell"
    assert pd.read_csv(download(page, "CSV"))["above_threshold"][:2].tolist() == ["yes", "unclear"]
    report = download(page, "Download the report").read_text()
    for words in ("The data are table P2 of the 2020 Census", "Cañon city, Wyoming", ">Hispanic or Latino<"):
        assert words in report
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.locator(".jobs li").first).to_contain_text(re.compile("Cañon city, Wyoming.*table P2"))


def test_a_name_that_is_unclear_or_unknown_is_asked_about(page, server):
    page.goto(server.url)
    look_up(page, "Union")
    expect(field(page, "Place")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".fault")).to_contain_text("does not say which state")
    look_up(page, "Unoin, WY")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean", timeout=180_000)
    check_screen(page, "unknown-place")
    page.get_by_role("link", name="Go back to the form").click()
    expect(field(page, "Place")).to_have_value("Unoin, WY")
    field(page, "Confidence").select_option("0.99")
    field(page, "Test if it is above").fill("0")
    look_up(page, "Union, WY")
    expect(button(page, "Union township, WY")).to_be_visible()
    check_screen(page, "which-place")
    unclear = job_shown(page)
    button(page, "Union village, WY").click()
    village = STATE.table("160").set_index("NAME").loc["Union village"]
    assert [row["Published"] for row in table(page)] == [f"{village['P1_001N']:,}"]
    assert server.api.rows({"id": job_shown(page)})[0]["confidence"] == 0.99
    server.api.expect(404, "GET", f"/v1/jobs/{unclear}")
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.locator(".jobs li").first).to_contain_text("above 0?")
    page.locator(".jobs li").first.get_by_role("link").first.click()
    assert table(page)[0]["Above 0?"] == "above"
    assert pd.read_csv(download(page, "CSV"))["above_threshold"].tolist() == ["yes"]
    assert "Above 0?" in download(page, "Download the report").read_text()


def test_another_table_is_found_by_its_words_and_given_for_each_tract(page, server):
    page.goto(server.url)
    page.get_by_label("Another subject").check()
    field(page, "Search the tables").fill("vacant")
    expect(field(page, "Table")).not_to_contain_text("P2:")
    field(page, "Table").select_option("H1")
    field(page, "Figures for").select_option("tract")
    check_screen(page, "other-table")
    look_up(page, "Alder County, WY")
    expect(page.get_by_role("heading", level=1)).to_have_text("The tracts of Alder County, WY")
    field(page, "Search").fill("vacant")
    tracts = STATE.table("140")[:4]
    assert [(row["Tract"], int(row["Published"])) for row in table(page)] == list(
        zip(tracts["NAME"], tracts["H1_003N"], strict=True)
    )


def test_a_table_of_the_dhc_is_found_among_its_repeats_and_cited(page, tmp_path):
    def made_up(route):
        route.continue_(post_data=route.request.post_data_json | {"test_data": True, "replicates": 6})

    files = publish_both(tmp_path / "bureau", village_state())
    with Stack(tmp_path, census_url=files, cache_dir=tmp_path / "cache") as stack:
        stack.serve(workers=1)
        page.route("**/v1/census/questions", made_up)
        page.goto(stack.url)
        expect(page.get_by_label("Owners and renters")).to_be_visible()
        page.get_by_label("Another subject").check()
        expect(field(page, "Table")).to_contain_text("H4:")
        expect(field(page, "Table")).not_to_contain_text("H4B:")
        field(page, "Search the tables").fill("tenure black")
        field(page, "Table").select_option("H4B")
        check_screen(page, "dhc-table")
        look_up(page, "Alder County, WY")
        expect(page.get_by_role("region", name="Estimates")).to_be_visible(timeout=180_000)
        county = village_state().table("050", "H4B").iloc[0, 2:]
        assert [row["Published"] for row in table(page)] == [f"{count:,}" for count in county]
        check_screen(page, "dhc-place")
        report = download(page, "Download the report").read_text()
        assert "The data are table H4B of the 2020 Census&#39;s Demographic and Housing" in report


def test_a_dropped_file_is_checked_and_comes_back_with_margins(page, server, tmp_path):
    own = STATE.table("140")[["GEO_ID", "NAME", "P1_001N", "P2_002N"]].copy()
    own.loc[3, "P2_002N"] += 1
    own.to_csv(tmp_path / "tracts.csv", index=False)
    page.goto(server.url)
    drop(page, tmp_path / "tracts.csv")
    expect(button(page, "Check it and add margins")).to_be_visible()
    check_screen(page, "offer")
    button(page, "Check it and add margins").click()
    expect(page.get_by_text("23 counts are the Bureau's")).to_be_visible(timeout=180_000)
    expect(page.get_by_text("1 count differs from the Bureau's")).to_be_visible()
    check_screen(page, "annotation")
    back = pd.read_csv(io.BytesIO(download(page, "Download it with margins").read_bytes()))
    pd.testing.assert_frame_equal(back[own.columns], own, check_dtype=False)
    [margins] = [back[name] for name in back if "P2_002" in name and name.lower().endswith("moe")]
    assert list(margins.isna()) == [row == 3 for row in range(12)]


def test_a_server_that_does_not_fetch_says_so(page, tmp_path):
    with Stack(tmp_path, census_by_name="false") as stack:
        stack.serve()
        page.goto(stack.url)
        expect(page.get_by_text("has turned off fetching")).to_be_visible()
        expect(field(page, "Place")).to_have_count(0)
        check_screen(page, "no-fetching")
