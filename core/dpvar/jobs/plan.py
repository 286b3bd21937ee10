"""From a job's spec and its release to a computation. Everything that can be refused is refused here."""

from dpvar.errors import InputError, LimitError
from dpvar.estimates.closed_form import ClosedForm, check_closed_form
from dpvar.estimates.remeasurement import Remeasured
from dpvar.estimates.source import ErrorSource
from dpvar.jobs.bootstrap import BootstrapJob
from dpvar.jobs.computation import Computation
from dpvar.jobs.cost import check_closed_form_size, job_needs
from dpvar.jobs.direct import DirectJob
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import compile_queries
from dpvar.release.model import Release
from dpvar.spec.job import DEFAULT_MAX_REPLICATES, Extension, JobSpec

_MAX_VALUES_IN_A_ROW = 2**26


def plan_job(spec: JobSpec, release: Release, *, limits: Limits = DEFAULT_LIMITS) -> Computation:
    """The spec must have its seed. Its own `release` and `release_id` are not read."""
    if spec.seed is None:
        raise ValueError("a job is planned with its seed: call with_seed first")
    if not release.has_counts and spec.method != "closed_form":
        message = f'this release has no counts, which "{spec.method}" needs. Use "closed_form" for a preview.'
        raise InputError.at("method", message)
    mechanism = build_mechanism(release, spec.solver)
    queries = compile_queries(spec.queries, release, mechanism, limits.max_result_rows)

    def direct(source: ErrorSource) -> DirectJob:
        return DirectJob(source, queries, spec, *job_needs(spec, queries, release, mechanism))

    if spec.remeasurement is not None:
        return direct(Remeasured(spec.remeasurement, queries, release, mechanism))
    if spec.method == "closed_form":
        for query in queries:
            check_closed_form(query, release)
            check_closed_form_size(query, release, mechanism)
        return direct(ClosedForm(release, mechanism))
    for query in queries:
        parts, most = (
            query.cells.parts.shape[1],
            spec.replicates or spec.max_replicates or DEFAULT_MAX_REPLICATES,
        )
        if parts * most > _MAX_VALUES_IN_A_ROW:
            message = f"{parts:,} categories allow at most {_MAX_VALUES_IN_A_ROW // parts:,} replicates."
            raise LimitError.at(query.place, f"{message} Run fewer, or group the categories with a recode.")
    return BootstrapJob(spec, spec.seed, release, mechanism, queries, limits.max_result_rows)


def extended(spec: JobSpec, extension: Extension, *, done: int) -> JobSpec:
    """The spec of a new job whose first `done` replicates are those of a finished one."""
    if spec.method != "bootstrap":
        raise InputError.at("job", f'a "{spec.method}" job has no replicates to extend. Submit a bootstrap.')
    field = "replicates" if extension.precision is None else "max_replicates"
    total = getattr(extension, field) or DEFAULT_MAX_REPLICATES
    if total <= done:
        raise InputError.at(
            field, f"the job has {done:,} replicates already, but got {total:,}. Ask for more."
        )
    return spec.model_copy(update=dict(extension))
