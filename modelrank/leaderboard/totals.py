"""Adds up a selection of rows, with the board's own arithmetic and under the board's names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, select

from modelrank.leaderboard import figures
from modelrank.leaderboard.bill import WHOSE_CALL
from modelrank.leaderboard.facts import Scored
from modelrank.leaderboard.fetching import FetchedColumn, Numbering, fetch, time_column
from modelrank.leaderboard.loading import Reader, load_bets
from modelrank.leaderboard.selection import (
    IN_TIME,
    KNOWN_AT,
    OWN_CALL,
    UNMOVED,
    Condition,
    Selection,
)
from modelrank.ledger.tables import Bet, Call, Forecast, Market
from modelrank.router import spend
from modelrank.stats.scores import Floats, Ints, time_weights

# More rows than this are counted but not added up, which would keep a reader waiting.
MAX_ROWS = 200_000
Totals = dict[str, Any]


def totals_of(session: Session, table: Any, selection: Selection) -> Totals:
    """Returns the number of selected rows as `rows`, and their totals unless they are too many.

    A mean over no rows is None.
    """
    where = selection.conditions(table)
    rows = session.exec(select(func.count()).select_from(table).where(*where)).one()
    if table not in _SUMS or rows > MAX_ROWS:
        return {"rows": rows}
    return {"rows": rows} | _SUMS[table](session, where)


def _of_bets(session: Session, where: list[Condition]) -> Totals:
    bets, markets = load_bets(session, *where)
    held = figures.holdings(bets, markets)
    won = figures.wins(bets, markets)[1]["win_rate"]
    return {
        "resolved_bets": int(markets.decided[bets.market].sum()),
        **{name: float(mana.sum()) for name, mana in figures.marked(held, markets).items()},
        "open_exposure": float(figures.exposure(held, markets).sum()),
        "decided_holdings": len(won),
        "win_rate": float(won.mean()) if len(won) else None,
    }


def _of_forecasts(session: Session, where: list[Condition]) -> Totals:
    ids, weights, scores = scores_of(session, *where)
    means = {
        name: float(np.average(score, weights=weights)) if len(ids) else None
        for name, score in scores.items()
    }
    return {"forecasts": len(ids)} | means


def scores_of(session: Session, *where: Condition) -> tuple[Ints, Floats, dict[str, Floats]]:
    """Returns the id, weight and scores of each scored forecast that matches `where`.

    A forecast is weighted by how long it stood until its strategy's next one on that market. That
    may be another model's, so all forecasts of these markets are read.
    """
    columns = Reader(session, Numbering(), Numbering()).forecast_columns() | {
        "id": FetchedColumn(Forecast.id, np.int64),
        "known_at": time_column(session, KNOWN_AT),
        "outcome": FetchedColumn(col(Market.outcome) == "YES", float),
    }
    markets = select(Forecast.market).where(*where).correlate(None)
    found = fetch(session, columns, IN_TIME, col(Market.id).in_(markets), order=Forecast.id)
    ids = found.pop("id")
    outcome = found.pop("outcome")
    series = found["strategy"] * len(ids) + found["market"]
    weights = time_weights(series, found["time"], found.pop("known_at"))
    chosen = np.isin(ids, fetch(session, {"id": columns["id"]}, UNMOVED, *where)["id"])
    forecasts = Scored(**found, weight=weights).where(chosen)
    return ids[chosen], forecasts.weight, figures.scores(forecasts, outcome[chosen])


def _of_calls(session: Session, where: list[Condition]) -> Totals:
    query = select(func.count()).select_from(Call).where(OWN_CALL, Call.status != "error", *where)
    known = [row.usd for row in spend_by_entrant(session, *where) if row.is_known]
    return {"calls": session.exec(query).one(), "spend_usd": sum(known) if known else None}


def spend_by_entrant(session: Session, *where: Condition) -> Sequence[Any]:
    """Returns, for each entrant behind these calls, its billed `calls`, `usd` and `is_known`.

    `is_known` is false if some call's cost is unknown. Totals leave such an entrant out.
    """
    each = select(WHOSE_CALL.label("entrant"), spend.COST.label("usd"))
    calls = each.where(spend.BILLED, *where).subquery()
    sums = select(
        func.count().label("calls"),
        func.sum(calls.c.usd).label("usd"),
        (func.count(calls.c.usd) == func.count()).label("is_known"),
    )
    return session.execute(sums.group_by(calls.c.entrant).order_by(calls.c.entrant)).all()


_SUMS: dict[Any, Callable[[Session, list[Condition]], Totals]] = {
    Bet: _of_bets,
    Forecast: _of_forecasts,
    Call: _of_calls,
}
