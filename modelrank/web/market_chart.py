"""Builds the chart of a market's price, with each model's forecasts and bets."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from modelrank.display.formats import figure, minute, percent
from modelrank.ledger.tables import Bet, Forecast, Market
from modelrank.web import charts
from modelrank.web.charts import Json
from modelrank.web.context import Context
from modelrank.web.queries.events import WholeAnswer
from modelrank.web.queries.panels import PanelForecast

MAX_POINTS = 600
Prices = list[tuple[datetime, float]]


class Dot(NamedTuple):
    """One forecast on the chart. `where` says for which strategy, or that it was on the panel."""

    time: datetime
    probability: float
    where: str


def market_chart(
    context: Context,
    market: Market,
    quotes: Prices,
    forecasts: Sequence[Forecast],
    bets: Sequence[Bet],
    panel: Sequence[PanelForecast],
) -> Json | None:
    by_model: dict[int | None, tuple[list[Dot], list[Bet]]] = defaultdict(lambda: ([], []))
    for forecast in forecasts:
        by_model[forecast.model_id][0].append(
            Dot(forecast.time, forecast.raw, f"for {forecast.strategy}")
        )
    traded = {(forecast.wakeup, forecast.model_id) for forecast in forecasts}
    for row in panel:
        if row.probability is not None and (row.wakeup, row.model_id) not in traded:
            by_model[row.model_id][0].append(Dot(row.time, row.probability, "on the panel"))
    for bet in bets:
        by_model[bet.model_id][1].append(bet)
    traces = [_price(market, quotes, bets, context.ledger_time), *_outcome(market)]
    for model_id in sorted(by_model, key=lambda known: known or 0):
        name = context.members[model_id].label if model_id else "algorithms"
        traces += _marks(name, model_id, *by_model[model_id])
    x, y = charts.axis(type="date"), charts.percent_axis("Chance of YES")
    return charts.figure(traces, x, y, showlegend=True)


def leg_chart(
    context: Context,
    market: Market,
    quotes: Prices,
    answers: Sequence[WholeAnswer],
    bets: Sequence[Bet],
) -> Json | None:
    """Returns the chart of one leg, which is a market that is part of a larger question.

    It shows the price, and the probability that each answer to the whole question gave this leg.
    `bets` are not marked, and serve only to trace the price.
    """
    by_name: dict[tuple[str, int | None], list[WholeAnswer]] = defaultdict(list)
    for answer in answers:
        if market.id in answer.probabilities:
            by_name[answer.model or answer.strategy, answer.model_id].append(answer)
    traces = [_price(market, quotes, bets, context.ledger_time), *_outcome(market)]
    for (name, model_id), own in by_name.items():
        chances = [answer.probabilities[market.id] for answer in own]
        traces.append(
            charts.points(
                name,
                [answer.time for answer in own],
                chances,
                charts.colour(model_id),
                notes=[f"{name} said {percent(chance)}" for chance in chances],
                symbol=charts.shape(model_id),
            )
        )
    x = charts.axis(type="date", nticks=4)
    margin = {"t": 16, "r": 20, "b": 44, "l": 52}
    return charts.figure(traces, x, charts.percent_axis(""), showlegend=False, margin=margin)


def _price(market: Market, quotes: Prices, bets: Sequence[Bet], now: datetime) -> Json:
    # A mirrored market returns to the other exchange's price after each bet, so bets do not move
    # it.
    moves = [] if market.mirrored else [(bet.time, bet.price_after) for bet in reversed(bets)]
    prices = sorted(quotes + moves, key=lambda point: point[0])
    prices = prices[:: len(prices) // MAX_POINTS + 1] + prices[-1:]
    end = min(time for time in (now, market.closes_at, market.decided_at) if time)
    if prices and end > prices[-1][0]:
        prices.append((end, market.price))
    notes = [f"{minute(time)}: price {percent(price)}" for time, price in prices]
    x, y = [time for time, _ in prices], [price for _, price in prices]
    return charts.line("Price", x, y, notes=notes, shape="hv")


def _outcome(market: Market) -> list[Json]:
    if market.outcome not in ("YES", "NO") or market.decided_at is None:
        return []
    notes = [f"{minute(market.decided_at)}: {market.outcome}"]
    at = [market.decided_at], [float(market.outcome == "YES")]
    return [charts.points("Outcome", *at, notes=notes, symbol="star", size=14)]


def _marks(
    name: str, model_id: int | None, forecasts: Sequence[Dot], bets: Sequence[Bet]
) -> list[Json]:
    paint = charts.colour(model_id)
    said = charts.points(
        name,
        [f.time for f in forecasts],
        [f.probability for f in forecasts],
        paint,
        notes=[f"{name} said {percent(f.probability)} {f.where}" for f in forecasts],
        symbol=charts.shape(model_id),
    )
    staked = charts.points(
        name,
        [b.time for b in bets],
        [b.price_before for b in bets],
        paint,
        notes=[f"{name} staked {figure(b.stake)} on {b.side} for {b.strategy}" for b in bets],
        symbol=["triangle-up" if b.side == "YES" else "triangle-down" for b in bets],
        size=11,
    )
    group = {"legendgroup": str(model_id)}
    return [said | group, staked | group | {"showlegend": not forecasts}]
