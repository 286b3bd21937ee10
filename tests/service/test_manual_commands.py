"""The manual's shell commands run as they are printed, on small files of the names that they use."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from checks.bureau import publish, small_state
from checks.servers.stack import ROOT, TOWNS, Stack, dpvar, environment
from checks.shared import binary, shared

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page, starting):
    text = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    found = [line for line in text.splitlines() if line.startswith(starting)]
    assert found
    return found


def shell(line, folder, **variables):
    env = (
        environment() | variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    )
    env |= {"no_proxy": "*"}
    done = subprocess.run(["sh", "-ec", line], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, (line, done.stderr)
    return done.stdout


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert dpvar("simulate", tmp_path / "examples/towns.json", "-o", tmp_path).returncode == 0
    (tmp_path / "counts.csv.gz").write_bytes(gzip.compress((tmp_path / "counts.csv").read_bytes()))
    release = json.loads((tmp_path / "spec.json").rename(tmp_path / "release.json").read_text())
    (tmp_path / "job.json").write_text(json.dumps({"release": release}))
    (tmp_path / "study.json").write_text(json.dumps({"release": release, "releases": 1}))
    return tmp_path


@pytest.mark.slow
def test_the_readme_goes_from_a_census_download_to_errors(tmp_path):
    shutil.copy(shared("data/formats/DECENNIALPL2020.P1-Data.csv"), tmp_path)
    for line in commands("README.md", ("dpvar inspect", "dpvar estimate")):
        assert line.split(" -o ")[0] in (ROOT / "docs/cli.md").read_text()
        shell(line, tmp_path)
    assert "std_error" in (tmp_path / "errors.csv").read_text().splitlines()[0]


@pytest.mark.slow
def test_the_census_by_name(tmp_path):
    """On a made-up Wyoming, which has an Oak Park too."""
    publish(tmp_path, "56", small_state().zip())
    small_state().table("140").filter(regex="GEO_ID|P1_00").to_csv(tmp_path / "mine.csv", index=False)
    starts = ("dpvar census", "dpvar annotate", "dpvar cache")
    for line in dict.fromkeys(commands("README.md", starts) + commands("docs/census.md", starts)):
        own = line.replace("IL", "WY").replace("Cook", "Alder")
        shell(own, tmp_path, DPVAR_CENSUS_URL=str(tmp_path), DPVAR_CACHE_DIR=str(tmp_path))
    assert "P1_002N_moe" in (tmp_path / "margins.csv").read_text()


@pytest.mark.slow
def test_the_command_lines_page(folder):
    starts = ("dpvar estimate job.json --counts counts", "dpvar simulate", "dpvar keys create")
    for line in commands("docs/cli.md", starts) + commands("docs/studies.md", "dpvar study"):
        shell(line, folder)
    assert all((folder / name).stat().st_size for name in ("errors.csv", "release/counts.csv", "report.html"))


@pytest.mark.slow
def test_the_curl_commands(folder):
    binary("curl", "apt-get install curl")
    binary("jq", "apt-get install jq")
    (folder / "study.json").write_text(json.dumps({"release": TOWNS["release"], "releases": 1}))
    small_state().table("050").filter(regex="GEO_ID|P1_001").to_csv(folder / "mine.csv", index=False)
    with Stack(folder / "server", census_url=publish(folder, "56", small_state().zip())) as stack:
        stack.serve(workers=1)
        job = ""
        for line in commands("docs/studies.md", "curl") + commands("docs/api.md", "curl"):
            line = line.replace("localhost:8000", stack.url).replace("curl", "curl --fail-with-body", 1)
            reply = shell(line.replace('IL"', 'WY"'), folder, JOB=job)
            if "--json" in line or "/census/" in line:
                ended = stack.api.ended(json.loads(reply))
                job = ended["id"]
                assert ended["status"] == "succeeded", ended


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
