"""Builds charts as Plotly's JSON, which the `chart` macro and site.js draw in the browser.

Colours are CSS variables, so that a chart follows the light and the dark theme.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

from modelrank.display.formats import minute
from modelrank.leaderboard.standings import Standing

Json = dict[str, Any]
COLOURS = 12
SHAPES = ("circle", "square", "diamond")
INK, MUTED = "var(--ink)", "var(--muted)"


def swatch(model_id: int | None) -> str:
    """Returns the CSS classes of a model's colour and shape, which its id fixes for good."""
    return f"c{(model_id - 1) % COLOURS} {shape(model_id)}" if model_id else "circle"


def colour(model_id: int | None) -> str:
    return f"var(--c{(model_id - 1) % COLOURS})" if model_id else MUTED


def shape(model_id: int | None) -> str:
    return SHAPES[(model_id - 1) // COLOURS % len(SHAPES)] if model_id else SHAPES[0]


def label(text: str) -> str:
    """Escapes text for a chart, since Plotly interprets HTML and %{...} templates in labels."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def _values(values: Iterable[Any]) -> list[Any]:
    # Plotly knows no time zones: given bare times, it shows them as they are, in UTC.
    return [minute(value) if isinstance(value, datetime) else value for value in values]


def _trace(name: str, x: Iterable[Any], y: Iterable[Any], notes: Sequence[str] | None) -> Json:
    trace = {"type": "scatter", "name": label(name), "x": _values(x), "y": _values(y)}
    if notes is not None:
        return trace | {"hovertext": [label(note) for note in notes], "hoverinfo": "text"}
    return trace


def line(
    name: str,
    x: Iterable[Any],
    y: Iterable[Any],
    paint: str = INK,
    *,
    notes: Sequence[str] | None = None,
    **style: Any,
) -> Json:
    """Returns a Plotly trace that draws a line in the colour `paint`.

    `notes` are the points' hover texts. `style` takes Plotly's line options, such as dash="dot".
    """
    trace = _trace(name, x, y, notes)
    # A line of one point draws nothing.
    mode = "lines" if len(trace["x"]) > 1 else "lines+markers"
    return trace | {"mode": mode, "line": {"color": paint, "width": 2, **style}}


def points(
    name: str,
    x: Iterable[Any],
    y: Iterable[Any],
    paint: str = INK,
    *,
    notes: Sequence[str] | None = None,
    **style: Any,
) -> Json:
    """Returns a Plotly trace that draws markers in the colour `paint`.

    `notes` are their hover texts. `style` takes Plotly's marker options, such as size=12.
    """
    marker = {"color": paint, "size": 9, **style}
    return _trace(name, x, y, notes) | {"mode": "markers", "marker": marker, "cliponaxis": False}


def axis(title: str = "", **more: Any) -> Json:
    return {"title": {"text": label(title)}, **more}


def percent_axis(title: str) -> Json:
    return axis(title, range=[-0.03, 1.03], tickformat=".0%", zeroline=False)


def figure(traces: Iterable[Json], x: Json, y: Json, **layout: Any) -> Json | None:
    """Returns a Plotly figure with the axes `x` and `y`, or None if no trace has any points."""
    data = [trace for trace in traces if trace["x"]]
    if x.get("type") == "date":
        x = _around_a_lone_time(data) | x
    return {"data": data, "layout": {"xaxis": x, "yaxis": y, **layout}} if data else None


def _around_a_lone_time(traces: Sequence[Json]) -> Json:
    """Returns a range of an hour either side if all points share one time, and otherwise nothing.

    Left to itself, Plotly would span two milliseconds and label them.
    """
    times = {time for trace in traces for time in trace["x"] if time}
    if len(times) != 1:
        return {}
    time, hour = datetime.fromisoformat(times.pop()).replace(tzinfo=UTC), timedelta(hours=1)
    return {"range": _values([time - hour, time + hour])}


@dataclass(frozen=True)
class IntervalAxis:
    """Maps values from `low` to `high` onto the width of a table column that draws intervals."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Iterable[float | None]) -> "IntervalAxis":
        """Returns a scale that is wide enough for the values and for zero."""
        known = [0.0, *(value for value in values if value is not None)]
        return cls(min(known), max(known))

    @classmethod
    def of(cls, rows: Sequence[Standing], *names: str) -> "IntervalAxis":
        """Returns a scale that spans zero and the rows' named figures, with their intervals."""
        cells = [(row, name) for row in rows for name in names]
        return cls.over(
            x for r, name in cells for x in (getattr(r, name), *r.intervals.get(name, ()))
        )

    def at(self, value: float) -> str:
        """Returns a value's position as a CSS percentage, leaving a margin of 4% at each end."""
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return f"{4 + 92 * min(max(share, 0.0), 1.0):.1f}%"
