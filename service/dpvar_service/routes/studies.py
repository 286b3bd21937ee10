from fastapi import Request, Response

from dpvar.spec.study import StudySpec
from dpvar_service import examples
from dpvar_service.auth import Writer
from dpvar_service.bodies import IdempotencyKey, documented_body, json_content
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job, JobPlan
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS
from dpvar_service.routes.submitting import ACCEPTED, planned, submitted
from dpvar_service.routes.waiting import Prefer

router = conventions.router("studies")

_EXAMPLE = {"release": examples.RELEASE, **examples.QUERIES, "budgets": [0.1, 1], "releases": 2, "seed": 7}
_BODY = documented_body(json_content(StudySpec, _EXAMPLE))


@router.post("/v1/studies", status_code=202, responses=ACCEPTED, openapi_extra=_BODY)
async def create_study(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a study of public or test data, as a job of the kind `study`. Needs the scope `write`."""
    return await submitted(StudySpec, request, response, context, caller, key, prefer)


@router.post("/v1/study-plans", responses={**BODY_ERRORS, **documented(404)}, openapi_extra=_BODY)
async def plan_study(request: Request, context: ContextDep, caller: Writer) -> JobPlan:
    """Checks a study and estimates its cost, without running or storing it. Needs the scope `write`."""
    return await planned(StudySpec, request, context, caller)
