"""docs/portal.md and its example, as they are printed but for the server's port; and "Try it out"."""

import json
import re
import socket

import pytest
from playwright.sync_api import expect

from checks import node
from checks.bureau import small_state
from checks.servers.infrastructure import free_port
from checks.servers.stack import ROOT
from checks.shared import binary
from dpvar_service import examples

pytestmark = pytest.mark.slow

MANUAL, PRINTED = (ROOT / "docs/portal.md").read_text(), "http://127.0.0.1:8000"


def test_from_a_states_name_to_a_live_page_and_through_a_correction(full_server, site, page):
    binary("jq", "apt-get install jq curl")
    _, first, correction = re.findall(r"(?s)```sh\n(.*?)```", MANUAL.replace(PRINTED, full_server.url))

    def shown_after(script):
        job = node.run("sh", "-ec", script, cwd=site.folder).strip()
        page.context.new_cdp_session(page).send("Network.clearBrowserCache")  # In place of a minute's wait.
        page.goto(f"{site.url}/site/")
        loaded = page.wait_for_function("window.loaded").json_value()
        row = loaded["row"]
        expect(page.locator("[part=value]")).to_have_text(f"{small_state('56').table('050')['P2_002N'][0]:,}")
        expect(page.locator("[part=note]")).to_contain_text(f"{row['lower']:,} to {row['upper']:,}")
        assert loaded["job"] == job
        return full_server.api.expect(200, "GET", f"/v1/jobs/{job}")["result"]["replicates"]

    page.add_init_script("addEventListener('dpvar-load', ({ detail }) => (window.loaded = detail))")
    assert shown_after(first) == 100
    assert shown_after(first[: first.index("publish '")] + correction) == 200


@pytest.mark.parametrize("hangs", [False, True], ids=["down", "hung"])
def test_the_pages_read_whole_with_no_server(site, page, hangs):
    snippet = re.search(r"(?s)<<END\n(.*?)END", MANUAL)[1].replace("$URL", PRINTED)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1] if hangs else free_port()}"
        for html, words in (
            (snippet, "Hispanic residents: not available"),
            ((ROOT / "examples/portal.html").read_text(), "Alder, which has 5,277 residents"),
        ):
            (site.folder / "alone.html").write_text(html.replace(PRINTED, url))
            page.goto(f"{site.url}/alone.html?{len(html)}", wait_until="domcontentloaded", timeout=10_000)
            expect(page.locator("body")).to_contain_text(words)
            assert all(page.locator("dpvar-estimate").all_inner_texts())


@pytest.mark.parametrize("name", ["create_release", "inspect_upload"])
def test_try_it_out_uploads_a_file(full_server, page, tmp_path, name):
    (tmp_path / "counts.csv").write_text("town,age,count\neast,child,310\nwest,adult,14\n")
    page.goto(f"{full_server.url}/docs")
    block = page.locator(f"#operations-releases-{name}")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    block.get_by_label("Request content type").select_option("multipart/form-data")
    if name == "create_release":
        assert json.loads(block.locator("textarea").input_value())["name"] == examples.RELEASE["name"]
    block.locator("tr[data-property-name=counts] input[type=file]").set_input_files(tmp_path / "counts.csv")
    with page.expect_response(lambda reply: reply.request.method == "POST") as reply:
        block.get_by_role("button", name="Execute").click()
    assert reply.value.json().get("total") == 324, reply.value.text()
