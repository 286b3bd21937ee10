"""Both clients, installed outside the checkout, run the main job through a restart of the server."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

import dpvar
from checks import node
from checks.servers.infrastructure import eventually
from checks.servers.stack import ROOT, Stack
from checks.shared import shared

pytestmark = pytest.mark.slow

FIELDS = ["query", "geography", "value", "variance", "lower", "upper"]
PYTHON = f"""
import importlib.util, json, sys
from dpvar_client import Client

assert not any(map(importlib.util.find_spec, ["dpvar", "numpy", "scipy", "numba", "pyarrow", "pydantic"]))
url, job, counts, geographies = sys.argv[1:]
with Client(url, retry_for=200) as client:
    report = lambda job: print(job["status"], flush=True)
    frame = client.estimate(json.loads(job), counts, geographies, progress=report)
frame.select({FIELDS}).write_json("rows.json")
"""
TYPESCRIPT = f"""
import {{ openAsBlob, writeFileSync }} from "node:fs";
import {{ Client, type types }} from "dpvar-client";

const [url, job, counts, geographies] = process.argv.slice(2);
const {{ rows }} = await new Client({{ url, retryFor: 200 }}).estimate(JSON.parse(job) as types.JobSpec, {{
  counts: await openAsBlob(counts),
  geographies: await openAsBlob(geographies),
  onProgress: ({{ status }}) => console.log(status),
}});
writeFileSync("rows.json", JSON.stringify(rows, {FIELDS}));
"""


def install_python(folder):
    shutil.copytree(ROOT / "sdk/python", folder / "source")
    node.run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile"]
    node.run(*pip, "-c", ROOT / "requirements.lock", "./source[polars]", cwd=folder)
    shutil.rmtree(folder / "source")
    return [folder / "env/bin/python", "-I", "-c", PYTHON]


def install_typescript(folder):
    source = shutil.copytree(
        node.SDK, folder / "source", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    (source / "node_modules").symlink_to(node.installed(node.SDK) / "node_modules")
    archive = node.run("npm", "pack", "--silent", "--pack-destination", folder, cwd=source).split()[-1]
    shutil.rmtree(source)
    (folder / "package.json").write_text('{"type": "module"}')
    node.run("npm", "install", "--offline", "--no-audit", f"./{archive}", cwd=folder)
    (folder / "main.ts").write_text(TYPESCRIPT)
    modules = node.installed(node.WEB) / "node_modules"
    options = ["--strict", "--module", "nodenext", "--typeRoots", modules / "@types", "--types", "node"]
    node.run(modules / ".bin/tsc", *options, "main.ts", cwd=folder)
    return ["node", "main.js"]


def test_the_main_job_gets_through_a_killed_server(tmp_path):
    job = json.loads(shared("examples/us_counties.json").read_text())
    files = [shared(f"data/us_county_2010{kind}.csv.gz") for kind in ("", ".geo")]
    folders = [tmp_path / "python", tmp_path / "typescript"]
    for folder in folders:
        folder.mkdir()
    commands = [install_python(folders[0]), install_typescript(folders[1])]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DPVAR_")}

    with Stack(tmp_path / "server", faulty=True) as stack, ExitStack() as cleanup:
        stack.fault(job["seed"], "hold", [20])
        clients = []
        # They start before the server does, so their uploads are retried too.
        for command, folder in zip(commands, folders, strict=True):
            log = cleanup.enter_context((folder / "log").open("w"))
            arguments = [*command, stack.url, json.dumps(job), *files]
            clients.append(subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log))
            cleanup.enter_context(clients[-1])
            cleanup.callback(clients[-1].kill)
        server = stack.serve(workers=1)
        stack.struck(job["seed"])
        eventually(
            lambda: all((folder / "log").read_text() for folder in folders), what="both clients to wait"
        )
        stack.kill(server)
        stack.mend(job["seed"])
        assert [client.poll() for client in clients] == [None, None]
        stack.serve(workers=2)
        for client, folder in zip(clients, folders, strict=True):
            assert client.wait(240) == 0, (folder / "log").read_text()
        assert len(stack.api.get("/v1/jobs").json()["jobs"]) == 2

    expected = [{field: row[field] for field in FIELDS} for row in dpvar.estimate(job, *files).rows()]
    assert len(expected) > 25_000
    for folder in folders:
        assert json.loads((folder / "rows.json").read_text()) == expected
