"""Draw Cook County's 1,332 tracts in the console, against shpjs and Leaflet used as their manuals show.

    python -m benchmarks.console_map

Each time runs from choosing the zipped shapefile to the first frame that shows it, in headless Chromium.
The median of five counts. It needs `npm ci --prefix web`.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from checks.console import QUIET, cook_tracts
from checks.node import WEB
from checks.servers.stack import Stack
from checks.shared import binary, shared

TARGET_SECONDS = 2
REPEATS = 5
STOPWATCH = """(drawn) => {
    window.seconds = new Promise((done) => addEventListener("change", ({ timeStamp }) => {
        const stop = () => done(performance.now() - timeStamp);
        const after = () => requestAnimationFrame(() => setTimeout(stop));
        const look = () => document.querySelector(drawn) ? after() : requestAnimationFrame(look);
        look();
    }, true)).then((milliseconds) => milliseconds / 1000);
}"""
PEER = """() => document.querySelector("input").onchange = async ({ target }) => {
    const layer = L.geoJSON(await shp(await target.files[0].arrayBuffer()));
    layer.addTo(L.map(document.querySelector("div")).fitBounds(layer.getBounds()));
}"""


def timed(page: Page, drawn: str) -> float:
    page.evaluate(STOPWATCH, drawn)
    page.locator(".map input[type=file]").set_input_files(shared("data/boundaries/tl_2020_17031_tract20.zip"))
    return float(page.evaluate("seconds"))


def console(page: Page, url: str) -> float:
    page.goto(url)
    page.locator("rect.bar").first.wait_for()
    seconds = timed(page, ".legend")
    assert page.locator(".joined").inner_text().startswith("1,332 of 1,332")
    return seconds


def peer(page: Page) -> float:
    page.set_content('<p class="map"><input type="file"></p><div style="width: 460px; height: 400px"></div>')
    page.add_style_tag(path=WEB / "node_modules/leaflet/dist/leaflet.css")
    for script in ("leaflet/dist/leaflet.js", "shpjs/dist/shp.js"):
        page.add_script_tag(path=WEB / "node_modules" / script)
    page.evaluate(PEER)
    return timed(page, "svg path.leaflet-interactive")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Stack(Path(name)) as stack, sync_playwright() as playwright:
        stack.serve(workers=1)
        spec = '{"mechanism": {"type": "preset", "name": "census-2020-pl94"}}'
        files = {"spec": spec, "counts": cook_tracts(Path(name))[1].read_bytes()}
        release = stack.api.expect(201, "POST", "/v1/releases", files=files)
        queries = [{"name": "Asian alone", "level": "tract", "groups": ["asian_alone"]}]
        job = {"release_id": release["id"], "queries": queries, "replicates": 10, "keep_replicates": True}
        url = f"{stack.url}/#/jobs/{stack.api.ended(stack.api.submit(job))['id']}"
        chromium = binary("chromium", "apt-get install chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        pairs = []
        for _ in range(REPEATS):
            with browser.new_context() as context:
                pairs.append((console(context.new_page(), url), peer(context.new_page())))
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"The console             {ours:5.2f} s   target: under {TARGET_SECONDS} s")
    print(f"shpjs and Leaflet alone {theirs:5.2f} s")
    print(f"The console over them   {ours / theirs:5.2f}")
    if ours >= TARGET_SECONDS:
        sys.exit("The target was not met.")


if __name__ == "__main__":
    main()
