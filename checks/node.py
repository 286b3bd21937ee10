"""Node, and the packages that `make clients` installs."""

import json
import subprocess

import pytest

from checks.servers.stack import ROOT
from checks.shared import binary

SDK, WEB = ROOT / "sdk/typescript", ROOT / "web"


def run(*command, cwd, **options):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(folder):
    binary("node", "apt-get install nodejs npm (version 20 or newer)")
    if not (folder / "node_modules").is_dir():
        pytest.skip(f"needs npm's packages; install them with: npm ci --prefix {folder.relative_to(ROOT)}")
    return folder


def bundle_sdk(file):
    """The TypeScript client as one module."""
    esbuild = installed(WEB) / "node_modules/.bin/esbuild"
    run(esbuild, SDK / "src/index.ts", "--bundle", "--format=esm", f"--outfile={file}", cwd=WEB)
    return file


def accessibility_faults(page):
    """What axe finds against WCAG 2.2 AA."""
    page.evaluate((installed(WEB) / "node_modules/axe-core/axe.min.js").read_text())
    tags = json.dumps(["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"])
    found = page.evaluate(f"axe.run({{runOnly: {tags}, preload: false}})")
    assert found["passes"]
    return [(fault["id"], node["html"]) for fault in found["violations"] for node in fault["nodes"]]
