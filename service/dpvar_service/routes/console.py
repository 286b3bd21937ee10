"""The console and the portal's element: static files, built from `web/`."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_files = StaticFiles(directory=Path(__file__).parents[1] / "console", check_dir=False)
# The names hold no version, so a browser must ask each time. An unchanged file costs a 304.
_REVALIDATE = {"Cache-Control": "no-cache"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


@router.head("/")
@router.get("/")
async def get_console(request: Request) -> Response:
    return await get_console_file("index.html", request)


@router.get("/console/{name}")
async def get_console_file(name: str, request: Request) -> Response:
    response = await _files.get_response(name, request.scope)
    response.headers.update({**_REVALIDATE, "Content-Security-Policy": _POLICY})
    return response


@router.get("/dpvar-estimate.js")
async def get_element(request: Request) -> Response:
    response = await _files.get_response("dpvar-estimate.js", request.scope)
    response.headers.update({**_REVALIDATE, "Cross-Origin-Resource-Policy": "cross-origin"})
    return response
