"""From the scores of a study's trials to its report."""

from collections.abc import Iterable, Sequence

import numpy as np

from dpvar.release.model import Release
from dpvar.studies.coverage import summarize_coverage
from dpvar.studies.findings import Misses, findings, misses
from dpvar.studies.ratios import ratios_to_truth, sample_points, summarize_errors, summarize_ratios
from dpvar.studies.report import (
    NOT_PRIVATE,
    TRUTH_LABELS,
    StudyBudget,
    StudyCertain,
    StudyReport,
    budget_label,
)
from dpvar.studies.trials import Score, Setting
from dpvar.summary import input_hash
from dpvar.version import __version__


def summarize_budget(setting: Setting, scores: Iterable[Score]) -> tuple[StudyBudget, Misses]:
    """The scores are the Monte Carlo truth's and then each release's, and are held a few at a time."""
    spec, rows, mechanism = setting.spec, setting.rows, setting.truth.mechanism
    remaining = iter(scores)
    true, first = next(remaining), next(remaining)
    by_level, by_category, certain = [first["by_level"]], first["by_category"], first["certain"]
    for score in remaining:
        by_level.append(score["by_level"])
        by_category, certain = by_category + score["by_category"], certain + score["certain"]
    found = StudyBudget(
        budget=mechanism.budget,
        errors=summarize_errors(rows, true),
        ratios=summarize_ratios(rows, true, first),
        coverage=summarize_coverage(rows, spec.measured, np.stack(by_level), by_category),
        certain=[
            StudyCertain(
                level=level,
                invariant=exact / spec.releases,
                structural_zero=zeros / spec.releases,
                wrong=wrong,
            )
            for level, (exact, zeros, wrong) in zip(rows.level_names, certain.T.tolist(), strict=True)
            if exact or zeros
        ],
        points=sample_points(rows, true, first, setting.seed),
    )
    label = budget_label(mechanism.budget_name, mechanism.budget)
    return found, misses(rows, ratios_to_truth("bootstrap", true, first), label)


def write_up(
    truth: Release, setting: Setting, by_budget: Sequence[tuple[StudyBudget, Misses]], warnings: Sequence[str]
) -> StudyReport:
    """`setting` is that of any budget."""
    spec = setting.spec
    return StudyReport(
        notice=NOT_PRIVATE,
        truth=spec.truth,
        truth_label=TRUTH_LABELS[spec.truth],
        name=truth.spec.name,
        mechanism=truth.spec.mechanism.model_dump(mode="json", exclude_defaults=True),
        budget_name=truth.mechanism.budget_name,
        levels=setting.rows.level_names,
        rows=len(setting.rows),
        runs=spec.runs,
        replicates=spec.replicates,
        releases=spec.releases,
        remeasurement_share=spec.remeasurement_share,
        seed=setting.seed,
        version=__version__,
        input_hash=input_hash(truth),
        warnings=truth.warnings_with(warnings),
        findings=findings([missed for _, missed in by_budget]),
        budgets=[found for found, _ in by_budget],
    )
