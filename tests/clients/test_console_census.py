"""The console on the Census Bureau's own files. Expected figures are read from those files here."""

import csv
import gzip
import json
import re
from collections import Counter

import pandas as pd
import pytest
from playwright.sync_api import expect

from checks import node
from checks.console import (
    PHONE,
    button,
    check_screen,
    download,
    drop,
    field,
    job_shown,
    reach,
    run,
    saved,
    table,
)
from checks.shared import binary, shared

pytestmark = pytest.mark.slow

RHODE_ISLAND = "data/formats/pl_legacy_ri2018"


@pytest.fixture(scope="module")
def blocks():
    """Rhode Island's blocks, by the positions in the Bureau's record layout."""

    def segment(name, record):
        path = shared(f"{RHODE_ISLAND}/ri{name}2018_2020Style.pl")
        return pd.read_csv(path, sep="|", header=None, dtype=str, encoding="latin-1").set_index(record)

    header, first, second = segment("geo", 7), segment("00001", 4), segment("00002", 4)
    black = [4, 11, 16, 17, 18, 19, 27, 28, 29, 30, *range(37, 43), *range(48, 54), *range(58, 62)]
    black += [64, 65, 66, 67, 69, 71]
    found = pd.DataFrame(
        {
            "people": first[5],
            "adults": second[5],
            "hispanic_adults": second[77],
            "any_black_adults": second[[4 + line for line in black]].astype(int).sum(axis=1),
        }
    ).astype(int)
    return found.set_index(header.loc[found.index, 9])[(header.loc[found.index, 2] == "750").to_numpy()]


def tracts(blocks):
    return blocks.groupby(blocks.index.str[:11]).sum()


def percents(rows):
    return {row["code"]: float(row["Share"].rstrip("%")) for row in rows}


def shares(areas, column):
    return pytest.approx((100 * areas[column] / areas["adults"]).to_dict(), abs=0.051)


def test_a_share_of_adults_is_of_adults_and_says_so(page, open_server, blocks):
    page.goto(open_server.url)
    check_screen(page, "start")
    drop(page, shared(RHODE_ISLAND))
    expect(page.get_by_text("29,225 people in 569 blocks")).to_be_visible()
    expect(page.locator(".assumed")).to_contain_text("only a part of the county")
    expect(page.get_by_role("radio")).to_have_count(0)
    field(page, "For each").select_option("level:tract")
    field(page, "Estimate").select_option("share")
    page.get_by_text("Count only some categories").click()
    field(page, "18 and over").check()
    field(page, "Hispanic or Latino").check()
    field(page, "Test if it is above, in percent").fill("50.8")
    button(page, "Add a question").click()
    second = page.get_by_role("group", name="Question 2")
    field(second, "Estimate").select_option("share")
    field(second, "Who").select_option(label="Black alone or in combination")
    field(second, "Out of").select_option(label="Adults (18 and over)")
    check_screen(page, "census-form")
    run(page)

    expect(page.locator(".tested")).to_have_text("Above 50.8%: 4 surely, 1 too close to tell, and 2 not.")
    rows = table(page)
    assert percents(rows) == shares(tracts(blocks), "hispanic_adults")
    assert (rows[1]["Tract"], round(percents(rows)["44007000102"], 1)) == ("Census Tract 1.02", 50.9)
    assert [row["Above 50.8%?"] for row in rows[:3]] == ["not above", "too close to tell", "above"]
    expect(page.locator(".meaning")).to_contain_text("Denominator: adults (18 and over), in the same tract.")
    file = pd.read_csv(download(page, "CSV"))[:7]
    margins = [float(re.fullmatch(r"± ([\d.]+) pts", row["Margin of error"])[1]) for row in rows]
    assert margins == pytest.approx(list(50 * (file["upper"] - file["lower"])), abs=0.02, rel=0.1)
    assert "Census Tract 1.02" in download(page, "Download the report").read_text()
    expect(page.locator("figcaption")).to_contain_text("interval for the true figure")
    expect(page.locator(".glossary")).to_contain_text("root mean squared error")
    check_screen(page, "results")
    labels = page.locator(".estimates .axis text").evaluate_all(
        "texts => texts.map((text) => text.getBoundingClientRect()).flatMap((box) => [box.left, box.right])"
    )
    assert len(labels) > 2
    assert labels == sorted(labels)

    field(page, "Question").select_option(index=1)
    assert percents(table(page)) == shares(tracts(blocks), "any_black_adults")
    page.set_viewport_size(PHONE)
    expect(page.locator(".margin").first).to_be_visible()
    assert page.locator(".table .scroll").evaluate("table => table.scrollWidth - table.clientWidth") == 0


def test_a_dropped_plan_is_summarised_and_compared(page, open_server, blocks, tmp_path):
    plans = {
        "plan.csv": blocks.index.str[8].astype(int) % 3 + 1,
        "other.csv": blocks.index.str[8].astype(int) // 3 + 1,
    }
    for name, districts in plans.items():
        pd.DataFrame({"GEOID20": blocks.index, "District": districts}).to_csv(tmp_path / name, index=False)
    own, other = (blocks.groupby(districts.astype(str)).sum() for districts in plans.values())
    page.goto(open_server.url)
    drop(page, *shared(RHODE_ISLAND).iterdir())
    drop(page, tmp_path / "plan.csv", on="[data-field=plan]")
    expect(field(page, "For each")).to_have_value("plan:districts")
    field(page, "Name").fill("Residents")
    run(page)

    def column(i):
        texts = page.locator(f".districts tbody td:nth-of-type({i}) .value").all_text_contents()
        return [float(text.replace(",", "").rstrip("%")) for text in texts]

    expect(page.locator(".districts tbody tr")).to_have_count(3)
    assert column(1) == list(own["people"])
    assert column(2) == pytest.approx(list(100 * (own["people"] / own["people"].mean() - 1)), abs=0.051)
    majorities = page.locator(".majorities tr", has=page.get_by_text("Hispanic or Latino", exact=True))
    expect(majorities.locator("td").first).to_have_text(str(sum(2 * own["hispanic_adults"] > own["adults"])))
    assert [row["Published"] for row in table(page)] == [f"{people:,}" for people in own["people"]]
    assert f"{own['people'].iloc[0]:,}" in download(page, "Download the plan's report").read_text()

    page.get_by_label("Choose a second plan").set_input_files(tmp_path / "other.csv")
    expect(button(page, "Second plan")).to_be_visible()
    check_screen(page, "districts")
    button(page, "First less second").click()
    assert column(1) == list(own["people"] - other["people"])


def test_microdata_gives_each_block_and_takes_more_questions_as_json(page, open_server, tmp_path):
    # Without its VINTAGE, this demonstration release is laid out as 2020's microdata is.
    source = tmp_path / "microdata.csv.gz"
    persons = pd.read_csv(shared("data/formats/ppmf_perry_al.csv.gz"), dtype=str)
    persons.drop(columns="VINTAGE").to_csv(source, index=False)
    with gzip.open(source, "rt") as file:
        people = Counter(
            f"01105{int(p.get('TABTRACT') or p['TABTRACTCE']):06}{p['TABBLK']}" for p in csv.DictReader(file)
        )
    page.goto(open_server.url)
    drop(page, source)
    expect(page.locator(".recognised")).to_contain_text("PPMF")
    page.get_by_label("Yes, of the county").check()
    run(page, replicates=10)
    expect(page.get_by_text("1 to 15 of 511 rows")).to_be_visible()
    rows = pd.read_csv(download(page, "CSV"), dtype={"geoid": str})
    assert dict(zip(rows["geoid"], rows["value"], strict=True)) == people
    [(largest, count)] = people.most_common(1)
    field(page, "Search").fill(largest)
    assert [(row["code"], row["Published"]) for row in table(page)] == [(largest, f"{count:,}")]

    first = job_shown(page)
    page.get_by_role("link", name="Ask more questions").click()
    button(page, "Write it as JSON").click()
    field(page, "The query, as JSON").fill('{"name": "all", "level": "county"}')
    check_screen(page, "more-questions")
    run(page, replicates=10)
    assert [row["Published"] for row in table(page)] == ["10,588"]
    expect(page.locator(".estimates")).not_to_contain_text("incomplete")

    page.get_by_role("link", name="Jobs").click()
    entries = page.locator(".jobs li", has_text=source.name)
    expect(entries.locator("a + p")).to_have_text(["all", "Population by block"])
    check_screen(page, "jobs")
    entries.last.get_by_role("button", name="Delete the job").click()
    check_screen(page, "delete")
    button(page, "Delete for good").click()
    expect(entries).to_have_count(1)
    open_server.api.expect(404, "GET", f"/v1/jobs/{first}")


def test_a_table_of_adults_is_not_called_the_population(page, open_server):
    page.goto(open_server.url)
    drop(page, shared("cases/15-voting-age-or-some-lines-only/p3.csv"))
    expect(page.locator(".sentence")).to_have_text("All whom the file counts, by county")
    page.get_by_text("Change how the file is read", exact=True).click()
    field(page, "Census product").select_option("dhc")
    expect(page.locator(".sentence")).to_have_text("Population by county")
    button(page, "These are not 2020 Census counts").click()
    expect(page.get_by_role("group", name="Whose noise")).to_be_visible()


def test_the_main_path_needs_only_a_keyboard(page, open_server, blocks):
    page.goto(open_server.url)
    with page.expect_file_chooser() as chooser:
        reach(page, page.get_by_label("Choose files"))
        page.keyboard.press("Space")
    chooser.value.set_files(list(shared(RHODE_ISLAND).iterdir()))
    reach(page, field(page, "For each"))
    page.keyboard.type("tract")
    reach(page, page.get_by_text("Settings of the run"))
    page.keyboard.press("Enter")
    reach(page, field(page, "Replicates"))
    page.keyboard.type("10\n")
    reach(page, button(page, "Published"))
    page.keyboard.press("Enter")
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Published")
    rows = table(page)
    assert [row["code"] for row in rows] == list(tracts(blocks).sort_values("people").index)
    reach(page, button(page, rows[2]["Tract"]))
    page.keyboard.press("Enter")
    expect(page.locator(".detail h2")).to_have_text(rows[2]["Tract"])
    reach(page, button(page, "Delete this job"))
    page.keyboard.press("Enter")
    reach(page, button(page, "Delete for good"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Jobs and studies")).to_be_visible()


def test_the_main_path_in_firefox(open_server, blocks, tmp_path):
    firefox = binary("firefox-esr", "apt-get install firefox-esr")
    files = [squares(tmp_path, tracts(blocks).index), *shared(RHODE_ISLAND).iterdir()]
    seen = json.loads(
        node.run("node", "firefox.js", firefox, open_server.url, *files, cwd=node.installed(node.WEB))
    )
    rows = [{"code": code, "Share": share} for code, share in zip(seen["codes"], seen["shares"], strict=True)]
    assert percents(rows) == shares(tracts(blocks), "hispanic_adults")
    assert seen["joined"][0].startswith("7 of 7 shapes")
    assert (seen["chosen"], seen["faults"]) == (["Census Tract 3"], [])


def squares(folder, geoids):
    """Made-up boundaries, in a row from west to east."""
    features = [
        {
            "type": "Feature",
            "properties": {"GEOID": geoid},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]]],
            },
        }
        for x, geoid in enumerate(geoids)
    ]
    return saved(folder, "squares.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
