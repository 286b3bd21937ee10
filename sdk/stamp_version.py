"""Copies dpvar's version into the files that cannot import it: the clients' and the Kubernetes image's."""

import re
from pathlib import Path

from dpvar.version import __version__

ROOT = Path(__file__).resolve().parents[1]
_OF_THE_CLIENT = r'("name": "dpvar-client",\s+"version": ")[^"]+'
BEFORE_AND_VERSION = {
    "sdk/python/pyproject.toml": r'(\nversion = ")[^"]+',
    "sdk/r/DESCRIPTION": r"(\nVersion: )\S+",
    "sdk/typescript/package.json": _OF_THE_CLIENT,
    "sdk/typescript/package-lock.json": _OF_THE_CLIENT,
    "deploy/kubernetes/kustomization.yaml": r"(newTag: )[^}]+",
}

if __name__ == "__main__":
    for name, pattern in BEFORE_AND_VERSION.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        (ROOT / name).write_text(re.sub(pattern, rf"\g<1>{__version__}", text), encoding="utf-8")
