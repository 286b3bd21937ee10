import numpy as np
import pytest

from checks.jobs import CLAMPED, GAUSSIAN, LAPLACE, column, job_spec, rows_in, run, run_into, topdown, tracts
from checks.releases import make_release
from dpvar.errors import InputError
from dpvar.jobs.computation import Chunk
from dpvar.jobs.plan import extended
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.spec.job import Extension
from tests.speed import first_quick

PLACES = [{"name": "q", "level": "place"}]


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [LAPLACE, CLAMPED, topdown()], ids=["laplace", "clamped", "topdown"])
def test_variance_mcse_matches_the_spread_of_variance_across_seeds(mechanism):
    release, _ = tracts(mechanism, high=8)
    runs = [run(release, {"level": "tract", "by": ["a", "b"]}, seed=seed) for seed in range(60)]
    spread = np.array([column(rows, "variance") for rows in runs]).var(axis=0, ddof=1)
    claimed = np.array([column(rows, "variance_mcse") ** 2 for rows in runs]).mean(axis=0)
    assert np.sqrt(claimed.mean() / spread.mean()) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("mechanism", "variance"), first_quick([(GAUSSIAN, 4), (LAPLACE, 8)]))
@pytest.mark.parametrize("target", [0.2, 0.1, 0.05])
def test_precision_delivers_what_was_asked_without_running_far_beyond_it(
    tmp_path, mechanism, variance, target
):
    release = make_release(mechanism, np.full((900, 1), 50))
    outcome, _ = run_into(tmp_path, job_spec(PLACES, precision=target), release)
    errors = column(rows_in(tmp_path), "std_error") / np.sqrt(variance) - 1
    assert target / 2.5 < np.sqrt(np.mean(errors**2)) < target
    assert outcome.summary["precision"]["met"]
    assert rows_in(tmp_path) == run(release, PLACES, replicates=outcome.summary["replicates"])
    assert outcome.summary["replicates"] in (25, 50, 100, 200, 400, 800, 1600)


@pytest.mark.slow
def test_a_single_heavy_tailed_row_is_not_stopped_by_a_lucky_draw():
    release = make_release(LAPLACE, [[50]])
    rows = [run(release, {}, precision=0.15, seed=seed)[0] for seed in range(120)]
    assert np.sqrt(np.mean((column(rows, "std_error") / np.sqrt(8) - 1) ** 2)) < 0.15


def test_rows_that_have_not_varied_keep_a_job_running_to_its_cap_and_it_says_so(tmp_path):
    release = make_release({**CLAMPED, "scale": 0.1}, np.full((20, 1), 50))
    outcome, _ = run_into(tmp_path, job_spec(PLACES, precision=0.3, max_replicates=130), release)
    assert (outcome.summary["replicates"], outcome.summary["precision"]["met"]) == (130, False)
    assert "stopped at its cap of 130" in outcome.warnings[0]


def test_invariant_rows_do_not_keep_a_job_running(tmp_path):
    release, _ = tracts(topdown(invariants=[{"level": "state"}]))
    outcome, _ = run_into(tmp_path, job_spec([{"name": "q", "level": "state"}], precision=0.01), release)
    assert (outcome.summary["replicates"], outcome.summary["precision"]["met"]) == (25, True)


@pytest.mark.parametrize("keep", first_quick([False, True]))
@pytest.mark.parametrize("extension", [{"replicates": 75}, {"precision": 0.1}])
def test_an_extended_job_reuses_its_chunks_and_equals_a_fixed_job_of_that_size(tmp_path, extension, keep):
    release, _ = tracts(LAPLACE)
    spec = job_spec(replicates=30, keep_replicates=keep)
    _, chunks = run_into(tmp_path / "old", spec, release)
    if keep:
        chunks = [Chunk(range(30), tmp_path / "old" / REPLICATES_FILE)]
    before = rows_in(tmp_path / "old")
    longer = extended(spec, Extension(**extension), done=30)
    outcome, _ = run_into(tmp_path / "new", longer, release, chunks=chunks)
    assert not (tmp_path / "new" / "chunk-0").exists()
    assert outcome.summary["replicates"] > 30
    assert rows_in(tmp_path / "new") == run(release, replicates=outcome.summary["replicates"])
    assert rows_in(tmp_path / "old") == before


def test_chunks_of_another_job_and_an_extension_that_adds_nothing_are_refused(tmp_path):
    release, _ = tracts(LAPLACE)
    spec = job_spec([{"name": "q", "where": {"a": ["a0"]}}], replicates=30)
    _, chunks = run_into(tmp_path, spec, release)
    for other in (spec.model_copy(update={"seed": 2}), job_spec([{"name": "q", "where": {"a": ["a1"]}}])):
        with pytest.raises(InputError, match="another release, seed, set of queries"):
            run_into(tmp_path, other, release, chunks=chunks)
    with pytest.raises(InputError, match="replicates: the job has 30 replicates already"):
        extended(spec, Extension(replicates=30), done=30)
