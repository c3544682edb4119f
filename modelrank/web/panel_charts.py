"""Builds the charts of results on panels, where every entrant answers the same markets."""

from modelrank.display.columns import Column, written_as
from modelrank.display.formats import count, day, dollars, fine_skill, give_or_take
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.versus import Versus
from modelrank.web import charts
from modelrank.web.charts import Json
from modelrank.web.scatter import Reported, Scatter, scatter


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
