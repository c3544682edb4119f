"""Builds the FastAPI application from all modules of routes, and turns errors into replies."""

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException as Refusal
from starlette.middleware.gzip import GZipMiddleware

from modelrank.config.errors import NotFound
from modelrank.config.logs import log
from modelrank.web import routes
from modelrank.web.context import Site
from modelrank.web.headers import SECURITY, CommonHeaders
from modelrank.web.pages import error_page

MAX_ADDRESS = 8000
_PLAINLY = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This site is read-only: it answers GET and HEAD.",
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="ModelRank",
        summary="The leaderboard and the records behind it. Read-only; times are UTC.",
        version="1",
        # FastAPI's own documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(_check_address)],
    )
    app.state.site = site
    app.state.navigation = routes.navigation()
    for module in routes.modules():
        app.include_router(module.router)
    app.add_middleware(CommonHeaders)
    app.add_middleware(GZipMiddleware, compresslevel=5)
    for kind in (Refusal, NotFound, RequestValidationError, OperationalError, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


async def _check_address(request: Request) -> None:
    path, query = request.scope["path"], request.scope["query_string"]
    if len(path) + len(query) > MAX_ADDRESS:
        raise HTTPException(414, f"An address may have at most {MAX_ADDRESS:,} characters.")
    if "\x00" in path or b"%00" in query:
        raise HTTPException(400, "An address may not hold a NUL character.")


def _refuse(request: Request, error: Exception) -> Response:
    """Returns the reply to a failed request: JSON under /api/, and an error page elsewhere."""
    status, message = _explain(error)
    if status >= 500:
        log.error("A page failed.", path=ascii(request.scope["path"]), exc_info=error)
    if request.scope["path"].startswith("/api/"):
        reply: Response = JSONResponse({"detail": message}, status)
    else:
        reply = error_page(request, status, message)
    reply.headers.update(SECURITY | dict(getattr(error, "headers", None) or {}))
    return reply


def _explain(error: Exception) -> tuple[int, str]:
    """Returns the HTTP status and the message that a reader gets for this error."""
    if isinstance(error, Refusal):
        return error.status_code, _PLAINLY.get(error.detail, error.detail)
    if isinstance(error, NotFound):
        return 404, str(error)
    if isinstance(error, RequestValidationError):
        faults = (f'Parameter "{e["loc"][-1]}": {e["msg"].rstrip(".")}.' for e in error.errors())
        return 422, " ".join(faults)
    if isinstance(error, OperationalError):
        return 503, "The ledger cannot be read just now. Try again shortly."
    return 500, "This page failed. The log has the cause."
