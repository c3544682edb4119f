"""Serves the method page, which gives the rules of all three benchmarks."""

import re
from functools import cache
from importlib.resources import files
from itertools import pairwise

from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from modelrank.ledger import windows
from modelrank.web.context import PageContext
from modelrank.web.pages import Nav, page, page_router

router = page_router()
NAV = Nav("Method", "/method", order=40, about="How every figure is worked out, and its limits.")
# The method texts link to these Markdown files. On the site, such links go to these pages.
ADDRESSES = {"method.md": "/method", "grid.md": "/grid", "arena.md": "/arena"}
Contents = list[tuple[str, str]]


@router.get("/method")
def method_page(context: PageContext) -> HTMLResponse:
    text, contents = _rendered("leaderboard")
    others = [_rendered(name, as_section=True) for name in ("grid", "arena")]
    spans = windows.spans(context.session)
    return page(context, "method.html", text=text, contents=contents, others=others, spans=spans)


@cache
def _rendered(package: str, *, as_section: bool = False) -> tuple[Markup, Contents]:
    """Returns a package's method.md as HTML, and the anchor and title of each main heading.

    `as_section` lowers each heading by one level, so that the text can be part of a longer page.
    """
    reader = MarkdownIt("commonmark", {"html": False}).enable("table")
    source = files(f"modelrank.{package}").joinpath("method.md").read_text(encoding="utf-8")
    tokens = reader.parse(source)
    contents, heading = [], ""
    for token, title in pairwise(tokens):
        _point_at_the_site(token)
        if as_section and token.type in ("heading_open", "heading_close"):
            token.tag = f"h{int(token.tag[1]) + 1}"
        if token.type == "heading_open":
            anchor = re.sub(r"\W+", "-", title.content.lower()).strip("-")
            if as_section:
                anchor = package if token.tag == "h2" else f"{package}-{anchor}"
            token.attrSet("id", anchor)
            heading = title.content
            if token.tag == "h2":
                contents.append((anchor, title.content))
        if token.type == "table_open":
            # A table goes in the same box as the site's others, which says when it is cut off.
            box = Markup('<div class="scroll" role="region" aria-label="{}" tabindex="0"><table>')
            token.type, token.content = "html_block", str(box.format(heading))
    html = reader.renderer.render(tokens, reader.options, {})
    return Markup(html.replace("</table>", "</table></div>")), contents


def _point_at_the_site(token: Token) -> None:
    for child in token.children or ():
        file, mark, anchor = str(child.attrGet("href")).partition("#")
        if file in ADDRESSES:
            child.attrSet("href", ADDRESSES[file] + mark + anchor)
