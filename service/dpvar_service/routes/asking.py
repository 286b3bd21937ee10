"""Routes that a job and a publication both have, and which job answers them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field, create_model

from dpvar.analysis.job import KeptJob
from dpvar.by_name.kept import KeptCensus
from dpvar.errors import DamagedError
from dpvar.spec.query import Query
from dpvar_service.auth import Caller
from dpvar_service.context import Context
from dpvar_service.opened import outdated
from dpvar_service.routes.conventions import JobId, PublicationName, documented_header
from dpvar_service.work.streams import json_reply
from dpvar_store.errors import ConflictError, StoreError
from dpvar_store.records import JobRecord

F = TypeVar("F", bound=Callable[..., Any])
JOB_HEADER = "X-Job-Id"


def at_both(
    router: APIRouter, method: str, path: str, published_as: str, *, answers: bool = True, **options: Any
) -> Callable[[F], F]:
    """Adds a route under a job, and as the operation `published_as` under a publication."""
    if answers:
        responses = options.get("responses", {})
        own = responses.get(200, {})
        headers = own.get("headers", {}) | documented_header(JOB_HEADER, "The job that answered.")
        options["responses"] = responses | {200: own | {"headers": headers}}

    def add(handler: F) -> F:
        both, model = {"methods": [method], **options}, options.get("response_model")
        router.add_api_route(f"/v1/jobs/{{job_id}}{path}", handler, dependencies=[Depends(_job)], **both)
        both |= {"name": published_as} | ({"response_model": _published(model)} if model else {})
        router.add_api_route(
            f"/v1/publications/{{name}}{path}", handler, dependencies=[Depends(_name)], **both
        )
        return handler

    return add


async def _job(job_id: JobId) -> None:
    """Puts the parameter in the document."""


async def _name(name: PublicationName) -> None:
    """Likewise."""


@cache
def _published(model: type[BaseModel]) -> type[BaseModel]:
    job_id = Annotated[str, Field(description="The job that answered.")]
    # It has no source, for which pydantic would search long.
    options = {"use_attribute_docstrings": False}
    return create_model(
        f"Published{model.__name__}",
        __base__=model,
        __doc__=model.__doc__,
        __cls_kwargs__=options,
        job_id=job_id,
    )


@dataclass(frozen=True)
class Answering:
    """The one job that all of a reply comes from."""

    context: Context
    caller: Caller
    record: JobRecord
    is_published: bool = False

    def kept(self, *, to_export: bool = False) -> KeptJob | KeptCensus:
        for doubt in [] if to_export else outdated(self.record):
            raise ConflictError(f"Job {self.record.id} answers no new questions. {doubt.text}")
        if self.caller.is_token:
            return self.context.opened.kept_for_token(self.record, self.caller.geography_columns)
        return self.context.opened.kept(self.record)

    def job(self, queries: Sequence[Query] = (), *, to_export: bool = False) -> KeptJob:
        """Of a census, the run that has these queries' tables."""
        kept = self.kept(to_export=to_export)
        return kept.job_for(queries) if isinstance(kept, KeptCensus) else kept

    def other(self, job_id: str) -> "Answering":
        self.caller.check_reaches(job_id)
        return Answering(self.context, self.caller, self.context.store.jobs.get(self.caller.tenant, job_id))

    def json(self, reply: Any) -> Response:
        return json_reply(dict(reply) | ({"job_id": self.record.id} if self.is_published else {}))


async def answered(
    request: Request, context: Context, caller: Caller, answer: Callable[[Answering], Response]
) -> Response:
    """If a publication's job is swapped and deleted meanwhile, the new one answers."""
    store, name = context.store, request.path_params.get("name")

    def current() -> str:
        return caller.publication(store, name).job_id if name else request.path_params["job_id"]

    def work() -> Response:
        while True:
            job_id = current()
            try:
                response = answer(
                    Answering(context, caller, store.jobs.get(caller.tenant, job_id), bool(name))
                )
            except (StoreError, DamagedError, OSError):
                if current() == job_id:
                    raise
            else:
                response.headers[JOB_HEADER] = job_id
                return response

    return await context.queries.run(caller.name, work)
