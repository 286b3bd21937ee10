"""From a study's spec and its true table to a computation. Everything that can be refused is refused here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from dpvar.errors import InputError
from dpvar.estimates.pools import Pools
from dpvar.jobs.computation import Computation
from dpvar.jobs.rerun import name_of
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import compile_queries
from dpvar.release.model import OwnFunction, Release
from dpvar.spec.noise import scaled
from dpvar.spec.reporting import Reporting
from dpvar.spec.study import StudySpec
from dpvar.studies.computation import StudyJob
from dpvar.studies.fresh_answers import fresh_noise
from dpvar.studies.groups import TrueRows
from dpvar.studies.trials import Setting


def plan_study(
    spec: StudySpec,
    truth: Release,
    *,
    limits: Limits = DEFAULT_LIMITS,
    page: bool = True,
    function: Callable[..., Any] | None = None,
) -> Computation:
    """The spec must have its seed. Its own `release` and `release_id` are not read.

    The result is the JSON report, and with `page` the HTML one too. A `function` stands in place of the
    mechanism, and is given the budget too if the spec has `budgets`.
    """
    if spec.seed is None:
        raise ValueError("a study is planned with its seed: call with_seed first")
    if not truth.has_counts:
        raise InputError.at("counts", "a study needs the true table to add noise to. Give the counts.")
    cases: list[tuple[Release, float | None, Callable[..., Any] | None]]
    if function is not None:
        truth = replace(truth, function=OwnFunction(name_of(function), False, False))
        cases = [(truth, budget, partial(_call, function, budget)) for budget in sorted(spec.budgets or ())]
    else:
        at = {
            budget: _at_budget(truth, budget, f"budgets[{i}]") for i, budget in enumerate(spec.budgets or ())
        }
        cases = [(at[budget], budget, None) for budget in sorted(at)]
    cases = cases or [(truth, truth.mechanism.budget, function)]
    mechanism = build_mechanism(truth)
    queries = compile_queries(spec.queries, truth, mechanism, limits.max_result_rows)
    try:
        for one, _, _ in [] if function else cases:
            fresh_noise(one, spec.remeasurement_share / len(queries))
    except InputError as error:
        raise InputError.at("remeasurement_share", error.problems[0].message) from None
    pools = Pools(truth, mechanism)
    further = any(pools.tabulation(query, Reporting()) not in (None, query.tabulation) for query in queries)
    rows = TrueRows(truth, queries)
    settings = [
        Setting(spec, spec.seed, one, rows, limits, further, budget, own) for one, budget, own in cases
    ]
    return StudyJob(truth, settings, page)


def _call(function: Callable[..., Any], budget: float, table: object) -> Any:
    return function(table, budget)


def _at_budget(truth: Release, budget: float, place: str) -> Release:
    name = truth.mechanism.budget_name
    if truth.mechanism.budget is None:
        message = f"this mechanism is given by its `scale`, and has no budget to change. Give it `{name}`"
        several = truth.spec.sums or isinstance(truth.mechanism.scale, dict)
        remedy = "too, as the budget that its scales spend in all" if several else "and `neighbors` instead"
        raise InputError.at("budgets", f"{message} {remedy}, or leave `budgets` out.")
    fields, spec = dict[str, Any]({name: budget}), truth.spec
    if truth.mechanism.scale is not None:  # Each of its scales keeps its share of the budget.
        factor = (truth.mechanism.budget / budget) ** (1 if name == "epsilon" else 0.5)
        fields["scale"] = scaled(truth.mechanism.scale, factor)
        sums = [own.model_copy(update={"scale": scaled(own.scale, factor)}) for own in spec.sums]
        spec = spec.model_copy(update={"sums": sums})
    changed = replace(truth, spec=spec, mechanism=truth.mechanism.model_copy(update=fields))
    try:
        build_mechanism(changed).measurements()
    except InputError as error:
        raise InputError.at(place, error.problems[0].message) from None
    return changed
