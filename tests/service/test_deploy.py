"""The deployment files, against their schemas and against the command that they run."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import kubernetes_validate
import pytest
import typer.main
import yaml

from checks.servers.stack import ROOT
from checks.shared import binary
from dpvar.limits import Limits
from dpvar.version import __version__
from dpvar_service.cli import app
from dpvar_service.document import document
from dpvar_service.settings import ServiceSettings

DEPLOY = ROOT / "deploy"
SETTINGS = {f"DPVAR_{name.upper()}" for name in (*ServiceSettings.model_fields, *Limits.model_fields)}
OF_THE_CENSUS = {"DPVAR_CENSUS_URL", "DPVAR_CACHE_DIR"}


def check_command(arguments):
    name, *rest = map(str, arguments)
    typer.main.get_command(app).commands[name].make_context(name, rest)


def test_the_compose_file_is_valid():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*check, DEPLOY / "compose.yaml"], check=True)
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    check_command(services["api"]["command"])
    check_command(services["worker"]["command"])
    assert "tmpfs" not in services["api"]
    assert "/tmp" in services["api"]["volumes"]


@pytest.mark.parametrize("name", ["api", "worker"])
def test_the_kubernetes_manifests_are_valid(name):
    deployment, other = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    for resource in (deployment, other):
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    check_command(container["args"])
    probes = [value["httpGet"]["path"] for key, value in container.items() if key.endswith("Probe")]
    assert {path.partition("?")[0] for path in probes} <= document()["paths"].keys()


@pytest.mark.parametrize("name", ["dpvar-api.service", "dpvar-worker.service"])
def test_the_systemd_units_are_valid(name, tmp_path):
    unit = (DEPLOY / "systemd" / name).read_text()
    check_command(shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])[1:])
    (tmp_path / name).write_text(unit.replace("/opt/dpvar/bin/dpvar", sys.executable))
    command = [binary("systemd-analyze", "apt-get install systemd"), "verify", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, name in done.stderr) == (0, False), done.stderr


def test_the_clients_and_the_image_have_dpvars_version():
    lock = json.loads((ROOT / "sdk/typescript/package-lock.json").read_text())
    versions = {
        tomllib.loads((ROOT / "sdk/python/pyproject.toml").read_text())["project"]["version"],
        json.loads((ROOT / "sdk/typescript/package.json").read_text())["version"],
        re.search(r"Version: (\S+)", (ROOT / "sdk/r/DESCRIPTION").read_text())[1],
        *(lock["version"], lock["packages"][""]["version"]),
        yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["images"][0]["newTag"],
    }
    assert versions == {__version__}, "Run: make clients"


def test_the_operations_page_has_every_setting_and_the_files_use_no_other():
    assert (
        set(re.findall(r"DPVAR_[A-Z0-9_]+", (ROOT / "docs/operations.md").read_text()))
        == SETTINGS | OF_THE_CENSUS
    )
    for path in filter(lambda path: path.is_file(), DEPLOY.rglob("*")):
        assert set(re.findall(r"DPVAR_[A-Z0-9_]+", path.read_text())) <= SETTINGS


def test_the_api_page_has_every_route():
    page = (ROOT / "docs/api.md").read_text()
    # It says once that a publication has its job's routes.
    paths = [path.replace("publications/{name}/", "jobs/{id}/") for path in document()["paths"]]
    assert [path for path in paths if re.sub(r"{(job|release)_id}", "{id}", path) not in page] == []
