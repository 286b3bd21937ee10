"""The R package, built and checked as CRAN would, and then run against a real server."""

import os
import re
import shutil
from pathlib import Path

import pytest

import dpvar
from checks import node
from checks.bureau import small_state
from checks.servers.stack import ROOT
from checks.shared import binary
from dpvar_service import examples

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """What the check printed, and an environment in which R finds the package."""
    r, folder = (
        binary("R", "apt-get install r-cran-httr2 r-cran-sf r-cran-tibble"),
        tmp_path_factory.mktemp("r"),
    )
    # An empty repository, so that the check does not look for CRAN.
    (folder / "src/contrib").mkdir(parents=True)
    (folder / "src/contrib/PACKAGES").touch()
    (folder / "profile").write_text(f'options(repos = c(CRAN = "{folder.as_uri()}"))\n')
    env = {name: value for name, value in os.environ.items() if not name.startswith("DPVAR_")}
    env |= {
        "R_PROFILE_USER": str(folder / "profile"),
        "R_PROFILE": str(folder / "profile"),
        "LC_ALL": "C.UTF-8",
    }
    node.run(r, "CMD", "build", ROOT / "sdk/r", cwd=folder, env=env)
    said = node.run(r, "CMD", "check", "--no-manual", *folder.glob("dpvar_*.tar.gz"), cwd=folder, env=env)
    return said, env | {"R_LIBS": str(folder / "dpvar.Rcheck")}


def test_it_passes_r_cmd_check(checked):
    assert "Status: OK" in checked[0], checked[0]


def test_it_runs_against_a_server_and_gives_the_librarys_margins(checked, full_server, tmp_path, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(full_server.mirror))
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(tmp_path / "cache"))
    table = small_state("56").table("140")[::-1].rename(columns={"P2_002N": "latino"})
    table = table.assign(GEOID=table["GEO_ID"].str[9:])[["GEOID", "NAME", "P1_001N", "latino"]]
    table.to_csv(tmp_path / "tracts.csv", index=False)
    dpvar.annotate(table, replicates=25).to_csv(tmp_path / "expected.csv", index=False)
    job = full_server.api.ended(full_server.api.submit(examples.JOB))
    full_server.api.expect(200, "PUT", "/v1/publications/for-r", json={"job_id": job["id"]})
    shutil.copy(Path(__file__).with_name("r_client.R"), tmp_path)
    env = checked[1] | {"DPVAR_URL": full_server.url}
    assert node.run("Rscript", "r_client.R", cwd=tmp_path, env=env) == "done\n"


def test_the_manuals_example_runs(checked, full_server, tmp_path):
    """Of its two blocks, the one that needs no tidycensus."""
    (tmp_path / "main.R").write_text(
        re.findall(r"(?s)```r\n(.*?)```", (ROOT / "docs/clients.md").read_text())[-1]
    )
    said = node.run("Rscript", "main.R", cwd=tmp_path, env=checked[1] | {"DPVAR_URL": full_server.url})
    assert re.search(r"001 +1379 +\d.*\n.*003 +17 +\d", said)
    assert "1396" in said
