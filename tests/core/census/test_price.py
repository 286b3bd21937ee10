"""A 2020 job's plan follows what the completion will draw. Times are in benchmarks/census_costs.py."""

import numpy as np
import pytest

import dpvar
from checks.jobs import job_spec
from checks.made_up import DHC, H4, PL94, made_up
from dpvar.errors import InputError, LimitError
from dpvar.jobs.plan import plan_job
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.extent import extent
from dpvar.mechanisms.census.frame import BLOCK
from dpvar.mechanisms.census.presets.pl94 import PERSONS
from tests.speed import first_quick


@pytest.mark.parametrize("mechanism", [PL94, DHC, H4], ids=lambda one: one["name"])
@pytest.mark.parametrize("fields", [{"method": "closed_form"}, {"replicates": 2}])
def test_a_plan_draws_nothing(monkeypatch, mechanism, fields):
    monkeypatch.setattr(Completion, "draw", lambda *_: pytest.fail("the plan drew a completion"))
    spec = job_spec([{"name": "q", "level": "place"}], **fields)
    small, large = (plan_job(spec, made_up("place", 1, people, mechanism)) for people in (1e3, 2e7))
    assert large.warnings
    assert large.cost.cpu_seconds > small.cost.cpu_seconds
    assert large.cost.memory_bytes > small.cost.memory_bytes


@pytest.mark.parametrize(
    ("level", "count", "people", "fields"),
    first_quick(
        [
            ("block", 200, 50, {"apart": True}),
            ("block", 4000, 20, {}),
            ("block_group", 300, 1400, {"top_level": "tract"}),
            ("place", 100, 8000, {}),
            ("voting_district", 300, 1500, {}),
            ("unified_school_district", 20, 200_000, {}),
        ]
    ),
)
def test_the_priced_number_of_blocks_is_near_the_number_drawn(level, count, people, fields):
    release = made_up(level, count, people, **fields)
    completion = build_mechanism(release).reruns[0].completion
    *_, blocks = extent(completion.frame, completion.people, release.census.lacking)
    tables = (completion.draw(np.random.default_rng(seed), PERSONS.stages[0]) for seed in range(4))
    drawn = [(table.pieces.floor == BLOCK).sum() for table in tables]
    assert 0.6 < blocks.count @ blocks.children / np.mean(drawn) < 1.6


@pytest.mark.parametrize(
    ("level", "people"), [("place", 1e8), ("place", 1e9), ("block_group", 1e9), ("state", 4e8)]
)
def test_a_count_that_no_geography_could_have_is_refused(level, people):
    with pytest.raises(
        InputError, match=f"comes to {people:,.0f}, and no {level.replace('_', ' ')} had nearly"
    ):
        made_up(level, 1, people)


def test_the_largest_geographies_of_2020_are_accepted():
    for level, people in (("state", 39_538_223), ("county", 10_014_009), ("place", 8_804_190)):
        assert made_up(level, 1, people).counts[0].values.sum() == people


def job(**listed):
    block = {"state": "06", "county": "001", "tract": "000100", "block_group": "1", "block": "1000"}
    release = {"levels": list(block), "mechanism": PL94, "counts": [block | {"count": 5}]}
    return {"release": release | {"geographies": [block | listed]}, "replicates": 2}


def test_a_column_that_sizes_the_completion_is_held_to_the_same_limit():
    with pytest.raises(InputError, match='column "tract_total": this comes to 1,000,000,000'):
        dpvar.estimate(job(tract_total=10**9))


def test_the_python_call_refuses_a_job_that_the_machine_cannot_hold(monkeypatch):
    monkeypatch.setattr("dpvar.effort.available_memory", lambda: 10**8)
    with pytest.raises(LimitError, match="each process of this job would take about"):
        dpvar.estimate(job())
