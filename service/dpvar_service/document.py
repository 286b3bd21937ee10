"""The OpenAPI document. `python -m dpvar_service.document` prints it."""

import json
from functools import cache, reduce
from operator import or_
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute

from dpvar.version import __version__
from dpvar_service import reference
from dpvar_service.bodies import BODY_MODELS
from dpvar_service.problems import ProblemDetails
from dpvar_service.routes import (
    census,
    districts,
    estimates,
    geographies,
    health,
    imports,
    jobs,
    kept,
    publications,
    releases,
    reports,
    rows,
    studies,
    tokens,
    webhooks,
)

ROUTERS: tuple[APIRouter, ...] = (
    releases.router,
    geographies.router,
    jobs.router,
    census.router,
    estimates.router,
    kept.router,
    rows.router,
    districts.router,
    reports.router,
    imports.router,
    studies.router,
    publications.router,
    tokens.router,
    webhooks.router,
    health.router,
)

_DESCRIPTION = """\
Error bars for differentially private counts, at no cost in privacy budget.

Upload a privatized histogram with the mechanism that made it, as a **release**. Submit a **job** with your
queries, which reruns that mechanism many times. Then read the job's **estimates**.
"""
_TAGS = {
    "releases": "Privatized histograms, each with its mechanism.",
    "jobs": "Requests for error estimates, which workers carry out.",
    "census": "The 2020 census by name, which the server fetches itself.",
    "estimates": "What a job found, and further questions for its kept replicates.",
    "imports": "Block assignment files, and replicates that were made elsewhere.",
    "studies": "Tests of the error bars against a known truth, on public or test data.",
    "publications": "Lasting addresses for jobs, which outlive a correction.",
    "tokens": "Credentials for public pages.",
    "webhooks": "Signed messages that say when a job has ended.",
    "operations": "For probes and monitoring.",
}


@cache
def document() -> dict[str, Any]:
    app = FastAPI(
        title="dpvar",
        version=__version__,
        description=_DESCRIPTION,
        openapi_tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        license_info={"name": "Apache-2.0", "identifier": "Apache-2.0"},
        generate_unique_id_function=_operation_id,
        separate_input_output_schemas=False,
    )
    for router in ROUTERS:
        app.include_router(router)
    # Routes that read their own bodies only refer to their models. This route makes FastAPI define them.
    app.add_api_route(
        "/models", lambda: None, response_model=reduce(or_, BODY_MODELS.values(), ProblemDetails)
    )
    made = app.openapi()
    del made["paths"]["/models"]
    reference.complete(made)
    return made


def as_text() -> str:
    return json.dumps(document(), indent=2, ensure_ascii=False) + "\n"


def _operation_id(route: APIRoute) -> str:
    return route.name


if __name__ == "__main__":
    print(as_text(), end="")
