"""The code in docs/clients.md and docs/portal.md runs as it is printed, but for the server's port."""

import os
import re
import shutil

import pandas as pd
import pytest

from tests.clients import node
from tests.servers.stack import ROOT
from tests.shared import binary

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("DPVAR_")}


def blocks(page, language, server):
    text = (ROOT / "docs" / page).read_text().replace("http://127.0.0.1:8000", server.url)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_python(open_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DPVAR_KEY", raising=False)
    names = {}
    exec("\n".join(blocks("clients.md", "python", open_server)), names)
    assert list(names["frame"]["geography"]) == ["001", "001", "003", "003"]
    assert list(names["total"]["value"]) == [1396]
    assert len(pd.read_csv("estimates.csv")) == 4


def test_typescript(open_server, tmp_path):
    node.bundle_sdk(tmp_path / "client.mjs")
    (code,) = blocks("clients.md", "js", open_server)
    (tmp_path / "main.mjs").write_text(code.replace('"dpvar-client"', '"./client.mjs"'))
    assert re.fullmatch(r"001 1,379 ± [\d.]+\n003 17 ± [\d.]+\n", node.run("node", "main.mjs", cwd=tmp_path))


def test_the_portals_steps(open_server, tmp_path):
    binary("jq", "apt-get install jq curl")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert node.run("sh", "-ec", blocks("portal.md", "sh", open_server)[1], cwd=tmp_path) == '"succeeded"\n'
    page = (tmp_path / "build/portal/index.html").read_text()
    job, token = re.search(r'data-job="(.+?)" data-token="(.+?)"', page).groups()
    open_server.client(token).expect(
        200, "POST", f"/v1/jobs/{job}/queries", json={"queries": [{"name": "all"}]}
    )


@pytest.mark.slow
def test_r(open_server, tmp_path):
    rscript = binary("Rscript", "apt-get install r-cran-httr2 r-cran-jsonlite")
    (code,) = blocks("portal.md", "r", open_server)
    (tmp_path / "recipe.R").write_text(code)
    assert re.search(
        r"001 +1379 +\d.*\n.*003 +17 +\d", node.run(rscript, "recipe.R", cwd=tmp_path, env=ENVIRONMENT)
    )
