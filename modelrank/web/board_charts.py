"""Builds the charts that compare models, for the leaderboard, a model's page and a pair's."""

from datetime import datetime

from modelrank.display.columns import Column, written_as
from modelrank.display.formats import (
    compact,
    count,
    day,
    dollars,
    fine_skill,
    give_or_take,
    percent,
    signed,
)
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.standings import Standing
from modelrank.leaderboard.versus import Versus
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


def skill_against_cost(board: Board) -> Scatter | None:
    points = []
    for row in board.candidates:
        usd, skill, margin = row.usd_per_market, row.skill, row.margin
        if usd is None or skill is None or margin is None:
            continue
        scored = f"{fine_skill(skill)} {give_or_take(margin, fine_skill)}"
        note = f"{row.model}: {scored} for {dollars(usd)} a question"
        is_pick = board.pick is not None and row.model == board.pick.model
        ends = skill - margin, skill + margin
        points.append(Reported(row.model, row.model_id, usd, skill, *ends, note, is_pick))
    return scatter(points, written_as("+.3g"))


def gap_over_time(found: Versus, column: Column) -> Json | None:
    """Returns a chart of the difference between two models in one figure, with its margin.

    It starts when there was first enough evidence for a verdict, since earlier margins would dwarf
    the rest. Until there is enough, it shows the whole history.
    """
    parts = [part for part in found.history if part.groups >= found.min_groups] or found.history
    times = [part.time for part in parts]
    gaps = [getattr(part, column.field) for part in parts]
    notes = [
        f"{day(part.time)}: {column.write(gap.difference)} "
        f"{give_or_take(gap.margin, column.write)} on {count(part.markets, 'market')}"
        for part, gap in zip(parts, gaps, strict=True)
    ]
    traces = []
    for side in (-1, 1):
        edge = [gap.difference + side * gap.margin for gap in gaps]
        line = charts.line("Margin", times, edge, charts.MUTED, dash="dot", width=1)
        traces.append(line | {"hoverinfo": "skip"})
    traces.append(charts.line(column.heading, times, [g.difference for g in gaps], notes=notes))
    y = charts.axis(f"{column.heading}, {column.hint}", rangemode="tozero")
    return charts.figure(traces, charts.axis(type="date"), y, showlegend=False)
