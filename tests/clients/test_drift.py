"""What is generated and committed must match the OpenAPI document, and a change there must be noticed."""

import json
import shutil
import subprocess
import sys

import pytest

from checks import node
from checks.servers.stack import ROOT
from dpvar.flags import WORDING
from tests.clients.document import DOCUMENT

pytestmark = pytest.mark.slow


def test_the_python_client_is_current():
    node.run(sys.executable, "sdk/python/generate.py", "--check", cwd=ROOT)


def test_the_console_has_the_cores_words_for_each_flag():
    words = json.loads((node.WEB / "src/flags.json").read_text())
    assert words == {name: one._asdict() for name, one in WORDING.items()}


@pytest.mark.parametrize("folder", [node.SDK, node.WEB], ids=["sdk", "web"])
def test_the_typescript_is_current_typed_and_formatted(folder):
    node.run("npm", "run", "check", cwd=node.installed(folder))
    assert "://" not in "".join(
        line for line in (folder / "package-lock.json").read_text().splitlines() if '"resolved"' in line
    )


def test_a_new_field_fails_both_checks(tmp_path):
    shutil.copytree(ROOT / "sdk", tmp_path / "sdk", ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "sdk/typescript/node_modules").symlink_to(node.installed(node.SDK) / "node_modules")
    changed = json.loads(json.dumps(DOCUMENT))
    changed["components"]["schemas"]["Row"]["properties"]["novelty"] = {"type": "number"}
    (tmp_path / "openapi").mkdir()
    (tmp_path / "openapi/openapi.json").write_text(json.dumps(changed))
    for command, complaint in (
        ([sys.executable, "sdk/python/generate.py", "--check"], "types.py has drifted"),
        (["npm", "--prefix", "sdk/typescript", "run", "check"], "not up-to-date"),
    ):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode != 0
        assert complaint in done.stdout + done.stderr
