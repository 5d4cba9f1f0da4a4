"""The application: the routes, the two pages, the guard, and how errors become responses."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from cilkit import __version__, api
from cilkit.server import (
    box_routes,
    class_routes,
    history_routes,
    inbox_routes,
    monitoring,
    routes,
    uploads,
)
from cilkit.server.answers import StaleSheet
from cilkit.server.guard import Guard
from cilkit.server.inbox import Inbox
from cilkit.server.keeper import Keeper
from cilkit.server.labelling import Labelling
from cilkit.server.messages import Error
from cilkit.server.network import Network
from cilkit.server.reference import reference_page
from cilkit.server.service import Service

_PAGE = Path(__file__).parent / "page"
_MOST_FIELDS = 8

# Windows takes this from its registry, where it is often wrong. A browser then runs no module.
mimetypes.add_type("text/javascript", ".js")


def create_app(keeper: Keeper, inbox: Path | None, token: str | None) -> FastAPI:
    monitor = monitoring.Monitor(keeper)
    network = Network(keeper, monitor)
    labelling = Labelling(Inbox(inbox, network), keeper) if inbox else None

    @asynccontextmanager
    async def background_work(_: FastAPI) -> AsyncIterator[None]:
        keeper.start()
        if labelling:
            labelling.inbox.start()
        yield
        if labelling:
            labelling.close()
        network.close()
        keeper.close()

    app = FastAPI(
        title="cilkit serve",
        version=__version__,
        lifespan=background_work,
        docs_url=None,  # FastAPI's own two pages fetch their scripts from the internet
        redoc_url=None,
        form_limits={"max_files": uploads.MOST_FILES, "max_fields": _MOST_FIELDS},
        responses={"default": {"model": Error, "description": "The request changed nothing."}},
        exception_handlers={
            StaleSheet: _stale,
            api.InputError: _wrong_input,
            RequestValidationError: _malformed,
            HTTPException: _refused,
        },
    )
    app.state.service = Service(keeper, network, labelling)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=uploads.MOST_BYTES)
    app.add_middleware(Guard, token=token)
    app.add_middleware(monitoring.Counting, monitor=monitor)
    app.state.monitor = monitor
    for module in (routes, class_routes, history_routes, inbox_routes, box_routes, monitoring):
        app.include_router(module.router)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(reference_page(app.openapi()))

    return app


def _error(status: int, message: str) -> JSONResponse:
    """Every error is one sentence or two under `detail`. A path in it need not be UTF-8."""
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)


async def _wrong_input(_: Request, error: api.InputError) -> JSONResponse:
    return _error(400, str(error))


async def _stale(_: Request, error: StaleSheet) -> JSONResponse:
    return JSONResponse(asdict(Error(str(error), error.gone, error.answered)), 409)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer repeats the input, which may be a photo."""
    faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()[:5]]
    return _error(422, f"{' '.join(faults)} See /docs for what this route takes.")


async def _refused(_: Request, error: HTTPException) -> JSONResponse:
    if error.detail == "Content Too Large" or error.detail.startswith("Too many files"):
        return _error(413, uploads.TOO_MUCH)
    return _error(error.status_code, error.detail)
