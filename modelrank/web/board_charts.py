"""Builds the charts of betting results and calibration for the leaderboard and a model's page."""

from datetime import datetime

from modelrank.display.formats import compact, count, day, dollars, percent, signed
from modelrank.leaderboard.standings import Standing
from modelrank.web import charts
from modelrank.web.charts import Json
from modelrank.web.scatter import Reported, Scatter, scatter


def profit_against_spend(rows: list[Standing]) -> Scatter | None:
    points = []
    for row in rows:
        if row.spend_usd and row.resolved_bets:
            name = row.model + "*" * row.local
            low, high = row.intervals.get("resolved", (row.resolved, row.resolved))
            note = f"{name}: {signed(row.resolved)} mana for {dollars(row.spend_usd)}"
            points.append(
                Reported(name, row.model_id, row.spend_usd, row.resolved, low, high, note)
            )
    return scatter(points, compact)


def profit_over_time(curve: list[Json], model_id: int) -> Json | None:
    times = [datetime.fromisoformat(point["time"]) for point in curve]
    mana = [point["resolved"] for point in curve]
    notes = [f"{day(time)}: {signed(value)}" for time, value in zip(times, mana, strict=True)]
    trace = charts.line("Resolved", times, mana, charts.colour(model_id), notes=notes, shape="hv")
    return charts.figure([trace], charts.axis(type="date"), charts.axis("Resolved profit, mana"))


def reliability(bins: Json, model_id: int) -> Json | None:
    """Returns a chart of how often markets ended YES against the probability that was forecast.

    `bins` holds the model's "raw" and "calibrated" forecasts, each grouped by probability.
    """
    if not bins["raw"]:
        return None
    most = max(b["forecasts"] for kind in bins.values() for b in kind)
    traces = [
        charts.line("Perfect", [0, 1], [0, 1], "var(--rule)", width=1) | {"hoverinfo": "skip"},
        _bins("As said", bins["raw"], charts.colour(model_id), most, "circle"),
        _bins("Calibrated", bins["calibrated"], charts.INK, most, "diamond-open"),
    ]
    x, y = charts.percent_axis("Forecast"), charts.percent_axis("Share that ended YES")
    return charts.figure(traces, x, y, showlegend=True)


def _bins(name: str, bins: list[Json], paint: str, most: int, symbol: str) -> Json:
    notes = [
        f"{percent(b['probability'])} forecast, {percent(b['frequency'])} happened: "
        + count(b["forecasts"], "forecast")
        for b in bins
    ]
    sizes = [6 + 14 * (b["forecasts"] / most) ** 0.5 for b in bins]
    at = [b["probability"] for b in bins], [b["frequency"] for b in bins]
    return charts.points(name, *at, paint, notes=notes, symbol=symbol, size=sizes)
