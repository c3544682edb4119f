"""Provides what the JSON API's routes share. A module of them sets `router = api_router()`."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request

from modelrank.web.context import Context
from modelrank.web.links import link
from modelrank.web.schemas import Problem

MAX_LIMIT = 500
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="Rows to a page.")]


def api_router() -> APIRouter:
    """Returns a router for routes under /api, which refuses unknown query parameters."""
    return APIRouter(
        prefix="/api",
        dependencies=[Depends(_known_parameters)],
        responses={"4XX": {"model": Problem, "description": "A bad parameter or an unknown id"}},
    )


def _known_parameters(request: Request) -> None:
    """Refuses, with status 422, a query parameter that the route does not declare.

    If a misspelt filter were ignored, the caller would take unfiltered rows for filtered ones.
    """
    if not request.query_params:
        return
    described = request.app.openapi()["paths"][request.scope["route"].path_format]["get"]
    known = [p["name"] for p in described.get("parameters", ()) if p["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            choices = ", ".join(sorted(known)) or "none"
            raise HTTPException(422, f'There is no parameter "{name}". This takes: {choices}.')


def continued(context: Context, **place: object) -> str | None:
    """Returns the next page's address: this request's, with a parameter like `after=7` set.

    Returns None if a value in `place` is None, which means that there is no next page.
    """
    if None in place.values():
        return None
    return link(context.request.scope["path"][1:], **dict(context.request.query_params) | place)
