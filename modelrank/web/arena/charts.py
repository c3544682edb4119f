"""Prepares the charts and the table of leads for the catalyst arena's pages."""

from dataclasses import dataclass, replace

from modelrank.arena.board import ArenaBoard, Confidence
from modelrank.arena.record import ArenaQuestion, EventResult, FieldAnswer, ModelEntry
from modelrank.arena.scoring import CORRECT_FROM
from modelrank.arena.standings import Pair
from modelrank.display.formats import count
from modelrank.web import charts
from modelrank.web.charts import IntervalAxis, Json


@dataclass(frozen=True)
class FieldPlot:
    """The data for a plot of every model's answer to one field of an event, such as revenue.

    `scale` places numeric answers along the axis. `zone` is the range around the actual value in
    which an answer counts as correct, by scoring 70 or more.
    """

    question: ArenaQuestion
    rows: list[tuple[ModelEntry, FieldAnswer]]
    scale: IntervalAxis | None = None
    zone: tuple[float, float] | None = None


def field_plot(result: EventResult, place: int) -> FieldPlot:
    """Returns the plot of the event's field at index `place`."""
    question = result.fields[place]
    rows = [(entry, entry.answers[place]) for entry in result.predictions if entry.status == "ok"]
    if question.scale is None or not rows:
        return FieldPlot(question, rows)
    values, zone = [float(answer.predicted or 0) for _, answer in rows], None
    if question.actual is not None:
        reach = (100 - CORRECT_FROM) / question.scale
        zone = float(question.actual) - reach, float(question.actual) + reach
        values += zone
    return FieldPlot(question, rows, IntervalAxis(min(values), max(values)), zone)


def leads(board: ArenaBoard) -> dict[tuple[str, str], Pair]:
    """Returns each model's lead over each other, keyed by the two names in both orders."""
    both = {}
    for pair in board.pairs:
        turned = pair.interval and (-pair.interval[1], -pair.interval[0])
        both[pair.model, pair.other] = pair
        both[pair.other, pair.model] = replace(pair, lead=-pair.lead, interval=turned)
    return both


def confidence_chart(board: ArenaBoard) -> Json | None:
    """Returns a chart of each model's average score against the confidence that it stated."""
    most = max((band.fields for each in board.confidence for band in each.bands), default=1)
    x = charts.axis("Stated confidence", range=[-3, 103], zeroline=False)
    y = charts.axis("Average field score", range=[-3, 103], zeroline=False)
    return charts.figure((_bands(each, most) for each in board.confidence), x, y, showlegend=True)


def _bands(found: Confidence, most: int) -> Json:
    bands, paint = found.bands, charts.colour(found.model_id)
    notes = [
        f"{found.model}: said {b.confidence:.0f}, scored {b.score:.0f} on "
        + count(b.fields, "field")
        for b in bands
    ]
    at = [band.confidence for band in bands], [band.score for band in bands]
    sizes = [6 + 10 * (band.fields / most) ** 0.5 for band in bands]
    shape = charts.shape(found.model_id)
    trace = charts.points(found.model, *at, paint, notes=notes, size=sizes, symbol=shape)
    return trace | {"mode": "lines+markers", "line": {"color": paint, "width": 1}}
