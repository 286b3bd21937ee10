"""Working the console as a user does. Set DPVAR_TEST_SCREENS to a folder to keep a picture of each screen."""

import os

import pandas as pd
from playwright.sync_api import expect

from checks import node
from checks.shared import shared

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]

PHONE = {"width": 390, "height": 844}
_CELLS = """(table) => {
    const heads = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    const text = (cell) => (cell.querySelector("button, .value") ?? cell.firstChild)?.textContent;
    return [...table.querySelectorAll("tbody > tr:not(.opened)")].map((row) => ({
        ...Object.fromEntries([...row.cells].map((cell, i) => [heads[i], text(cell)])),
        code: row.querySelector(".code").textContent,
    }));
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True).filter(visible=True)


def reach(page, control):
    """By the Tab key."""
    expect(control).to_be_attached()
    for _ in range(80):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {control}")


def drop(page, *paths, on=".drop"):
    """Through the browser's own input, so that a folder is a folder."""
    zone = page.locator(on).filter(visible=True).first
    zone.wait_for()
    # What is loading above it would move it.
    expect(page.get_by_text("Loading…", exact=True).filter(visible=True)).to_have_count(0)
    zone.scroll_into_view_if_needed()
    box, session = zone.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def run(page, replicates=20, seed=1):
    if not field(page, "Replicates").count():
        page.get_by_text("Settings of the run").filter(visible=True).click()
    field(page, "Replicates").fill(str(replicates))
    field(page, "Seed").fill(str(seed))
    button(page, "Get the margins of error").click()


def table(page):
    """Each row by its headings, once the rows are those last asked for."""
    expect(page.get_by_role("region", name="Estimates")).to_have_attribute("aria-busy", "false")
    return page.locator(".estimates").evaluate(_CELLS)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_text(name, exact=True).click()
    return started.value.path()


def job_shown(page):
    return page.url.partition("?")[0].rpartition("/")[2]


def check_screen(page, name):
    """Accessible, and no wider than the screen, on a desktop and on a phone."""
    expect(page.locator(".busy").filter(visible=True)).to_have_count(0)
    for size in (PHONE, page.viewport_size):
        page.set_viewport_size(size)
        assert node.accessibility_faults(page) == []
        if folder := os.environ.get("DPVAR_TEST_SCREENS"):
            page.screenshot(path=f"{folder}/{name}-{size['width']}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def cook_tracts(folder):
    """Cook County's rows of the 2020 redistricting file, and a file of them."""
    rows = pd.read_csv(shared("data/formats/il2020_pl_tract_wide.csv.gz"), dtype=str, keep_default_na=False)
    rows = rows[rows["COUNTY"] == "031"]
    rows.to_csv(folder / "Cook County 2020.csv", index=False)
    return rows.set_index("GEOCODE"), folder / "Cook County 2020.csv"
