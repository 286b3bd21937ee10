"""Real census tables to study, and the targets that each is held to."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from checks import accuracy_targets as targets
from checks.shared import SHARED
from checks.tables import CACHE, SPEC_1940, file_1940, real_release
from dpvar.assembly import open_release
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import margin_queries
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.release.storage import save_release
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec
from dpvar.spec.study import StudySpec
from dpvar.studies.local import run_study

ROOT = Path(__file__).parents[1]
TALK_BUDGETS = [0.1, 1, 5]
EVERY_INTERVAL = StudySpec.model_fields["intervals"].default


def county_mechanism():
    return json.loads((SHARED / "examples" / "us_counties.json").read_text())["release"]["mechanism"]


def us_counties():
    return real_release("us_county_2010", county_mechanism())


def shaped_1940():
    """Added up to counties, the lowest level that the talk reports."""
    folder = CACHE / "counties-1940"
    if not (folder / "release.json").exists():
        spec = parse(ReleaseSpec, SPEC_1940 | {"levels": ["state", "county"], "duplicates": "add"})
        save_release(read_release(spec, [Source("counts", file_1940())]), folder)
    return open_release(folder)


def ri_blocks():
    """The counties' mechanism, on this table's attributes."""
    measurements = [
        {"name": "detailed", "by": ["race_ethnicity", "voting_age"], "share": 0.5},
        {"name": "race", "by": ["race_ethnicity"], "share": 0.25},
        {"name": "age", "by": ["voting_age"], "share": 0.25},
    ]
    return real_release(
        "ri_block_2010", county_mechanism() | {"measurements": measurements}, top_level="state"
    )


def ri_2020():
    return real_release("ri_block_2010", top_level="state")


def cook_blocks():
    """The counties' mechanism, with the total of the top level invariant."""
    mechanism = county_mechanism() | {"invariants": [{"level": "county", "by": []}]}
    return real_release("cook_il_block_2010", mechanism, top_level="county")


def il_tracts():
    """Illinois's 2020 release as the truth, under another noise, with no margins measured."""
    measurements = [{"name": "detailed", "by": ["race", "hispanic", "voting_age"], "share": 1}]
    noise = {"noise": "discrete_gaussian", "rho": 1, "neighbors": "bounded"}
    mechanism = {"type": "topdown", "measurements": measurements, **noise}
    return real_release("dp_il_tract_2020", mechanism, top_level="state")


@dataclass(frozen=True)
class Case:
    title: str
    table: Callable
    fields: dict
    checks: tuple


def case(title, table, checks, *, releases, budgets=None, intervals=("auto",), runs=100):
    """Coverage needs no Monte Carlo `runs`. Only the standard errors are held against them."""
    fields = {"budgets": budgets, "releases": releases, "intervals": list(intervals), "runs": runs}
    return Case(title, table, fields, checks)


POOLED = (targets.intervals, targets.smoothing)
CASES = {
    "us": case(
        "US counties",
        us_counties,
        (targets.median_ratio, targets.talk, *POOLED),
        budgets=TALK_BUDGETS,
        releases=4,
        intervals=EVERY_INTERVAL,
    ),
    "ri": case("Rhode Island", ri_blocks, POOLED, budgets=[1, 5], releases=2),
    "cook": case("Cook County", cook_blocks, POOLED, budgets=[1, 5], releases=1),
}
# Tables and budgets that are not plotted. Only ri-2020 played a part in developing the intervals.
UNPLOTTED = {
    "ri-more": case(
        "Rhode Island", ri_blocks, (targets.intervals,), budgets=[0.3, 2.5, 12], releases=1, runs=8
    ),
    "ri-2020": case("Rhode Island, 2020 preset", ri_2020, POOLED, releases=1),
    "il": case("Illinois tracts", il_tracts, POOLED, budgets=[0.02, 0.5], releases=2),
    "1940": case(
        "1940-shaped table (synthetic)",
        shaped_1940,
        (targets.talk, *POOLED),
        budgets=TALK_BUDGETS,
        releases=1,
    ),
}
CASES |= UNPLOTTED


def study_of(truth, *, workers=1, seed=2019, **fields):
    """Of the total and each one-way margin, at every level from the table's top one down."""
    queries = margin_queries(truth, build_mechanism(truth), DEFAULT_LIMITS.max_result_rows)
    spec = parse(StudySpec, {"release_id": "table", "seed": seed, "queries": queries, **fields})
    return run_study(spec, truth, workers=workers)
