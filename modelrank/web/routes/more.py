"""Serves the page that lists the sections for which the menu has no room."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.web.context import PageContext
from modelrank.web.pages import page

router = APIRouter(include_in_schema=False)


@router.get("/more")
def more(context: PageContext) -> HTMLResponse:
    return page(context, "more.html")
