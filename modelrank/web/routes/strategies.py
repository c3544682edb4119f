"""Serves the list of strategies, and each strategy's page and open positions."""

import re

from fastapi.responses import HTMLResponse
from sqlmodel import col, func, select

from modelrank.authoring.results import latest_scorable, weaknesses_of
from modelrank.leaderboard.detail import Json
from modelrank.leaderboard.selection import Selection
from modelrank.ledger.tables import Health, MandateVersion, Strategy, Wakeup
from modelrank.operations.funnel import read_funnel
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import boards, notices, records
from modelrank.web.queries.boards import BoardChoice

router = page_router()
NAV = Nav(
    "Strategies",
    "/strategies",
    order=60,
    also=("/positions",),
    about="The agents that choose markets and place bets.",
)
ROWS_LISTED = 10
FORECASTS_JUDGED = 2000


@router.get("/strategies")
def strategy_list(context: PageContext) -> HTMLResponse:
    woke = select(func.max(Wakeup.time)).where(Wakeup.strategy == Strategy.id).scalar_subquery()
    query = select(Strategy, woke).order_by(col(Strategy.enabled).desc(), col(Strategy.id))
    found = context.session.exec(query).all()
    faults = _faults(context)
    return page(
        context,
        "strategies.html",
        strategies=found,
        results=_results(context),
        corrections=notices.corrections_of(context, Selection()),
        faults=faults,
        refused=[] if context.public else sorted(faults.keys() - {row.id for row, _ in found}),
    )


def _faults(context: Context) -> dict[str, str]:
    """Returns, by strategy, why its file was refused when the strategies' files were last read."""
    report = context.session.get(Health, ("files", "mandates"))
    return report.detail if report else {}


def _results(context: Context) -> dict[str, Json]:
    detail = boards.reading_of(context, BoardChoice(all_time=True)).detail
    return {row["strategy"]: row for row in detail["strategies"]} if detail else {}


def _paragraphs(mandate: str) -> list[str]:
    """Returns the paragraphs after a strategy file's front matter, with wrapped lines joined."""
    body = re.split(r"(?m)^---[ \t]*$", mandate, maxsplit=2)[-1].strip()
    return [re.sub(r"\n(?![-*#\s]|\d+\. )", " ", part) for part in re.split(r"\n{2,}", body)]


@router.get("/strategies/{name:path}")
def strategy_page(context: PageContext, name: PathId) -> HTMLResponse:
    session = context.session
    faults = _faults(context)
    if name in faults and not context.public and session.get(Strategy, name) is None:
        return page(context, "refused.html", name=name, fault=faults[name])
    strategy = records.find(session, Strategy, name)
    positions = records.open_positions(session, name, limit=ROWS_LISTED)
    wakeups = records.WAKEUPS.page(session, Selection(strategy=name), limit=ROWS_LISTED)
    versions = select(MandateVersion).where(MandateVersion.strategy == name)
    scored = latest_scorable(session, name, FORECASTS_JUDGED)
    return page(
        context,
        "strategy.html",
        strategy=strategy,
        faults=faults,
        mandates=session.exec(versions.order_by(col(MandateVersion.time).desc())).all(),
        paragraphs=_paragraphs,
        result=_results(context).get(name, {}),
        corrections=notices.corrections_of(context, Selection(strategy=name)),
        scored=len(scored),
        weaknesses=weaknesses_of(scored, context.settings.leaderboard.min_groups),
        positions=positions,
        wakeups=wakeups,
        summaries=records.summaries_of(session, [*positions.rows, *wakeups.rows]),
        funnel=read_funnel(session, context.settings, context.now, name),
    )


@router.get("/positions")
def position_list(context: PageContext, strategy: str, after: str | None = None) -> HTMLResponse:
    records.find(context.session, Strategy, strategy)
    found = records.open_positions(context.session, strategy, after)
    summaries = records.summaries_of(context.session, found.rows)
    return page(
        context, "positions.html", strategy=strategy, found=found, summaries=summaries, after=after
    )
