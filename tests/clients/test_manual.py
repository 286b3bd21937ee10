"""The code in docs/clients.md runs as it is printed, but for the server's port."""

import re

import pandas as pd

from checks import node
from checks.servers.stack import ROOT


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
