"""The console's map, on real boundaries."""

import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from checks.console import button, check_screen, cook_tracts, download, drop, field, run, saved, table
from checks.shared import shared

pytestmark = pytest.mark.slow

COOK, GUERNSEY = "data/boundaries/tl_2020_17031_tract20.zip", "data/boundaries/guernsey_tract10.geojson"
PIXELS = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const opaque = [...new Set(new Uint32Array(data.buffer))].filter((p) => p >>> 24 === 255);
    return opaque.map((p) => `rgb(${p & 255}, ${p >> 8 & 255}, ${p >> 16 & 255})`);
}"""


def legend(page):
    texts = page.locator(".legend li").all_text_contents()
    return {
        label: int(n.replace(",", ""))
        for label, n in (re.fullmatch(r"(.*) \((.*)\)", t).groups() for t in texts)
    }


def test_cooks_tracts_from_the_bureaus_file_to_a_map(page, open_server, tmp_path):
    tracts, file = cook_tracts(tmp_path)
    page.goto(open_server.url)
    drop(page, file)
    expect(page.get_by_role("group", name="Are these all the tracts of the county?")).to_be_visible()
    page.get_by_label("Yes, of the county").check()
    field(page, "Who").select_option(label="Asian alone")
    check_screen(page, "whole-county")
    run(page, replicates=10)
    drop(page, shared(COOK), on=".map .drop")
    expect(page.locator(".joined")).to_contain_text("1,332 of 1,332 shapes")
    check_screen(page, "map")

    asian, classes = tracts["P0010006"].astype(int), legend(page)
    rows = pd.read_csv(download(page, "CSV"))
    assert classes.pop("Hatched: unreliable") == sum(~rows["reliability"].isin(["high", "medium"])) > 0
    limits = [int(label.split()[0].replace(",", "")) for label in list(classes)[1:]]
    assert list(classes.values()) == list(
        pd.cut(asian, [0, *limits, 10**6], right=False).value_counts(sort=False)
    )
    swatches = page.locator(".swatch:not(.hatched)").evaluate_all(
        "all => all.map((s) => s.style.backgroundColor)"
    )
    assert set(swatches) <= set(page.locator(".canvas canvas").evaluate(PIXELS))

    button(page.locator(".map"), "Reliability").click()
    expect(page.locator(".legend")).to_contain_text("High")
    assert legend(page)["High"] == sum(rows["reliability"] == "high")
    button(page, "Margin").click()
    expect(page.locator(".map")).to_contain_text("on its longer side")
    margins = list(legend(page).values())[:-1]
    # Only rows that tie may make a class much larger than a fifth.
    assert max(margins) <= max(rows["moe"].value_counts().max(), 0.3 * len(rows)) + 0.1 * len(rows)
    assert len(margins) >= min(rows["moe"].nunique(), 4)
    check_screen(page, "map-margins")

    page.locator(".canvas").click()
    expect(page.get_by_text("1 to 15 of")).to_have_count(0)
    geoid = page.locator(".chosen .code").text_content()
    expect(page.locator(".pointed")).to_contain_text(f"{tracts['NAME'][geoid]}: {asian[geoid]:,} ")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".chosen .code")).not_to_have_text(geoid)
    north = tracts["INTPTLAT"].astype(float)
    assert 0 < north[page.locator(".chosen .code").text_content()] - north[geoid] < 0.05
    field(page, "Search").fill(asian.idxmax())
    page.mouse.move(0, 0)
    expect(page.locator(".pointed")).to_contain_text(f": {asian.max():,} ")


def test_geojson_joins_and_says_what_did_not(page, open_server, tmp_path):
    counts = pd.read_csv(shared("data/dp_guernsey_oh_ppmf_2010.csv.gz"), dtype=str).astype({"count": int})
    counts = counts.groupby(["state", "county", "tract"], as_index=False)["count"].sum()
    release = {
        "levels": ["state", "county", "tract"],
        "mechanism": {"type": "independent", "noise": "laplace", "scale": 2},
        "counts": counts[1:].to_dict("records"),
    }
    job = open_server.api.submit({"release": release, "queries": [{"name": "people", "level": "tract"}]})
    page.goto(f"{open_server.url}/#/jobs/{job['id']}")
    drop(page, saved(tmp_path, "notes.json", json.dumps({"type": "Topology"})), on=".map .drop")
    expect(page.get_by_role("alert")).to_contain_text('"notes.json" could not be read as GeoJSON')
    drop(page, shared(COOK), on=".map .drop")
    expect(page.locator(".joined")).to_contain_text("0 of 1,332 shapes")
    expect(page.locator(".canvas")).to_have_count(0)
    page.get_by_label("Change boundaries").set_input_files(shared(GUERNSEY))
    expect(page.locator(".joined")).to_contain_text("9 of 10 shapes")
    expect(page.locator(".joined")).to_contain_text(f"1 did not, such as 39059{counts['tract'][0]}")
    assert sum(legend(page).values()) == len(table(page)) == 9
    check_screen(page, "map-part")
