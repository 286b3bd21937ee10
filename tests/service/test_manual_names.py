"""Every name that the manual shows exists."""

import json
import pkgutil
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")])
# A name that is put together, such as `county_total`, is written out in the tests that expect it.
SOURCES = ("core", "store", "worker", "service", "sdk/python", "web/src", "benchmarks", "checks", "tests")
NOT_OURS = {"--data-checksums", "dpvar.dump", "pg_restore", "make_gaussian", "make_laplace"}


@cache
def files():
    return [path for folder in SOURCES for path in (ROOT / folder).rglob("*") if path != Path(__file__)]


@cache
def words():
    texts = (f"{path.stem} {path.read_text()}" for path in files() if path.suffix in (".py", ".ts", ".tsx"))
    return {word for text in texts for word in re.findall(r"--[\w-]+|\w+", text)}


@cache
def routes():
    paths = json.loads((ROOT / "openapi/openapi.json").read_text())["paths"]
    return re.compile("|".join(re.sub(r"\{\w+\}", "[^/]+", path) for path in paths))


def exists(name):
    if re.fullmatch(r"dpvar(\.\w+)+", name):
        try:
            return pkgutil.resolve_name(name) is not None
        except (AttributeError, ImportError):
            return False
    if name.startswith("/v1/"):
        return bool(routes().fullmatch(name))
    if name.startswith("DPVAR_") and not name.startswith("DPVAR_TEST_"):
        return name in words() or name.removeprefix("DPVAR_").lower() in words()
    if re.fullmatch(r"--[a-z-]+", name):
        return name in words() or name[2:].replace("-", "_") in words()
    if re.fullmatch(r"[a-z]+(_[a-z]+)+", name):
        return name in words() or name.removeprefix("dpvar_") in words()  # The metrics have a prefix.
    if re.fullmatch(r"[\w/]+\.py", name):
        return any(path.as_posix().endswith(f"/{name}") for path in files())
    return True


def missing(text):
    prose = re.sub(r"(?s)```.*?```", "", text)
    names = [name for code in re.findall(r"`([^`]+)`", prose) for name in re.split(r"[\s(?=]", code)]
    return sorted({name for name in names if name not in NOT_OURS and not exists(name)})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_names_exist(page):
    assert missing(page.read_text()) == []


def test_each_kind_of_stale_name_is_found():
    stale = ["--no-such", "/v1/nothing", "DPVAR_NO_SUCH", "dpvar.nothing", "no/such.py", "no_such_field"]
    assert missing(" ".join(f"`{name}`" for name in stale)) == sorted(stale)
