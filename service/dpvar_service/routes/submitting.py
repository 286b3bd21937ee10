"""What the routes that plan or make a job do alike, whatever its kind."""

from collections.abc import Callable
from typing import Any

from fastapi import Request, Response

from dpvar.errors import LimitError
from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import parse
from dpvar.spec.by_name import CensusJobSpec, CensusQuestion
from dpvar.spec.job import JobSpec
from dpvar.spec.study import StudySpec
from dpvar_service.auth import Caller
from dpvar_service.bodies import idempotency, json_bytes
from dpvar_service.context import Context
from dpvar_service.problems import documented
from dpvar_service.replies import Cost, Job, JobPlan
from dpvar_service.routes.conventions import BODY_ERRORS, documented_header, location
from dpvar_service.routes.waiting import awaited
from dpvar_store.records import JobRecord

ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {
        "headers": {
            **documented_header("Location", "The job's URL."),
            **documented_header("Retry-After", "Seconds to wait before asking for its status.", "integer"),
        }
    },
    **BODY_ERRORS,
    **documented(404, 507),
}
_SEND_APART = "Upload the release first, and give its `release_id`."


async def planned(
    model: type[JobSpec | StudySpec], request: Request, context: Context, caller: Caller
) -> JobPlan:
    limits = context.settings.limits
    body = await json_bytes(request, limits.max_document_bytes, _SEND_APART)

    def plan() -> JobPlan:
        spec = _parsed(model, parse_json(body, "body", limits))
        if isinstance(spec, CensusJobSpec | CensusQuestion):
            cost, total, warnings = context.submissions.plan_by_name(spec), spec.replicates, []
        else:
            _, computation = context.submissions.plan(caller.tenant, spec)
            cost, total, warnings = computation.cost, computation.total, list(computation.warnings)
        try:
            context.submissions.check_cost(cost)
            refusal = None
        except LimitError as error:
            refusal = str(error)
        return JobPlan(cost=Cost(**vars(cost)), replicates=total, refusal=refusal, warnings=warnings)

    return await context.plans.run(caller.name, plan)


async def submitted(
    model: type[JobSpec | StudySpec | CensusQuestion],
    request: Request,
    response: Response,
    context: Context,
    caller: Caller,
    key: str | None,
    prefer: str | None,
) -> Job:
    limits = context.settings.limits
    body = await json_bytes(request, limits.max_document_bytes, _SEND_APART)

    def submit() -> JobRecord:
        document = parse_json(body, "body", limits)
        # One body can be both a job and a study, so the route is part of the request.
        once = idempotency(key, request.scope["route"].path, document)
        if earlier := context.store.jobs.replay(caller.tenant, once):
            return earlier
        if isinstance(spec := _parsed(model, document), CensusJobSpec | CensusQuestion):
            return context.submissions.add_by_name(caller.tenant, spec, once)
        return context.submissions.add_job(caller.tenant, spec, once)

    return await accepted(request, response, context, caller, prefer, submit)


def _parsed(
    model: type[JobSpec | StudySpec | CensusQuestion], document: Any
) -> JobSpec | StudySpec | CensusQuestion | CensusJobSpec:
    match document:
        case {"release": {"census_2020": _}} if model is JobSpec:
            return parse(CensusJobSpec, document)
    return parse(model, document)


async def accepted(
    request: Request,
    response: Response,
    context: Context,
    caller: Caller,
    prefer: str | None,
    submit: Callable[[], JobRecord],
) -> Job:
    """The 202 of any route that makes a job."""
    job = await context.plans.run(caller.name, submit)
    response.headers["Location"] = location(request, f"/v1/jobs/{job.id}")
    response.headers["Retry-After"] = "0"
    return await awaited(context, job, prefer, response)
