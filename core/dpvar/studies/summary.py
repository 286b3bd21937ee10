"""From the scores of a study's trials to its report."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np

from dpvar.release.model import Release
from dpvar.studies.coverage import summarize_coverage
from dpvar.studies.findings import Misses, findings, misses
from dpvar.studies.groups import Stratum
from dpvar.studies.ratios import ratios_to_truth, sample_points, summarize_errors, summarize_ratios
from dpvar.studies.report import (
    NOT_PRIVATE,
    TRUTH_LABELS,
    Estimator,
    StudyBudget,
    StudyCertain,
    StudyQuery,
    StudyReport,
    budget_label,
)
from dpvar.studies.trials import Score, Setting
from dpvar.summary import input_hash
from dpvar.version import __version__


def summarize_budget(setting: Setting, scores: Iterable[Score]) -> tuple[StudyBudget, Misses]:
    """The scores are the Monte Carlo truth's and then each release's, and are held a few at a time."""
    spec, rows = setting.spec, setting.rows
    remaining = iter(scores)
    true, first = next(remaining), next(remaining)
    by_query, by_category, certain = [first["by_query"]], first["by_category"], first["certain"]
    for score in remaining:
        by_query.append(score["by_query"])
        by_category, certain = by_category + score["by_category"], certain + score["certain"]
    tallies, last = np.stack(by_query), len(spec.measured)
    ratios = {estimator: ratios_to_truth(estimator, true, first) for estimator in get_args(Estimator)}

    def lists(groups: Sequence[Stratum]) -> dict[str, Any]:
        return {
            "errors": summarize_errors(rows, groups, true),
            "ratios": summarize_ratios(rows, groups, ratios),
            "coverage": summarize_coverage(rows, groups, spec.measured, tallies, by_category),
        }

    queries = []
    for index, query in enumerate(rows.queries):
        own = rows.query_groups(index)
        compared = summarize_coverage(rows, own, spec.compared, tallies[:, last:], by_category[last:])
        queries.append(
            StudyQuery(name=query.name, level=query.places.level, comparisons=compared, **lists(own))
        )
    found = StudyBudget(
        budget=setting.budget,
        queries=queries,
        **lists(rows.level_groups()),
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
    label = budget_label(_budget_name(setting.truth), setting.budget)
    return found, misses(rows, ratios["bootstrap"], label)


def _budget_name(truth: Release) -> Literal["epsilon", "rho", "budget"]:
    return "budget" if truth.function else truth.mechanism.budget_name


def write_up(
    truth: Release, setting: Setting, by_budget: Sequence[tuple[StudyBudget, Misses]], warnings: Sequence[str]
) -> StudyReport:
    """`setting` is that of any budget."""
    spec, given = setting.spec, truth.spec.mechanism.model_dump(mode="json", exclude_defaults=True)
    if truth.spec.sums:
        given["sums"] = [own.model_dump(mode="json", exclude_defaults=True) for own in truth.spec.sums]
    return StudyReport(
        notice=NOT_PRIVATE,
        truth=spec.truth,
        truth_label=TRUTH_LABELS[spec.truth],
        name=truth.spec.name,
        mechanism={"function": truth.function.name} if truth.function else given,
        budget_name=_budget_name(truth),
        levels=setting.rows.level_names,
        rows=len(setting.rows),
        runs=spec.runs,
        replicates=spec.replicates,
        releases=spec.releases,
        remeasurement_share=spec.remeasurement_share,
        seed=setting.seed,
        version=__version__,
        input_hash=input_hash(truth),
        warnings=list(warnings),
        findings=findings([missed for _, missed in by_budget]),
        budgets=[found for found, _ in by_budget],
    )
