"""The method page."""

import re
from functools import cache
from importlib.resources import files
from itertools import pairwise

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from modelrank.ledger import windows
from modelrank.web.context import PageContext
from modelrank.web.pages import page
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav("Method", "/method", order=40)


@router.get("/method")
def method_page(context: PageContext) -> HTMLResponse:
    text, contents = _rendered()
    spans = windows.spans(context.session)
    return page(context, "method.html", text=text, contents=contents, spans=spans)


@cache
def _rendered() -> tuple[Markup, list[tuple[str, str]]]:
    """The text, and the anchor and title of each of its sections."""
    reader = MarkdownIt("commonmark", {"html": False}).enable("table")
    source = files("modelrank.leaderboard").joinpath("method.md").read_text(encoding="utf-8")
    tokens, contents = reader.parse(source), []
    for token, title in pairwise(tokens):
        if token.type == "heading_open":
            anchor = re.sub(r"\W+", "-", title.content.lower()).strip("-")
            token.attrSet("id", anchor)
            contents += [(anchor, title.content)] if token.tag == "h2" else []
    return Markup(reader.renderer.render(tokens, reader.options, {})), contents
