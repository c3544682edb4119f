"""The list of strategies, and each strategy's page."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlmodel import col, func, select

from modelrank.fleet.funnel import read_funnel
from modelrank.ledger.tables import MandateVersion, Strategy, Wakeup
from modelrank.web.links import PathId
from modelrank.web.pages import page
from modelrank.web.queries import records
from modelrank.web.queries.records import WAKEUPS, Whose
from modelrank.web.routes import Nav
from modelrank.web.visit import Visiting

router = APIRouter(include_in_schema=False)
NAV = Nav("Strategies", "/strategies", order=40, also=("/positions",))
ROWS_LISTED = 10


@router.get("/strategies")
def strategy_list(visit: Visiting) -> HTMLResponse:
    woke = select(func.max(Wakeup.time)).where(Wakeup.strategy == Strategy.id).scalar_subquery()
    query = select(Strategy, woke).order_by(col(Strategy.enabled).desc(), col(Strategy.id))
    return page(visit, "strategies.html", strategies=visit.session.exec(query).all())


@router.get("/strategies/{name:path}")
def strategy_page(visit: Visiting, name: PathId) -> HTMLResponse:
    session, strategy = visit.session, records.find(visit.session, Strategy, name)
    positions = records.open_positions(session, name, limit=ROWS_LISTED)
    wakeups = records.listed(session, WAKEUPS, Whose(strategy=name), limit=ROWS_LISTED)
    versions = select(MandateVersion).where(MandateVersion.strategy == name)
    return page(
        visit,
        "strategy.html",
        strategy=strategy,
        mandates=session.exec(versions.order_by(col(MandateVersion.time).desc())).all(),
        positions=positions,
        wakeups=wakeups,
        subjects=records.subjects_of(session, [*positions.rows, *wakeups.rows]),
        funnel=read_funnel(session, visit.settings, visit.now, name),
    )


@router.get("/positions")
def position_list(visit: Visiting, strategy: str, after: str | None = None) -> HTMLResponse:
    of = records.whose(visit, None, strategy)
    found = records.open_positions(visit.session, strategy, after)
    subjects = records.subjects_of(visit.session, found.rows)
    shown = {"kind": "positions", "asked": {"strategy": strategy}, "after": after}
    return page(visit, "records.html", of=of, found=found, subjects=subjects, **shown)
