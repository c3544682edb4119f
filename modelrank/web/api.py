"""Provides what the JSON API's routes share. A module of them sets `router = api_router()`."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from modelrank.config.clock import iso
from modelrank.web.context import Context
from modelrank.web.links import link

T = TypeVar("T")
MAX_LIMIT = 500
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="Rows to a page.")]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The address of the next page; null on the last.")


class Rows(Page[T], Generic[T]):
    total: dict[str, float | None] | None = Field(
        description="On the first page: the number of `rows` on all pages, and their sums."
    )


class Problem(BaseModel):
    detail: str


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


def reply(value: object) -> Response:
    """Returns the value as a JSON reply.

    It is written as ASCII, since outside text can hold half a surrogate pair, which UTF-8 cannot
    encode.
    """
    text = json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)
    return Response(text, media_type="application/json")


def paged(items: Iterable[object], next_page: str | None = None) -> Response:
    """Returns a JSON reply with one page of items and the next page's address."""
    return reply({"items": list(items), "next": next_page})


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return iso(value)
    return dict(value) if isinstance(value, BaseModel) else to_jsonable_python(value)
