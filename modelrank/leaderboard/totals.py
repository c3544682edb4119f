"""What a selection of rows adds up to, by the board's own arithmetic and under its names."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, select

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import NO_MODEL, Scored
from modelrank.leaderboard.fetching import Column, Numbering, fetch, time_column
from modelrank.leaderboard.loading import load_bets
from modelrank.leaderboard.selection import (
    IN_TIME,
    KNOWN_AT,
    OWN_CALL,
    UNMOVED,
    WHOSE_CALL,
    Condition,
    Selection,
)
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Model
from modelrank.router import spend
from modelrank.router.purposes import RANKED
from modelrank.stats.scores import Floats, Ints, time_weights

# More rows than this are counted but not added up, which would keep a reader waiting.
MAX_ROWS = 200_000
Totals = dict[str, Any]


def totals_of(session: Session, table: Any, selection: Selection) -> Totals:
    """`rows` counts them. A mean of nothing is None."""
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
    """The id, weight and scores of each of these forecasts that is scored.

    A weight depends on what other models said of the same market, so theirs are read too.
    """
    columns = {
        "id": Column(Forecast.id, np.int64),
        "model": Column(func.coalesce(Forecast.model_id, NO_MODEL), np.int64),
        "strategy": Column(Forecast.strategy, object, Numbering().__getitem__),
        "market": Column(Forecast.market, object, Numbering().__getitem__),
        "time": time_column(session, Forecast.time),
        "known_at": time_column(session, KNOWN_AT),
        "outcome": Column(col(Market.outcome) == "YES", float),
        **{name: Column(getattr(Forecast, name), float) for name in ("raw", "calibrated", "price")},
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
    _, usd = spend_of(session, *where)
    known = usd[~np.isnan(usd)]
    return {
        "calls": session.exec(query).one(),
        "spend_usd": float(known.sum()) if len(known) else None,
    }


def spend_of(session: Session, *where: Condition) -> tuple[Ints, Floats]:
    """The id of each of these calls that is billed, and what the board counts it at, or NaN."""
    columns = {
        "id": Column(Call.id, np.int64),
        "entrant": Column(func.coalesce(WHOSE_CALL, NO_MODEL), np.int64),
        "paid_to": Column(func.coalesce(Call.model_id, NO_MODEL), np.int64),
        "cost": Column(Call.cost_usd, float),
    }
    ids, entrant, paid_to, usd = fetch(session, columns, spend.BILLED, *where).values()
    unknown_part = np.isnan(usd) & (paid_to != entrant)
    for model_id in np.unique(paid_to[unknown_part]).tolist():
        usd[unknown_part & (paid_to == model_id)] = _mean_cost(session, model_id)
    for model_id in np.unique(entrant[np.isnan(usd)]).tolist():
        own = entrant == model_id
        known = usd[own & ~np.isnan(usd)]
        if len(known) and not np.isnan(usd[own & unknown_part]).any():
            usd[own & np.isnan(usd)] = known.mean()
        else:
            usd[own] = np.nan
    return ids, usd


def has_unpriced_recipe(session: Session, *where: Condition) -> bool:
    """Whether any of these calls is of a recipe that has a part of unknown cost, here or elsewhere.

    One such part can leave the spend of all its other calls unknown.
    """
    is_part = col(Call.model_id).is_distinct_from(WHOSE_CALL) | (Call.cost_source == spend.FREE)
    recipes = set(session.exec(select(WHOSE_CALL).where(is_part, *where)))
    unpriced = select(Model.id).where(Model.billed_calls > Model.measured_calls)
    return not recipes.isdisjoint(session.exec(unpriced).all())


def _mean_cost(session: Session, model_id: int) -> float | None:
    paid_to = func.coalesce(Call.model_id, NO_MODEL) == model_id
    query = select(func.avg(Call.cost_usd)).where(spend.BILLED, col(Call.purpose).in_(RANKED))
    mean: float | None = session.exec(query.where(paid_to)).one()
    return mean


_SUMS: dict[Any, Callable[[Session, list[Condition]], Totals]] = {
    Bet: _of_bets,
    Forecast: _of_forecasts,
    Call: _of_calls,
}
