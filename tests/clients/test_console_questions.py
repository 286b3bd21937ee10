"""The form's kinds of question, and what a job's downloads and report hold."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from checks.console import PHONE, button, check_screen, download, drop, field, run, saved, table
from checks.servers.stack import ROOT, TOWNS, dpvar
from checks.shared import shared
from tests.clients.test_console_form import describe_laplace

pytestmark = pytest.mark.slow

RHODE_ISLAND = "data/formats/pl_legacy_ri2018"
REPORT_ROWS = """(html) => {
    const body = html.slice(html.indexOf("<body>"));
    const [head, ...rows] = new DOMParser().parseFromString(body, "text/html").querySelector("table").rows;
    return rows.map((row) =>
        Object.fromEntries([...row.cells].map((cell, i) => [head.cells[i].textContent, cell.textContent])));
}"""


def boone_county(name):
    rows = pd.read_csv(shared(f"data/formats/{name}"), dtype=str, keep_default_na=False)
    geoids = rows["GEOCODE" if "GEOCODE" in rows else "GEO_ID"].str[-11:]
    return rows.set_index(geoids.rename(None))[list(geoids.str.startswith("17007"))]


def test_a_median_and_a_rate_are_choices_in_the_form(page, open_server, tmp_path):
    tracts = boone_county("il2020_dhc_tract_wide.csv.gz")
    tracts.to_csv(tmp_path / "ages.csv", index=False)
    men, women = (
        tracts[[f"P12_{line:03}N" for line in range(first, first + 23)]].to_numpy(int) for first in (3, 27)
    )
    starts = [0, 5, 10, 15, 18, 20, 21, 22, *range(25, 61, 5), 62, 65, 67, 70, 75, 80, 85]
    below = np.cumsum(men + women, axis=1)
    medians = [np.interp(own[-1] / 2, own[:-1], starts[1:]) for own in below]
    deaths = 7 * np.arange(1, len(tracts) + 1)
    events = pd.DataFrame({"GEOID": tracts.index, "Deaths, 2020": deaths})
    events[1:].to_csv(tmp_path / "deaths.csv", index=False, sep=";", encoding="utf-8-sig")

    page.goto(open_server.url)
    drop(page, tmp_path / "ages.csv")
    page.get_by_label("Yes, of the county").check()
    field(page, "Estimate").select_option(label="The median age")
    button(page, "Add a question").click()
    second = page.get_by_role("group", name="Question 2")
    field(second, "Estimate").select_option("rate")
    page.get_by_label("Choose the events").set_input_files(tmp_path / "deaths.csv")
    field(page, "Column of events").select_option("Deaths, 2020")
    field(page, "Per").select_option("1000")
    run(page, replicates=10)
    expect(page.get_by_role("alert")).to_contain_text(f'{tracts.index[0][5:]}". Add them, or set “A missing')
    check_screen(page, "median-and-rate")
    field(page, "A missing or blank number").select_option("0")
    page.get_by_label("Allow for chance in the events").check()
    run(page, replicates=10)

    assert [float(row["Published"]) for row in table(page)] == pytest.approx(medians, abs=0.051)
    field(page, "Question").select_option(index=1)
    expect(page.locator(".meaning")).to_contain_text("Denominator")
    rates = 1000 * np.r_[0, deaths[1:]] / below[:, -1]
    assert [float(row["Published"]) for row in table(page)] == pytest.approx(list(rates), abs=0.051)
    # With no events, Garwood's upper end is that of -ln(0.05) of them.
    upper = float(table(page)[0]["90% interval"].split()[-1])
    assert upper == pytest.approx(-1000 * np.log(0.05) / below[0, -1], rel=0.03)


def test_districts_come_from_dropped_shapes(page, open_server, tmp_path):
    path = shared(f"{RHODE_ISLAND}/rigeo2018_2020Style.pl")
    header = pd.read_csv(path, sep="|", header=None, dtype=str, encoding="latin-1")
    blocks = header[header[2] == "750"]
    people, north, east = blocks[90].astype(int), blocks[92].astype(float), blocks[93].astype(float)
    x, y = east.median() + 1e-8, north.median() + 1e-8

    def wards(reach):
        s, n = y - reach, y + reach
        features = [
            {
                "type": "Feature",
                "properties": {"WARD": name},
                "geometry": {"type": "Polygon", "coordinates": [[[w, s], [e, s], [e, n], [w, n], [w, s]]]},
            }
            for name, w, e in (("East", x, x + reach), ("West", x - reach, x))
        ]
        text = json.dumps({"type": "FeatureCollection", "features": features})
        return saved(tmp_path, f"wards {reach}.geojson", text)

    page.goto(open_server.url)
    drop(page, shared(RHODE_ISLAND))
    expect(page.locator("[data-field=plan]")).to_be_visible()
    drop(page, wards(1))  # On the counts, which it must not replace.
    expect(page.get_by_text("“wards 1.geojson” is a district plan")).to_be_visible()
    expect(field(page, "For each")).to_have_value("plan:districts")
    run(page, replicates=10)
    expect(page.get_by_role("alert")).to_contain_text("none of its districts lies wholly within these counts")
    drop(page, wards(0.006), on="[data-field=plan]")
    run(page, replicates=10)
    people = people[(abs(east - x) < 0.006) & (abs(north - y) < 0.006)]
    assert {row["District"]: row["Published"] for row in table(page)} == {
        "East": f"{people[east > x].sum():,}",
        "West": f"{people[east < x].sum():,}",
    }
    expect(page.locator(".districts tbody tr")).to_have_count(2)
    field(page, "Ideal population, if not the average").fill("4000")
    deviation = page.locator(".districts tbody td:nth-of-type(2) .value").first
    expect(page.locator(".facts").first).to_contain_text("4,000")
    expected = 100 * (people[east > x].sum() / 4000 - 1)
    assert float(deviation.text_content().rstrip("%")) == pytest.approx(expected, abs=0.051)
    check_screen(page, "shapes")


def test_shapes_and_tigers_blocks_make_districts_of_a_table_with_no_points(page, open_server):
    counts = pd.read_csv(shared("data/dp_guernsey_oh_ppmf_2010.csv.gz"), dtype=str).astype({"count": int})
    blocks = pd.read_csv(shared("data/dp_guernsey_oh_ppmf_2010.geo.csv.gz"), dtype=str)
    levels = ["state", "county", "tract", "block"]
    release = {
        "levels": levels,
        "mechanism": {"type": "independent", "noise": "laplace", "scale": 2},
        "counts": counts.groupby(levels, as_index=False)["count"].sum().to_dict("records"),
        "geographies": blocks[levels].to_dict("records"),
    }
    job = {"release": release, "queries": [{"name": "all"}], "replicates": 10, "keep_replicates": True}
    page.goto(f"{open_server.url}/#/jobs/{open_server.api.submit(job)['id']}")
    page.get_by_label("Summarise a plan").set_input_files(shared("data/boundaries/guernsey_tract10.geojson"))
    expect(page.get_by_role("alert")).to_contain_text("“Add the blocks' shapes”")
    page.get_by_text("Its columns, projection and blocks").click()
    page.get_by_label("Add the blocks' shapes").set_input_files(
        shared("data/boundaries/tl_2020_39059_tabblock10.zip")
    )
    tracts = counts.groupby("tract")["count"].sum()
    expect(page.locator(".districts tbody td:first-of-type .value")).to_have_text([f"{n:,}" for n in tracts])
    check_screen(page, "shapes-and-blocks")


def test_more_tables_join_those_dropped_and_a_stray_plan_is_known(page, open_server, tmp_path):
    tracts = boone_county("il2020_pl_tract_wide.csv.gz")
    for number in range(1, 5):
        own = tracts.filter(regex=f"^P00{number}").rename(columns=lambda name: f"P{name[3]}_{name[5:]}N")
        own.assign(GEO_ID="1400000US" + tracts.index).to_csv(tmp_path / f"P{number}.csv", index=False)
    pd.DataFrame({"GEOID": tracts.index, "District": np.arange(len(tracts)) % 2 + 1}).to_csv(
        tmp_path / "plan.csv", index=False
    )
    page.goto(open_server.url)
    drop(page, tmp_path / "P1.csv")
    expect(page.locator(".tally caption")).to_have_text(["Geographies", "Race"])
    drop(page, *(tmp_path / f"P{number}.csv" for number in (2, 3, 4)))
    expect(page.get_by_text("Added to P1.csv")).to_be_visible()
    expect(page.locator(".tally caption")).to_have_text(
        ["Geographies", "Voting age", "Hispanic origin", "Race"]
    )
    drop(page, tmp_path / "plan.csv")
    expect(page.get_by_text("“plan.csv” is a district plan")).to_be_visible()
    expect(field(page, "For each")).to_have_value("plan:districts")
    check_screen(page, "more-tables")

    page.get_by_label("Yes, of the county").check()
    field(page, "Of age").select_option("voting_age")
    button(page, "Add a question").click()
    field(page, "For each").last.select_option("level:tract")
    field(page, "Only in").fill("106.01")
    run(page, replicates=10)
    adults = tracts["P0030001"].astype(int)
    assert [row["Published"] for row in table(page)] == [f"{adults[first::2].sum():,}" for first in (0, 1)]
    drop(page, tmp_path / "plan.csv", on=".map .drop")
    expect(page.get_by_role("alert")).to_contain_text("This is a district plan")
    field(page, "Question").select_option(index=1)
    assert [row["code"] for row in table(page)] == ["17007010601"]


def test_a_publisher_gets_every_cell_and_a_threshold_stays_with_the_job(page, open_server, tmp_path):
    text = "town,age,count\neast,adult,120\neast,child,50\nwest,adult,300\nwest,child,1\n"
    page.goto(open_server.url)
    drop(page, saved(tmp_path, "own table.csv", text))
    describe_laplace(page)
    field(page, "Test if it is above").fill("50")
    run(page)
    assert [row["Published"] for row in table(page)] == ["120", "50", "300", "1"]

    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.locator(".jobs li").first).to_contain_text("above 50?")
    page.get_by_role("link", name="own table.csv").click()
    assert [row["Above 50?"] for row in table(page)] == ["above", "too close to tell", "above", "not above"]
    assert list(pd.read_csv(download(page, "CSV"))["above_threshold"]) == ["yes", "unclear", "yes", "no"]
    assert (
        "here: 2 surely, 1 too close to tell, and 1 not." in download(page, "Download the report").read_text()
    )
    field(page, "Is it above this number?").fill("200")
    expect(page.get_by_text("This threshold is not part of the job")).to_be_visible()
    sheet = pd.read_excel(download(page, "Excel"))
    assert list(sheet["above_threshold"]) == ["no", "no", "yes", "no"]
    field(page, "Is it above this number?").fill("")
    expect(page.locator(".tested")).to_have_count(0)
    assert "above_threshold" not in pd.read_csv(download(page, "CSV"))


@pytest.fixture(scope="module")
def counties(open_server):
    """The share of each of the nation's counties that is Hispanic, and its people by origin and age."""
    counts = pd.read_csv(shared("data/us_county_2010.csv.gz"), dtype=str).drop(columns="race")
    spec = {
        "levels": ["state", "county"],
        "attributes": [{"name": "hispanic"}, {"name": "voting_age"}],
        "duplicates": "add",
        "mechanism": {"type": "independent", "noise": "geometric", "scale": 9, "nonnegative": True},
    }
    files = {
        "spec": json.dumps(spec),
        "counts": counts.to_csv(index=False),
        "geographies": shared("data/us_county_2010.geo.csv.gz").read_bytes(),
    }
    release = open_server.api.expect(201, "POST", "/v1/releases", files=files)
    queries = [
        {"name": "share", "level": "county", "where": {"hispanic": ["hispanic"]}, "share_of": {}},
        {"name": "cells", "level": "county", "by": ["hispanic", "voting_age"]},
    ]
    above = {"share": 0.005, "cells": 100}
    job = {"release_id": release["id"], "queries": queries, "above": above, "keep_replicates": True}
    return f"{open_server.url}/#/jobs/{open_server.api.submit(job | {'replicates': 10})['id']}"


def test_a_search_finds_what_is_shown(page, counties):
    def found(search):
        field(page, "Search").fill(search)
        expect(page).to_have_url(re.compile("search="))
        rows = table(page)
        return [row["code"] for row in rows], page.locator(".table .spread [role=status]").text_content()

    page.goto(counties)
    assert found("IL")[1].endswith("of 102 rows")
    assert found("MI")[1].endswith("of 83 rows")
    assert found("Lake County, MN")[0] == ["27075", "27077", "27125"]
    assert found("O’Brien")[0] == ["19141"]  # noqa: RUF001
    assert found("0500000US17031")[0] == ["17031"]
    surely = page.locator(".tested strong").first.text_content()
    assert found("above")[1].endswith(f"of {surely} rows")


@pytest.mark.parametrize("query", ["share", "cells"])
def test_a_report_holds_the_rows_on_screen_as_they_are_shown(page, counties, query):
    page.goto(f"{counties}?query={query}&search=NE&sort=%2Bvalue")
    shown, count = table(page), 93 * (4 if query == "cells" else 1)
    report = download(page, f"A report of these {count} rows").read_text()
    rows = page.evaluate(REPORT_ROWS, report)
    assert len(rows) == count
    heads = [head for head in shown[0] if head in rows[0]]
    assert {"County", "Margin of error", "90% interval", "Reliability"} < set(heads)
    assert len(heads) == len(shown[0]) - 2  # All but the plot and the code.
    assert [[row[head] for head in heads] for row in rows[:15]] == [
        [row[head] for head in heads] for row in shown
    ]
    assert shown[0]["County"].endswith("County, Nebraska")
    if query == "share":
        alone = page.context.new_page()
        alone.set_content(report)
        check_screen(alone, "report")


def test_the_answer_fits_and_a_phone_sorts_and_opens_a_row_in_place(page, counties):
    page.goto(f"{counties}?query=cells")
    table(page)
    for width in (1130, 1280, 800, 390):
        page.set_viewport_size({"width": width, "height": 844})
        page.wait_for_function(
            "box => box.scrollWidth <= box.clientWidth", arg=page.locator(".table .scroll").element_handle()
        )
        expect(page.locator(".estimates .answer").filter(visible=True)).to_have_count(15)
    field(page, "Sort by").select_option(label="Reliability ↑")
    assert {row["Reliability"] for row in table(page)} == {"low"}
    row = page.locator(".estimates tbody tr").nth(1)
    row.click()
    detail = page.get_by_role("region", name="The chosen row")
    expect(page.locator(".opened .bar").first).to_be_attached()
    assert 0 < detail.bounding_box()["y"] - row.bounding_box()["y"] < PHONE["height"] / 4
    check_screen(page, "phone-detail")
    page.set_viewport_size({"width": 1280, "height": 900})
    check_screen(page, "crowded")


def test_a_key_that_may_not_upload_is_told_so(page, keyed_server, tmp_path):
    page.goto(keyed_server.url)
    key = dpvar("keys", "create", "--scope", "read", env=keyed_server.env).stdout.strip()
    page.get_by_label("API key").fill(key)
    button(page, "Sign in").click()
    drop(page, saved(tmp_path, "counts.csv", "town,count\neast,12\n"))
    expect(page.get_by_role("alert").locator("strong")).to_have_text("This is not allowed")


def test_each_setting_that_a_readers_message_names_is_in_the_form(page, open_server, tmp_path):
    sources = "".join(path.read_text() for path in (ROOT / "core/dpvar/read").rglob("*.py"))
    names = sorted(
        set(re.findall(r"`(reading\.\w+|levels|attributes|categories|duplicates|top_level)`", sources))
    )
    notes = {"warnings": [f"`{name}`" for name in names]}
    job = open_server.api.ended(open_server.api.submit({**TOWNS, "replicates": 10}))
    page.route(f"**/v1/jobs/{job['id']}", lambda route: route.fulfill(json=job | notes))
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    expect(page.locator("main > .notice li")).to_have_count(len(names))
    labels = page.locator("main > .notice li").all_text_contents()
    page.goto(f"{open_server.url}/#/")
    drop(page, saved(tmp_path, "odd.csv", "state,town,age,homes,people\na,east,old,1,12\na,west,old,2,30\n"))
    page.get_by_label("TopDown").check()
    page.get_by_text("Change how the file is read", exact=True).click()
    form = page.locator("main label, main legend").all_text_contents()
    assert [label for label in labels if re.search("“(.*)”", label)[1] not in form] == [
        "“Census product”",
        "“Census tables”",
    ]


def test_a_mean_is_called_one_and_a_rate_of_no_events_has_no_typical_error(page, open_server):
    release = {
        "levels": ["town"],
        "sums": [{"name": "income", "bounds": [0, 100_000], "scale": 100_000}],
        "mechanism": {"type": "independent", "noise": "laplace", "scale": 1},
        "counts": [{"town": "east", "count": 1000, "income": 52_000_000}],
        "geographies": [{"town": "east", "deaths": 0}],
    }
    rate = {"numerator": {"column": "deaths"}, "per": 1000, "events": "poisson"}
    asked = {"a": {"mean": "income"}, "b": {"sum": "income"}, "c": {"rate": rate}}
    queries = [{"name": name, "level": "town", **own} for name, own in asked.items()]
    job = open_server.api.submit({"release": release, "queries": queries, "keep_replicates": True})
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    expect(page.locator(".meaning")).to_contain_text("Mean income, by town")
    check_screen(page, "mean")
    field(page, "Question").select_option("b")
    expect(page.locator(".meaning")).to_contain_text("Total income, by town")
    field(page, "Question").select_option("c")
    expect(page.locator(".detail .facts")).to_contain_text(re.compile(r"\(RMSE\)\s*not known"))
    assert float(page.locator(".histogram rect.bar").get_attribute("width").rstrip("%")) < 5
    check_screen(page, "no-events")
    assert ">not known<" in download(page, "Download the report").read_text()
