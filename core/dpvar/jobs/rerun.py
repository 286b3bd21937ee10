"""Replicates from a publisher's own function, which is rerun on the release (Ashmead, JSM 2019).

Two things cannot be seen from those runs: how large a withheld count can be, and how much noise a count near
zero hides. The function is tried on other counts for those.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from dpvar.arrays import Bools, Floats, even_batches
from dpvar.errors import InputError
from dpvar.jobs.function_calls import PLACE, Caller, OwnMechanism
from dpvar.jobs.runner import Progress
from dpvar.release.content import with_leaves
from dpvar.release.histograms import Histograms
from dpvar.release.model import OwnFunction, Release

_TAKES_ANY_COUNTS = {"type": "independent", "noise": "gaussian", "scale": 1}
"""Stands in the release's spec while its table is read. No number comes from it."""
_TRIALS = 50
_DOUBLINGS = 32
_CELLS_TRIED = 1000
_CLEAR_OF_ZERO = 8
"""In standard errors."""
_VALUES_AT_ONCE = 2**20


def with_stand_in(job: Any) -> Any:
    """The job, ready to be parsed, without what only a mechanism of ours can honour."""
    if not isinstance(job, Mapping) or not isinstance(job.get("release"), Mapping):
        return job
    if job["release"].get("mechanism") is not None:
        raise InputError.at(
            "release.mechanism", "your function stands in place of this. Remove one of the two."
        )
    if job.get("seed") is not None:
        raise InputError.at("seed", "your function draws its own noise, which this cannot fix. Remove it.")
    if job.get("precision") is not None:
        raise InputError.at("precision", "your function is run a set number of times. Give `replicates`.")
    release = {**job["release"], "mechanism": _TAKES_ANY_COUNTS}
    if isinstance(sums := release.get("sums"), list | tuple):
        for i, own in enumerate(sums):
            if isinstance(own, Mapping) and (field := next(iter(own.keys() & {"scale", "noise"}), None)):
                raise InputError.at(
                    f"release.sums[{i}].{field}", "your function draws this noise. Remove it."
                )
        release["sums"] = [{**own, "scale": 1} if isinstance(own, Mapping) else own for own in sums]
    return {**job, "release": release}


def name_of(function: object) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def publish(function: OwnMechanism, truth: Release) -> Release:
    """One run, as its users would upload it."""
    call = Caller(function, truth)
    return with_leaves(truth, Histograms.from_matrix(call.by_leaf(np.nan_to_num(call(call.values)))))


def rerun(
    function: OwnMechanism, release: Release, replicates: int, progress: Progress = lambda done, total: None
) -> Release:
    """The release, with a `function` that holds its replicates."""
    call = Caller(function, release)
    released, bounds = call.values, [own.bounds for own in release.spec.sums]
    with TemporaryFile() as file:  # The replicates of a large table would not fit in memory.
        drawn = np.memmap(file, np.float64, "w+", shape=(replicates, *released.shape))
    for number in range(replicates):
        progress(number, replicates)
        drawn[number] = call(released)
    if all(np.array_equal(run, drawn[0], equal_nan=True) for run in drawn) and not np.isnan(drawn[0]).all():
        message = f"your function gave the same table all {replicates:,} times, which shows no error."
        raise InputError.at(PLACE, f"{message} If it sets a seed, set that outside it.")
    nonnegative = bool(released[0].min() >= 0 and not any((run[0] < 0).any() for run in drawn))
    integer = bool(call.whole[0] and not any((run[0] % 1 > 0).any() for run in drawn))
    trials = _Trials(
        call, bounds, zero_withholds=nonnegative and _withholds_as_zero(call, bounds, drawn[:, 0])
    )
    seen = sum(trials.mark(run) for run in drawn)

    limits, variances, is_known = None, np.zeros(released.shape), np.ones(released.shape[1], bool)
    if np.any(seen < replicates):
        is_known = (released[0] != 0) | release.is_truth
        limits, variances = trials.thresholds(~is_known | (seen == 0))
    for span in even_batches(len(is_known), replicates * len(released), _VALUES_AT_ONCE):
        filled = _filled(drawn[..., span], released[:, span], variances[:, span]) * is_known[span]
        filled[:, 0] = np.rint(filled[:, 0]) if integer else filled[:, 0]
        drawn[..., span] = filled
        variances[:, span] = np.where(is_known[span], filled.var(axis=0, ddof=1), variances[:, span])
    clear = _CLEAR_OF_ZERO * np.sqrt(variances[0].max())
    if limits is None and nonnegative and not release.is_truth and (near := released[0] < clear / 2).any():
        variances[0, near] = np.maximum(variances[0], trials.variances(near, clear))[near]

    by_leaf = drawn.reshape(replicates, len(release.counts[-1]), -1)
    for number in range(replicates if len(released) > 1 else 0):
        by_leaf[number] = call.by_leaf(np.array(drawn[number]))
    if limits is not None:
        limits, every = (
            call.by_leaf((limits * ~is_known)[None]),
            release.counts[-1].filled(release.schema.size),
        )
        release = with_leaves(
            release, every.keep(call.by_leaf(np.tile(is_known, (len(released), 1))).ravel())
        )
    progress(replicates, replicates)
    made = OwnFunction(name_of(function), nonnegative, integer, call.by_leaf(variances), limits, by_leaf)
    return replace(release, function=made)


def _withholds_as_zero(call: Caller, bounds: list[list[float]], counts: Floats) -> bool:
    """`counts` has shape (replicates, rows).

    One group's small counts can fill another's gap, so cells that are mostly zero are tried one by one too.
    """
    if _has_gap(counts):
        return True
    low = np.flatnonzero(sum(run == 0 for run in counts) > 0.75 * len(counts))
    if not len(low):
        return False
    low, rows = low[:: 1 + len(low) // _CELLS_TRIED], np.zeros(counts.shape[1], bool)
    rows[low] = True
    tried, doublings = np.ones(len(rows)), int(np.log2(2 + call.values[0].max())) + 2
    runs = _Trials(call, bounds, zero_withholds=True).search(rows, tried, doublings)
    found = np.nan_to_num([np.rint(tried[low]) + errors[0, low] for errors in runs])
    return any(own[own > 0].min(initial=np.inf) > 2 and _has_gap(own[None]) for own in found.T)


def _has_gap(counts: Floats) -> bool:
    """Whether there are zeros, then a gap, and then as wide a span that is well filled.

    Clamping leaves no gap, and rounding to fives leaves one value in that span.
    """
    least = min(run[run > 0].min(initial=np.inf) for run in counts)
    beyond = np.concatenate([run[(run > 0) & (run < 2 * least)] for run in counts])
    return len(beyond) >= 20 and len(np.unique(beyond)) >= 3 and any((run == 0).any() for run in counts)


def _filled(drawn: Floats, released: Floats, variances: Floats) -> Floats:
    """With a value for each run that withheld a cell, given `drawn` of shape (replicates, measures, rows).

    Those are the runs in which its noise was lowest. Noise is symmetric, so they mirror the highest. A cell
    that no run published gets normal noise of its `variances`.
    """
    errors = drawn - released
    if not (missing := np.isnan(errors[:, 0])).any():
        return np.array(drawn)
    highest, seen = np.argsort(-errors[:, 0], axis=0), (~missing).sum(axis=0)
    donors = np.take_along_axis(highest, (np.cumsum(missing, axis=0) - 1) % np.maximum(seen, 1), axis=0)
    mirrored = -np.take_along_axis(errors, donors[:, None], axis=0)
    guessed = np.random.default_rng().normal(0, np.sqrt(variances), errors.shape)
    return np.where(missing[:, None], released + np.where(seen > 0, mirrored, guessed), drawn)


class _Trials:
    """Runs of the function on the release, with other counts in some cells."""

    def __init__(self, call: Caller, bounds: list[list[float]], zero_withholds: bool) -> None:
        self._call, self._zero_withholds = call, zero_withholds
        self._each = np.array([1, *map(np.mean, bounds)])[:, None]

    def mark(self, run: Floats) -> Bools:
        """Gives its withheld rows NaN, and says which it published."""
        run[:, self._zero_withholds & (run[0] == 0)] = np.nan
        return np.asarray(~np.isnan(run[0]))

    def errors(self, rows: Bools, counts: Floats) -> Floats:
        """Each of their people is given the middle of each sum's bounds."""
        values = np.where(rows, counts * self._each, self._call.values)
        values[self._call.whole] = np.rint(values[self._call.whole])
        try:
            self.mark(run := self._call(values))
        except Exception as error:
            error.add_note("The function was given the release with larger counts in some cells.")
            raise
        return run - values

    def variances(self, rows: Bools, count: float) -> Floats:
        errors = [self.errors(rows, np.full(len(rows), np.ceil(count)))[0] for _ in range(_TRIALS)]
        return np.asarray(np.nan_to_num(np.var(errors, axis=0, ddof=1)))

    def search(self, rows: Bools, counts: Floats, doublings: int) -> Iterator[Floats]:
        """Each trial's errors, as these rows' `counts` are moved to where half of the runs publish them.

        A count is doubled until it is published. It then steps down when it is, and up when it is not, by
        ever less (Robbins and Monro). One that is never published goes back to zero.
        """
        waiting = rows.copy()
        for _ in range(doublings):
            if waiting.any():
                yield (errors := self.errors(rows, np.rint(counts)))
                waiting &= np.isnan(errors[0])
                counts[waiting] *= 2
        for step in range(_TRIALS if (rows & ~waiting).any() else 0):
            counts[waiting] = 0
            yield (errors := self.errors(rows, np.rint(counts)))
            counts += np.where(np.isnan(errors[0]), 1, -1) * np.maximum(counts, 4) * 2 / (step + 5)
            np.maximum(counts, 0, out=counts)

    def thresholds(self, rows: Bools) -> tuple[Floats, Floats]:
        """For these rows: the count that is published half of the time, and the variances of their noise.

        The limit is no lower than the least count that came out.
        """
        counts, least = np.ones(len(rows)), np.full(len(rows), np.inf)
        squares, seen = np.zeros(self._call.values.shape), np.zeros(len(rows))
        for errors in self.search(rows, counts, _DOUBLINGS):
            found = ~np.isnan(errors[0])
            squares[:, found] += errors[:, found] ** 2
            seen[found] += 1
            np.fmin(least, np.rint(counts) + errors[0], out=least)
        for row in np.flatnonzero(rows & (seen == 0))[:1].tolist():
            message = f"your function withholds {self._call.described(row)} however large it is, so nothing"
            raise InputError.at(
                PLACE, f"{message} bounds that count. Return its row, or leave it out of the table."
            )
        return np.where(rows, np.maximum(least, counts), 0), squares / np.maximum(seen, 1) * rows
