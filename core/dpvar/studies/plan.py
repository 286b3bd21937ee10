"""From a study's spec and its true table to a computation. Everything that can be refused is refused here."""

from dataclasses import replace

from dpvar.errors import InputError
from dpvar.estimates.pools import Pools
from dpvar.jobs.computation import Computation
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import compile_queries
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting
from dpvar.spec.study import StudySpec
from dpvar.studies.computation import StudyJob
from dpvar.studies.fresh_answers import fresh_noise
from dpvar.studies.groups import TrueRows
from dpvar.studies.trials import Setting


def plan_study(
    spec: StudySpec, truth: Release, *, limits: Limits = DEFAULT_LIMITS, page: bool = True
) -> Computation:
    """The spec must have its seed. Its own `release` and `release_id` are not read.

    The result is the JSON report, and with `page` the HTML one too.
    """
    if spec.seed is None:
        raise ValueError("a study is planned with its seed: call with_seed first")
    if not truth.has_counts:
        raise InputError.at("counts", "a study needs the true table to add noise to. Give the counts.")
    truths = [truth]
    if spec.budgets is not None:
        by_budget = {
            budget: _at_budget(truth, budget, f"budgets[{i}]") for i, budget in enumerate(spec.budgets)
        }
        truths = [by_budget[budget] for budget in sorted(by_budget)]
    mechanism = build_mechanism(truth)
    queries = compile_queries(spec.queries, truth, mechanism, limits.max_result_rows)
    try:
        for one in truths:
            fresh_noise(one, spec.remeasurement_share / len(queries))
    except InputError as error:
        raise InputError.at("remeasurement_share", error.problems[0].message) from None
    pools = Pools(truth, mechanism)
    further = any(pools.tabulation(query, Reporting()) not in (None, query.tabulation) for query in queries)
    rows = TrueRows(truth, queries)
    return StudyJob(truth, [Setting(spec, spec.seed, one, rows, limits, further) for one in truths], page)


def _at_budget(truth: Release, budget: float, place: str) -> Release:
    name = truth.mechanism.budget_name
    if truth.mechanism.budget is None:
        message = f"this mechanism is given by its `scale`, and has no budget to change. Give it `{name}`"
        raise InputError.at("budgets", f"{message} and `neighbors` instead, or leave `budgets` out.")
    changed = replace(truth, mechanism=truth.mechanism.model_copy(update={name: budget}))
    try:
        build_mechanism(changed).measurements()
    except InputError as error:
        raise InputError.at(place, error.problems[0].message) from None
    return changed
