import functools
import http.server
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from checks.console import QUIET
from checks.servers.stack import TOWNS, Stack, dpvar
from checks.shared import binary
from tests.clients.portal import full_server  # noqa: F401


@pytest.fixture(scope="session")
def open_server(tmp_path_factory):
    """With no keys, as on a laptop."""
    with Stack(tmp_path_factory.mktemp("open"), faulty=True) as stack:
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        yield stack


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A second origin, which serves the files in its `folder`."""

    class Files(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    folder = tmp_path_factory.mktemp("site")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Files, directory=folder)
    ) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory, site):
    """As behind a portal: `key` opens it, and `job` is the towns' example with its replicates kept."""
    with Stack(tmp_path_factory.mktemp("keyed"), cors_origins=site.url) as stack:
        stack.key = dpvar("keys", "create", env=stack.env).stdout.strip()
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        stack.api = stack.client(stack.key)
        stack.job = stack.api.ended(stack.api.submit({**TOWNS, "keep_replicates": True}))
        yield stack


# Not for the session, since Playwright's event loop would stop other modules from running their own.
@pytest.fixture(scope="module")
def browser():
    chromium = binary("chromium", "apt-get install chromium")
    expect.set_options(timeout=45_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails on an uncaught error, a dialog, a breach of the CSP or a request that leaves loopback."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-US") as context:
        context.set_default_timeout(45_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert faults == []
