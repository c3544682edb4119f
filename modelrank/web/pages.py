"""Renders the HTML templates.

A module of pages sets `router = page_router()`, and each of its routes ends as in
`return page(context, "market.html", ...)`.
"""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from modelrank.arena import columns as arena_columns
from modelrank.display import formats
from modelrank.grid import columns as grid_columns
from modelrank.leaderboard import columns
from modelrank.ledger.exclusions import IN_WORDS
from modelrank.ledger.outcomes import status_at
from modelrank.web import charts
from modelrank.web.assets import asset_link
from modelrank.web.context import Context
from modelrank.web.headers import POLICY
from modelrank.web.links import is_web_address, link

IN_MENU = 5
"""How many entries the menu shows. Its last item, "More", leads to the rest."""

templates = Environment(
    loader=PackageLoader("modelrank.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(formats.FILTERS)
templates.filters["pairs"] = lambda values, form="{}": [(x, form.format(x)) for x in values]
templates.tests["web_address"] = is_web_address
templates.globals.update(
    link=link,
    asset=asset_link,
    policy=POLICY,
    swatch=charts.swatch,
    Scale=charts.IntervalAxis,
    give_or_take=formats.give_or_take,
    margin_of=formats.margin_of,
    written=arena_columns.written,
    status_at=status_at,
    exclusion_words=IN_WORDS,
    columns=columns,
    grid_columns=grid_columns,
    arena_columns=arena_columns,
)


@dataclass(frozen=True)
class Nav:
    """One entry in the site's navigation. Entries are listed by rising `order`.

    An entry that is not `public` is shown only to the operator. It is marked as current on the
    pages under `path` or under any path in `also`. `about` describes it on the "More" page, if the
    menu has no room for it.
    """

    label: str
    path: str
    order: int
    public: bool = True
    also: tuple[str, ...] = ()
    about: str = ""

    def holds(self, section: str) -> bool:
        return section == self.path or section in self.also


def page_router() -> APIRouter:
    """Returns a router for pages and downloads, which the OpenAPI document leaves out."""
    return APIRouter(include_in_schema=False)


def page(context: Context, template: str, /, **values: object) -> HTMLResponse:
    frame = _frame(context.request, public=context.public, replay=context.replay_time is not None)
    text = templates.get_template(template).render(frame | values, context=context)
    # JSON from outside can hold half a surrogate pair.
    return HTMLResponse(text.encode(errors="replace"))


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    """Returns an error page without reading the ledger, since the ledger may be what failed."""
    frame = _frame(request, public=request.app.state.site.is_public(request), replay=False)
    text = templates.get_template("error.html").render(frame, status=status, message=message)
    return HTMLResponse(text, status)


def _frame(request: Request, *, public: bool, replay: bool) -> dict[str, object]:
    """Returns the values that every page's layout needs, such as the menu."""
    section = "/" + request.scope["path"].split("/")[1]
    entries = [entry for entry in request.app.state.navigation if entry.public or not public]
    menu, further = entries[:IN_MENU], entries[IN_MENU:]
    elsewhere = tuple(path for entry in further for path in (entry.path, *entry.also))
    menu.append(Nav("More", "/more", order=0, also=elsewhere))
    return {"menu": menu, "further": further, "section": section, "replay": replay}
