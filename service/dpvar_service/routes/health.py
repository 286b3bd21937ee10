from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from dpvar.version import __version__
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import Kind, ProblemError, documented
from dpvar_service.replies import Health
from dpvar_store.errors import StoreError, UnavailableError

router = APIRouter(tags=["operations"])

Part: TypeAlias = Literal["database", "storage", "disk", "broker", "workers"]


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def get_health() -> Health:
    """Whether the server's process answers. It looks at nothing else. Needs no key."""
    return Health(status="ok", version=__version__)


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses=documented(422, 503))
def get_readiness(
    context: ContextDep,
    only: Annotated[list[Part], Query(description="Look at these parts, and not at all five.")] = [],  # noqa: B006
) -> Health:
    """Whether a job would run now. The error names each part that is down. Needs no key."""
    checks: dict[Part, Callable[[], None]] = {
        "database": context.store.database.check,
        "storage": context.store.check_arrays,
        "disk": context.store.disk.check,
        "broker": context.dispatcher.check,
        "workers": lambda: _check_workers(context),
    }
    down = ["server: It is shutting down."] if context.draining else []
    for part in dict.fromkeys(only or checks):
        try:
            checks[part]()
        except (StoreError, OSError) as error:
            down.append(f"{part}: {error if isinstance(error, StoreError) else 'It cannot be read.'}")
    if down:
        raise ProblemError(Kind.UNAVAILABLE, "\n".join(down), {"Retry-After": "1"})
    return Health(status="ok", version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics, summed over all tenants. Needs no key."""
    return PlainTextResponse(request.app.state.metrics.render(), media_type=CONTENT_TYPE_LATEST)


def _check_workers(context: Context) -> None:
    if not context.store.workers.load(__version__).slots:
        raise UnavailableError(f"No worker of version {__version__} is up. Jobs are accepted, and will wait.")
