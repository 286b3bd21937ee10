"""The cache changes how long an answer takes, and never the answer."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from dpvar.by_name.cache import Cache
from dpvar.by_name.state import Fetching
from dpvar.errors import InputError
from tests.by_name import asked
from tests.speed import first_quick

NAMES = ("Oak Park, WY", "Cañon, WY", "56005000100", "Birch County, WY")


def rows(names=NAMES, **options):
    found = {name: asked(name, ["P2_002N", "H1_003N"], replicates=4, **options) for name in names}
    return pd.concat(dict(sorted(found.items()))).drop(columns="flags")


def counties(cache):
    return sorted({path.name[-3:] for path in cache.glob("*seed*")} - {"top"})


@pytest.mark.slow
def test_any_order_gives_the_same_rows_cold_or_warm(cold):
    first = rows()
    assert rows().equals(first)
    assert Cache.from_environment().clear([]) > 0
    assert not Cache.from_environment().entries()
    assert rows(NAMES[::-1]).equals(first)


def test_only_what_a_question_touches_is_computed_and_only_once(cold):
    steps = []
    fetching = Fetching(report=lambda what, done, total: steps.append(what))
    for name, computed in (
        ("Birch County, WY", []),
        ("Oak Park, WY", ["001"]),
        ("Cañon, WY", ["001", "003"]),
    ):
        asked(name, replicates=2, fetching=fetching)
        assert counties(cold) == computed
    steps.clear()
    asked("56003000400", table="P4", replicates=2, fetching=fetching)
    assert not steps


@pytest.mark.parametrize(
    "damaged",
    first_quick(
        ["*blocks/header.arrow", "*blocks/5.values.npy", "*001/replicates.arrow", "*001/checksums.json"]
    ),
)
def test_what_is_damaged_is_made_again(cold, damaged):
    first = rows(NAMES[:1])
    for path in cold.glob(damaged):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
        break
    else:
        pytest.fail("there is no such file")
    assert rows(NAMES[:1]).equals(first)


@pytest.mark.slow
def test_an_interrupted_run_leaves_nothing_half_made(cold):
    def interrupt(what, done, total):
        if what.startswith("Rerunning") and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rows(fetching=Fetching(report=interrupt))
    assert {path.name.rpartition("-")[2] for path in cold.iterdir() if path.is_dir()} == {"blocks", "input"}
    (cold / ".wy.drafts" / "0").mkdir(parents=True)  # As a killed process leaves it.
    after = rows(NAMES[:1])
    Cache.from_environment().clear(["WY"])
    assert rows(NAMES[:1]).equals(after)


@pytest.mark.slow
def test_the_least_recently_used_state_goes_first(cold, monkeypatch):
    asked("Idaho", replicates=2)
    monkeypatch.setenv("DPVAR_CENSUS_CACHE_SIZE", "1KB")
    asked("Wyoming", replicates=2)
    assert {entry.state for entry in Cache.from_environment().entries()} == {"WY"}
    monkeypatch.setenv("DPVAR_CENSUS_CACHE_SIZE", "plenty")
    with pytest.raises(InputError, match="DPVAR_CENSUS_CACHE_SIZE"):
        asked("Wyoming")


@pytest.mark.slow
def test_one_states_other_reruns_are_not_spared(cold, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_CACHE_SIZE", "1KB")
    for count in (20, 2):
        asked("Wyoming", replicates=count)
    assert {path.name.split("-seed2020-")[1][:2] for path in cold.glob("wy-*-seed*")} == {"2-"}


@pytest.mark.slow
def test_another_version_does_not_use_these_replicates(cold, monkeypatch):
    asked("Wyoming", replicates=2)
    before = len(Cache.from_environment().entries())
    monkeypatch.setattr("dpvar.by_name.state.__version__", "9.9.9")
    asked("Wyoming", replicates=2)
    assert len(Cache.from_environment().entries()) == 2 * before


@pytest.mark.slow
def test_two_commands_at_once(cold):
    def start(*words):
        command = [Path(sys.executable).with_name("dpvar"), *words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    both = [start("census", "Oak Park, WY", "--table", "P2", "--replicates", "25") for _ in range(2)]
    (first, said), (second, also) = (process.communicate() for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert first == second
    assert [(said + also).count(f"Rerunning Wyoming{what}\n") for what in ("", ", 1 county")] == [1, 1]
    row = asked("Oak Park, WY", ["P2_002N"]).iloc[0]
    shown = (
        f"Hispanic or Latino {row['value']:,.0f} ±{row['moe']:.0f} {row['lower']:.0f} to {row['upper']:.0f}"
    )
    assert shown in " ".join(first.split())
    assert "counties rerun: 1" in start("cache", "list").communicate()[0]
    assert "were freed" in start("cache", "clear", "--state", "Wyoming").communicate()[0]
    assert not counties(cold)
