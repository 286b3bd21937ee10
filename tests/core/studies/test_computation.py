"""A study as a job: its chunks, its cost, and what it refuses."""

import numpy as np
import pytest

from checks.jobs import CLAMPED, GAUSSIAN, column, run, topdown, tracts
from checks.releases import make_release
from dpvar.errors import InputError
from dpvar.jobs.computation import NeedsMore
from dpvar.mechanisms.simulate import simulate
from tests.studies import SMALL, one, planned, run_chunks, study

BUDGETED = {"type": "independent", "noise": "laplace", "epsilon": 1, "neighbors": "bounded"}


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [topdown(), GAUSSIAN])
def test_any_chunking_gives_the_same_report(mechanism):
    truth, queries = tracts(mechanism)[0], {"level": "tract", "by": ["a"]}
    whole = study(truth, queries, **SMALL)
    for size in (1, 5, 17, 36):
        assert study(truth, queries, chunk_size=size, **SMALL) == whole
    assert study(truth, queries, seed=2, **SMALL).budgets != whole.budgets


@pytest.mark.slow
def test_some_of_a_levels_geographies_can_be_studied():
    """`auto` then answers for their whole pool, and the other intervals do not."""
    truth = make_release(CLAMPED, np.random.default_rng(0).poisson(9, (1200, 1)))
    query, fields = (
        {"level": "place", "geographies": [f"{i:03}" for i in range(40)]},
        SMALL | {"replicates": 40},
    )
    report = study(truth, query, **fields)
    assert study(truth, query, chunk_size=7, **fields) == report
    assert one(report.budgets[0].coverage, interval="auto").calibrated_share == 1
    releases = (simulate(truth, 1, number) for number in range(2))
    rows = [row for release in releases for row in run(release, query, replicates=40, interval="normal")]
    width = (column(rows, "upper") - column(rows, "lower")).mean()
    assert one(report.budgets[0].coverage, interval="normal").mean_width == pytest.approx(width)


@pytest.mark.parametrize("places", [10, 200_000])
def test_chunks_cover_the_study_in_a_few_seconds_each(places):
    truth = make_release(BUDGETED, np.full((places, 4), 9), [f"{i:06}" for i in range(places)])
    computation = planned(truth, {"level": "place", "by": ["a"]}, budgets=[1, 2], releases=50, runs=300)
    chunks = computation.chunks(range(computation.total))
    assert [number for chunk in chunks for number in chunk] == list(range(2 * (300 + 50 * 100)))
    longest = max(map(len, chunks))
    assert longest < 100 if places > 10 else min(map(len, chunks)) >= 100
    assert len(chunks) > 1


@pytest.mark.slow
def test_the_cost_bounds_the_disk_and_only_the_reports_are_left(tmp_path):
    truth = make_release(CLAMPED, np.full((20_000, 2), 9), [f"{i:05}" for i in range(20_000)])
    computation = planned(truth, {"level": "place", "by": ["a"]}, intervals=["census"], **SMALL)
    chunks = run_chunks(computation, tmp_path, computation.chunks(range(computation.total)))
    assert sorted(tmp_path.iterdir()) == sorted(chunk.path for chunk in chunks)
    computation.reduce(chunks, tmp_path / "result", lambda done: None)
    assert [path.name for path in (tmp_path / "result").iterdir()] == ["report.json"]
    used = sum(path.stat().st_size for path in tmp_path.rglob("*"))
    assert used < computation.cost.disk_bytes < 5 * used
    assert computation.cost.rows == 40_000


@pytest.mark.slow
def test_progress_only_rises_and_a_pulse_can_stop_a_chunk_or_the_reduction(tmp_path):
    computation, seen = planned(tracts(topdown())[0], {"level": "tract"}, **SMALL), []
    computation.run_chunk(range(5, 30), tmp_path / "chunk", seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 25)

    def stop(done):
        raise KeyboardInterrupt

    (tmp_path / "chunk").unlink()
    with pytest.raises(KeyboardInterrupt):
        computation.run_chunk(range(36), tmp_path / "chunk", stop)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(KeyboardInterrupt):
        computation.reduce(run_chunks(computation, tmp_path, [range(36)]), tmp_path / "result", stop)
    assert list((tmp_path / "result").iterdir()) == []


def test_too_few_chunks_or_another_studys_are_not_reduced(tmp_path):
    truth = tracts(GAUSSIAN)[0]
    computation = planned(truth, {}, **SMALL)
    chunks = run_chunks(computation, tmp_path, [range(20), range(20, 36)])
    assert computation.reduce(chunks[:1], tmp_path, lambda done: None) == NeedsMore(36)
    with pytest.raises(InputError, match="another study"):
        planned(truth, {}, seed=2, **SMALL).reduce(chunks, tmp_path, lambda done: None)


@pytest.mark.parametrize(
    ("mechanism", "fields", "place", "words"),
    [
        (GAUSSIAN, {"budgets": [1]}, "budgets", "Give it `rho`"),
        (BUDGETED, {"budgets": [1, 1e-12]}, "budgets[1]", "Check the budget"),
        (BUDGETED, {"budgets": [1, 1.0]}, "budgets", "List it once"),
        (BUDGETED, {"budgets": [1e-6], "remeasurement_share": 1e-6}, "remeasurement_share", "scale"),
        (BUDGETED, {"epsilons": [1]}, "epsilons", "unknown field"),
        (BUDGETED, {"replicates": 4}, "replicates", "8"),
        (BUDGETED, {"queries": {"level": "trakt"}}, "queries[0].level", 'Did you mean "tract"'),
    ],
)
def test_a_bad_study_is_refused_before_it_runs(mechanism, fields, place, words):
    with pytest.raises(InputError, match=words) as refusal:
        planned(tracts(mechanism)[0], **fields)
    assert refusal.value.problems[0].place == place
