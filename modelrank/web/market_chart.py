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
from modelrank.web.queries.markets import quotes
from modelrank.web.queries.panels import PanelForecast

MAX_POINTS = 600


class Dot(NamedTuple):
    """One forecast on the chart. `where` ends its hover text, as in " for my-strategy"."""

    time: datetime
    probability: float
    where: str = ""


def market_chart(
    context: Context,
    market: Market,
    forecasts: Sequence[Forecast],
    bets: Sequence[Bet],
    panel: Sequence[PanelForecast],
) -> Json | None:
    dots: dict[int | None, list[Dot]] = defaultdict(list)
    for forecast in forecasts:
        dot = Dot(forecast.time, forecast.raw, f" for {forecast.strategy}")
        dots[forecast.model_id].append(dot)
    traded = {(forecast.wakeup, forecast.model_id) for forecast in forecasts}
    for row in panel:
        if row.probability is not None and (row.wakeup, row.model_id) not in traded:
            dots[row.model_id].append(Dot(row.time, row.probability, " on the panel"))
    traces = [_price(context, market, bets), *_outcome(market)]
    for model_id in sorted({*dots, *(bet.model_id for bet in bets)}, key=lambda known: known or 0):
        name = context.label_of(model_id) or "algorithms"
        group = {"legendgroup": str(model_id)}
        staked = _bets(name, model_id, [bet for bet in bets if bet.model_id == model_id])
        traces.append(_forecasts(name, model_id, dots[model_id]) | group)
        traces.append(staked | group | {"showlegend": not dots[model_id]})
    x, y = charts.axis(type="date"), charts.percent_axis("Chance of YES")
    return charts.figure(traces, x, y, showlegend=True)


def leg_chart(
    context: Context, market: Market, answers: Sequence[WholeAnswer], bets: Sequence[Bet]
) -> Json | None:
    """Returns the chart of one leg, which is a market that is part of a larger question.

    It shows the price, and the probability that each answer to the whole question gave this leg.
    `bets` are not marked, and serve only to trace the price.
    """
    dots: dict[tuple[str, int | None], list[Dot]] = defaultdict(list)
    for answer in answers:
        if market.id in answer.probabilities:
            dot = Dot(answer.time, answer.probabilities[market.id])
            dots[answer.model or answer.strategy, answer.model_id].append(dot)
    traces = [_price(context, market, bets), *_outcome(market)]
    traces += [_forecasts(name, model_id, own) for (name, model_id), own in dots.items()]
    x = charts.axis(type="date", nticks=4)
    margin = {"t": 16, "r": 20, "b": 44, "l": 52}
    return charts.figure(traces, x, charts.percent_axis(""), showlegend=False, margin=margin)


def _price(context: Context, market: Market, bets: Sequence[Bet]) -> Json:
    # A mirrored market returns to the other exchange's price after each bet, so bets do not move
    # it.
    moves = [] if market.mirrored else [(bet.time, bet.price_after) for bet in reversed(bets)]
    prices = sorted(quotes(context.session, market.id) + moves, key=lambda point: point[0])
    prices = prices[:: len(prices) // MAX_POINTS + 1] + prices[-1:]
    end = min(time for time in (context.ledger_time, market.closes_at, market.decided_at) if time)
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


def _forecasts(name: str, model_id: int | None, dots: Sequence[Dot]) -> Json:
    return charts.points(
        name,
        [dot.time for dot in dots],
        [dot.probability for dot in dots],
        charts.colour(model_id),
        notes=[f"{name} said {percent(dot.probability)}{dot.where}" for dot in dots],
        symbol=charts.shape(model_id),
    )


def _bets(name: str, model_id: int | None, bets: Sequence[Bet]) -> Json:
    return charts.points(
        name,
        [bet.time for bet in bets],
        [bet.price_before for bet in bets],
        charts.colour(model_id),
        notes=[f"{name} staked {figure(b.stake)} on {b.side} for {b.strategy}" for b in bets],
        symbol=["triangle-up" if bet.side == "YES" else "triangle-down" for bet in bets],
        size=11,
    )
