"""The ASGI application."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from dpvar_service import problems
from dpvar_service.browsers import Cors, WholeFiles
from dpvar_service.context import Context
from dpvar_service.document import ROUTERS, document
from dpvar_service.metrics import Metrics
from dpvar_service.observe import Observe
from dpvar_service.origins import RefuseForeignRequests
from dpvar_service.routes import console, kept, rows
from dpvar_service.work.visits import Visits


def create_app(context: Context) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="dpvar",
        redoc_url=None,
        static_url="/docs/static",
        # Left on, this sends the document's address to an outside validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.openapi = document  # type: ignore[method-assign]
    app.state.context = context
    app.state.metrics = Metrics(context.store)
    # Routes are tried in turn, so the busiest go first.
    for router in sorted(ROUTERS, key=lambda router: router not in (rows.router, kept.router)):
        app.include_router(router)
    app.include_router(console.router)
    problems.install(app)
    # The last one added sees a request first.
    app.add_middleware(Visits)
    app.add_middleware(WholeFiles)
    app.add_middleware(RefuseForeignRequests, context=context)
    app.add_middleware(Observe, metrics=app.state.metrics)
    if context.settings.cors_origins:
        app.add_middleware(Cors, origins=context.settings.cors_origins)
    return app
