"""The jobs that a study runs. It computes no estimate itself: it reads what a user's job would give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpvar.arrays import Bools, Floats
from dpvar.estimates.row_tables import row_schema
from dpvar.jobs.bootstrap import BootstrapJob
from dpvar.jobs.computation import ESTIMATES_FILE, Chunk, Computation, Finished, Pulse
from dpvar.jobs.function_calls import OwnMechanism
from dpvar.jobs.plan import plan_job
from dpvar.jobs.rerun import publish, rerun
from dpvar.limits import Limits
from dpvar.mechanisms.simulate import simulate, without_threshold
from dpvar.release.model import Release
from dpvar.spec.job import JobSpec, Method
from dpvar.spec.remeasurement import Remeasurement
from dpvar.spec.reporting import IntervalName, Reporting
from dpvar.spec.study import StudySpec
from dpvar.studies.comparisons import tally_comparisons
from dpvar.studies.coverage import Intervals, tally
from dpvar.studies.fresh_answers import fresh_answers, is_remeasured
from dpvar.studies.groups import TrueRows

ERRORS = ("std_error", "rmse", "bias")

Score: TypeAlias = dict[str, np.ndarray]
"""All that a study keeps of a trial."""

Chunks: TypeAlias = Sequence[Sequence[Chunk]]
"""For each of a trial's jobs, all of its chunks."""


@dataclass(frozen=True, eq=False)
class Setting:
    """What the trials at one budget share."""

    spec: StudySpec
    seed: int
    truth: Release
    """With its mechanism at this budget."""
    rows: TrueRows
    limits: Limits
    pools_reach_further: bool
    """Whether `auto` answers for geographies that were not asked for, unlike the other intervals."""
    budget: float | None
    function: OwnMechanism | None = None
    """The publisher's own, at this budget."""

    def publish(self, seed: int, run: int) -> Release:
        return (
            simulate(self.truth, seed, run) if self.function is None else publish(self.function, self.truth)
        )

    def with_replicates(self, release: Release, count: int) -> Release:
        """A function's are drawn at once."""
        return release if self.function is None else rerun(self.function, release, count)

    def on_truth(self, truth: Release) -> Computation:
        # Under the same seed, a release that came out equal to the truth would share these runs' noise.
        return self.plan(
            without_threshold(truth), replicates=self.spec.runs, interval="normal", seed=self.seed + 1
        )

    def plan(self, release: Release, **fields: Any) -> Computation:
        shared: dict[str, Any] = {"queries": self.spec.queries, "seed": self.seed, "solver": self.spec.solver}
        return plan_job(JobSpec.model_construct(**shared | fields), release, limits=self.limits)


class MonteCarlo:
    """The mechanism rerun on the truth, whose "bootstrap" is the true error of the noise."""

    def __init__(self, setting: Setting) -> None:
        truth = setting.truth if setting.function is None else replace(setting.truth, is_truth=True)
        truth = setting.with_replicates(truth, setting.spec.runs)
        self._setting, self.jobs = setting, [setting.on_truth(truth)]
        self._withholds = (
            truth.function.limits if truth.function else truth.mechanism.withheld_below
        ) is not None

    def breaks(self) -> list[int]:
        """The replicates at which a chunk of its jobs must start."""
        return []

    def score(self, chunks: Chunks, scratch: Path, pulse: Pulse) -> Score:
        result = _reduced(self.jobs[0], chunks[0], scratch, pulse, [*ERRORS, "flags"])
        noise = np.stack([_numbers(result, name) for name in ERRORS])
        published = self._published_errors(pulse) if self._withholds else noise
        return {
            "std_error": noise[0],
            "rmse": noise[1],
            **{f"published_{name}": column for name, column in zip(ERRORS, published, strict=True)},
            "certain": _flagged(result, "invariant", "structural_zero"),
        }

    def _published_errors(self, pulse: Pulse) -> Floats:
        """The `ERRORS` of the answers in whole releases, where a withheld cell adds nothing."""
        setting = self._setting
        count, total, squares = np.zeros((3, len(setting.rows)))
        for run in range(setting.spec.runs):
            release = setting.publish(setting.seed + 1, run)
            errors = TrueRows(release, setting.rows.queries).values - setting.rows.values
            count += ~np.isnan(errors)
            total += np.nan_to_num(errors)
            squares += np.nan_to_num(errors) ** 2
            pulse(0)
        count[count < 2] = np.nan
        variance = np.maximum(squares - total**2 / count, 0) / (count - 1)
        return np.stack([np.sqrt(variance), np.sqrt(squares / count), total / count])


class SimulatedRelease:
    """One run of the mechanism, published, with each kind of error bar that its users could get."""

    def __init__(self, setting: Setting, run: int) -> None:
        self._setting, self._run = setting, run
        self._release = setting.with_replicates(setting.publish(setting.seed, run), setting.spec.replicates)
        self._quarter = setting.spec.replicates // 4
        self.jobs = [self._plan(), *([self._plan(interval="census")] if setting.pools_reach_further else [])]

    def breaks(self) -> list[int]:
        """The replicates at which a chunk of its jobs must start."""
        return [self._quarter] if self._run == 0 else []

    def score(self, chunks: Chunks, scratch: Path, pulse: Pulse) -> Score:
        """The tallies of its intervals, and for the first release each estimator's error for each row."""
        spec, rows = self._setting.spec, self._setting.rows
        tallies, errors = [], {}
        for method, name, confidence in spec.measured:
            columns = ["lower", "upper", "interval", *(["value", "flags"] if name == "census" else [])]
            own = chunks[0 if name in ("auto", "calibrated") else -1]
            result = self._result(own, scratch, pulse, columns, method, name, confidence)
            calibrated = pc.equal(result["interval"], "calibrated").fill_null(False).to_numpy()
            intervals = Intervals(_numbers(result, "lower"), _numbers(result, "upper"), calibrated)
            if name == "census":
                yardstick, value = intervals.upper - intervals.lower, _numbers(result, "value")
                invariant, zero = _flagged(result, "invariant"), _flagged(result, "structural_zero")
                withheld = _flagged(result, "suppressed", "partly_suppressed")
                undefined = _flagged(result, "zero_denominator") | np.isnan(rows.values)
            scored = ~(invariant | zero | undefined) & self._takes(method)[rows.owners]
            tallies.append(tally(rows, rows.values, scored, intervals, yardstick))
        for _, _, confidence in spec.compared:
            job = self._plan(confidence=confidence)
            assert isinstance(job, BootstrapJob)
            results = job.results(chunks[0])
            tallies.append(
                tally_comparisons(rows, results, undefined, Reporting(confidence=confidence), pulse)
            )
        wrong = (invariant | zero) & ~np.isclose(value, rows.values, rtol=1e-9, atol=1e-3)
        certain = [
            np.bincount(rows.levels[of], minlength=len(rows.level_names)) for of in (invariant, zero, wrong)
        ]
        if self._run == 0:
            errors = self._errors(chunks[0], scratch, pulse)
            for estimates in errors.values():
                estimates[invariant | zero | withheld] = np.nan
        return errors | {
            "by_query": np.stack([by_query for by_query, _ in tallies]),
            "by_category": np.stack([by_category for _, by_category in tallies]),
            "certain": np.stack(certain),
        }

    def _errors(self, chunks: Sequence[Chunk], scratch: Path, pulse: Pulse) -> Score:
        """Keyed by `Estimator`."""
        early = [chunk for chunk in chunks if chunk.replicates.stop <= self._quarter]
        short = self._setting.plan(self._release, replicates=self._quarter)
        columns = ["std_error", "smoothed_std_error", "rmse"]
        whole = _reduced(self.jobs[0], chunks, scratch, pulse, columns)
        quarter = _reduced(short, early, scratch, pulse, columns)
        linear = self._result((), scratch, pulse, ["std_error"], "closed_form")
        remeasured = self._result((), scratch, pulse, ["mse"], "remeasurement")
        return {
            "bootstrap": _numbers(whole, "std_error"),
            "smoothed": _numbers(whole, "smoothed_std_error"),
            "bootstrap_quarter": _numbers(quarter, "std_error"),
            "smoothed_quarter": _numbers(quarter, "smoothed_std_error"),
            "closed_form": _numbers(linear, "std_error"),
            "bootstrap_rmse": _numbers(whole, "rmse"),
            "remeasurement": np.sqrt(np.maximum(_numbers(remeasured, "mse"), 0)),
        }

    def _takes(self, method: Method) -> Bools:
        """Which queries a method can answer."""
        setting = self._setting
        if method == "bootstrap" or setting.function is not None:
            return np.full(len(setting.rows.queries), method == "bootstrap")
        return np.array(
            [
                one.cells.statistic.smooth if method == "closed_form" else is_remeasured(one, setting.truth)
                for one in setting.rows.queries
            ]
        )

    def _result(
        self,
        chunks: Sequence[Chunk],
        scratch: Path,
        pulse: Pulse,
        columns: list[str],
        method: Method,
        interval: IntervalName | None = None,
        confidence: float = 0.9,
    ) -> pa.Table:
        """A row for each of the study's, which is null where the method cannot answer its query."""
        taken, table = self._takes(method)[self._setting.rows.owners], row_schema([]).empty_table()
        if taken.any():
            table = _reduced(self._plan(method, interval, confidence), chunks, scratch, pulse, columns)
        return table if taken.all() else table.take(pa.array(np.cumsum(taken) - 1, mask=~taken))

    def _plan(
        self, method: Method = "bootstrap", interval: IntervalName | None = None, confidence: float = 0.9
    ) -> Computation:
        fields: dict[str, Any] = {"method": method, "interval": interval or "auto"}
        if queries := self._setting.spec.queries:
            fields["queries"] = list(compress(queries, self._takes(method)))
        if method == "bootstrap":
            fields["replicates"] = self._setting.spec.replicates
        elif method == "remeasurement":
            fields["remeasurement"] = self._fresh
        return self._setting.plan(self._release, confidence=confidence, **fields)

    @cached_property
    def _fresh(self) -> Remeasurement:
        setting = self._setting
        return fresh_answers(
            setting.truth, setting.rows, setting.spec.remeasurement_share, setting.seed, self._run
        )


def _reduced(
    job: Computation, chunks: Sequence[Chunk], scratch: Path, pulse: Pulse, columns: list[str]
) -> pa.Table:
    with TemporaryDirectory(dir=scratch) as folder:
        outcome = job.reduce(chunks, Path(folder), pulse)
        assert isinstance(outcome, Finished)
        with pq.ParquetFile(Path(folder) / ESTIMATES_FILE) as file:
            return file.read(columns, use_threads=False)


def _numbers(result: pa.Table, name: str) -> Floats:
    """With NaN for null."""
    return np.array(result[name].to_numpy(), float)


def _flagged(result: pa.Table, *names: str) -> Bools:
    flags = result["flags"].combine_chunks()
    found = np.zeros(len(result), bool)
    found[pc.list_parent_indices(flags).filter(pc.is_in(flags.flatten(), pa.array(names))).to_numpy()] = True
    return found
