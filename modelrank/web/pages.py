"""Renders the HTML templates. A route ends as in `return page(context, "market.html", ...)`."""

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from modelrank.arena import columns as arena_columns
from modelrank.display import formats
from modelrank.grid import columns as grid_columns
from modelrank.leaderboard import columns
from modelrank.ledger.exclusions import IN_WORDS
from modelrank.web import charts, routes
from modelrank.web.assets import asset_link
from modelrank.web.context import Context
from modelrank.web.headers import POLICY
from modelrank.web.links import is_web_address, link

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
    link=link, asset=asset_link, swatch=charts.swatch, Scale=charts.IntervalAxis, policy=POLICY
)
templates.globals.update(give_or_take=formats.give_or_take)
templates.globals.update(exclusion_words=IN_WORDS)
templates.globals.update(margin_of=formats.margin_of)
templates.globals.update(columns=columns, grid_columns=grid_columns, arena_columns=arena_columns)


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
    entries = routes.navigation(public=public)
    menu, further = entries[: routes.IN_MENU], entries[routes.IN_MENU :]
    elsewhere = tuple(path for entry in further for path in (entry.path, *entry.also))
    menu.append(routes.Nav("More", "/more", order=0, also=elsewhere))
    return {"menu": menu, "further": further, "section": section, "replay": replay}
