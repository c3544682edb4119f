"""The plots of panel rows: what to deploy, and a pair's gap over time."""

from modelrank.display.columns import Column
from modelrank.display.formats import count, day, dollars, fine_skill, give_or_take
from modelrank.leaderboard.forecasters import Forecaster
from modelrank.leaderboard.versus import Versus
from modelrank.web import charts
from modelrank.web.board_charts import cost_axis
from modelrank.web.charts import Json


def skill_against_cost(rows: list[Forecaster]) -> Json | None:
    priced = [row for row in rows if row.usd_per_market is not None]
    priced.sort(key=lambda row: row.usd_per_market or 0.0)
    frontier = [row for row in priced if row.on_frontier]
    costs = [row.usd_per_market for row in frontier]
    skills = [row.skill for row in frontier]
    line = charts.line("Frontier", costs, skills, charts.MUTED, dash="dot", width=1.5)
    traces = [line | {"hoverinfo": "skip"}] if len(frontier) > 1 else []
    x = cost_axis("Cost of a question", [row.usd_per_market or 0.0 for row in priced])
    y = charts.axis("Skill; the market is 0")
    return charts.figure([*traces, *map(_spot, priced)], x, y, showlegend=True)


def _spot(row: Forecaster) -> Json:
    paint = charts.colour(row.model_id)
    skill = f"{fine_skill(row.skill)} {give_or_take(row.margin, fine_skill)}"
    note = f"{row.model}: {skill} for {dollars(row.usd_per_market)} a question"
    at = [row.usd_per_market], [row.skill]
    symbol = charts.shape(row.model_id)
    spot = charts.points(row.model, *at, paint, notes=[note], symbol=symbol, size=13)
    margin = {"array": [row.margin], "color": paint, "thickness": 1.5, "width": 4}
    return spot | {"error_y": margin}


def gap_over_time(found: Versus, column: Column) -> Json | None:
    """From when a verdict was first possible, since earlier margins would dwarf the rest."""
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
