"""The true errors, and each estimator's error bars held against them."""

from collections.abc import Mapping, Sequence

import numpy as np

from dpvar.arrays import Floats
from dpvar.studies.groups import Stratum, TrueRows
from dpvar.studies.report import Estimator, StudyError, StudyPoints, StudyRatio

_POINTS = 500


def ratios_to_truth(
    estimator: Estimator, true: Mapping[str, Floats], estimated: Mapping[str, Floats]
) -> Floats:
    """NaN where a row is certain, has no estimate, or did not vary in the Monte Carlo runs."""
    target = true["rmse" if estimator in ("bootstrap_rmse", "remeasurement") else "std_error"]
    return np.asarray(estimated[estimator] / np.where(true["std_error"] > 0, target, np.nan))


def summarize_errors(
    rows: TrueRows, groups: Sequence[Stratum], true: Mapping[str, np.ndarray]
) -> list[StudyError]:
    found = []
    for group in groups:
        chosen = group.among(rows.starts, rows.classes)
        chosen = chosen[~true["certain"][chosen] & ~np.isnan(true["published_rmse"][chosen])]
        if not len(chosen):
            continue
        rmse, sizes = true["published_rmse"][chosen], np.abs(rows.values[chosen])
        nonzero = (rows.classes[chosen] > 0) & (sizes > 0)
        relative = rmse[nonzero] / sizes[nonzero]
        found.append(
            StudyError(
                level=group.level,
                count_class=group.count_class,
                rows=len(chosen),
                median_std_error=np.median(true["published_std_error"][chosen]),
                median_rmse=np.median(rmse),
                p90_rmse=np.quantile(rmse, 0.9),
                mean_bias=true["published_bias"][chosen].mean(),
                median_relative_rmse=np.median(relative) if len(relative) else None,
            )
        )
    return found


def summarize_ratios(
    rows: TrueRows, groups: Sequence[Stratum], by_estimator: Mapping[Estimator, Floats]
) -> list[StudyRatio]:
    found = []
    for estimator, every in by_estimator.items():
        for group in groups:
            ratios = every[group.among(rows.starts, rows.classes)]
            ratios = ratios[~np.isnan(ratios)]
            if not len(ratios):
                continue
            low, median, high = np.quantile(ratios, [0.1, 0.5, 0.9])
            logs = np.log(ratios[ratios > 0])
            found.append(
                StudyRatio(
                    level=group.level,
                    count_class=group.count_class,
                    estimator=estimator,
                    rows=len(ratios),
                    median=median,
                    p10=low,
                    p90=high,
                    zero_share=1 - len(logs) / len(ratios),
                    rms_log_error=np.sqrt(np.mean(logs**2)) if len(logs) else None,
                )
            )
    return found


def sample_points(
    rows: TrueRows, true: Mapping[str, Floats], estimated: Mapping[str, Floats], seed: int
) -> list[StudyPoints]:
    columns = {
        "true_count": rows.values,
        "true_std_error": true["std_error"],
        "bootstrap": estimated["bootstrap"],
        "closed_form": estimated["closed_form"],
    }
    known = np.logical_and.reduce([~np.isnan(column) for column in columns.values()])
    found = []
    for index, level in enumerate(rows.level_names):
        if len(chosen := np.flatnonzero(known & rows.counts & (rows.levels == index))):
            chosen = np.random.default_rng(seed).choice(chosen, min(len(chosen), _POINTS), replace=False)
            found.append(
                StudyPoints(level=level, **{n: c[np.sort(chosen)].tolist() for n, c in columns.items()})
            )
    return found
